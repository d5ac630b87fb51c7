"""What tracing adds to a chain of tiny commands. The target is at most 30%.

    python benchmarks/trace_cost.py [--memory | --advice]

A plain and a traced chain of 10,000 one-item kernels grow in turns, so that both meet the same
noise. Times are the CPU time of the calling thread, which does all the work.
The median of several rounds is shown.

`--memory` shows that a full trace stops growing. `--advice` times the summary of ever longer
pipelines, each frame of which has a needless wait.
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
        self.shape, wait_lists = shape, shape == "kernels in wait lists"
        self.kernel = program.create_kernel("count")
        self.queue = program.context.create_queue(out_of_order=wait_lists)
        self.counter = program.context.create_buffer(np.zeros(1, np.int32))
        self.earlier: list[aiocl.Event] | None = [] if wait_lists else None
        self.seconds = 0.0

    def extend(self, count: int) -> None:
        queue, kernel, counter, earlier = self.queue, self.kernel, self.counter, self.earlier
        zero, began = np.zeros(1, np.int32), time.thread_time()
        if self.shape == "markers":
            for _ in range(count):
                queue.enqueue_marker()
        elif self.shape == "writes":
            for _ in range(count):
                queue.enqueue_write(counter, zero)
        else:
            for _ in range(count):
                event = queue.enqueue_kernel(kernel, (1,), args=[counter], wait_for=earlier)
                if earlier is not None:
                    earlier[:] = [event]
        self.seconds += time.thread_time() - began

    async def finish(self, length: int) -> float:
        """Microseconds for each command."""
        began = time.thread_time()
        await self.queue.finish()
        self.seconds += time.thread_time() - began
        assert (await self.queue.read(self.counter))[0] == (
            length if "kernels" in self.shape else 0
        )
        return self.seconds / length * 1e6


async def plain_and_traced(shape: str) -> list[float]:
    async with aiocl.open_context() as plain, aiocl.open_context(trace=True) as traced:
        chains = [Chain(await ctx.build_program(SOURCE), shape) for ctx in (plain, traced)]
        for _ in range(CHAIN // TURN):
            for chain in chains:
                chain.extend(TURN)
        return [await chain.finish(CHAIN) for chain in chains]


async def compare_times() -> None:
    for shape in ("kernels", "kernels in wait lists", "writes", "markers"):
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


async def time_advice() -> None:
    for frames in (1_000, 5_000, 30_000):
        async with aiocl.open_context(trace=True) as ctx:
            upload, compute, download = (ctx.create_queue() for _ in range(3))
            last: list[aiocl.Event] = []
            for frame in np.zeros((frames, 4), np.int32):
                raw, image = ctx.create_buffer(4, np.int32), ctx.create_buffer(4, np.int32)
                last = [upload.enqueue_write(raw, frame, wait_for=last)]
                last = [compute.enqueue_copy(image, raw, wait_for=last)]
                last = [download.enqueue_read(image, frame, wait_for=last)]
        assert ctx.trace is not None
        began = time.thread_time()
        assert f"{frames - 1:,} wait-list edges guard no memory" in ctx.trace.summary()
        each = (time.thread_time() - began) / (3 * frames)
        print(f"{3 * frames:,} commands: {each * 1e6:.0f} us each")


if __name__ == "__main__":
    modes = {"--memory": compare_memory, "--advice": time_advice}
    trio.run(modes[sys.argv[1]] if sys.argv[1:] else compare_times)
