import re

import numpy as np
import pytest
from debug_support import debugged, launch

import aiocl

CALLS = """int twice(int n) {
    return 2 * n;
}
kernel void k(global int *x) {
    int i = get_global_id(0), sum = 0;
    for (int turn = 0; turn < i; turn++) {
        if (turn == 1)
            continue;
        sum += twice(turn + 1);
    }
    x[i] = sum;
}"""


def story(item):
    return [(line.line, *map(str, line.assignments)) for line in item.lines]


@pytest.mark.parametrize("check", [False, True])
def test_lines_and_assignments_through_calls_and_loops(check):
    [item] = debugged(CALLS, follow="k:2", check=check).followed
    assert story(item) == [
        *[(4, "x = &x[0]"), (5, "i = 2", "sum = 0"), (6, "turn = 0"), (7,), (9,)],
        *[(1, "n = 1"), (2,), (9, "sum = 2"), (6, "turn = 1"), (7,), (8,), (6, "turn = 2")],
        (11, "x[2] = 2"),
    ]
    assert [line.depth for line in item.lines[4:8]] == [0, 1, 1, 0]
    assert [line.line for line in item.lines if line.resumes] == [9]
    assert (item.kernel, item.launch, item.global_id, item.left_out) == ("k", 1, (2, 0, 0), 0)
    assert (item.lines[1]["i"], item.lines[5].function) == (2, "twice")


@pytest.mark.parametrize(
    ("code", "assigned"),
    [
        ("float3 v = (float3)(1, 2, 3); v.y = 5;", ["v = (1.0, 2.0, 3.0)", "v.y = 5.0"]),
        ("struct { int a; char b[2]; } s; s.b[1] = 3;", ["s.b[1] = 3"]),
        ("union { int i; float f; } u; u.f = 1; u.i = 2;", ["u.f = 1.0", "u.i = 2"]),
        ("int a[9]; a[x[0] + 2] = 7;", ["a[2] = 7"]),
        ("int a; int *p = &a; *p = 4;", ["p = &a", "a = 4"]),
        ("local short t[2][3]; t[1][2] = -1;", ["t[1][2] = -1"]),
        ("vstore2((int2)(4, 5), 1, x);", ["x[2] = 4", "x[3] = 5"]),
        ("((global char *)x)[5] = 17;", ["byte 1 of x[1] = 0x11"]),
        ("atomic_add(x, 5); atomic_max(x, 3);", ["x[0] = 5", "x[0] = 5"]),
        ("atomic_cmpxchg(x, 1, 8); atomic_cmpxchg(x, 0, 9);", ["x[0] = 9"]),
        ("int t = 0; if (x[0] || (t = 3) > 4) x[1] = t;", ["t = 0", "t = 3"]),
        ("int t = 0; if (x[0] && (t = 3) > 4) x[1] = t;", ["t = 0"]),
    ],
)
@pytest.mark.parametrize("check", [False, True])
def test_an_assignment_is_named_as_in_the_source(code, assigned, check):
    source = f"kernel void k(global int *x) {{\n{code} }}"
    [item] = debugged(source, 1, follow="k:0", check=check).followed
    assert story(item)[1:] == [(2, *assigned)]


def test_a_struct_argument_is_shown_on_its_functions_line():
    source = """typedef struct { int a, b; } P;
    int add(int n, P p) { return n + p.a + p.b; }
    kernel void k(global int *x) { P q = {1, 2};
        x[0] = add(4, q); }"""
    [item] = debugged(source, 1, follow="k:0").followed
    assert story(item)[1:] == [(4,), (2, "n = 4", "p = {a = 1, b = 2}"), (4, "x[0] = 7")]


def test_memory_that_only_a_stored_pointer_leads_to():
    source = """kernel void k(global int *global *x) {
        global int *p = *x + 1;
        *p = 7; }"""
    with aiocl.open_context(follow="k:0", debug=["break 3", "continue", "print p[1]"]) as ctx:
        target = ctx.svm_alloc(4, np.int32)
        target.array[:] = 5
        kernel = aiocl.block_on(ctx.build_program(source, "-cl-std=CL2.0")).create_kernel("k")
        kernel.set_svm_pointers([target])
        x = ctx.create_buffer(target.address.to_bytes(8, "little"))
        ctx.create_queue().enqueue_kernel(kernel, 1, args=[x])
    _, (_, pointer), (_, store) = story(ctx.debug.followed[0])
    assert re.fullmatch(r"p = \(char \*\)<SVM from test_following.py:\d+> \+ 4", pointer)
    assert re.fullmatch(r"bytes 4 to 7 of <SVM from .*> = 0x7", store)
    assert ctx.debug.transcript[-1].output == "p[1] = 5\n"


