"""Time the benchmark kernels on an installed driver, through aiocl and through PyOpenCL.

    python benchmarks/real_device.py nvidia [--ms 1 10] [--asyncio]

Each kernel's result is checked first. A GPU finishes most of them in microseconds, so the launch is
then given one more dimension, which repeats its work until PyOpenCL needs the time asked for.
Times are medians from enqueue to completion, taken in alternating blocks. The last row is a kernel
that does nothing, which shows the cost of a launch and its wait alone.
"""

import argparse
import asyncio
import math
import runpy
import statistics
import time
import types
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import trio

import aiocl

Launch = Callable[[int], Awaitable[None]]
BLOCKS, RUNS = 5, 10
MOST_REPEATS = 65535
NOTHING_SOURCE = "kernel void nothing(global int *out) {}"
NOTHING = types.SimpleNamespace(
    inputs=[], expected=np.zeros(1), global_size=(1,), local_size=None, accepts=lambda _: True
)


def sizes(job: Any, repeats: int) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
    return (*job.global_size, repeats), job.local_size and (*job.local_size, 1)


def on_pyopencl(queue: Any, name: str, source: str, job: Any) -> Launch:
    kernel = cl.Kernel(cl.Program(queue.context, source).build(), name)
    arrays = [*job.inputs, np.zeros_like(job.expected)]
    flags = cl.mem_flags.COPY_HOST_PTR
    args = [cl.Buffer(queue.context, flags, hostbuf=a) if a.ndim else a for a in arrays]
    kernel.set_args(*args)

    async def launch(repeats: int, _keep_alive: object = args) -> None:
        cl.enqueue_nd_range_kernel(queue, kernel, *sizes(job, repeats)).wait()

    return launch


async def on_aiocl(queue: aiocl.Queue, name: str, source: str, job: Any) -> tuple[Launch, bool]:
    kernel = (await queue.context.build_program(source)).create_kernel(name)
    arrays = [*job.inputs, np.zeros_like(job.expected)]
    args = [queue.context.create_buffer(a) if a.ndim else a for a in arrays]
    kernel.set_args(*args)
    queue.enqueue_kernel(kernel, job.global_size, job.local_size)

    async def launch(repeats: int) -> None:
        await queue.enqueue_kernel(kernel, *sizes(job, repeats))

    return launch, job.accepts(await queue.read(args[-1]))


async def seconds(launch: Launch, repeats: int) -> float:
    start = time.perf_counter()
    await launch(repeats)
    return time.perf_counter() - start


async def repeats_for(launch: Launch, target: float) -> int:
    repeats = 1
    while repeats < MOST_REPEATS:
        taken = min([await seconds(launch, repeats) for _ in range(3)])
        if taken >= target:
            break
        repeats = min(math.ceil(repeats * target / taken * 1.01), MOST_REPEATS)
    return repeats


async def compare(ours: Launch, theirs: Launch, target: float) -> tuple[float, float]:
    repeats = await repeats_for(theirs, target)
    times: dict[Launch, list[float]] = {ours: [], theirs: []}
    for _ in range(BLOCKS):
        for launch, taken in times.items():
            await launch(repeats)
            taken += [await seconds(launch, repeats) for _ in range(RUNS)]
    return statistics.median(times[ours]), statistics.median(times[theirs])


async def main(options: argparse.Namespace) -> None:
    suite = runpy.run_path(options.workloads)
    ratios: dict[float, list[float]] = {ms: [] for ms in options.ms}
    async with aiocl.open_context(options.device) as ctx:
        name = ctx.devices[0].name
        devices = (d for platform in cl.get_platforms() for d in platform.get_devices())
        peer = cl.CommandQueue(cl.Context([next(d for d in devices if d.name.strip() == name)]))
        queue = ctx.create_queue()
        print(f"{name}: aiocl ms / PyOpenCL ms")
        for name, make in suite["WORKLOADS"].items():
            job, source = make(1), (suite["KERNELS"] / f"{name}.cl").read_text()
            ours, correct = await on_aiocl(queue, name, source, job)
            theirs = on_pyopencl(peer, name, source, job)
            row = f"{name:14}{'correct' if correct else 'WRONG':8}"
            for ms, found in ratios.items():
                mine, other = await compare(ours, theirs, ms / 1e3)
                found.append(mine / other)
                row += f"  {mine * 1e3:7.3f} / {other * 1e3:7.3f} = {found[-1]:.3f}"
            print(row, flush=True)
        ours, _ = await on_aiocl(queue, "nothing", NOTHING_SOURCE, NOTHING)
        mine, other = await compare(ours, on_pyopencl(peer, "nothing", NOTHING_SOURCE, NOTHING), 0)
        print(f"{'nothing':22}  {mine * 1e3:7.3f} / {other * 1e3:7.3f}")
    for ms, found in ratios.items():
        mean = statistics.geometric_mean(found)
        print(f"at {ms:g} ms: geometric mean {mean:.3f}, worst {max(found):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", help="part of the device's name")
    parser.add_argument("--ms", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--workloads", default=str(Path(__file__).with_name("workloads.py")))
    parser.add_argument("--asyncio", action="store_true", help="instead of trio")
    arguments = parser.parse_args()
    asyncio.run(main(arguments)) if arguments.asyncio else trio.run(main, arguments)
