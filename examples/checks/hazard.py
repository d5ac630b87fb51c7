"""A kernel in one queue reads what a kernel in another writes, and no event orders them."""

import numpy as np
from _compare import compare

SOURCE = """
kernel void produce(global int *x) { x[get_global_id(0)] = get_global_id(0); }
kernel void consume(global const int *x, global int *y) {
    y[get_global_id(0)] = 2 * x[get_global_id(0)];
}
"""


async def example(ctx, fixed):
    program = await ctx.build_program(SOURCE)
    produce, consume = program.create_kernel("produce"), program.create_kernel("consume")
    first, second = ctx.create_queue(), ctx.create_queue()
    x, y = ctx.create_buffer(256, np.int32, label="x"), ctx.create_buffer(256, np.int32)
    produced = first.enqueue_kernel(produce, (256,), args=[x])
    second.enqueue_kernel(consume, (256,), args=[x, y], wait_for=[produced] if fixed else [])


if __name__ == "__main__":
    compare(example)
