"""The scheduler under load: long chains, a million commands, and a thousand contexts."""

import os
import time

import numpy as np
import trio

import aiocl

SOURCE = "kernel void k(global int *o) { o[0] += 1; }"


def resident_mib() -> float:
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


async def gated_chain(length: int, fails: bool) -> float:
    """Processor seconds for each command, from the first enqueue to the end of the last."""
    async with aiocl.open_context() as ctx:
        kernel = (await ctx.build_program(SOURCE)).create_kernel("k")
        queue, out = ctx.create_queue(), ctx.create_buffer(np.zeros(1, np.int32))
        start = time.process_time()
        last = gate = ctx.create_user_event()
        for _ in range(length):
            last = queue.enqueue_kernel(kernel, (1,), args=[out], wait_for=[last])
        if fails:
            gate.fail(-1)
        else:
            gate.complete()
        await queue.finish()
        seconds = time.process_time() - start
        assert (last.status < 0, (await queue.read(out))[0]) == (fails, 0 if fails else length)
    return seconds / length


async def a_million_commands() -> None:
    async with aiocl.open_context() as ctx:
        kernel = (await ctx.build_program(SOURCE)).create_kernel("k")
        queue, out = ctx.create_queue(), ctx.create_buffer(np.zeros(1, np.int32))
        sizes = []
        for _ in range(10):
            for _ in range(100_000):
                queue.enqueue_kernel(kernel, (1,), args=[out])
            sizes.append(resident_mib())
        assert (await queue.read(out))[0] == 1_000_000
    print(f"a million commands: {sizes[0]:.1f} MiB after a tenth, {sizes[-1]:.1f} at the end")


async def a_thousand_contexts() -> None:
    async def counts() -> tuple[int, int]:
        await trio.sleep(0.1)
        return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))

    before, start = await counts(), time.perf_counter()
    for _ in range(1000):
        async with aiocl.open_context() as ctx:
            ctx.create_queue().enqueue_fill(ctx.create_buffer(4 << 20), 1)  # enough for workers
    each = time.perf_counter() - start
    print(f"1,000 contexts, {each:.2f} ms each: threads and fds {before} -> {await counts()}")


async def main() -> None:
    await a_million_commands()
    for fails in (False, True):
        short, long = await gated_chain(10_000, fails), await gated_chain(100_000, fails)
        print(
            f"a gated chain that {'fails' if fails else 'runs'}: {short * 1e6:.1f} us a command"
            f" at 10,000, {long * 1e6:.1f} at 100,000 ({long / short:.2f} x)"
        )
    await a_thousand_contexts()


if __name__ == "__main__":
    trio.run(main)
