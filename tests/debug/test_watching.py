import numpy as np
import pytest
from debug_support import debugged, launch

import aiocl

KERNELS = """kernel void k(global int *out) {
    int i = get_global_id(0);
    out[i] = 10 * i;
}
kernel void reverse(global int *data) {
    data[3 - get_global_id(0)] += 1;
}"""


def story(writes):
    return [(write.value, write.by.split()[0].strip("`")) for write in writes]


@pytest.mark.parametrize("check", [False, True])
def test_kernels_transfers_and_the_host_all_count(check):
    with aiocl.open_context(watch="k:out[2]", check=check) as ctx:
        queue, x = ctx.create_queue(), ctx.create_buffer(np.arange(4, dtype=np.int32))
        other = ctx.create_buffer(np.full(4, 6, np.int32))
        queue.enqueue_fill(x, 7)
        aiocl.block_on(queue.enqueue_write(x, np.full(4, 7, np.int32)))
        launch(ctx, KERNELS, args=[x], name="reverse")
        launch(ctx, KERNELS, args=[x])
        launch(ctx, KERNELS, args=[x], name="reverse")
        launch(ctx, KERNELS, args=[other], name="reverse")
        queue.enqueue_write(x, np.array([1, 1], np.int32))
        queue.enqueue_copy(x, other)
        with queue.map(x) as array:
            array[2] = 99
    writes = ctx.debug.writes
    assert story(writes) == [
        *[(2, "the"), (7, "fill_buffer"), (7, "write_buffer"), (8, "reverse")],
        *[(20, "launch"), (21, "launch"), (7, "copy_buffer"), (99, "the")],
    ]
    stores = [(w.name, w.kernel, w.launch, w.line, w.global_id) for w in writes if w.kernel]
    assert stores == [("out[2]", "k", 1, 3, (2, 0, 0)), ("out[2]", "reverse", 2, 6, (1, 0, 0))]
    assert "out[2] = 20   at <source>:3, by work-item (2, 0, 0) in launch 1" in str(writes)
    assert writes._repr_html_().count("<tr>") == 9


def test_the_hosts_stores_to_shared_memory_are_noticed():
    flags = aiocl.MemFlags.READ_WRITE | aiocl.MemFlags.SVM_FINE_GRAIN_BUFFER
    with aiocl.open_context(watch="reverse:data[1]") as ctx:
        memory = ctx.svm_alloc(8, np.int32, flags=flags)
        for value in (5, 50):
            memory.array[3] = value
            launch(ctx, KERNELS, args=[memory.array[2:]], name="reverse")
    assert story(ctx.debug.writes) == [(5, "the"), (6, "launch"), (50, "the"), (51, "launch")]


def test_a_write_through_a_sub_buffer_or_a_rectangle_counts():
    with aiocl.open_context(watch="k:out[33]") as ctx:
        queue, x = ctx.create_queue(), ctx.create_buffer(64, np.int32)
        launch(ctx, KERNELS, args=[x])
        launch(ctx, KERNELS, args=[x.create_sub_buffer(128, 128)], name="reverse")
        for column in (0, 1):  # Only the second has element 33.
            rect = aiocl.Rect((4 * column, 0, 0), 32)
            queue.enqueue_copy_rect(x, np.arange(8, dtype=np.int32), (4, 8, 1), target_rect=rect)
    assert [write.value for write in ctx.debug.writes] == [1, 4]


PARTS = """typedef struct { char c; float2 at; } P;
void set(private int *p) { *p += 5; }
kernel void k(global P *cells, local int *scratch) {
    local int tile[2][2];
    int i = get_global_id(0), own = i;
    P p = {i, (float2)(i, 7)};
    cells[i] = p;
    cells[i].at.x = -1;
    tile[i / 2][i % 2] = scratch[i] = 3 * i;
    if (i == 1) set(&own);
}"""


@pytest.mark.parametrize(
    ("element", "expected"),
    [
        ("cells[2]", ["cells[2] = {c = 2, at = (2.0, 7.0)}", "cells[2].at.x = -1.0"]),
        ("cells[2].at.y", ["cells[2].at.y = 7.0"]),
        ("tile[1][0]", ["tile[1][0] = 6"]),
        ("scratch[3]", ["scratch[3] = 9"]),
        ("own", ["own = 0", "own = 1", "own = 2", "own = 3", "own = 6"]),
    ],
)
def test_members_and_variables(element, expected):
    writes = debugged(PARTS, 4, 4, args=[bytes(64), aiocl.Local(16)], watch=f"k:{element}").writes
    assert [f"{write.name} = {write.text}" for write in writes if write.kernel] == expected


