"""Compares the sub-group functions with a model that takes one sub-group at a time."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest
from builtin_harness import ENABLE_HALF, REALS, WITH_HALF, assert_same, random_bits

import aiocl


class Shape(NamedTuple):
    sub_group_size: int
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]

    def groups(self):
        """Each work-group's global linear ids, in the order of their local linear ids."""
        ids = np.arange(math.prod(self.global_size)).reshape(self.global_size[::-1])
        cuts = [
            [slice(start, start + step) for start in range(0, extent, step)]
            for extent, step in zip(self.global_size, self.local_size, strict=True)
        ]
        return [ids[box].ravel() for box in itertools.product(*cuts[::-1])]

    def sub_groups(self):
        size = self.sub_group_size
        return [g[at : at + size] for g in self.groups() for at in range(0, len(g), size)]

    @property
    def largest(self):
        return min(self.sub_group_size, math.prod(self.local_size))


SHAPES = [
    Shape(16, (128,), (64,)),
    Shape(32, (150,), (70,)),  # The last sub-groups are smaller, as is the last work-group.
    Shape(128, (256,), (256,)),
    Shape(8, (128,), (16,)),  # Several work-groups share a batch.
    Shape(8, (24, 3), (4, 3)),  # They lie side by side in it, so a sub-group's lanes do not.
    Shape(4, (7, 5, 3), (4, 3, 2)),
    Shape(64, (48,), (12,)),
    Shape(1, (6,), (3,)),
]


async def launch(source, shape, arrays, **options):
    """Run the kernel `test` on copies of `arrays`, and return the last as it left it."""
    device = aiocl.Device(sub_group_size=shape.sub_group_size)
    async with aiocl.open_context([device], **options) as ctx:
        program = await ctx.build_program(ENABLE_HALF + source, options="-cl-std=CL3.0")
        queue, buffers = ctx.create_queue(), [ctx.create_buffer(array) for array in arrays]
        queue.enqueue_kernel(program.create_kernel("test"), *shape[1:], args=buffers)
        return await queue.read(buffers[-1])


async def compare(models, scalar, x, shape, share=1.0, result=None, **options):
    """Evaluate calls in a `share` of the work-items, each of which has an `x` and a random `r`.

    A model takes the active work-items' `x` by sub-group local id, and one's own id and `r`. It
    returns the call's result, or None if that is undefined.
    """
    result, rng = result or scalar, np.random.default_rng(len(x))
    active = (rng.random(len(x)) < share).astype(np.int32)
    r = rng.integers(0, shape.largest + 1, len(x)).astype(np.uint32)
    stores = "".join(f"*out++ = {call};\n" for call in models)
    source = f"""kernel void test(
        global {scalar} *in, global int *active, global uint *randoms, global {result} *out) {{
        size_t i = get_global_linear_id();
        {scalar} x = in[i];
        uint r = randoms[i];
        out += i * {len(models)};
        if (active[i]) {{ {stores} }}
    }}"""
    blank = np.zeros((len(x), len(models)), WITH_HALF[result])
    got = await launch(source, shape, [x, active, r, blank], **options)
    expected = blank.copy()
    for members in shape.sub_groups():
        values = {id_: x[i] for id_, i in enumerate(members) if active[i]}
        for id_, (column, model) in itertools.product(values, enumerate(models.values())):
            at = members[id_], column
            with np.errstate(all="ignore"):
                value = model(values, id_, int(r[members[id_]]))
            expected[at] = got[at] if value is None else value
    for column, call in enumerate(models):
        assert_same(got[:, column], expected[:, column], call, i=np.arange(len(x)))


def inputs(scalar, shape):
    """Floats are mostly 1 or -1, so that sums and products are exact in any order."""
    rng, count = np.random.default_rng(1), math.prod(shape.global_size)
    if scalar not in REALS:
        return random_bits(rng, scalar, count)
    chances = [0.45, 0.45, 0.05, 0.05]
    return rng.choice([1, -1, 2, -0.5], count, p=chances).astype(WITH_HALF[scalar])


