"""The host refills an array that a write has not finished with."""

import numpy as np
from _compare import compare


async def example(ctx, fixed):
    queue, x = ctx.create_queue(), ctx.create_buffer(32, np.int32)
    row = np.zeros(8, np.int32)
    for number in range(4):
        row[:] = number
        written = queue.enqueue_write(x, row, number * row.nbytes)
        if fixed:
            await written


if __name__ == "__main__":
    compare(example)