@pytest.mark.parametrize(
    ("element", "message"),
    [
        ("nope[0]", "no variable 'nope'; it has cells, scratch, i, own, p, tile"),
        ("cells[4]", "'cells' has no element 4; its indices are 0 to 3"),
        ("cells", r"name an element, such as cells\[0\]"),
        ("cells[0].d", "no member 'd'; it has c, at"),
        ("cells[0].at.z", "no member 'z'; it has x, y"),
        ("tile[0][2]", "its indices are 0 to 1"),
        ("cells[i]", "give a kernel and an element"),
    ],
)
def test_what_does_not_exist_is_an_error(element, message):
    with pytest.raises(aiocl.Error, match=message):
        debugged(PARTS, args=[bytes(64), aiocl.Local(16)], watch=f"k:{element}")


@pytest.mark.parametrize(("items", "launches"), [(600, 1), (700, 1), (5000, 1), (250, 5)])
def test_many_writes_keep_their_two_ends(items, launches):
    with aiocl.open_context(watch="k:x[0]", workers=1) as ctx:
        x = ctx.create_buffer(1, np.int32)
        for _ in range(launches):
            launch(ctx, "kernel void k(global int *x) { atomic_inc(x); }", items, args=[x])
    total, writes = items * launches, ctx.debug.writes
    assert [write.value for write in writes] == [*range(1, 501), *range(total - 99, total + 1)]
    assert writes.notes == [f"{total - 600:,} writes left out, after the first 500"] * (total > 600)


@pytest.mark.parametrize("check", [False, True])
def test_a_loop_that_adds_floats_atomically(check):
    source = """kernel void k(volatile global float *x) {
        int old, new;
        do {
            old = as_int(*x), new = as_int(as_float(old) + 0.5f);
        } while (atomic_cmpxchg((volatile global int *)x, old, new) != old);
    }"""
    writes = debugged(source, watch="k:x[0]", check=check).writes
    assert [write.value for write in writes if write.kernel] == [0.5, 1, 1.5, 2]


@pytest.mark.parametrize(("items", "group"), [(512, 256), (1024, 1024), (20_480, 1024)])
@pytest.mark.parametrize(("element", "of"), [("v", "(%d.0, 1.0, 2.0, 3.0)"), ("v.z", "2.0%.0s")])
def test_a_vector_is_one_write(items, group, element, of):
    source = "kernel void k(global int *x) { float4 v = (float4)(get_global_id(0), 1, 2, 3); }"
    writes = debugged(source, items, group, watch=f"k:{element}", workers=1).writes
    kept = sorted({*range(500), *range(items - 100, items)})
    assert [(w.name, w.text, w.global_id[0]) for w in writes] == [
        (element, of % n, n) for n in kept
    ]
    assert writes.notes == [f"{items - 600:,} writes left out, after the first 500"] * (items > 600)


def test_any_kernel_can_write_to_a_variable_of_the_program():
    source = """global int total;
    kernel void k(global int *x) { x[0] = total; }
    kernel void add(global int *x) { total += 2; }
    kernel void hides(global int *x) { int total = 9; }"""
    with aiocl.open_context(watch="k:total") as ctx:
        program = aiocl.block_on(ctx.build_program(source, "-cl-std=CL2.0"))
        queue, x = ctx.create_queue(), ctx.create_buffer(bytes(4))
        for name in ("add", "k", "hides", "add"):
            queue.enqueue_kernel(program.create_kernel(name), 1, args=[x])
    assert [(write.kernel, write.value) for write in ctx.debug.writes] == [("add", 2), ("add", 4)]


def test_a_variable_of_the_program_that_is_reached_through_a_pointer():
    source = """global int pool[4];
    global int *global next = &pool[1];
    kernel void k(global int *x) { *next = 42; }"""
    debug = debugged(source, 1, options="-cl-std=CL2.0", watch="k:pool[1]", follow="k:0")
    assert [(write.name, write.value) for write in debug.writes] == [("pool[1]", 42)]
    assert debug.followed[0].values_of("pool[1]") == [42]


@pytest.mark.parametrize("turns", [280, 2000])
def test_padding_is_no_write(turns):
    source = f"""typedef struct {{ char c; int a; float4 v; }} S;
    kernel void k(global int *x) {{
        for (int j = 0; j < {turns} / 2; j++) {{ S t = {{1, j, j}}; x[0] = t.a; }}
    }}"""
    writes, total = debugged(source, 1, watch="k:t").writes, turns // 2 * 3
    assert (len(writes), writes[-2].value) == (min(total, 600), turns // 2 - 1)
    assert writes.notes == [f"{total - 600:,} writes left out, after the first 500"] * (total > 600)
