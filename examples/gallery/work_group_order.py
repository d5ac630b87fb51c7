"""Assuming that the first work-group runs first."""

import numpy as np

SOURCE = """
kernel void reset_and_count(global int *total) {
    if (get_global_id(0) == 0) *total = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);  // holds back this group only
    atomic_inc(total);
}
kernel void count(global int *total) { atomic_inc(total); }
"""


async def bug(ctx):
    kernel = (await ctx.build_program(SOURCE)).create_kernel("reset_and_count")
    queue, total = ctx.create_queue(), ctx.create_buffer(1, np.int32)
    queue.enqueue_kernel(kernel, (256,), (64,), args=[total])
    assert await queue.read(total) == 256


async def fix(ctx):
    kernel = (await ctx.build_program(SOURCE)).create_kernel("count")
    queue, total = ctx.create_queue(), ctx.create_buffer(1, np.int32)
    queue.enqueue_fill(total, 0)
    queue.enqueue_kernel(kernel, (256,), (64,), args=[total])
    assert await queue.read(total) == 256


if __name__ == "__main__":
    from _show import show

    show(bug, fix)
