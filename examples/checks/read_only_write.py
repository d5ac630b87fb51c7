"""A kernel writes to a buffer that was made READ_ONLY."""

import numpy as np
from _compare import compare

from aiocl import MemFlags

SOURCE = "kernel void clear(global int *x) { x[get_global_id(0)] = 0; }"


async def example(ctx, fixed):
    kernel = (await ctx.build_program(SOURCE)).create_kernel("clear")
    flags = MemFlags.READ_WRITE if fixed else MemFlags.READ_ONLY
    x = ctx.create_buffer(np.ones(16, np.int32), flags=flags)
    ctx.create_queue().enqueue_kernel(kernel, (16,), args=[x])


if __name__ == "__main__":
    compare(example)
