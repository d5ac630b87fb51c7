"""Leaving out a dependency on an out-of-order queue."""

import numpy as np

SOURCE = "kernel void square(global int *x) { int i = get_global_id(0); x[i] *= x[i]; }"


async def bug(ctx):
    square = (await ctx.build_program(SOURCE)).create_kernel("square")
    queue = ctx.create_queue(out_of_order=True)
    x = ctx.create_buffer(np.zeros(4, np.int32))
    queue.enqueue_fill(x, 3)
    squared = queue.enqueue_kernel(square, (4,), args=[x])
    assert list(await queue.read(x, wait_for=[squared])) == [9, 9, 9, 9]


async def fix(ctx):
    square = (await ctx.build_program(SOURCE)).create_kernel("square")
    queue = ctx.create_queue(out_of_order=True)
    x = ctx.create_buffer(np.zeros(4, np.int32))
    filled = queue.enqueue_fill(x, 3)
    squared = queue.enqueue_kernel(square, (4,), args=[x], wait_for=[filled])
    assert list(await queue.read(x, wait_for=[squared])) == [9, 9, 9, 9]


if __name__ == "__main__":
    from _show import show

    show(bug, fix)
