"""Two workers against one on compute-bound kernels, and a launch's memory against its size."""

import resource
import time

import numpy as np
import trio
from workloads import KERNELS, WORKLOADS

import aiocl

COMPUTE_BOUND = ("nbody", "mandelbrot", "hash_rounds", "matmul_tiled")
# A shared machine seldom has both cores quiet, and a new context needs launches to pick a tier.
ROUNDS, RUNS = 10, 30


async def best_time(name: str, workers: int) -> float:
    job, times = WORKLOADS[name](1), []
    async with aiocl.open_context(workers=workers) as ctx:
        queue = ctx.create_queue()
        kernel = (await ctx.build_program(KERNELS / f"{name}.cl")).create_kernel(name)
        values = [*job.inputs, np.zeros_like(job.expected)]
        args = [ctx.create_buffer(value) if value.ndim else value for value in values]
        for _ in range(RUNS):
            start = time.perf_counter()
            await queue.enqueue_kernel(kernel, job.global_size, job.local_size, args=args)
            times.append(time.perf_counter() - start)
        assert job.accepts(await queue.read(args[-1]))
    return min(times)


async def peak_memory() -> None:
    source = "kernel void k(global uint *n) { if (get_global_id(0) % 1024 == 0) atomic_inc(n); }"
    async with aiocl.open_context() as ctx:
        queue, kernel = ctx.create_queue(), (await ctx.build_program(source)).create_kernel("k")
        for size in (2**20, 2**24, 2**28):
            count = ctx.create_buffer(np.zeros(1, np.uint32))
            await queue.enqueue_kernel(kernel, (size,), args=[count])
            assert (await queue.read(count))[0] == size // 1024
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"peak memory after {size:>11,} work-items: {peak:.1f} MiB")


async def main() -> None:
    await peak_memory()
    for name in COMPUTE_BOUND:
        rounds = [(await best_time(name, 1), await best_time(name, 2)) for _ in range(ROUNDS)]
        one, two = map(min, zip(*rounds, strict=True))
        print(f"{name:14} two workers are {one / two:.2f} times as fast as one")


if __name__ == "__main__":
    trio.run(main)
