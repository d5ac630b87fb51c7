"""Waiting on one queue for a command of another, which was never flushed."""

import numpy as np


async def bug(ctx):
    upload, download = ctx.create_queue(), ctx.create_queue()
    frame = ctx.create_buffer(4, np.int32)
    written = upload.enqueue_write(frame, np.arange(4, dtype=np.int32))
    assert list(await download.read(frame, wait_for=[written])) == [0, 1, 2, 3]


async def fix(ctx):
    upload, download = ctx.create_queue(), ctx.create_queue()
    frame = ctx.create_buffer(4, np.int32)
    written = upload.enqueue_write(frame, np.arange(4, dtype=np.int32))
    upload.flush()
    assert list(await download.read(frame, wait_for=[written])) == [0, 1, 2, 3]


if __name__ == "__main__":
    from _show import show

    show(bug, fix)