def test_the_work_item_is_found_by_its_global_id():
    source = """kernel void k(global int *x) {
        int3 id = (int3)(get_global_id(0), get_global_id(1), get_global_id(2)); }"""
    with aiocl.open_context(follow=["k:14,6,3", "k:(10, 2, 1)"]) as ctx:
        launch(ctx, source, (5, 5, 3), (2, 3, 2), offset=(10, 2, 1), options="-cl-std=CL2.0")
    assert [item.values_of("id") for item in ctx.debug.followed] == [[(14, 6, 3)], [(10, 2, 1)]]


@pytest.mark.parametrize("turns", [498, 499, 20_000, 100_000])
def test_a_long_run_keeps_its_two_ends(turns):
    source = f"kernel void k(global int *x) {{\nfor (int i = 0; i < {turns}; i++) x[0] = i; }}"
    [item] = debugged(source, 1, follow="k:0").followed
    assert (len(item.lines), item.left_out) == (500, turns + 2 - 500)
    values = item.values_of("x[0]")
    assert values == [*range(399), *range(turns - 99, turns)]
    assert ("left out" in str(item)) == (turns > 498)


def test_only_the_first_launches_are_shown_unless_one_is_named():
    with aiocl.open_context(follow=["k:0", "k#5:1"]) as ctx:
        for _ in range(6):
            launch(ctx, CALLS)
    followed = ctx.debug.followed
    assert [(one.launch, one.global_id[0]) for one in followed] == [(1, 0), (2, 0), (3, 0), (5, 1)]
    assert followed.notes[0].startswith("k:0: 3 more of its launches left out")


def test_a_fault_ends_the_lines():
    with pytest.raises(aiocl.KernelFault), aiocl.open_context(follow="k:1") as ctx:
        launch(ctx, "kernel void k(global int *x) {\nint i = 99;\nx[i] = 1;\nx[0] = 2; }")
    [item] = ctx.debug.followed
    assert (story(item)[1:], item.was_stopped) == ([(2, "i = 99"), (3,)], True)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ("nope:0", "there is no kernel 'nope'; the kernels are idle, k"),
        ("idle:0", "kernel 'idle' was built, but never launched"),
        ("k:4", r"no work-item \(4, 0, 0\); its work-items are \(0, 0, 0\) to \(3, 0, 0\)"),
        ("k#2:0", "no launch after number 1"),
        ("k", "give a kernel and a global id"),
        ("k:1,2,3,4", "give a kernel and a global id"),
        (17, "expected a text"),
    ],
)
def test_what_does_not_exist_is_an_error(request_, message):
    with pytest.raises(aiocl.Error, match=message):
        debugged(CALLS + "kernel void idle(void) {}", follow=request_)


def test_other_kernels_run_their_usual_form():
    source = CALLS + CALLS.replace("twice", "again").replace(" k(", " other(")
    counts = []
    for follow in (None, "k:0"):
        with aiocl.open_context(follow=follow, line_profile=True) as ctx:
            for name in ("k", "other"):
                launch(ctx, source, name=name)
        counts.append([ctx.line_profile.counts(name) for name in ("k", "other")])
    assert counts[0][0] != counts[1][0]
    assert counts[0][1] == counts[1][1]


def test_both_forms_have_the_same_groups_and_program_variables():
    source = """global int total;
    kernel void add(global int *x) { atomic_add(&total, 1); }
    kernel void k(global int *x) {
        float a[900]; a[x[2]] = 1; x[0] = total, x[1] = get_local_size(0); }"""
    results = []
    for follow in (None, "k:0"):
        with aiocl.open_context(follow=follow) as ctx:
            program = aiocl.block_on(ctx.build_program(source, "-cl-std=CL2.0"))
            queue, x = ctx.create_queue(), ctx.create_buffer(np.zeros(3, np.int32))
            for name in ("add", "k"):
                queue.enqueue_kernel(program.create_kernel(name), 1024, args=[x])
            results.append(aiocl.block_on(queue.read(x)).tolist())
    assert results[0] == results[1] == [1024, results[0][1], 0]


def test_the_source_stays_text():
    source = "kernel void k(global int *x) { x[0] = 1; /* <script>\x1b[2J */ }"
    followed = debugged(source, 1, follow="k:0").followed
    assert "<script>\\x1b[2J" in str(followed)
    assert "&lt;script&gt;\\x1b[2J" in followed._repr_html_()
