"""Runs blur.cl, whose result is wrong. docs/debugging.md finds out why."""

from pathlib import Path

import numpy as np

import aiocl

picture = np.arange(8 * 32, dtype=np.float32).reshape(8, 32)
with aiocl.open_context() as ctx:
    program = aiocl.block_on(ctx.build_program(Path(__file__).with_name("blur.cl").read_bytes()))
    queue, out = ctx.create_queue(), ctx.create_buffer(picture.size, np.float32)
    queue.enqueue_fill(out, -1)
    arguments = [ctx.create_buffer(picture), out, 32]
    queue.enqueue_kernel(program.create_kernel("blur"), (32, 8), (8, 2), args=arguments)
    result = aiocl.block_on(queue.read(out))

expected = np.convolve(picture[3], [0.25, 0.5, 0.25], "same")
print(f"element 113 is {result[113]}, and should be {expected[17]}")
