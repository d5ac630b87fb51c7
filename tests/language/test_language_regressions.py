"""Kernels that the lowering once got wrong, most of them cut down from generated ones."""


async def test_a_branch_on_a_value_from_a_divergent_loop(language):
    await language.check(
        "int n = 0; while (out[i] + n * n < i) n++; if (n == 3) out[i] = 1; result = out[i];",
        lambda i: int(4 < i <= 9),
    )
