"""A callback blocks its thread to read a result. The fixed one awaits it."""

import numpy as np
from _compare import compare

import aiocl


async def example(ctx, fixed):
    queue, x = ctx.create_queue(), ctx.create_buffer(4, np.int32)

    def blocking(event, status):
        print(aiocl.block_on(queue.read(x)))

    async def awaiting(event, status):
        print(await queue.read(x))

    queue.enqueue_fill(x, 7).add_callback(awaiting if fixed else blocking)


if __name__ == "__main__":
    compare(example)