def combinations(scalar, cluster):
    """Models for the reductions and scans that some work-items may skip."""
    kind = WITH_HALF[scalar]
    low, high = (-np.inf, np.inf) if scalar in REALS else (np.iinfo(kind).min, np.iinfo(kind).max)
    operations = {"add": (np.add, 0), "mul": (np.multiply, 1)}
    operations |= {"min": (np.minimum, high), "max": (np.maximum, low)}
    if scalar not in REALS:
        operations |= {"and": (np.bitwise_and, ~kind(0)), "or": (np.bitwise_or, 0)}
        operations |= {"xor": (np.bitwise_xor, 0)}
    includes = {
        "non_uniform_reduce_{}(x)": lambda other, own: True,
        "non_uniform_scan_inclusive_{}(x)": lambda other, own: other <= own,
        "non_uniform_scan_exclusive_{}(x)": lambda other, own: other < own,
        f"clustered_reduce_{{}}(x, {cluster})": lambda other, own: other ^ own < cluster,
    }

    def model(operation, identity, include, values, own, r):
        terms = [value for other, value in values.items() if include(other, own)]
        return operation.reduce(np.array(terms, kind), dtype=kind) if terms else identity

    return {
        "sub_group_" + form.format(name): functools.partial(model, *operation, include)
        for name, operation in operations.items()
        for form, include in includes.items()
    }


def exchanges(size, cluster):
    return {
        "sub_group_shuffle(x, r)": lambda v, own, r: v.get(r),
        "sub_group_shuffle_xor(x, r)": lambda v, own, r: v.get(own ^ r),
        "sub_group_shuffle_up(x, r)": lambda v, own, r: v.get(own - r),
        "sub_group_shuffle_down(x, r)": lambda v, own, r: v.get(own + r),
        "sub_group_rotate(x, -21)": lambda v, own, r: v.get((own - 21) % size),
        f"sub_group_clustered_rotate(x, 3, {cluster})": lambda v, own, r: v.get(
            own - own % cluster + (own + 3) % cluster
        ),
        "sub_group_non_uniform_broadcast(x, 2)": lambda v, own, r: v.get(2),
        "sub_group_broadcast_first(x)": lambda v, own, r: v[min(v)],
    }


@pytest.mark.parametrize(("scalar", "shape"), list(zip(WITH_HALF, itertools.cycle(SHAPES))))
async def test_values_of_every_type(scalar, shape):
    cluster = min(shape.sub_group_size, 4)
    models = combinations(scalar, cluster) | exchanges(shape.largest, cluster)
    for share in (1.0, 0.6):
        await compare(models, scalar, inputs(scalar, shape), shape, share)


@pytest.mark.parametrize(("scalar", "shape"), list(zip(WITH_HALF, itertools.cycle(SHAPES[::-1]))))
async def test_the_functions_that_all_must_reach(scalar, shape):
    models = {
        call.replace("non_uniform_", ""): model
        for call, model in combinations(scalar, 1).items()
        if "non_uniform" in call and call.endswith(("add(x)", "min(x)", "max(x)"))
    }
    models["sub_group_broadcast(x, get_sub_group_size() - 1)"] = lambda v, own, r: v[max(v)]
    models[f"sub_group_broadcast(({scalar}3)(0, 1, x), 0).z"] = lambda v, own, r: v[0]
    models["!!sub_group_all(x > 0)"] = lambda v, own, r: min(v.values()) > 0
    models["!!sub_group_any(x > 1)"] = lambda v, own, r: max(v.values()) > 1
    await compare(models, scalar, inputs(scalar, shape), shape, check=scalar in ("char", "half"))


def word(bits, index):
    return sum(1 << bit for bit in bits) >> 32 * index & 0xFFFFFFFF


