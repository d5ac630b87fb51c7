"""The values of variables, in the reports of a checked run."""

import json

import numpy as np
import pytest
from debug_support import HALF, launch

import aiocl


def fault_of(source, *shape, check=True, **more):
    with pytest.raises(aiocl.KernelFault) as caught, aiocl.open_context(check=check) as ctx:
        launch(ctx, source, *shape, **more)
    return caught.value


def findings_of(source, *shape, check=True, **more):
    with pytest.raises(aiocl.CheckError) as caught, aiocl.open_context(check=check) as ctx:
        launch(ctx, source, *shape, **more)
    return caught.value.findings


TYPES = (
    HALF
    + """typedef struct { char c; float3 at; union { int i; float f; }; } P;
enum colour { RED, GREEN = -2 };
struct node { private struct node *next; };"""
)


@pytest.mark.parametrize(
    ("code", "shown", "value"),
    [
        ("char v = -3;", "char v = -3", -3),
        ("ulong v = -1;", f"ulong v = {2**64 - 1}", 2**64 - 1),
        ("long long v = -5;", "long long v = -5", -5),
        ("bool v = 7;", "bool v = true", True),
        ("half v = 0.5f;", "half v = 0.5", 0.5),
        ("float v = 0.1f;", "float v = 0.1", float(np.float32(0.1))),
        ("const double v = -INFINITY;", "const double v = -inf", -np.inf),
        ("enum colour v = GREEN;", "enum colour v = GREEN", -2),
        ("uchar3 v = (uchar3)(1, 2, 255);", "uchar3 v = (1, 2, 255)", (1, 2, 255)),
        ("int v;", "int v = <unset>", None),
        ("int v[2]; v[1] = 4;", "int v[2] = {<unset>, 4}", [None, 4]),
        ("short v[2][2] = {1, 2, 3, 4};", "short v[2][2] = {{1, 2}, {3, 4}}", [[1, 2], [3, 4]]),
        ("int v[3] = {1, 2, 3}; v[x[0] + 1] = 9;", "int v[3] = {1, 9, 3}", [1, 9, 3]),
        ("local int v[2]; v[0] = 1; v[1] = 2;", "local int v[2] = {1, 2}", [1, 2]),
        (
            "P v = {1, (float3)2, {0}};",
            "P v = {c = 1, at = (2.0, 2.0, 2.0), {i = 0, f = 0.0}}",
            {"c": 1, "at": (2.0, 2.0, 2.0), "i": 0, "f": 0.0},
        ),
        ("struct node v; v.next = &v;", "struct node v = {next = &v}", {"next": "&v"}),
        ("global int *v = x + 5;", "global int *v = &x[5]", "&x[5]"),
        ("global int *v = x - 70000;", "global int *v = &x[-70000]", "&x[-70000]"),
        ('constant char *v = "ab" + 1;', "constant char *v = &<literal>[1]", "&<literal>[1]"),
        ("global int *v = 0;", "global int *v = NULL", "NULL"),
        (
            "global char *v = (global char *)x + 6;",
            "global char *v = (char *)x + 6",
            "(char *)x + 6",
        ),
        ("P p; private float3 *v = &p.at;", "private float3 *v = &p.at", "&p.at"),
        ("local int t[4][2]; local int *v = t[3] + 1;", "local int *v = &t[3][1]", "&t[3][1]"),
        ("int a[2][3]; private int (*v)[3] = a + 1;", "private int (*v)[3] = &a[1]", "&a[1]"),
    ],
)
def test_a_variable_has_its_type_and_value(code, shown, value):
    fault = fault_of(f"{TYPES} kernel void k(global int *x) {{ {code} x[99] = 1; }}", 1)
    assert f"{shown};" in str(fault)
    assert fault.frames[0]["v"] == value


