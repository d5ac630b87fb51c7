"""convert_ with every rounding and saturation, as_, and the loads and stores of half."""

import numpy as np
import pytest
from builtin_harness import (
    FLOATS,
    REALS,
    WIDTHS,
    WITH_HALF,
    assert_same,
    evaluate,
    operands,
    run,
    suffix,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# It holds every value of every OpenCL type exactly.
EXACT = np.longdouble
TO_WHOLE = {"": np.trunc, "_rtz": np.trunc, "_rte": np.rint, "_rtp": np.ceil, "_rtn": np.floor}


def round_to(dtype, exact, mode):
    # Going through a nearer type would round twice, so choose between the two neighbours.
    guess = exact.astype(dtype)
    below = np.where(guess > exact, np.nextafter(guess, dtype(-np.inf)), guess)
    above = np.where(guess < exact, np.nextafter(guess, dtype(np.inf)), guess)
    if mode in ("", "_rte"):
        limit = np.ldexp(EXACT(1), np.finfo(dtype).maxexp)
        middle = np.clip([below, above], -limit, limit, dtype=EXACT).mean(axis=0)
        even = np.where(below.view(f"u{below.itemsize}") % 2, above, below)
        return np.where(exact < middle, below, np.where(exact > middle, above, even))
    return {"_rtp": above, "_rtn": below, "_rtz": np.where(exact < 0, above, below)}[mode]


def around_boundaries(scalar):
    """Edge and random values, and those beside each power of two and each tie near one."""
    if scalar == "half":
        return np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    (values,) = operands([scalar], 300)
    powers = np.ldexp(EXACT(1), [-150, -149, -126, -25, -24, -14, *range(65), 127, 128])
    ties = [0, *(sign * 2.0**-bits for bits in (11, 12, 24, 25, 53, 54) for sign in (-1, 1))]
    near = np.add.outer(np.outer(powers, 1 + EXACT(ties)), [-1, -0.5, 0, 0.5, 1]).ravel()
    near = np.unique([near, -near])
    if scalar not in FLOATS:
        info = np.iinfo(values.dtype)
        near = near[(near >= info.min) & (near <= info.max)]
    near = near.astype(values.dtype)
    if scalar in FLOATS:
        near = np.concatenate([near, np.nextafter(near, 0 * near), np.nextafter(near, 2 * near)])
    return np.concatenate([values, np.unique(near)])


@pytest.mark.parametrize(
    ("source", "width"), list(zip(WITH_HALF, [2, 4, 3, 2, 4, 3, 2, 3, 4, 2, 3], strict=True))
)
async def test_conversions(source, width):
    x = around_boundaries(source)
    exact = x.astype(EXACT)
    types, expected, defined = {}, {}, {}
    for target, dtype in WITH_HALF.items():
        for mode, to_whole in TO_WHOLE.items():
            plain, saturating = f"convert_{target}#{mode}(x)", f"convert_{target}#_sat{mode}(x)"
            types[plain] = target
            if target in REALS:
                expected[plain] = round_to(dtype, exact, mode)
                continue
            types[saturating] = target
            whole, info = to_whole(exact), np.iinfo(dtype)
            clipped = np.where(np.isnan(whole), 0, np.clip(whole, EXACT(info.min), EXACT(info.max)))
            expected[saturating] = clipped.astype(dtype)
            expected[plain] = clipped.astype(dtype) if source in REALS else x.astype(dtype)
            if source in REALS:
                defined[plain] = whole == clipped
    for n in (1, width):
        got = await evaluate(types, {"x": x}, n)
        for text, values in expected.items():
            where = defined.get(text, slice(None))
            assert_same(got[text][where], values[where], f"{text} at width {n}", x=x[where])


@pytest.mark.parametrize("width", [8, 16])
async def test_wide_conversions(width):
    (x,) = operands(["double"], 300)
    types = {"convert_short#_sat_rtn(x)": "short", "convert_float#_rtp(x)": "float"}
    shorts, floats = (await evaluate(types, {"x": x}, width)).values()
    assert_same(shorts, np.clip(np.floor(np.nan_to_num(x)), -32768, 32767), "short", x=x)
    assert_same(floats, round_to(np.float32, x.astype(EXACT), "_rtp"), "float", x=x)


async def test_reinterpreting_keeps_the_bytes():
    source = """kernel void test(global uint4 *words) {
        uint4 x = words[0];
        words[1] = as_uint4(as_uchar16(x).s0123456789abcdef + (uchar)1);
        words[2] = as_uint4(as_long2(as_double2(x)).yx);
        words[3].xyz = as_uint3(-as_float3(x));
    }"""
    first = np.uint32([0x00010203, 0x3F800000, 0x10203040, 0x7F])
    (words,) = await run(source, (1,), [np.stack([first] * 4)])
    assert words[1].tolist() == (first + 0x01010101).tolist()
    assert words[2].tolist() == np.roll(first, 2).tolist()
    assert words[3, :3].tolist() == (first[:3] + 2**31).tolist()


@pytest.mark.parametrize("width", [1, 3, 4])
@pytest.mark.parametrize("scalar", FLOATS)
async def test_half_stores_round_in_every_mode(scalar, width):
    x = around_boundaries(scalar)
    x = np.resize(x, len(x) // width * width)
    n = suffix(width)
    load = f"vload{n}(i, x)" if n else "x[i]"
    stores = "".join(
        f"vstore_half{n}{mode}({load}, i, out + {row * len(x)});"
        for row, mode in enumerate(TO_WHOLE)
    )
    source = f"""kernel void test(global {scalar} *x, global half *out) {{
        size_t i = get_global_id(0); {stores}
    }}"""
    _, out = await run(source, (len(x) // width,), [x, np.zeros((5, len(x)), np.float16)])
    for mode, got in zip(TO_WHOLE, out, strict=True):
        assert_same(got, round_to(np.float16, x.astype(EXACT), mode), f"vstore_half{mode}", x=x)


async def test_every_half_loads_exactly():
    source = """kernel void test(global half *x, global float *out) {
        out[get_global_id(0)] = vload_half(get_global_id(0), x);
    }"""
    x = np.arange(65536, dtype=np.uint16).view(np.float16)
    _, out = await run(source, x.shape, [x, np.zeros(x.shape, np.float32)])
    assert_same(out, x, "vload_half", x=x)


@pytest.mark.parametrize("width", WIDTHS)
async def test_half_vectors_are_packed_or_aligned(width):
    n, stride = suffix(width), 4 if width == 3 else width
    source = f"""kernel void test(constant half *x, global half *packed, global half *aligned) {{
        vstore_half{n}(vloada_half{n}(1, x), 2, packed);
        vstorea_half{n}_rtz(vload_half{n}(1, x), 2, aligned);
    }}"""
    x = np.arange(1, 65, dtype=np.float16)
    _, *got = await run(source, (1,), [x, 0 * x, 0 * x])
    expected = np.zeros((2, 64))
    expected[0, 2 * width :][:width] = x[stride:][:width]
    expected[1, 2 * stride :][:width] = x[width:][:width]
    np.testing.assert_array_equal(got, expected)
