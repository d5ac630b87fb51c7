"""Kernels that the lowering once got wrong, most of them cut down from generated ones."""

import pytest


async def test_a_branch_on_a_value_from_a_divergent_loop(language):
    await language.check(
        "int n = 0; while (out[i] + n * n < i) n++; if (n == 3) out[i] = 1; result = out[i];",
        lambda i: int(4 < i <= 9),
    )


@pytest.mark.parametrize(
    "statements",
    [
        "int zero = 0; if (i / zero > 3) out[i] = 1; result = 1;",
        "int d = i & 1 ? i : 0; volatile uint q = 100u % d; result = (d == 0) + (i & 1);",
        "volatile int4 q = (int4)1 / (int4)(1, 0, 2, 3); result = q.x;",
        "int least = INT_MIN, d = -1; if (least / d > i) out[i] = 1; result = 1;",
        "float huge = 1e30f; if ((int)huge > i) out[i] = 1; result = 1;",
        "bool unset; if (unset) out[i] = 1; result = 1;",
    ],
    ids=["zero", "maybe-zero", "vector", "overflow", "conversion", "unset"],
)
async def test_an_unspecified_value_spoils_nothing_else(language, statements):
    await language.check(statements, lambda i: 1)


async def test_a_block_that_is_only_called(language):
    await language.check(
        "int (^add)(int) = ^(int x) { return x + i; }; result = add(2) + twice(i);",
        lambda i: 3 * i + 2,
        before="int (^const twice)(int) = ^(int x) { return 2 * x; };",
        options="-cl-std=CL2.0",
    )


async def test_idioms_that_the_optimiser_widens_past_64_bits(language):
    await language.check(
        """ulong x = i * 0x9E3779B97F4A7C15UL;
        ulong a = x >> 32, b = (uint)x, c = 0x1234567, d = ~(uint)i;
        ulong t = a * d + (b * d >> 32), u = b * c + (uint)t;
        result = a * c + (t >> 32) + (u >> 32);""",
        lambda i: (i * 0x9E3779B97F4A7C15 % 2**64) * (0x1234567FFFFFFFF - i) >> 64,
    )
    await language.check(
        "for (size_t n = 0; n < get_global_id(0); n++) result += n;", lambda i: i * (i - 1) // 2
    )
