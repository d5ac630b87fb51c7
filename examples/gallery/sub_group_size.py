"""Assuming how many work-items a sub-group has."""

import numpy as np

SOURCE = """
kernel void by_sixteens(global int *total) {
    int count = sub_group_reduce_add(1);
    if (get_local_id(0) % 16 == 0) atomic_add(total, count);
}
kernel void by_sub_groups(global int *total) {
    int count = sub_group_reduce_add(1);
    if (get_sub_group_local_id() == 0) atomic_add(total, count);
}
"""


async def count(ctx, name):
    kernel = (await ctx.build_program(SOURCE)).create_kernel(name)
    queue, total = ctx.create_queue(), ctx.create_buffer(np.zeros(1, np.int32))
    queue.enqueue_kernel(kernel, 128, 128, args=[total])
    assert await queue.read(total) == 128


async def bug(ctx):
    await count(ctx, "by_sixteens")


async def fix(ctx):
    await count(ctx, "by_sub_groups")


if __name__ == "__main__":
    from _show import show

    show(bug, fix)