@pytest.mark.parametrize("shape", SHAPES)
async def test_votes_and_ballots(shape):
    def ayes(values):
        return [id_ for id_, value in values.items() if value]

    ballot, size = "sub_group_ballot(x)", shape.largest
    models = {
        "!!sub_group_elect()": lambda v, own, r: own == min(v),
        "!!sub_group_non_uniform_all(x)": lambda v, own, r: all(v.values()),
        "!!sub_group_non_uniform_any(x)": lambda v, own, r: any(v.values()),
        "!!sub_group_non_uniform_all_equal(x)": lambda v, own, r: len(set(v.values())) == 1,
        "!!sub_group_non_uniform_reduce_logical_xor(x)": lambda v, own, r: len(ayes(v)) % 2,
        "!!sub_group_non_uniform_scan_exclusive_logical_and(x)": lambda v, own, r: all(
            value for other, value in v.items() if other < own
        ),
        f"!!sub_group_inverse_ballot({ballot})": lambda v, own, r: v[own] != 0,
        f"!!sub_group_ballot_bit_extract({ballot}, r)": lambda v, own, r: (
            r in ayes(v) if r <= max(v) else None
        ),
        f"sub_group_ballot_bit_count({ballot})": lambda v, own, r: len(ayes(v)),
        "sub_group_ballot_bit_count(~0u)": lambda v, own, r: size,
        f"sub_group_ballot_inclusive_scan({ballot})": lambda v, own, r: sum(
            other <= own for other in ayes(v)
        ),
        f"sub_group_ballot_exclusive_scan({ballot})": lambda v, own, r: sum(
            other < own for other in ayes(v)
        ),
        f"sub_group_ballot_find_lsb({ballot})": lambda v, own, r: min(ayes(v), default=None),
        f"sub_group_ballot_find_msb({ballot})": lambda v, own, r: max(ayes(v), default=None),
    }
    tests = {"eq": int.__eq__, "lt": int.__lt__, "le": int.__le__, "gt": int.__gt__}
    for k in range(4):
        models[f"{ballot}.s{k}"] = lambda v, own, r, k=k: word(ayes(v), k)
        for name, test in (tests | {"ge": int.__ge__}).items():
            models[f"get_sub_group_{name}_mask().s{k}"] = lambda v, own, r, k=k, test=test: word(
                [other for other in range(size) if test(other, own)], k
            )
    x = np.random.default_rng(2).choice([0, 2, 2, -4], math.prod(shape.global_size))
    await compare(models, "int", x.astype(np.int32), shape, 0.7, result="uint")


