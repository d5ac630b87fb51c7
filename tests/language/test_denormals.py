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
CALLS = ["cbrt(a)", "log(a)", "pow(a, (T)0.1)", "atan2(a, a)", "frexp(a, &i) + i", "sign(a)"]
CALLS += ["rootn(a, 3)", "log2((V)(a)).y"]


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_a_built_in_takes_a_denormal_as_zero(check, name, dtype):
    body = "".join(f"x[{n + 2}] = {call};" for n, call in enumerate(CALLS))
    source = f"kernel void k(global T *x) {{ x += 16 * get_global_id(0); T a = *x; int i; x[1] = select(a, a, (I)1); {body} }}"  # noqa: E501
    rows = np.zeros((2, 16), dtype)
    rows[1, 0] = np.finfo(dtype).smallest_normal / 64
    with aiocl.open_context(check=check) as ctx:
        options = f"{FLUSH} -DT={name} -DV={name}2 -DI={'int' if name == 'float' else 'long'}"
        kernel = aiocl.block_on(ctx.build_program(source, options)).create_kernel("k")
        queue, x = ctx.create_queue(), ctx.create_buffer(rows)
        queue.enqueue_kernel(kernel, (2,), args=[x])
        of_zero, of_denormal = aiocl.block_on(queue.read(x))
    np.testing.assert_array_equal(of_denormal[2:], of_zero[2:])
    assert of_denormal[1] == rows[1, 0]  # What is only moved keeps its bits.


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
