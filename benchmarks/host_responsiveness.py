"""How late a 5 ms tick gets while aiocl works, and how soon an endless kernel stops."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial

import numpy as np
import trio

import aiocl

TICK = 0.005
ENDLESS = "kernel void k(volatile global int *x) { while (!x[0]) {} }"
ENDLESS_PRINTF = r'kernel void k(volatile global int *x) { while (!x[0]) printf("waiting\n"); }'
PIXELS = r"""kernel void k(global int *x) {
    printf("pixel %d,%d is %.3f\n", (int)get_global_id(0), (int)get_global_id(1), x[0] / 7.0f);
}"""


def long_source(lines: int) -> str:
    body = "".join(f"if (x[{n % 7}] > {n}) x[i] += x[i + {n}] * {n};\n" for n in range(lines))
    return f"kernel void k(global int *x) {{ int i = {time.time_ns() % 10**9};\n{body}}}"


@contextlib.contextmanager
def printing_to(where: str) -> Iterator[None]:
    """Sends `sys.stdout` to "/dev/null", "a slow pipe", or "a full pipe" that nobody reads."""
    if where == os.devnull:
        with open(where, "w") as stream, contextlib.redirect_stdout(stream):
            yield
        return
    slow = "import os, time\nwhile os.read(0, 1 << 16): time.sleep(0.02)"
    program = slow if where == "a slow pipe" else "import time; time.sleep(600)"
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as reader:
        try:
            with contextlib.redirect_stdout(reader.stdin):
                yield
        finally:
            reader.kill()


@contextlib.asynccontextmanager
async def ticking() -> AsyncIterator[list[float]]:
    """Gives a list that fills with how late each tick is, in seconds."""
    lateness: list[float] = []

    async def tick() -> None:
        while True:
            start = time.perf_counter()
            await trio.sleep(TICK)
            lateness.append(time.perf_counter() - start - TICK)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(tick)
        await trio.sleep(TICK)
        yield lateness
        await trio.sleep(2 * TICK)
        nursery.cancel_scope.cancel()


async def report(name: str, work: Callable[[], Awaitable[object]]) -> None:
    async with ticking() as lateness:
        await work()
    print(f"latest tick during {name}: {max(lateness) * 1e3:.1f} ms")


async def start_endless(ctx: aiocl.Context, source: str = ENDLESS) -> aiocl.Event:
    kernel = (await ctx.build_program(source)).create_kernel("k")
    flag = ctx.create_buffer(np.zeros(1, np.int32))
    event = ctx.create_queue().enqueue_kernel(kernel, (1 << 16,), args=[flag])
    await trio.sleep(0.3)
    return event


async def ticks() -> None:
    async with aiocl.open_context() as ctx:

        async def four_builds() -> None:
            async with trio.open_nursery() as nursery:
                for _ in range(4):
                    nursery.start_soon(ctx.build_program, long_source(500))

        async def kernel() -> None:
            (await start_endless(ctx)).cancel()

        await report("the first build", lambda: ctx.build_program(long_source(1)))
        await report("a build of 2,000 lines", lambda: ctx.build_program(long_source(2000)))
        await report("four builds", four_builds)
        await report("a long kernel", kernel)

        pixels = (await ctx.build_program(PIXELS)).create_kernel("k")

        async def print_pixels(where: str) -> None:
            with printing_to(where):
                args = [ctx.create_buffer(np.ones(1, np.int32))]
                await ctx.create_queue().enqueue_kernel(pixels, (640, 480), args=args)

        for where in (os.devnull, "a slow pipe"):
            await report(f"a line for each pixel, to {where}", partial(print_pixels, where))


async def stop(how: str, source: str, asked: list[float]) -> None:
    with trio.CancelScope() as scope:
        async with aiocl.open_context() as ctx:
            event = await start_endless(ctx, source)
            asked.append(time.perf_counter())
            if how == "event.cancel()":
                event.cancel()
            elif how == "a cancel scope":
                scope.cancel()
            else:
                os.kill(os.getpid(), signal.SIGINT)


def time_to_stop(how: str, source: str) -> str:
    asked: list[float] = []
    try:
        trio.run(stop, how, source, asked)
    except KeyboardInterrupt:
        assert how == "Ctrl-C"
    return f"from {how} to a closed context: {(time.perf_counter() - asked[0]) * 1e3:.1f} ms"


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    trio.run(ticks)
    for how in ("event.cancel()", "a cancel scope", "Ctrl-C"):
        print(f"{time_to_stop(how, ENDLESS)}, {threading.active_count()} thread")
        for where in (os.devnull, "a full pipe"):
            with printing_to(where):
                took = time_to_stop(how, ENDLESS_PRINTF)
            print(f"{took}, with printf to {where}")


if __name__ == "__main__":
    main()
