"""Work-items of one group spin on a lock. In lockstep, its holder never gets to release it."""

import numpy as np
from _compare import compare

SOURCE = """
kernel void count(global atomic_int *x) {
    global int *total = (global int *)(x + 1);
#if FIXED
    for (bool done = false; !done;) {
        if (!atomic_exchange(x, 1)) {
            *total += 1;
            atomic_store(x, 0);
            done = true;
        }
    }
#else
    while (atomic_exchange(x, 1)) {}
    *total += 1;
    atomic_store(x, 0);
#endif
}
"""


async def example(ctx, fixed):
    program = await ctx.build_program(SOURCE, f"-cl-std=CL2.0 -DFIXED={fixed:d}")
    kernel = program.create_kernel("count")
    x = ctx.create_buffer(np.zeros(64, np.int32))
    await ctx.create_queue().enqueue_kernel(kernel, (64,), (64,), args=[x])


if __name__ == "__main__":
    compare(example, strict=True)
