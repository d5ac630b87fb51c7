"""The host frees shared virtual memory without waiting for the kernel that uses it."""

import numpy as np
from _compare import compare

SOURCE = "kernel void clear(global int *x) { x[get_global_id(0)] = 0; }"


async def example(ctx, fixed):
    kernel = (await ctx.build_program(SOURCE)).create_kernel("clear")
    queue, data = ctx.create_queue(), ctx.svm_alloc(16, np.int32)
    queue.enqueue_kernel(kernel, (16,), args=[data])
    if fixed:
        queue.enqueue_svm_free([data])
    else:
        data.free()


if __name__ == "__main__":
    compare(example)
