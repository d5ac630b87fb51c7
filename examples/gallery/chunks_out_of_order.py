"""Assuming that an in-order queue also calls back in order."""

import anyio
import numpy as np


async def read_rows(ctx, on_row):
    queue, table = ctx.create_queue(), ctx.create_buffer(np.arange(6, dtype=np.uint8))
    arrivals = anyio.Semaphore(0)

    def on_read(index, row):
        on_row(index, row)
        arrivals.release()

    for index in range(3):
        row = np.empty(2, np.uint8)
        read = queue.enqueue_read(table, row, 2 * index)
        read.add_callback(lambda *_, index=index, row=row: on_read(index, row))
    queue.flush()
    for _ in range(3):
        await arrivals.acquire()


async def bug(ctx):
    rows = []
    await read_rows(ctx, lambda index, row: rows.append(row))
    assert list(np.concatenate(rows)) == [0, 1, 2, 3, 4, 5]


async def fix(ctx):
    rows = [None] * 3
    await read_rows(ctx, rows.__setitem__)
    assert list(np.concatenate(rows)) == [0, 1, 2, 3, 4, 5]


if __name__ == "__main__":
    from _show import show

    show(bug, fix)
