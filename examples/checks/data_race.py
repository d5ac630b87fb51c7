"""Work-items reverse an array through local memory, with no barrier between the two steps."""

import numpy as np
from _compare import compare

SOURCE = """
kernel void reverse(global int *x) {
    local int tile[64];
    int i = get_local_id(0);
    tile[i] = x[i];
#if FIXED
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    x[i] = tile[63 - i];
}
"""


async def example(ctx, fixed):
    kernel = (await ctx.build_program(SOURCE, f"-DFIXED={fixed:d}")).create_kernel("reverse")
    x = ctx.create_buffer(np.arange(64, dtype=np.int32))
    await ctx.create_queue().enqueue_kernel(kernel, (64,), (64,), args=[x])


if __name__ == "__main__":
    compare(example)
