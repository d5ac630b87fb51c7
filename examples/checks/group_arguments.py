"""A broadcast is used as a shuffle, though all work-items must name the same source."""

import numpy as np
from _compare import compare

SOURCE = """
kernel void reverse(global int *x) {
    int i = get_local_id(0);
#if FIXED
    local int tile[64];
    tile[i] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[i] = tile[63 - i];
#else
    x[i] = work_group_broadcast(x[i], 63 - i);
#endif
}
"""


async def example(ctx, fixed):
    program = await ctx.build_program(SOURCE, f"-cl-std=CL2.0 -DFIXED={fixed:d}")
    kernel = program.create_kernel("reverse")
    x = ctx.create_buffer(np.zeros(64, np.int32))
    await ctx.create_queue().enqueue_kernel(kernel, (64,), (64,), args=[x])


if __name__ == "__main__":
    compare(example)
