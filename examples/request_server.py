"""A web service that runs each request's OpenCL C filter over that request's image.

    python examples/request_server.py               # sends itself some requests, and exits
    python examples/request_server.py --port 8000   # serves on loopback until Ctrl-C or SIGTERM

POST to /filter?width=W&height=H, with an optional &seconds=S for the kernel's timeout. The body is
W * H bytes of grey pixels, and then a source that defines `filter`, as HEADER declares it. The
answer is the new pixels, or an error as plain text.

It needs starlette and uvicorn, and httpx to demonstrate itself. Read docs/services.md before you
let strangers use it.
"""

import argparse
import asyncio
import contextlib
import itertools
import logging
import os
import socket
from collections.abc import AsyncIterator, Coroutine
from typing import Any, NamedTuple

import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

import aiocl

HEADER = b"""#line 1 "filter.h"
uchar pixel(global const uchar *image, int x, int y);
uchar filter(global const uchar *image, int x, int y);
"""
LIBRARY = b"""#line 1 "library.cl"
uchar pixel(global const uchar *image, int x, int y) {
    int width = get_global_size(0), height = get_global_size(1);
    return image[clamp(y, 0, height - 1) * width + clamp(x, 0, width - 1)];
}

kernel void apply(global const uchar *image, global uchar *result) {
    int x = get_global_id(0), y = get_global_id(1);
    result[y * get_global_size(0) + x] = filter(image, x, y);
}
"""

MOST_CONNECTIONS = 64
MOST_PIXELS = 1 << 20
MOST_SOURCE_BYTES = 64 << 10
MOST_PRIVATE_BYTES = 4 << 10
UPLOAD_SECONDS = 10
BUILD_SECONDS = 10
KERNEL_SECONDS = 5

logger = logging.getLogger("request_server")


class Job(NamedTuple):
    label: str
    source: bytes
    image: np.ndarray
    seconds: float


# The OpenCL side


@contextlib.asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[dict[str, Any]]:
    """What all requests share. Starlette gives it to each of them as `request.state`."""
    async with aiocl.open_context() as ctx:
        unit = await ctx.compile_program(HEADER + LIBRARY)
        library = await ctx.link_program([unit], "-create-library")
        print(f"serving from {ctx.devices[0].name}", flush=True)
        yield {"ctx": ctx, "library": library, "numbers": itertools.count(1)}


async def run_job(ctx: aiocl.Context, library: aiocl.Program, job: Job) -> np.ndarray:
    """However this ends, none of the job's work is still running, and its memory is released."""
    async with ctx.scope(label=job.label) as scope:
        async with asyncio.timeout(BUILD_SECONDS):
            unit = await scope.compile_program(HEADER + b'#line 1 "filter.cl"\n' + job.source)
            program = await scope.link_program([library, unit], notify=on_linked)
        kernel = program.create_kernel("apply")
        if kernel.work_group_info().private_mem_size > MOST_PRIVATE_BYTES:
            raise HTTPException(403, f"a filter may have {MOST_PRIVATE_BYTES} bytes of arrays")
        queue = scope.create_queue()
        image = scope.create_buffer(job.image, flags=aiocl.MemFlags.READ_ONLY)
        result = scope.create_buffer(job.image.shape, np.uint8)
        async with asyncio.timeout(job.seconds):
            # Capturing keeps a filter's printf out of the server's output. A driver cannot do it.
            await queue.enqueue_kernel(
                kernel, job.image.shape[::-1], args=[image, result], capture_printf=interprets(ctx)
            )
            return await queue.read(result)


def on_linked(program: aiocl.Program) -> None:
    """An exception from this callback ends the one request whose scope began the link."""
    if program.status is aiocl.BuildStatus.SUCCESS and program.kernel_names != ("apply",):
        raise HTTPException(403, "a filter may not define kernels of its own")


def interprets(ctx: aiocl.Context) -> bool:
    return ctx.devices[0].name == aiocl.Device().name


# The HTTP side


async def post_filter(request: Request) -> Response:
    label = f"request {next(request.state.numbers)}"
    try:
        response = await first_of(answer(request, label), until_shutdown(request))
    except Exception as error:
        status, text = explain(error)
        response = PlainTextResponse(f"{text.rstrip()}\n", status)
        # The traceback is in a reference cycle, which would keep the image until it is collected.
        error.__traceback__ = None
    logger.info("%s: %d", label, response.status_code)
    return response


async def answer(request: Request, label: str) -> Response:
    job, state = await read_job(request, label), request.state
    pixels = await first_of(run_job(state.ctx, state.library, job), until_client_leaves(request))
    return Response(pixels.tobytes(), media_type="application/octet-stream")


