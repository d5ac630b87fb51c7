"""Atomics in the 1.x and the C11 forms: what they compute and return, and that none is lost."""

import numpy as np
import pytest
from builtin_harness import DTYPES, operands, run

OPERATIONS = {
    "add": np.add,
    "sub": np.subtract,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "min": np.minimum,
    "max": np.maximum,
}


async def apply(calls, scalar, cell_type, space, x, y, version):
    """Make each call on a cell `p` that holds x, and give (result, new value) for each."""
    cell = "near + get_local_id(0)" if space == "local" else "out + 1"
    steps = "".join(
        f"""cell = {cell}; p = (volatile {space} {cell_type} *)cell; *cell = x;
            out[0] = {call}; out[1] = *cell; out += 2;\n"""
        for call in calls
    )
    source = f"""kernel void test(global {scalar} *xs, global {scalar} *ys, global {scalar} *out) {{
        local {scalar} near[1];
        {scalar} x = xs[get_global_id(0)], y = ys[get_global_id(0)], seen;
        {space} {scalar} *cell;
        volatile {space} {cell_type} *p;
        out += get_global_id(0) * {2 * len(calls)};
        {steps}
    }}"""
    blank = np.zeros((len(x), len(calls), 2), x.dtype)
    *_, out = await run(source, x.shape, [x, y, blank], (1,), f"-cl-std={version}")
    for column, (call, expected) in enumerate(calls.items()):
        np.testing.assert_array_equal(out[:, column].T, np.array(expected, x.dtype), call)


@pytest.mark.parametrize("space", ["global", "local"])
@pytest.mark.parametrize("scalar", ["int", "uint", "long", "ulong"])
async def test_legacy_atomics(scalar, space):
    x, y = operands([scalar] * 2, 20)
    after = {f"{key}(p, y)": operation(x, y) for key, operation in OPERATIONS.items()}
    after |= {"inc(p)": x + 1, "dec(p)": x - 1, "xchg(p, y)": y}
    after["cmpxchg(p, y, ~y)"] = np.where(x == y, ~y, x)
    prefixes = ["atom_", "atomic_"] if x.itemsize == 4 else ["atom_"]
    calls = {prefix + call: (x, value) for call, value in after.items() for prefix in prefixes}
    await apply(calls, scalar, scalar, space, x, y, "CL1.1")


@pytest.mark.parametrize("space", ["global", "local"])
async def test_legacy_exchange_of_floats(space):
    x, y = np.float32([[1.5, -3], [0.25, 7]])
    await apply({"atomic_xchg(p, y)": (x, y)}, "float", "float", space, x, y, "CL1.2")


@pytest.mark.parametrize(
    ("scalar", "space"),
    [
        ("int", "global"),
        ("uint", "local"),
        ("long", "generic"),
        ("ulong", "global"),
        ("float", "local"),
        ("double", "generic"),
    ],
)
async def test_c11_atomics(scalar, space):
    x, y = np.array(np.meshgrid([-5, 0, 3, 6], [-5, 3, 9])).reshape(2, -1).astype(DTYPES[scalar])
    keys = ["min", "max"] if x.dtype.kind == "f" else OPERATIONS
    # The text around a call, its name and arguments, and what it should give and leave.
    forms = [("{}", f"fetch_{key}", "p, y", x, OPERATIONS[key](x, y)) for key in keys]
    forms += [("{}", "exchange", "p, y", x, y), ("{}", "load", "p", x, x)]
    forms += [("({}, x)", "store", "p, y", x, y)]
    for name in ("compare_exchange_strong", "compare_exchange_weak"):
        after = np.where(x == y, 1, x)
        forms += [("(seen = y, {})", name, "p, &seen, 1", x == y, after)]
        forms += [("(seen = y, {}, seen)", name, "p, &seen, 1", x, after)]
    calls = {"(atomic_init(p, y), x)": (x, y)}
    for around, name, arguments, *expected in forms:
        orders = ", memory_order_relaxed" * (2 if "compare" in name else 1)
        for tail in (f"({arguments})", f"_explicit({arguments}{orders})",
                     f"_explicit({arguments}{orders}, memory_scope_work_group)"):  # fmt: skip
            calls[around.format(f"atomic_{name}{tail}")] = expected
    await apply(calls, scalar, f"atomic_{scalar}", space, x, y, "CL3.0")


async def test_flags_and_program_scope_initialisers():
    source = """
    global atomic_flag flag = ATOMIC_FLAG_INIT;
    global atomic_uintptr_t address = ATOMIC_VAR_INIT(100);
    kernel void test(global int *out) {
        out[0] = atomic_flag_test_and_set(&flag);
        out[1] = atomic_flag_test_and_set_explicit(&flag, memory_order_acquire);
        atomic_flag_clear_explicit(&flag, memory_order_release, memory_scope_all_devices);
        out[2] = atomic_flag_test_and_set(&flag);
        atomic_fetch_add(&address, (ptrdiff_t)-30);
        out[3] = atomic_load(&address);
    }"""
    (out,) = await run(source, (1,), [np.zeros(4, np.int32)])
    assert out.tolist() == [0, 1, 0, 70]


async def test_no_update_is_lost_under_contention():
    source = """kernel void test(global uint *tickets, global uint *next, global float *sum) {
        tickets[get_global_id(0)] = atomic_inc(next);
        if (get_global_id(0) % 16) return;
        volatile global uint *bits = (volatile global uint *)sum;
        uint seen;
        do seen = *bits;
        while (atomic_cmpxchg(bits, seen, as_uint(as_float(seen) + 1)) != seen);
    }"""
    count = 1 << 16
    arrays = [np.zeros(count, np.uint32), np.zeros(1, np.uint32), np.zeros(1, np.float32)]
    tickets, _, total = await run(source, (count,), arrays, (64,))
    np.testing.assert_array_equal(np.sort(tickets), np.arange(count))
    assert total[0] == count // 16
