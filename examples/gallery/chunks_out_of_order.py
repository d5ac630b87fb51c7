"""Assuming that an in-order queue also calls back in order."""

import numpy as np
import trio


def read_rows(ctx, on_row):
    queue, table = ctx.create_queue(), ctx.create_buffer(np.arange(6, dtype=np.uint8))
    for index in range(3):
        row = np.empty(2, np.uint8)
        read = queue.enqueue_read(table, row, 2 * index)
        read.add_callback(lambda *_, index=index, row=row: on_row(index, row))
    queue.flush()


async def bug(ctx):
    send, receive = trio.open_memory_channel(3)
    read_rows(ctx, lambda index, row: send.send_nowait(row))
    rows = [await receive.receive() for _ in range(3)]
    assert list(np.concatenate(rows)) == [0, 1, 2, 3, 4, 5]


async def fix(ctx):
    send, receive = trio.open_memory_channel(3)
    read_rows(ctx, lambda index, row: send.send_nowait((index, row)))
    rows = dict([await receive.receive() for _ in range(3)])
    assert list(np.concatenate([rows[index] for index in range(3)])) == [0, 1, 2, 3, 4, 5]


if __name__ == "__main__":
    from _show import show

    show(bug, fix)
