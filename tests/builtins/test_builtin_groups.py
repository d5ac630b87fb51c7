"""Built-ins in which work-items cooperate, or ask where they and their pointers are."""

import numpy as np
import pytest
from builtin_harness import DTYPES, FLOATS, run

import aiocl

WORDS = ["int", "uint", "long", "ulong", *FLOATS]


async def test_work_item_functions_with_an_offset_and_uneven_groups():
    names = ["global_id", "local_id", "group_id", "global_size", "local_size"]
    names += ["enqueued_local_size", "num_groups", "global_offset"]
    source = f"""kernel void test(global ulong (*out)[34]) {{
        global ulong *row = out[get_global_linear_id()];
        *row++ = get_work_dim();
        *row++ = get_local_linear_id();
        for (uint d = 0; d < 4; d++) {{ {"".join(f"*row++ = get_{name}(d);" for name in names)} }}
    }}"""
    size, group, offset = np.array([[5, 3, 1, 1], [2, 2, 1, 1], [10, 20, 0, 0]])
    async with aiocl.open_context() as ctx:
        program = await ctx.build_program(source, options="-cl-std=CL3.0")
        queue, out = ctx.create_queue(), ctx.create_buffer(np.zeros((3, 5, 34), np.uint64))
        kernel = program.create_kernel("test")
        queue.enqueue_kernel(kernel, (5, 3), (2, 2), args=[out], offset=(10, 20))
        got = await queue.read(out)
    for y, x in np.ndindex(3, 5):
        at = np.array([x, y, 0, 0])
        index, local = np.divmod(at, group)
        actual = np.minimum(group, size - index * group)
        columns = [at + offset, local, index, size, actual, group, -(-size // group), offset]
        linear = local[1] * actual[0] + local[0]
        assert got[y, x].tolist() == [2, linear, *np.transpose(columns).ravel()]


@pytest.mark.parametrize(
    ("scalar", "group"),
    list(zip(WORDS, [(1,), (7,), (1024,), (5, 3, 2), (200,), (16, 9)], strict=True)),
)
async def test_reductions_and_scans(scalar, group):
    operations = {"add": np.add, "min": np.minimum, "max": np.maximum}
    forms = ["reduce", "scan_inclusive", "scan_exclusive"]
    calls = [f"*out++ = work_group_{form}_{name}(x);" for name in operations for form in forms]
    source = f"""kernel void test(global {scalar} *in, global {scalar} *out) {{
        size_t i = get_group_id(0) * {np.prod(group)} + get_local_linear_id();
        {scalar} x = in[i];
        out += 9 * i;
        {"".join(calls)}
    }}"""
    x = np.random.default_rng(0).integers(-999, 999, (3, np.prod(group))).astype(DTYPES[scalar])
    blank = np.zeros((*x.shape, 3, 3), x.dtype)
    _, out = await run(source, (3 * group[0], *group[1:]), [x, blank], group)
    info = None if scalar in FLOATS else np.iinfo(x.dtype)
    identities = [0, info.max, info.min] if info else [0, np.inf, -np.inf]
    for column, (operation, identity) in enumerate(
        zip(operations.values(), identities, strict=True)
    ):
        scan = operation.accumulate(x, axis=1, dtype=x.dtype)
        exclusive = np.roll(scan, 1, axis=1)
        exclusive[:, 0] = identity
        expected = np.stack(np.broadcast_arrays(scan[:, -1:], scan, exclusive), axis=-1)
        np.testing.assert_array_equal(out[:, :, column], expected)


async def test_collectives_in_a_smaller_last_group():
    source = """kernel void test(global int4 *out) {
        int i = get_global_id(0);
        out[i] = (int4)(work_group_reduce_add(1), work_group_broadcast(i, 2),
                        work_group_any(i == 3 ? 8 : 0), work_group_all(i - 3));
    }"""
    (out,) = await run(source, (205,), [np.zeros((205, 4), np.int32)], (200,))
    assert out.tolist() == [[200, 2, 1, 0]] * 200 + [[5, 202, 0, 1]] * 5


@pytest.mark.parametrize(
    ("group", "source_item", "expected"), [((4, 3), "1, 2", 9), ((4, 3, 2), "3, 0, 1", 15)]
)
async def test_broadcast_in_several_dimensions(group, source_item, expected):
    source = f"""kernel void test(global double *out) {{
        size_t i = get_local_linear_id();
        out[i] = work_group_broadcast((double)i, {source_item});
    }}"""
    (out,) = await run(source, group, [np.zeros(np.prod(group))], group)
    assert (out == expected).all()


@pytest.mark.parametrize("version", ["CL1.2", "CL3.0"])
@pytest.mark.parametrize(("element", "components"), [("short", 1), ("short3", 4), ("short16", 16)])
async def test_async_copies(element, components, version):
    source = f"""kernel void test(global {element} *in, global {element} *out) {{
        local {element} near[70];
        prefetch(in, 100);
        event_t event = async_work_group_copy(near, in, 50, 0);
        event = async_work_group_strided_copy(near + 50, in + 50, 20, 2, event);
        wait_group_events(1, &event);
        event_t events[2] = {{async_work_group_copy(out, near + 20, 50, 0),
                              async_work_group_strided_copy(out + 50, near, 20, 2, 0)}};
        wait_group_events(2, events);
    }}"""
    x = np.arange(100 * components, dtype=np.int16).reshape(100, -1)
    _, out = await run(source, (4, 3), [x, 0 * x], (4, 3), f"-cl-std={version}")
    expected = 0 * x
    expected[:50], expected[50:90:2] = np.concatenate([x[20:50], x[50:90:2]]), x[:20]
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    "barrier",
    [
        "barrier(CLK_LOCAL_MEM_FENCE)",
        "work_group_barrier(CLK_LOCAL_MEM_FENCE)",
        "work_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_scope_device)",
    ],
)
async def test_barriers_and_fences(barrier):
    source = f"""kernel void test(global int *out) {{
        local int near[512];
        int i = get_local_id(0);
        near[i] = i;
        write_mem_fence(CLK_LOCAL_MEM_FENCE);
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        {barrier};
        read_mem_fence(CLK_LOCAL_MEM_FENCE);
        atomic_work_item_fence(CLK_LOCAL_MEM_FENCE, memory_order_acquire, memory_scope_work_group);
        out[i] = near[511 - i];
    }}"""
    (out,) = await run(source, (512,), [np.zeros(512, np.int32)], (512,))
    assert out.tolist() == list(range(511, -1, -1))


async def test_address_space_functions():
    source = """kernel void test(global int4 *out) {
        local int near;
        int own = 2, i = get_global_id(0);
        if (i == 1) near = 1;
        int *p = i == 0 ? (int *)(out + 4) : i == 1 ? (int *)&near : i == 2 ? (int *)&own : NULL;
        out[i] = (int4)(to_global(p) ? *to_global(p) : -1, to_local(p) ? *to_local(p) : -1,
                        to_private(p) ? *to_private(p) : -1, get_fence(p) == CLK_LOCAL_MEM_FENCE);
    }"""
    (out,) = await run(source, (4,), [np.full((5, 4), 7, np.int32)], (4,))
    assert out[:4].tolist() == [[7, -1, -1, 0], [-1, 1, -1, 1], [-1, -1, 2, 0], [-1, -1, -1, 0]]


async def test_a_fault_inside_a_builtin_names_the_callers_line():
    source = """kernel void test(global float *x) {
        x[0] = 1;
        x[1] = vload4(1, x).w;
    }"""
    with pytest.raises(aiocl.KernelFault) as caught:
        await run(source, (1,), [np.zeros(7, np.float32)])
    assert caught.value.line == 3