def test_each_frame_has_the_variables_that_are_in_scope():
    source = """int get(global int *from, int at) {
        int twice = 2 * at;
        return from[twice];
    }
    kernel void k(global int *x, int n) {
        int i = get_global_id(0), shadowed = 1;
        { int gone = 3; x[i] = gone; }
        for (int turn = 0; turn < n; turn++) {
            float shadowed = turn;
            int got = get(x + 10, i * turn), later = 5;
        }
        int hidden = 1;
    }"""
    fault = fault_of(source, args=[np.zeros(64, np.int32), 100])
    inner, outer = fault.frames
    assert (inner.function, inner.line, outer.function, outer.line) == ("get", 3, "k", 10)
    assert inner.global_id == fault.global_id == (3, 0, 0)
    assert list(map(str, inner.variables)) == ["from = &x[10]", "at = 27", "twice = 54"]
    assert {one.name: one.value for one in outer.variables} == {
        **{"x": "&x[0]", "n": 100, "i": 3, "shadowed": 9.0, "turn": 9},
        **{"got": None, "later": None},
    }
    assert "&amp;x[10]</td>" in inner._repr_html_()
    with pytest.raises(KeyError, match="it has from, at, twice"):
        inner["i"]


def test_a_value_is_that_of_the_branch_that_its_work_item_took():
    source = """kernel void k(global int *x) {
        int i = get_global_id(0), flag = 5, turns = 0;
        if (i > 2) flag = 7;
        while (turns < i) turns++;
        x[i == WHO ? 99 : i] = 1;
    }"""
    for who, flag in [(1, 5), (3, 7)]:
        [frame] = fault_of(source, options=f"-DWHO={who}").frames
        assert (frame["flag"], frame["turns"]) == (flag, who)


def test_a_long_array_is_cut_short():
    source = """kernel void k(global int *x) {
        int a[5000]; for (int i = 0; i < 5000; i++) a[i] = i; x[99] = a[x[0]]; }"""
    fault = fault_of(source, 1)
    assert f"int a[5000] = {{{', '.join(map(str, range(16)))}, ...}};" in str(fault)
    assert fault.frames[0]["a"] == list(range(64))


def test_a_message_has_only_the_first_and_last_of_many_variables():
    variables = "".join(f"int v{n} = {n};" for n in range(200))
    fault = fault_of(f"kernel void k(global int *x) {{ {variables}\nx[99] = 1; }}", 1)
    assert "int v28 = 28; ... 141 more variables; int v170 = 170;" in " ".join(str(fault).split())
    assert fault.frames[0]["v100"] == 100


def test_a_plain_run_has_no_values():
    fault = fault_of("kernel void k(global int *x) { int i = 99; x[i] = 1; }", check=False)
    assert (fault.frames, "values" in str(fault)) == ((), False)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("data-race", "x[0] = i;"),
        ("uninitialized-read", "int u; if (u) x[i] = 1;"),
        ("uninitialized-read", "int u; x[i] = u;"),
        ("misaligned", "*(global int *)((global char *)x + 8 * i + 1) = 1;"),
        ("out-of-bounds", "x[i + 62] = 1;"),
    ],
)
def test_a_finding_has_the_values_of_its_moment(kind, body):
    source = (
        f"kernel void k(global int *x) {{ int i = get_global_id(0), v = 10 * i; {body} v = -1; }}"
    )
    [finding] = findings_of(source, check=aiocl.Checks(keep_going=True))
    [frame] = finding.frames
    assert (finding.kind, frame["v"]) == (kind, 10 * frame.global_id[0])
    assert f"int v = {frame['v']};" in finding.message
    assert aiocl.Finding.from_dict(json.loads(json.dumps(finding.as_dict()))) == finding


def test_an_unused_variable_makes_no_finding():
    """Only the copy for reports needs the value that the racing read gives."""
    source = """kernel void k(global int *x) {
        int i = get_global_id(0), unused = x[3 - i] + 1; x[i] = i; }"""
    with aiocl.open_context(check=True, follow="k:0") as ctx:
        launch(ctx, source)
    assert ctx.findings == []


def test_a_binary_has_the_names_that_it_was_built_with():
    source = "kernel void k(global int *x) { int i = 99; x[i] = 1; }"
    for was_checked in (False, True):
        with aiocl.open_context(check=was_checked) as ctx:
            binary = aiocl.block_on(ctx.build_program(source)).binary
        for check in (False, True):
            with pytest.raises(aiocl.KernelFault) as caught, aiocl.open_context(check=check) as ctx:  # noqa: PT012
                kernel = aiocl.block_on(ctx.load_program(binary).build()).create_kernel("k")
                x = ctx.create_buffer(bytes(4))
                aiocl.block_on(ctx.create_queue().enqueue_kernel(kernel, 1, args=[x]))
            assert [frame["i"] for frame in caught.value.frames] == [99] * (was_checked and check)
