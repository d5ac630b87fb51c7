"""Record a pipeline on three queues, ask about its order, find its needless waits, and save it.

python examples/trace.py [FILE.html | FILE.json | FILE.dot]
"""

import sys

import numpy as np
import trio

import aiocl

SOURCE = """
kernel void blur(global const float *in, global float *out, int radius) {
    int i = get_global_id(0), n = get_global_size(0);
    float sum = 0;
    for (int d = -radius; d <= radius; d++) sum += in[clamp(i + d, 0, n - 1)];
    out[i] = sum / (2 * radius + 1);
}

kernel void tone_map(global float *image, float gamma) {
    int i = get_global_id(0);
    image[i] = pow(image[i] / (1 + image[i]), gamma);
}
"""
PIXELS, FRAMES = 1 << 20, 4


async def pipeline(ctx: aiocl.Context) -> tuple[list[aiocl.Event], list[aiocl.Event]]:
    program = await ctx.build_program(SOURCE, label="filters")
    blur, tone_map = program.create_kernel("blur"), program.create_kernel("tone_map")
    upload, download = ctx.create_queue(label="upload"), ctx.create_queue(label="download")
    compute = ctx.create_queue(out_of_order=True, label="compute")
    frames = np.ones((FRAMES, PIXELS), np.float32)

    writes, reads = [], []
    for number, frame in enumerate(frames):
        raw = ctx.create_buffer(PIXELS, np.float32, label=f"raw {number}")
        image = ctx.create_buffer(PIXELS, np.float32, label=f"image {number}")
        # This wait for the last result is a mistake, since each frame has buffers of its own.
        step = upload.enqueue_write(raw, frame, wait_for=reads[-1:], label=f"frame {number}")
        writes.append(step)
        step = compute.enqueue_kernel(blur, (PIXELS,), args=[raw, image, 3], wait_for=[step])
        step = compute.enqueue_kernel(tone_map, (PIXELS,), args=[image, 0.45], wait_for=[step])
        reads.append(download.enqueue_read(image, frame, wait_for=[step], label=f"result {number}"))
    await download.finish()
    return writes, reads


async def main(*files: str) -> None:
    async with aiocl.open_context(trace=True) as ctx:
        writes, reads = await pipeline(ctx)
    assert ctx.trace is not None
    assert ctx.trace.happens_before(writes[0], reads[0])
    needless = [(earlier.title, later.title) for earlier, later in ctx.trace.needless_waits()]
    assert needless == [(f"result {n - 1}", f"frame {n}") for n in range(1, FRAMES)]
    print(ctx.trace.summary())
    for file in files:
        ctx.trace.save(file)


if __name__ == "__main__":
    trio.run(main, *sys.argv[1:])
