"""Serve concurrent requests over loopback, with kernels in flight and a timeout on each.

    python examples/request_server.py
    AIOCL_DEVICE=nvidia python examples/request_server.py

A request is a line "LIMIT SECONDS". The answer is the number below LIMIT whose Collatz sequence is
longest, or "timeout". The script is its own client, and one of its requests allows too little time.
"""

import contextlib
import functools

import numpy as np
import trio

import aiocl

SOURCE = """
kernel void collatz(global uint *steps, ulong first) {
    uint count = 0;
    for (ulong n = first + get_global_id(0); n > 1; count++) n = n & 1 ? 3 * n + 1 : n / 2;
    steps[get_global_id(0)] = count;
}
"""
# A real device cannot stop a running kernel, so a long job is many short launches.
CHUNK = 1 << 14


async def longest_below(kernel: aiocl.Kernel, limit: int) -> int:
    ctx = kernel.context
    queue, steps = ctx.create_queue(), ctx.create_buffer(CHUNK, np.uint32)
    best = (0, 0)
    for first in range(0, limit, CHUNK):
        size = min(CHUNK, limit - first)
        queue.enqueue_kernel(kernel, size, args=[steps, first])
        counts = await queue.read(steps, size=size * 4)
        best = max(best, (counts.max(), -first - int(counts.argmax())))
    return -best[1]


async def read_line(stream: trio.SocketStream) -> str:
    line = b""
    while not line.endswith(b"\n") and len(line) < 100 and (more := await stream.receive_some(100)):
        line += more
    return line.decode(errors="replace").strip()


async def serve(kernel: aiocl.Kernel, stream: trio.SocketStream) -> None:
    answer = "timeout"
    try:
        with trio.move_on_after(60) as scope:
            limit, seconds = (await read_line(stream)).split()
            scope.relative_deadline = min(float(seconds), 60)
            answer = str(await longest_below(kernel, int(limit)))
    except (ValueError, aiocl.Error) as error:
        answer = f"error: {error}"
    except trio.BrokenResourceError:
        return
    with contextlib.suppress(trio.BrokenResourceError):
        await stream.send_all(f"{answer}\n".encode())


async def ask(port: int, request: str, answers: dict[str, str]) -> None:
    async with await trio.open_tcp_stream("127.0.0.1", port) as stream:
        await stream.send_all(f"{request}\n".encode())
        answers[request] = await read_line(stream)
    print(f"{request:>20} -> {answers[request]}")


async def main() -> None:
    expected = {
        "100000 60": "77031",
        "10000 60": "6171",
        "100 60": "97",
        f"{10**12} 0.2": "timeout",
    }
    answers: dict[str, str] = {}
    async with aiocl.open_context() as ctx, trio.open_nursery() as server:
        kernel = (await ctx.build_program(SOURCE)).create_kernel("collatz")
        listen = functools.partial(trio.serve_tcp, host="127.0.0.1")
        (listener,) = await server.start(listen, functools.partial(serve, kernel), 0)
        port = listener.socket.getsockname()[1]
        print(f"serving from {ctx.devices[0].name} on port {port}")
        async with trio.open_nursery() as clients:
            for request in expected:
                clients.start_soon(ask, port, request, answers)
        server.cancel_scope.cancel()
    assert answers == expected


if __name__ == "__main__":
    trio.run(main)