def explain(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case aiocl.ProgramError():
            # A log can quote aiocl's own header, by a path that is no business of the client's.
            return 422, error.log.replace(os.path.dirname(aiocl.__file__), "aiocl")
        case aiocl.KernelFault():
            return 422, str(error)
        case TimeoutError():
            return 504, "the filter took too long, and was stopped"
        case ClientDisconnect():
            return 499, "the client has left"
        case ExceptionGroup():  # A scope raises one if its block and its `notify` both fail.
            return explain(error.exceptions[0])
    logger.error("a request failed in an unexpected way", exc_info=error)
    return 500, "the server failed"


async def read_job(request: Request, label: str) -> Job:
    query = request.query_params
    try:
        width, height = int(query["width"]), int(query["height"])
        seconds = float(query.get("seconds", KERNEL_SECONDS))
    except (KeyError, ValueError):
        raise HTTPException(400, "give a whole width and height, and seconds as a number") from None
    if not (width > 0 and height > 0 and 0 < seconds <= KERNEL_SECONDS):
        raise HTTPException(400, f"sizes must be positive, and seconds in (0, {KERNEL_SECONDS}]")
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            body = await request.body()
    except TimeoutError:
        raise HTTPException(408, "the body took too long to arrive") from None
    size = width * height
    if size > MOST_PIXELS or len(body) - size > MOST_SOURCE_BYTES:
        raise HTTPException(413, f"send {MOST_PIXELS} pixels and {MOST_SOURCE_BYTES} bytes at most")
    if len(body) <= size:
        raise HTTPException(400, f"the body must hold {size} pixels, and then a source")
    image = np.frombuffer(body, np.uint8, size).reshape(height, width)
    return Job(label, body[size:], image, seconds)


async def until_client_leaves(request: Request) -> None:
    """Starlette does not cancel a handler whose client has gone, so this listens for that."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    raise ClientDisconnect


async def until_shutdown(request: Request) -> None:
    await request.app.state.stopping.wait()
    raise HTTPException(503, "the server is shutting down")


async def first_of(*candidates: Coroutine[Any, Any, Any]) -> Any:
    """Return or raise as the first to end does, once the others have been cancelled and ended."""
    tasks = [asyncio.create_task(candidate) for candidate in candidates]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    return done.pop().result()


class Server(uvicorn.Server):
    def __init__(self) -> None:
        self.app = Starlette(
            routes=[Route("/filter", post_filter, methods=["POST"])],
            lifespan=lifespan,
            max_body_size=MOST_PIXELS + MOST_SOURCE_BYTES,
        )
        self.app.state.stopping = asyncio.Event()
        config = uvicorn.Config(
            self.app,
            log_level="warning",
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=1,  # This is for a client that does not read its answer.
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for the handlers before it ends the lifespan, so they must be told first.
        self.app.state.stopping.set()
        await super().shutdown(sockets)


# The demonstration

FILTER = "uchar filter(global const uchar *image, int x, int y) {{\n    {}\n}}\n"


async def demonstrate(listener: socket.socket, url: str) -> None:
    import httpx

    server = Server()
    serving = asyncio.create_task(server.serve([listener]))
    image = bytes([0, 10, 20, 30])

    async def show(title: str, status: int, source: str, seconds: float = KERNEL_SECONDS) -> bytes:
        query = {"width": 4, "height": 1, "seconds": seconds}
        reply = await client.post(url, params=query, content=image + source.encode())
        print(f"{title}: {reply.status_code}")
        print(reply.text if reply.is_error else f"{list(reply.content)}\n")
        assert reply.status_code == status
        return reply.content

    async with httpx.AsyncClient(timeout=60, trust_env=False) as client:
        await show("a syntax error", 422, FILTER.format("return x +;"))
        await show("a notify that raises", 403, FILTER.format("return 0;") + "kernel void k() {}")
        # A driver would neither catch the overrun nor stop the loop.
        if interprets(server.lifespan.state["ctx"]):
            await show("an overrun", 422, FILTER.format("return image[x + 1];"))
            await show("an endless loop", 504, FILTER.format("while (true);"), seconds=0.1)
        shifted = await show("a good filter", 200, FILTER.format("return pixel(image, x + 1, y);"))
        assert list(shifted) == [10, 20, 30, 30]
    server.should_exit = True
    await serving


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--port", type=int, help="serve on this port; 0 picks a free one")
    port = parser.parse_args().port
    os.environ.setdefault("AIOCL_CACHE", "0")  # The cache would keep the clients' sources on disk.
    with socket.create_server(("127.0.0.1", port or 0)) as listener:
        # asyncio does this only for its own sockets. Without it, a small answer can wait 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/filter"
        print(f"listening at {url}", flush=True)
        if port is None:
            asyncio.run(demonstrate(listener, url))
        else:
            logging.basicConfig(level=logging.INFO, format="%(message)s")
            with contextlib.suppress(KeyboardInterrupt):
                Server().run([listener])


if __name__ == "__main__":
    main()