@pytest.mark.parametrize("shape", SHAPES)
async def test_queries(shape):
    source = """kernel void test(global uint8 *out) {
        out[get_global_linear_id()] = (uint8)(
            get_sub_group_id(), get_sub_group_local_id(), get_sub_group_size(),
            get_num_sub_groups(), get_max_sub_group_size(), get_enqueued_num_sub_groups(), 0, 0);
    }"""
    got = await launch(source, shape, [np.zeros((math.prod(shape.global_size), 8), np.uint32)])
    size = shape.sub_group_size
    enqueued = -(-math.prod(shape.local_size) // size)
    for group in shape.groups():
        for item, i in enumerate(group):
            own = [*divmod(item, size), min(size, len(group) - item // size * size)]
            assert got[i, :6].tolist() == [*own, -(-len(group) // size), shape.largest, enqueued]


async def test_floats_keep_their_bits_and_skip_nans():
    x = np.array([np.nan, -0.0, 3, np.inf], np.float32)
    models = {
        "sub_group_reduce_min(x)": lambda v, own, r: -0.0,
        "sub_group_reduce_max(x)": lambda v, own, r: np.inf,
        "sub_group_reduce_add(x)": lambda v, own, r: np.nan,
        "sub_group_shuffle_xor(x, 1)": lambda v, own, r: v[own ^ 1],
        "!!sub_group_non_uniform_all_equal(NAN)": lambda v, own, r: 0,
        "!!sub_group_non_uniform_all_equal(x > 1 ? 0.0f : -0.0f)": lambda v, own, r: 1,
    }
    await compare(models, "float", x, Shape(4, (4,), (4,)))


CONTROL = {
    # The optimiser must not merge the calls of two branches, or move one out of its branch.
    "two branches": (
        "y = x & 1 ? sub_group_non_uniform_reduce_add(x) : sub_group_non_uniform_reduce_add(x);",
        lambda v, own: sum(x for x in v if x & 1 == v[own] & 1),
    ),
    "the same call before a branch and in it": (
        """y = sub_group_non_uniform_reduce_add(x);
        if (x > 9) y += sub_group_non_uniform_reduce_add(x);""",
        lambda v, own: sum(v) + sum(x for x in v if x > 9) * (v[own] > 9),
    ),
    "the right of &&": (
        "y = x > 9 && sub_group_non_uniform_all(x > 9);",
        lambda v, own: v[own] > 9,
    ),
    "after paths have met": (
        "if (x & 1) out[i] = 1; y = sub_group_reduce_add(1); if (x & 1) y++;",
        lambda v, own: len(v) + v[own] % 2,
    ),
    "a loop that work-items leave in turn": (
        "for (int k = 0; k < x; k++) y += sub_group_non_uniform_reduce_add(1);",
        lambda v, own: sum(min(x, v[own]) for x in v),
    ),
    "after such a loop": (
        "for (int k = 0; k < x * x; k++) y = y * 3 % 7 + 1; y = sub_group_reduce_max(x) + (y > 9);",
        lambda v, own: max(v),
    ),
    "a loop that sub-groups leave in turn": (
        "while (sub_group_any(x > 0)) x -= 3, y += sub_group_reduce_add(1);",
        lambda v, own: -(-max(v) // 3) * len(v),
    ),
    "after a return": (
        "if (x < 5) return; y = sub_group_ballot_bit_count(sub_group_ballot(1));",
        lambda v, own: sum(x >= 5 for x in v) * (v[own] >= 5),
    ),
    "one value at a time": (
        """for (bool done = false; !done;) if (x == sub_group_broadcast_first(x))
            y = sub_group_non_uniform_reduce_add(1), done = true;""",
        lambda v, own: v.count(v[own]),
    ),
}


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize("name", CONTROL)
async def test_which_work_items_take_part(name, check):
    body, model = CONTROL[name]
    source = f"""kernel void test(global int *in, global int *out) {{
        int i = get_global_id(0), x = in[i], y = 0; {body} out[i] = y; }}"""
    shape = Shape(16, (500,), (250,))
    x = np.random.default_rng(3).integers(0, 20, 500).astype(np.int32)
    got = await launch(source, shape, [x, np.zeros_like(x)], check=check)
    for members in shape.sub_groups():
        values = x[members].tolist()
        assert got[members].tolist() == [model(values, own) for own in range(len(values))]


@pytest.mark.parametrize("check", [False, True])
async def test_sub_groups_make_progress_independently(check):
    """Each sub-group waits for the next one, so they must end in reverse order."""
    source = """kernel void test(global atomic_int *turn, global int *out) {
        int own = get_num_sub_groups() - 1 - get_sub_group_id(), x = get_local_id(0);
        if (get_sub_group_local_id() == 0) while (atomic_load(turn) != own);
        out[x] = sub_group_reduce_add(x);
        sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
        if (get_sub_group_local_id() == 1) atomic_store(turn, own + 1);
    }"""
    arrays = [np.zeros(1, np.int32), np.zeros(40, np.int32)]
    got = await launch(source, Shape(8, (40,), (40,)), arrays, check=check)
    assert got.tolist() == np.arange(40).reshape(5, 8).sum(axis=1).repeat(8).tolist()


async def test_a_lock_that_is_taken_and_released_in_one_turn():
    source = """kernel void test(global int *lock, volatile global int *out) {
        int count = sub_group_reduce_add(1);
        for (bool done = false; !done;) if (atomic_cmpxchg(lock, 0, 1) == 0) {
            *out += count;
            atomic_xchg(lock, 0);
            done = true;
        }
    }"""
    got = await launch(source, Shape(8, (32,), (32,)), [np.zeros(1, np.int32)] * 2)
    assert got.tolist() == [32 * 8]


async def test_a_function_that_not_all_reach_is_a_fault():
    source = """kernel void test(global int *out) {
        if (get_local_id(0) != 21) out[0] = sub_group_reduce_add(1); }"""
    words = r"reached a sub-group function with only 15 of a sub-group's 16 work-items"
    with pytest.raises(aiocl.CommandError, match=words) as caught:
        await launch(source, SHAPES[0], [np.zeros(1, np.int32)])
    assert "(21, 0, 0)" in str(caught.value)
    assert "<source>:2" in str(caught.value)
