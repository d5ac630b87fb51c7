"""Walk a linked list built with NumPy, from a struct argument that holds a pointer."""

import numpy as np
import trio

import aiocl

SOURCE = """
typedef struct Node { char weight; global struct Node *next; } Node;
typedef struct { int start; global Node *head; } List;

kernel void total(List list, global int *out) {
    *out = list.start;
    for (global Node *node = list.head; node; node = node->next)
        *out += node->weight;
}
"""
NODE = np.dtype([("weight", "i1"), ("next", "u8")], align=True)


async def main() -> None:
    async with aiocl.open_context() as ctx:
        try:
            await ctx.build_program(SOURCE)
        except aiocl.BuildError as error:
            print("OpenCL C 1.2:", error.log.splitlines()[0])
        kernel = (await ctx.build_program(SOURCE, "-cl-std=CL2.0")).create_kernel("total")

        nodes = ctx.svm_alloc(4, NODE)
        nodes.array["weight"] = [1, 2, 3, 4]
        nodes.array["next"] = [nodes.address + n * NODE.itemsize for n in (1, 2, 3)] + [0]
        layout = kernel.parameters[0].dtype
        print("struct List is", layout)
        argument = np.array((100, nodes.address), layout)[()]

        queue, out = ctx.create_queue(), ctx.create_buffer(1, np.int32)
        kernel.set_svm_pointers([nodes])
        queue.enqueue_kernel(kernel, (1,), args=[argument, out])
        (total,) = await queue.read(out)
    print("total:", total)
    assert total == 110


if __name__ == "__main__":
    trio.run(main)
