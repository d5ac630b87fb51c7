"""A kernel reads an image of plain integers as floats, as if they were normalized."""

import numpy as np
from _compare import compare

SOURCE = """
kernel void brightness(read_only image2d_t image, global float *out) {
    *out = read_imagef(image, (int2)(0, 0)).x;
}"""


async def example(ctx, fixed):
    kernel = (await ctx.build_program(SOURCE)).create_kernel("brightness")
    image = ctx.create_image(np.full((4, 4), 255, np.uint8), normalized=fixed)
    await ctx.create_queue().enqueue_kernel(kernel, 1, args=[image, ctx.create_buffer(1, "f4")])


if __name__ == "__main__":
    compare(example)
