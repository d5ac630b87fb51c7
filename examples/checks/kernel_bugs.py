"""Bugs that take one line of a kernel. Each is shown with its fix."""

from functools import partial

import numpy as np
from _compare import compare

SOURCE = """
int *remember(int value, int *room) { *room = value; return room; }
int *forget(int value) { int room; return remember(value, &room); }

kernel void k(global int *out, global const int *in, global const int *optional) {
    int i = get_global_id(0), room;
    float half_of_it = 0.5f * i;
    LINE
}
"""
# `in` holds 0 to 7, `out` has room for 8, and `optional` is null.
LINES = {
    "unspecified-value": ("out[i] = 100 / in[i];", "out[i] = in[i] ? 100 / in[i] : 0;"),
    "out-of-bounds": ("out[i] = in[i + 1];", "out[i] = in[min(i + 1, 7)];"),
    "null-pointer": ("out[i] = optional[i];", "out[i] = optional ? optional[i] : 0;"),
    "misaligned": ("out[i] = ((global int2 *)(in + 1))->x;", "out[i] = vload2(0, in + 1).x;"),
    "dangling-pointer": ("out[i] = *forget(i);", "out[i] = *remember(i, &room);"),
    "barrier-divergence": ("out[i] = 0; if (i) barrier(0);", "out[i] = 0; barrier(0);"),
    "unreachable": ("out[i] = 0; if (i == 7) __builtin_unreachable();", "out[i] = 0;"),
    "partial-result": ("if (i < 7) out[i] = 0;", "if (i < 8) out[i] = 0;"),
    "signed-overflow": ("out[i] = in[i] * 1103515245;", "out[i] = in[i] * 1103515245u;"),
    "type-punning": ("out[i] = *(int *)&half_of_it;", "out[i] = as_int(half_of_it);"),
}


async def example(lines, ctx, fixed):
    kernel = (await ctx.build_program(SOURCE.replace("LINE", lines[fixed]))).create_kernel("k")
    queue, out = ctx.create_queue(), ctx.create_buffer(8, np.int32)
    numbers = ctx.create_buffer(np.arange(8, dtype=np.int32))
    queue.enqueue_kernel(kernel, (8,), (8,), args=[out, numbers, None])
    await queue.read(out)


EXAMPLES = {kind: partial(example, lines) for kind, lines in LINES.items()}

if __name__ == "__main__":
    for one in EXAMPLES.values():
        compare(one, strict=True, keep_going=True)
