"""What tracing adds to a chain of tiny commands. The target is at most 30%.

    python benchmarks/trace_cost.py

Each figure is the best of several runs, taken in turns, of 10,000 one-item kernels on one queue.
"""

import time
import tracemalloc

import numpy as np
import trio

import aiocl

SOURCE = "kernel void count(global int *n) { n[0] += 1; }"
CHAIN, ROUNDS, LIMIT = 10_000, 9, 100_000


async def chain(trace: bool, length: int, wait_lists: bool = False) -> tuple[float, aiocl.Context]:
    async with aiocl.open_context(trace=trace) as ctx:
        kernel = (await ctx.build_program(SOURCE)).create_kernel("count")
        queue = ctx.create_queue(out_of_order=wait_lists)
        counter, earlier = ctx.create_buffer(np.zeros(1, np.int32)), None
        began = time.perf_counter()
        for _ in range(length):
            event = queue.enqueue_kernel(kernel, (1,), args=[counter], wait_for=earlier)
            earlier = [event] if wait_lists else None
        await queue.finish()
        seconds = time.perf_counter() - began
        assert (await queue.read(counter))[0] == length
    return seconds / length, ctx


async def main() -> None:
    for name, wait_lists in (("in-order queue", False), ("wait lists", True)):
        times: dict[bool, list[float]] = {False: [], True: []}
        for _ in range(ROUNDS):
            for trace, taken in times.items():
                taken.append((await chain(trace, CHAIN, wait_lists))[0] * 1e6)
        plain, traced = min(times[False]), min(times[True])
        print(f"{name}: {plain:.1f} us a command, {traced:.1f} traced: {traced / plain - 1:+.0%}")
    for length in (LIMIT, 3 * LIMIT):
        tracemalloc.start()
        _, ctx = await chain(True, length)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert ctx.trace is not None
        print(f"{length:,} commands: {held / 1e6:.0f} MB held, {ctx.trace.dropped:,} dropped")


if __name__ == "__main__":
    trio.run(main)
