"""Compile two units side by side, link them, run the kernel and check its result."""

import numpy as np
import trio

import aiocl

HEADER = "float scaled(float value, float factor);"

LIBRARY = """
#include "scale.h"
float scaled(float value, float factor) { return value * factor + OFFSET; }
"""

MAIN = """
#include "scale.h"
kernel void scale(global float *x, float factor) {
    size_t i = get_global_id(0);
    x[i] = scaled(x[i], factor);
}
"""


async def main() -> None:
    async with aiocl.open_context() as ctx:
        headers = {"scale.h": HEADER}
        units = [
            ctx.start_compile_program(LIBRARY, "-DOFFSET=1", headers=headers),
            ctx.start_compile_program(MAIN, headers=headers),
        ]
        print("compiling:", *(unit.status.name for unit in units))
        for unit in units:
            await unit.wait()
        program = await ctx.link_program(units, notify=lambda p: print("linked:", p.status.name))

        data = np.arange(1024, dtype=np.float32)
        queue, x = ctx.create_queue(), ctx.create_buffer(data)
        queue.enqueue_kernel(program.create_kernel("scale"), (1024,), (64,), args=[x, 2.0])
        result = await queue.read(x)

    np.testing.assert_array_equal(result, 2 * data + 1)
    print("result:", result[:4], "... is correct")


if __name__ == "__main__":
    trio.run(main)
