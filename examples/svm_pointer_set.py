"""A kernel reaches SVM that is no argument only while it is in the kernel's set of pointers."""

import numpy as np
import trio

import aiocl

SOURCE = "kernel void bump(global int *global *table) { *table[0] += 1; }"


async def main() -> None:
    async with aiocl.open_context() as ctx:
        kernel = (await ctx.build_program(SOURCE, "-cl-std=CL2.0")).create_kernel("bump")
        queue = ctx.create_queue()
        table, counter = ctx.svm_alloc(1, np.uint64), ctx.svm_alloc(1, np.int32, label="counter")
        table.array[0], counter.array[0] = counter.address, 0

        kernel.set_svm_pointers([counter])
        await queue.enqueue_kernel(kernel, (1,), args=[table])

        kernel.set_svm_pointers([])
        try:
            await queue.enqueue_kernel(kernel, (1,), args=[table])
        except aiocl.KernelFault as fault:
            print(fault)
        assert counter.array[0] == 1


if __name__ == "__main__":
    trio.run(main)
