"""A kernel adds to a total that nothing has set to zero."""

import numpy as np
from _compare import compare

SOURCE = "kernel void count(global int *total) { atomic_inc(total); }"


async def example(ctx, fixed):
    kernel = (await ctx.build_program(SOURCE)).create_kernel("count")
    queue, total = ctx.create_queue(), ctx.create_buffer(1, np.int32)
    if fixed:
        queue.enqueue_fill(total, 0)
    await queue.enqueue_kernel(kernel, (100,), args=[total])


if __name__ == "__main__":
    compare(example)
