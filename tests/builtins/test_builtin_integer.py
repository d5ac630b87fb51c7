"""Integer functions against Python's integers."""

import numpy as np
import pytest
from builtin_harness import (
    DTYPES,
    INTEGERS,
    NAMES,
    assert_same,
    evaluate,
    operands,
    random_bits,
    run,
    signed,
    unsigned,
)


def wrap(values, scalar):
    return np.array([value % 2**64 for value in values], np.uint64).astype(DTYPES[scalar])


def definitions(scalar):
    info = np.iinfo(DTYPES[scalar])
    bits, u = info.bits, unsigned(scalar)

    def saturate(value):
        return max(info.min, min(value, info.max))

    def binary(x):
        return f"{x % 2**bits:0{bits}b}"

    def rotate(x, y):
        return int(binary(x)[y % bits :] + binary(x)[: y % bits], 2)

    table = {
        "abs(x)": (u, lambda x, y, z: abs(x)),
        "abs_diff(x, y)": (u, lambda x, y, z: abs(x - y)),
        "add_sat(x, y)": (scalar, lambda x, y, z: saturate(x + y)),
        "sub_sat(x, y)": (scalar, lambda x, y, z: saturate(x - y)),
        "hadd(x, y)": (scalar, lambda x, y, z: (x + y) >> 1),
        "rhadd(x, y)": (scalar, lambda x, y, z: (x + y + 1) >> 1),
        "min(x, y)": (scalar, lambda x, y, z: min(x, y)),
        "max(x, y)": (scalar, lambda x, y, z: max(x, y)),
        f"min(x, ({scalar})9)": (scalar, lambda x, y, z: min(x, 9)),
        f"max(x, ({scalar})9)": (scalar, lambda x, y, z: max(x, 9)),
        "clamp(x, min(y, z), max(y, z))": (scalar, lambda x, y, z: sorted([x, y, z])[1]),
        f"clamp(x, ({scalar})1, ({scalar})9)": (scalar, lambda x, y, z: sorted([x, 1, 9])[1]),
        "clz(x)": (scalar, lambda x, y, z: bits - len(binary(x).lstrip("0"))),
        "ctz(x)": (scalar, lambda x, y, z: bits - len(binary(x).rstrip("0"))),
        "popcount(x)": (scalar, lambda x, y, z: binary(x).count("1")),
        "rotate(x, y)": (scalar, lambda x, y, z: rotate(x, y)),
        "bit_reverse(x)": (scalar, lambda x, y, z: int(binary(x)[::-1], 2)),
        "mul_hi(x, y)": (scalar, lambda x, y, z: x * y >> bits),
        "mad_hi(x, y, z)": (scalar, lambda x, y, z: (x * y >> bits) + z),
        "mad_sat(x, y, z)": (scalar, lambda x, y, z: saturate(x * y + z)),
    }
    if bits < 64:
        wide = NAMES[np.dtype(f"{info.dtype.kind}{bits // 4}")]
        table[f"upsample(x, as_{u}#(y))"] = (wide, lambda x, y, z: x << bits | y % 2**bits)
    if bits == 32:
        table["mul24(x >> 8, y >> 8)"] = (scalar, lambda x, y, z: (x >> 8) * (y >> 8))
        table["mad24(x >> 8, y >> 8, z)"] = (scalar, lambda x, y, z: (x >> 8) * (y >> 8) + z)
    return table


@pytest.mark.parametrize(
    ("scalar", "width"), list(zip(INTEGERS, [16, 2, 3, 8, 4, 3, 2, 16], strict=True))
)
async def test_integer_functions(scalar, width):
    inputs = dict(zip("xyz", operands([scalar] * 3, 500), strict=True))
    table = definitions(scalar)
    types = {text: result for text, (result, _) in table.items()}
    results = [await evaluate(types, inputs, n) for n in (1, width)]
    for text, (result, function) in table.items():
        expected = wrap(map(function, *(array.tolist() for array in inputs.values())), result)
        for got in results:
            assert_same(got[text], expected, text, **inputs)


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("scalar", ["char", "ushort", "int", "ulong"])
async def test_bit_fields(scalar, width):
    bits = np.iinfo(DTYPES[scalar]).bits
    fields = [(o, c) for o in range(bits + 1) for c in range(bits + 1 - o) for _ in range(width)]
    offset, count = np.array(fields, np.uint32).T
    rng = np.random.default_rng(0)
    x, y = random_bits(rng, scalar, len(fields)), random_bits(rng, scalar, len(fields))
    field = "offset, count" if width == 1 else "offset.x, count.x"
    types = {
        f"bitfield_insert(x, y, {field})": scalar,
        f"bitfield_extract_unsigned(x, {field})": unsigned(scalar),
        f"bitfield_extract_signed(x, {field})": signed(scalar),
    }
    inputs = {"x": x, "y": y, "offset": offset, "count": count}
    got = await evaluate(types, inputs, width)
    rows = []
    for base, insert, (o, c) in zip(x.tolist(), y.tolist(), fields, strict=True):
        part = (base >> o) % 2**c
        rows.append((base + (insert % 2**c - part << o), part, part - (2 * part >> c << c)))
    for (text, result), column in zip(types.items(), zip(*rows, strict=True), strict=True):
        assert_same(got[text], wrap(column, result), text, **inputs)


@pytest.mark.parametrize("signs", ["uu", "ss", "us", "su"])
async def test_integer_dot_products(signs):
    left, right = ("uchar" if sign == "u" else "char" for sign in signs)
    result = "uint" if signs == "uu" else "int"
    a, b, total = operands(["uint", "uint", result], 100)
    source = f"""kernel void test(global uint *a, global uint *b, global {result} *total,
                                  global {result}4 *out) {{
        size_t i = get_global_id(0);
        out[i] = ({result}4)(dot(as_{left}4(a[i]), as_{right}4(b[i])),
                             dot_4x8packed_{signs}_{result}(a[i], b[i]),
                             dot_acc_sat(as_{left}4(a[i]), as_{right}4(b[i]), total[i]),
                             dot_acc_sat_4x8packed_{signs}_{result}(a[i], b[i], total[i]));
    }}"""
    *_, out = await run(source, a.shape, [a, b, total, np.zeros((len(a), 4), total.dtype)])
    dot = (a.view(DTYPES[left]).astype(int) * b.view(DTYPES[right])).reshape(-1, 4).sum(axis=1)
    saturated = np.clip(dot + total, np.iinfo(total.dtype).min, np.iinfo(total.dtype).max)
    np.testing.assert_array_equal(out.T, [dot, dot, saturated, saturated])
