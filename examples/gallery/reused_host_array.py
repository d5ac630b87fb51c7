"""Refilling a staging array while the write that reads it may not have run."""

import numpy as np


async def bug(ctx):
    queue, table = ctx.create_queue(), ctx.create_buffer(4, np.uint8)
    staging = np.empty(2, np.uint8)
    for row in range(2):
        staging[:] = row
        queue.enqueue_write(table, staging, 2 * row)
        queue.flush()
    assert list(await queue.read(table)) == [0, 0, 1, 1]


async def fix(ctx):
    queue, table = ctx.create_queue(), ctx.create_buffer(4, np.uint8)
    staging = np.empty(2, np.uint8)
    for row in range(2):
        staging[:] = row
        await queue.enqueue_write(table, staging, 2 * row)
    assert list(await queue.read(table)) == [0, 0, 1, 1]


if __name__ == "__main__":
    from _show import show

    show(bug, fix)
