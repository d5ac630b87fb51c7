"""Common, geometric and relational functions, shuffles, and vector loads and stores."""

import numpy as np
import pytest
from builtin_harness import (
    DTYPES,
    FLOATS,
    WIDTHS,
    assert_same,
    evaluate,
    float_edges,
    operands,
    random_bits,
    run,
    signed,
    suffix,
    unsigned,
)
from math_reference import WIDE, ulp_errors

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("scalar", FLOATS)
async def test_common_functions(scalar, width):
    x, y, a = np.random.default_rng(0).uniform(0, 1, (3, 200)).astype(DTYPES[scalar])
    x, low, high = 4 * x - 2, f"({scalar})0.25", f"({scalar})0.75"

    def smooth(t):
        return np.clip(t, 0, 1) ** 2 * (3 - 2 * np.clip(t, 0, 1))

    expected = {
        "min(x, y)": np.minimum(x, y),
        "max(x, y)": np.maximum(x, y),
        f"min(x, {low})": np.minimum(x, 0.25),
        f"max(x, {low})": np.maximum(x, 0.25),
        "clamp(x, -y, a)": np.clip(x, -y, a),
        f"clamp(x, {low}, {high})": np.clip(x, 0.25, 0.75),
        "mix(x, y, a)": x * (1 - a) + y * a,
        f"mix(x, y, {low})": 0.75 * x + 0.25 * y,
        "step(y, x)": x >= y,
        "step(x, x)": 1,
        f"step({low}, x)": x >= 0.25,
        "smoothstep(-y, 1 + a, x)": smooth((x + y) / (1 + a + y)),
        f"smoothstep({low}, {high}, x)": smooth(2 * x - 0.5),
    }
    got = await evaluate(dict.fromkeys(expected, scalar), {"x": x, "y": y, "a": a}, width)
    for text, values in expected.items():
        np.testing.assert_allclose(got[text], values, 0, 8 * np.finfo(x.dtype).eps, err_msg=text)


@pytest.mark.parametrize("scalar", FLOATS)
async def test_sign_and_clamp_of_special_values(scalar):
    x = float_edges(scalar)
    clamp = f"clamp(x, ({scalar})1, ({scalar})2)"
    got = await evaluate({"sign(x)": scalar, clamp: scalar}, {"x": x})
    assert_same(got["sign(x)"], np.where(x == 0, x, np.nan_to_num(np.sign(x))), "sign", x=x)
    assert_same(got[clamp], np.fmin(np.fmax(x, 1), 2), "clamp", x=x)


def vectors_of_every_size(scalar, width):
    rng = np.random.default_rng(width)
    info = np.finfo(DTYPES[scalar])
    sizes = rng.integers(info.minexp - info.nmant, info.maxexp, (600, 1))
    scaled = np.ldexp(rng.uniform(-1, 1, (600, width)), sizes).astype(info.dtype)
    zeros = np.zeros((2, width), info.dtype) * np.int8([[1], [-1]])
    return np.concatenate([scaled, zeros, rng.choice(float_edges(scalar), (400, width))])


