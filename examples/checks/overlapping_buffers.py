"""Two buffers lie over one array. One is written, and then the other is read."""

import numpy as np
from _compare import compare


async def example(ctx, fixed):
    queue, array = ctx.create_queue(), np.zeros(64, np.int32)
    whole = ctx.create_buffer(array, copy=False)
    half = whole.create_sub_buffer(128, 128) if fixed else ctx.create_buffer(array[32:], copy=False)
    queue.enqueue_fill(whole, 21)
    await queue.read(half)


if __name__ == "__main__":
    compare(example)
