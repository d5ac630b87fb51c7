"""A kernel with `restrict` parameters is given one buffer for both."""

import numpy as np
from _compare import compare

SOURCE = """
kernel void twice(global const int *restrict in, global int *restrict out) {
    out[get_global_id(0)] = 2 * in[get_global_id(0)];
}
"""


async def example(ctx, fixed):
    program = await ctx.build_program(SOURCE)
    kernel = program.create_kernel("twice")
    x = ctx.create_buffer(np.arange(64, dtype=np.int32))
    y = ctx.create_buffer(64, np.int32) if fixed else x
    await ctx.create_queue().enqueue_kernel(kernel, (64,), args=[x, y])


if __name__ == "__main__":
    compare(example, strict=True)