@pytest.mark.parametrize("width", [1, 2, 3, 4])
@pytest.mark.parametrize("scalar", FLOATS)
async def test_length_and_normalize_neither_overflow_nor_underflow(scalar, width):
    p = vectors_of_every_size(scalar, width)
    texts = [f"({scalar}#)length(p)", f"({scalar}#)distance(p, 0 * p + 1)", "normalize(p)"]
    got = await evaluate(dict.fromkeys(texts, scalar), {"p": p.ravel()}, width)

    def length(v):
        return np.broadcast_to(np.sqrt((v * v).sum(axis=1, keepdims=True)), v.shape)

    wide = p.astype(WIDE)
    limit = np.where(np.isinf(wide), np.copysign(1, wide), 0 * wide)
    direction = np.where(np.isinf(p).any(axis=1, keepdims=True), limit, wide)
    unit = np.where(length(wide) == 0, wide, direction / length(direction))
    exact = [length(wide), length(wide - (0 * wide + 1)), unit]
    limits = [2.75 + width / 2, 2.5 + 2 * width, 2 + width]
    for text, values, allowed in zip(texts, exact, limits, strict=True):
        errors = ulp_errors(got[text], values.ravel(), [np.ones(p.size)])
        assert errors.max() <= allowed, (text, p[errors.argmax() // width])


@pytest.mark.parametrize("width", [1, 2, 3, 4])
@pytest.mark.parametrize("scalar", FLOATS)
async def test_products_and_fast_forms(scalar, width):
    p, q = np.random.default_rng(0).integers(-9, 10, (2, 100, width)).astype(DTYPES[scalar])
    p[0] = 0
    length = np.linalg.norm(p, axis=1, keepdims=True)
    expected = {f"({scalar}#)dot(p, q)": (p * q).sum(axis=1, keepdims=True)}
    if width > 2:
        expected["cross(p, q)"] = np.pad(np.cross(p[:, :3], q[:, :3]), ((0, 0), (0, width - 3)))
    if scalar == "float":
        expected["(float#)fast_length(p)"] = length
        expected["(float#)fast_distance(p, q)"] = np.linalg.norm(p - q, axis=1, keepdims=True)
        expected["fast_normalize(p)"] = p / np.maximum(length, 1)
    got = await evaluate(dict.fromkeys(expected, scalar), {"p": p.ravel(), "q": q.ravel()}, width)
    for text, values in expected.items():
        np.testing.assert_allclose(got[text], np.broadcast_to(values, p.shape).ravel(), 1e-6)


@pytest.mark.parametrize("width", [1, 3, 8])
@pytest.mark.parametrize("scalar", FLOATS)
async def test_comparisons_and_classes(scalar, width):
    x, y = operands([scalar] * 2, 100)
    expected = {
        "isequal(x, y)": x == y,
        "isnotequal(x, y)": x != y,
        "isgreater(x, y)": x > y,
        "isgreaterequal(x, y)": x >= y,
        "isless(x, y)": x < y,
        "islessequal(x, y)": x <= y,
        "islessgreater(x, y)": (x < y) | (x > y),
        "isordered(x, y)": ~(np.isnan(x) | np.isnan(y)),
        "isunordered(x, y)": np.isnan(x) | np.isnan(y),
        "isfinite(x)": np.isfinite(x),
        "isinf(x)": np.isinf(x),
        "isnan(x)": np.isnan(x),
        "isnormal(x)": np.isfinite(x) & (abs(x) >= np.finfo(x.dtype).tiny),
        "signbit(x)": np.signbit(x),
    }
    result, true = ("int", 1) if width == 1 else (signed(scalar), -1)
    got = await evaluate(dict.fromkeys(expected, result), {"x": x, "y": y}, width)
    for text, values in expected.items():
        assert_same(got[text], values * true, text, x=x, y=y)


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("scalar", DTYPES)
async def test_select_and_bitselect(scalar, width):
    x, y, c = operands([scalar, scalar, signed(scalar)], 100)
    texts = ["select(x, y, c)", f"select(x, y, as_{unsigned(scalar)}#(c))"]
    texts.append(f"bitselect(x, y, as_{scalar}#(c))")
    got = await evaluate(dict.fromkeys(texts, scalar), {"x": x, "y": y, "c": c}, width)
    chosen = np.where(c != 0 if width == 1 else c < 0, y, x)
    blended = (x.view(c.dtype) & ~c | y.view(c.dtype) & c).view(x.dtype)
    for text, values in zip(texts, [chosen, chosen, blended], strict=True):
        assert got[text].tobytes() == values.tobytes(), text


@pytest.mark.parametrize(
    ("scalar", "width"), list(zip(["char", "short", "int", "long"] * 2, WIDTHS, strict=False))
)
async def test_any_and_all_look_at_top_bits(scalar, width):
    tops = np.concatenate([np.eye(width), 1 - np.eye(width), np.outer([0, 1], np.ones(width))]) > 0
    info = np.iinfo(DTYPES[scalar])
    x = np.where(tops, info.min, info.max).astype(info.dtype)
    got = await evaluate({"(int#)any(x)": "int", "(int#)all(x)": "int"}, {"x": x.ravel()}, width)
    assert got["(int#)any(x)"][::width].tolist() == tops.any(axis=1).tolist()
    assert got["(int#)all(x)"][::width].tolist() == tops.all(axis=1).tolist()


@pytest.mark.parametrize(
    ("scalar", "m", "n"),
    [("char", 16, 16), ("ushort", 2, 8), ("int", 8, 2), ("float", 4, 4), ("double", 16, 4)],
)
async def test_shuffles_use_only_the_low_bits_of_the_mask(scalar, m, n):
    source = f"""kernel void test(global {scalar}{m} *x, global {unsigned(scalar)}{n} *mask,
                                  global {scalar}{n} *one, global {scalar}{n} *two) {{
        size_t i = get_global_id(0);
        one[i] = shuffle(x[2 * i], mask[i]);
        two[i] = shuffle2(x[2 * i], x[2 * i + 1], mask[i]);
    }}"""
    rng = np.random.default_rng(0)
    x = rng.integers(0, 100, (50, 2 * m)).astype(DTYPES[scalar])
    mask = random_bits(rng, unsigned(scalar), 50 * n).reshape(50, n)
    blank = np.zeros((50, n), x.dtype)
    *_, one, two = await run(source, (50,), [x, mask, blank, blank])
    np.testing.assert_array_equal(one, np.take_along_axis(x, (mask % m).astype(int), 1))
    np.testing.assert_array_equal(two, np.take_along_axis(x, (mask % (2 * m)).astype(int), 1))


@pytest.mark.parametrize(
    ("scalar", "width"),
    list(zip(["short", "uchar", "float", "long", "double"], WIDTHS[1:], strict=True)),
)
async def test_loads_and_stores_need_only_the_alignment_of_a_component(scalar, width):
    n = suffix(width)
    source = f"""kernel void test(constant {scalar} *x, global {scalar} *out) {{
        local {scalar} shared[64];
        {scalar} own[64];
        vstore{n}(vload{n}(1, x + 1), 2, shared + 1);
        vstore{n}(vload{n}(2, shared + 1), 1, own + 3);
        {scalar} *anywhere = own + 3 + 2 * {width};
        vstore{n}(vload{n}(-1, anywhere), 1, out + 1);
    }}"""
    x = np.arange(1, 2 * width + 2).astype(DTYPES[scalar])
    _, out = await run(source, (1,), [x, 0 * x])
    assert out.tolist() == [0] * (width + 1) + x[width + 1 :].tolist()
