"""A kernel ends while its copy to global memory may still be under way."""

import numpy as np
from _compare import compare

SOURCE = """
kernel void squares(global int *x) {
    local int tile[64];
    int i = get_local_id(0);
    tile[i] = i * i;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t copied = async_work_group_copy(x, tile, 64, 0);
#if FIXED
    wait_group_events(1, &copied);
#endif
}
"""


async def example(ctx, fixed):
    program = await ctx.build_program(SOURCE, f"-DFIXED={fixed:d}")
    kernel = program.create_kernel("squares")
    x = ctx.create_buffer(np.zeros(64, np.int32))
    await ctx.create_queue().enqueue_kernel(kernel, (64,), (64,), args=[x])


if __name__ == "__main__":
    compare(example)
