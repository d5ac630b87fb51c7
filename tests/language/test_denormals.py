"""`-cl-denorms-are-zero` makes a kernel take denormal numbers as zero."""

import numpy as np
import pytest

import aiocl

SOURCE = """kernel void k(global T *x) {
    x += 4 * get_global_id(0);
    x[2] = x[0] * x[1];
    x[3] = x[1] / x[3];
}"""
FLUSH = "-cl-denorms-are-zero"


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
@pytest.mark.parametrize("count", [1, 50_000])  # The larger launch runs on the workers.
def test_only_programs_with_the_option_flush(check, name, dtype, count):
    least = np.finfo(dtype).smallest_normal
    row = np.array([least / 4, 0.5, 0, np.finfo(dtype).max], dtype)
    exact = [row[0] * row[1], row[1] / row[3]]
    with aiocl.open_context(check=check) as ctx:
        queue = ctx.create_queue()
        for compiling, linking in ((FLUSH, ""), ("", ""), ("", FLUSH), ("", "")):
            unit = aiocl.block_on(ctx.compile_program(SOURCE, f"-DT={name} {compiling}"))
            kernel = aiocl.block_on(ctx.link_program([unit], linking)).create_kernel("k")
            x = ctx.create_buffer(np.tile(row, (count, 1)))
            queue.enqueue_kernel(kernel, (count,), args=[x])
            results = aiocl.block_on(queue.read(x))[:, 2:]
            assert (results == ([0, 0] if compiling or linking else exact)).all()
    assert min(exact) > 0
    assert row[0] * row[1] == exact[0]
