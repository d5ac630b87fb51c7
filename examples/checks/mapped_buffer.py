"""The host fills a buffer through a map, and launches a kernel before unmapping it."""

import numpy as np
from _compare import compare

SOURCE = "kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }"


async def example(ctx, fixed):
    kernel = (await ctx.build_program(SOURCE)).create_kernel("twice")
    queue, x = ctx.create_queue(), ctx.create_buffer(16, np.int32)
    async with queue.map(x) as array:
        array[:] = 21
        if not fixed:
            await queue.enqueue_kernel(kernel, (16,), args=[x])
    if fixed:
        await queue.enqueue_kernel(kernel, (16,), args=[x])


if __name__ == "__main__":
    compare(example)
