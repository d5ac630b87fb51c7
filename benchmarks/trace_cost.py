"""What tracing adds to a chain of tiny commands. The target is at most 30%.

    python benchmarks/trace_cost.py [--memory]

A plain and a traced chain of 10,000 one-item kernels grow in turns, so that both meet the same
noise. Times are the CPU time of the calling thread, which does all the work.
The median of several rounds is shown.
"""

import os
import sys
import time

import numpy as np
import trio

import aiocl

SOURCE = "kernel void count(global int *n) { n[0] += 1; }"
CHAIN, TURN, ROUNDS = 10_000, 250, 7


class Chain:
    def __init__(self, program: aiocl.Program, shape: str = "kernels") -> None:
        self.markers, wait_lists = shape == "markers", shape == "kernels in wait lists"
        self.kernel = program.create_kernel("count")
        self.queue = program.context.create_queue(out_of_order=wait_lists)
        self.counter = program.context.create_buffer(np.zeros(1, np.int32))
        self.earlier: list[aiocl.Event] | None = [] if wait_lists else None
        self.seconds = 0.0

    def extend(self, count: int) -> None:
        queue, kernel, counter, earlier = self.queue, self.kernel, self.counter, self.earlier
        began = time.thread_time()
        for _ in range(count if self.markers else 0):
            queue.enqueue_marker()
        for _ in range(0 if self.markers else count):
            event = queue.enqueue_kernel(kernel, (1,), args=[counter], wait_for=earlier)
            if earlier is not None:
                earlier[:] = [event]
        self.seconds += time.thread_time() - began

    async def finish(self, length: int) -> float:
        """Microseconds for each command."""
        began = time.thread_time()
        await self.queue.finish()
        self.seconds += time.thread_time() - began
        assert (await self.queue.read(self.counter))[0] == (0 if self.markers else length)
        return self.seconds / length * 1e6


async def plain_and_traced(shape: str) -> list[float]:
    async with aiocl.open_context() as plain, aiocl.open_context(trace=True) as traced:
        chains = [Chain(await ctx.build_program(SOURCE), shape) for ctx in (plain, traced)]
        for _ in range(CHAIN // TURN):
            for chain in chains:
                chain.extend(TURN)
        return [await chain.finish(CHAIN) for chain in chains]


async def compare_times() -> None:
    for shape in ("kernels", "kernels in wait lists", "markers"):
        rounds = [await plain_and_traced(shape) for _ in range(ROUNDS)]
        plain, traced = sorted(rounds, key=lambda pair: pair[1] / pair[0])[ROUNDS // 2]
        print(f"{shape}: {plain:.1f} us a command, {traced:.1f} traced, {traced / plain - 1:+.0%}")


def resident() -> int:
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


async def compare_memory() -> None:
    async with aiocl.open_context(trace=True) as ctx:
        chain, before = Chain(await ctx.build_program(SOURCE)), resident()
        for hundreds in range(1, 6):
            chain.extend(100_000)
            print(f"{hundreds}00,000 commands: {(resident() - before) / 1e6:+.0f} MB")


if __name__ == "__main__":
    trio.run(compare_memory if "--memory" in sys.argv else compare_times)
