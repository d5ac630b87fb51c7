"""The host side's costs: commands against PyOpenCL, copies against NumPy, and the import.

    OCL_ICD_VENDORS=DIR python benchmarks/host_latency.py

Without PyOpenCL or a driver, the first rows have no ratio. Each figure is the best of five.
"""

import asyncio
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable

import numpy as np
import trio

import aiocl

SOURCE = "kernel void k(global int *o) { o[0] += 1; }"
TRIPS, CHAIN, RUNS, COPY_BYTES = 2_000, 10_000, 5, 64 << 20


async def best(step: Callable[[], Awaitable[object]]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        await step()
        times.append(time.perf_counter() - start)
    return min(times)


async def commands(ctx: aiocl.Context) -> tuple[float, float]:
    kernel = (await ctx.build_program(SOURCE)).create_kernel("k")
    queue, out = ctx.create_queue(), ctx.create_buffer(np.zeros(1, np.int32))

    async def trips() -> None:
        for _ in range(TRIPS):
            await queue.enqueue_kernel(kernel, (1,), args=[out])

    async def chain() -> None:
        for _ in range(CHAIN):
            queue.enqueue_kernel(kernel, (1,), args=[out])
        await queue.finish()

    times = await best(trips) / TRIPS, await best(chain) / CHAIN
    assert (await queue.read(out))[0] == RUNS * (TRIPS + CHAIN)
    return times


async def commands_in_a_loop() -> tuple[float, float]:
    async with aiocl.open_context() as ctx:
        return await commands(ctx)


def commands_blocking() -> tuple[float, float]:
    with aiocl.open_context() as ctx:
        return aiocl.block_on(commands(ctx))


async def commands_on_pyopencl() -> tuple[float, float] | None:
    try:
        import pyopencl as cl

        ctx = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    except Exception as error:
        print(f"no peer: {error}")
        return None
    print(f"peer: PyOpenCL on {ctx.devices[0].platform.name}")
    queue, kernel = cl.CommandQueue(ctx), cl.Kernel(cl.Program(ctx, SOURCE).build(), "k")
    out = cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1, np.int32))

    async def trips() -> None:
        for _ in range(TRIPS):
            kernel(queue, (1,), None, out).wait()

    async def chain() -> None:
        for _ in range(CHAIN):
            kernel(queue, (1,), None, out)
        queue.finish()

    return await best(trips) / TRIPS, await best(chain) / CHAIN


async def copies() -> None:
    source, target = np.ones(COPY_BYTES, np.uint8), np.zeros(COPY_BYTES, np.uint8)

    async def copyto() -> None:
        np.copyto(target, source)

    async def new_array() -> None:
        np.copyto(np.empty_like(source), source)

    async with aiocl.open_context() as ctx:
        queue, one, other = ctx.create_queue(), ctx.create_buffer(target), ctx.create_buffer(target)
        for name, step, peer in [
            ("write", lambda: queue.enqueue_write(one, source).wait(), copyto),
            ("copy", lambda: queue.enqueue_copy(other, one).wait(), copyto),
            ("read", lambda: queue.enqueue_read(other, target).wait(), copyto),
            ("read to a new array", lambda: queue.read(other), new_array),
        ]:
            row(f"64 MiB {name}", await best(step), await best(peer), "numpy.copyto")
        assert (await queue.read(other)).all()


def startup_seconds(statement: str) -> float:
    script = f"import numpy, trio, time; t = time.perf_counter(); {statement}; "
    script += "print(time.perf_counter() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(RUNS))


def row(name: str, seconds: float, peer: float | None = None, peer_name: str = "") -> None:
    ratio = f"{seconds / peer:6.2f} x {peer_name} ({peer * 1e6:.1f} us)" if peer else ""
    print(f"{name:32} {seconds * 1e6:10.1f} us {ratio}")


def main() -> None:
    peer = trio.run(commands_on_pyopencl) or (None, None)
    for way, times in [
        ("trio", trio.run(commands_in_a_loop)),
        ("asyncio", asyncio.run(commands_in_a_loop())),
        ("blocking", commands_blocking()),
    ]:
        for name, own, theirs in zip(("round trip", "chain"), times, peer, strict=True):
            row(f"{name}, {way}", own, theirs, "PyOpenCL")
    trio.run(copies)
    row("import aiocl", startup_seconds("import aiocl"))
    row("and what a context imports", startup_seconds("import aiocl; aiocl.open_context()"))


if __name__ == "__main__":
    main()
