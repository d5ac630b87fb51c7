"""A kernel adds to a buffer that was made WRITE_ONLY."""

import numpy as np
from _compare import compare

from aiocl import MemFlags

SOURCE = "kernel void bump(global int *x) { x[get_global_id(0)] += 1; }"


async def example(ctx, fixed):
    kernel = (await ctx.build_program(SOURCE)).create_kernel("bump")
    flags = MemFlags.READ_WRITE if fixed else MemFlags.WRITE_ONLY
    x = ctx.create_buffer(np.ones(16, np.int32), flags=flags)
    await ctx.create_queue().enqueue_kernel(kernel, (16,), args=[x])


if __name__ == "__main__":
    compare(example)
