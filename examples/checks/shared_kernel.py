"""A thread sets an argument of a kernel that the main thread is about to launch."""

import numpy as np
import trio
from _compare import compare

SOURCE = "kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }"


async def example(ctx, fixed):
    kernel = (await ctx.build_program(SOURCE)).create_kernel("twice")
    theirs = kernel.clone() if fixed else kernel
    kernel.set_args(ctx.create_buffer(np.ones(16, np.int32)))
    await trio.to_thread.run_sync(theirs.set_args, ctx.create_buffer(np.ones(16, np.int32)))
    await ctx.create_queue().enqueue_kernel(kernel, 16)


if __name__ == "__main__":
    compare(example)
