import numpy as np
import pytest
from debug_support import debugged, launch

import aiocl

SOURCE = """typedef struct { float2 at; short n[3]; } P;
constant int primes[3] = {2, 3, 5};
int square(int n) {
    int result = n * n;
    return result;
}
kernel void k(global int *out, local int *scratch) {
    int x = get_global_id(0), y = get_global_id(1), sum = 0;
    P p = {(float2)(x, 0.5f), {1, 2, 3}}, *q = &p;
    int own[4], unset;
    for (int i = 0; i < 4; i++) {
        own[i] = square(x + i);
        sum += own[i];
    }
    scratch[get_local_id(1) * 4 + x % 4] = primes[y % 3];
    if (x % 2)
        sum = -sum;
    else
        sum += 1000;
    out[y * 8 + x] = sum;
}"""


def replies(*commands, source=SOURCE, **more):
    args = [np.zeros(32, np.int32), aiocl.Local(32)]
    transcript = debugged(source, (8, 4), (4, 2), args=args, debug=commands, **more).transcript
    assert [one.command for one in transcript[1:]] == list(commands)
    return [one.output.rstrip("\n") for one in transcript[1:]]


def lines_reached(*commands):
    return [int(reply.rpartition("<source>:")[2].split()[0]) for reply in replies(*commands)]


def test_stepping():
    steps = ["step"] * 7 + ["finish", "next", "next", "next"]
    assert lines_reached(*steps) == [8, 9, 11, 12, 3, 4, 5, 13, 11, 12, 13]
    assert lines_reached("break square", "continue", "delete", "up", "next") == [3, 3, 3, 12, 13]


def test_a_step_follows_its_own_work_item_through_a_branch():
    assert lines_reached("break 16", "continue", "next", "next") == [16, 16, 19, 20]
    assert lines_reached("break 16 workitem 1", "continue", "next", "next") == [16, 16, 17, 20]


@pytest.mark.parametrize("check", [False, True])
def test_a_breakpoint_with_a_condition_or_a_work_item(check):
    found = replies(
        *("break 13 if x > 5 && i == 2 && y == 1", "break 20 workitem 2 3"),
        *("continue", "print sum", "continue", "print sum", "continue"),
        check=check,
    )
    assert "with 1 more of this group\nwork-item (6, 1, 0) in 'k'" in found[2]
    assert "breakpoint 2 at <source>:20 for work-item (2, 3, 0)" in found[4]
    assert (found[3], found[5], found[6]) == ("sum = 85", "sum = 1054", "")


def test_switching_to_a_later_group_runs_on_to_the_same_line():
    found = replies("break 20", "continue", "workitem 5 3", "print sum", "workitem 0 0", "wi 4 2")
    assert found[2].startswith("work-item (5, 3, 0) in 'k'\n  <source>:20")
    assert found[3] == "sum = -174"
    assert "has ended" in found[4]
    assert found[5].startswith("work-item (4, 2, 0) in 'k'\n  <source>:20")


def test_a_work_item_on_another_branch_is_shown_where_it_waits():
    found = replies("break 17", "continue", "workitem", "workitem 0", "print sum")
    assert "4 at <source>:17" in found[2]
    assert "where it waits" in found[3]
    assert found[4] in ("sum = 14", "sum = 1014")


def test_a_work_item_that_waits_at_a_declaration_has_not_run_it():
    source = """kernel void k(global int *out, local int *scratch) {
        for (int i = 0; i < 3; i++) {
            if (get_global_id(0) == 1)
                out[1] = i;
            int later = 100 + i;
            out[0] = later;
        } }"""
    commands = "break 4 if i == 1", "continue", "workitem 0", "print later", "next", "print later"
    found = replies(*commands, source=source)
    assert (found[3], "<source>:6" in found[4], found[5]) == (
        "later = <unset>",
        True,
        "later = 101",
    )


EXPRESSIONS = {
    "p": "{at = (1.0, 0.5), n = {1, 2, 3}}",
    "q": "&p",
    "q->n[2] + p.at.y": "3.5",
    "(*q).at.s0": "1.0",
    "own": "{1, 4, 9, 16}",
    "own[x + 1]": "9",
    "*(own + 3)": "16",
    "&own[3] - own": "3",
    "&out[5] - 2": "&out[3]",
    "primes[2]": "5",
    "scratch[5]": "3",
    "sum / 7": "-4",
    "sum % 7": "-2",
    "sum > 0u": "1",
    "(uchar)sum": "226",
    "1.0f / 3": "0.33333334",
    "x ? 0x10 << 1 : 1 / 0": "32",
    "!x || unset": "<unset>",
    "x || unset": "1",
    "get_global_id(0) + 10 * get_local_size(1)": "21",
    "isnan(sqrt(-1.0)) + max(x, 4)": "5",
    "sum >> 1u": "-15",
    "(1 << 31) >> get_local_size(0)": "-134217728",
    "1 << 33": "2",
    "abs(sum) - 31 > 0": "1",
    "0xFFFFFFFF + 1": "0",
    "4294967295 + 1": "4294967296",
    "017 + (bool)7 + (signed char)255": "15",
    "as_uint(p.at.x) + sizeof(own)": str(0x3F800000 + 16),
    "get_local_linear_id() + get_work_dim()": "3",
    "x ? own + 1 : 0": "&own[1]",
    "(y ? own : &own[2])[1]": "16",
    r"'\n' + '\0' + 'A' + '\xff'": "74",
    "(short int)65537 + (long int)2 + (signed)1.5 + (const unsigned char)260": "8",
    "unset": "<unset>",
    "1 / y": "<division by zero>",
    "own[4]": "<no such element>",
    "out[32]": "<no such memory>",
    "out[-1]": "<no such memory>",
}


def test_expressions():
    found = replies("break 20 workitem 1", "continue", *(f"print {one}" for one in EXPRESSIONS))
    assert found[2:] == [f"{text} = {value}" for text, value in EXPRESSIONS.items()]


MISTAKES = {
    "print nope": "no variable 'nope' here; there are primes, out, scratch, x, y, sum, p, q, own",
    "print i": "no variable 'i'",
    "print p.z": "no member 'z'; it has at, n",
    "print x[0]": "has no elements",
    "print p + 1": "a number is needed",
    "print x = 1": "changes nothing",
    "print x +": "cannot read",
    "print 1); int z = (2": "one expression",
    "print square(1)": "the prompt has get_global_id",
    "print own[0.5]": "must be an integer",
    'print "text"': "cannot work out",
    "print " + "(" * 400 + "1" + ")" * 400: "error: ",
    "print 0x1p99999": "too large",
    "print 1.5 % 2": "cannot work out",
    "print": "one expression",
    "break 99": "no code after line 20",
    "break nope": "no function 'nope'; there are square, k",
    "break other.cl:3": "no program has a file 'other.cl'; they have <source>",
    "break 13 if nope": "no variable 'nope'",
    "break 13 workitem 8": "its work-items are (0, 0, 0) to (7, 3, 0)",
    "delete 7": "no breakpoint 7; there are 1",
    "workitem x": "by its global id",
    "workitem 0 4": "no work-item (0, 4, 0)",
    "memory sum": "not a pointer or an array",
    "memory out[40:50]": "no elements from 40",
    "catch nope": "the kernels are k",
    "up": "the kernel itself",
    "down": "the innermost",
    "list x": "the number of a line",
    "jump 3": "no command 'jump'; there are continue, step",
    "!": "no command",
}


def test_a_mistake_is_explained_and_the_prompt_goes_on():
    found = replies("break 20", "continue", *MISTAKES, "print x")
    for (command, wanted), reply in zip(MISTAKES.items(), found[2:], strict=False):
        assert reply.startswith("error: "), command
        assert wanted in reply, command
    assert found[-1] == "x = 0"


def test_calls_and_source():
    found = replies("b 5", "c", "backtrace", "locals", "up", "print i", "list", "list", "help step")
    assert found[2].splitlines() == [
        "> 'square' at <source>:5   return result;",
        "  'k' at <source>:12   own[i] = square(x + i);",
    ]
    assert (found[3], found[5]) == ("int n = 0\nint result = 0", "i = 0")
    assert ">   12          own[i] = square(x + i);" in found[6].splitlines()
    assert found[7].split()[:2] == ["18", "else"]
    assert found[8].startswith("step: ")


def test_a_table_and_memory():
    found = replies("b 20 wi 4 2", "c", "table sum", "memory", "memory scratch", "print out[6:10]")
    assert [row.split()[3:] for row in found[2].splitlines()[1:]] == [
        ["1126", "-174", "1230", "-294"]
    ] * 2
    assert [row.split()[:2] for row in found[3].splitlines()][:2] == [
        ["out", "global"],
        ["scratch", "local"],
    ]
    assert found[4].split() == ["scratch[0]", *"55552222"]
    assert found[5].split() == ["out[6]", "1230", "-294", "1014", "-30"]


def test_a_table_marks_the_work_items_that_are_elsewhere():
    source = """kernel void k(global int *out, local int *scratch) {
        if (get_global_id(0) % 2) {
            int inner = get_global_id(1);
            out[0] = inner;
        } }"""
    table = replies("break 4", "continue", "table inner", source=source)[2].splitlines()
    assert [row.split()[3:] for row in table[1:3]] == [[*"-0-0"], [*"-1-1"]]


def test_each_launch_stops_until_it_is_told_not_to():
    with aiocl.open_context(debug=["continue", "catch none", "continue", "print 1"]) as ctx:
        for _ in range(4):
            launch(ctx, "kernel void k(global int *x) {}")
    text = str(ctx.debug.transcript)
    assert [f"launch {n} of kernel 'k'" in text for n in (1, 2, 3)] == [True, True, False]
    assert "launch 2" in ctx.debug.transcript._repr_html_()


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize("bug", ["x[i * 40] = 1;", "int a[2]; a[i] = 1; x[i] = a[x[63]];"])
def test_it_stops_at_a_fault(bug, check):
    source = f"kernel void k(global int *x) {{\nint i = get_global_id(0);\n{bug} }}"
    commands = ["continue", "print i", "step", "continue"]
    with pytest.raises(aiocl.KernelFault) as caught:  # noqa: SIM117
        with aiocl.open_context(debug=commands, check=check) as ctx:
            launch(ctx, source)
    _, stop, printed, step, _ = (one.output for one in ctx.debug.transcript)
    assert stop.splitlines()[0] == str(caught.value).splitlines()[0]
    assert (printed, "cannot go on" in step) == ("i = 2\n", True)


@pytest.mark.parametrize(
    ("bug", "words"), [("x[0] = i;", "data-race"), ("int u; x[i] = u;", "an unspecified value")]
)
def test_it_stops_once_at_a_finding(bug, words):
    source = f"kernel void k(global int *x) {{\nint i = get_global_id(0);\n{bug} }}"
    commands = ["catch none", "continue", "backtrace", "continue", "print i"]
    with pytest.raises(aiocl.CheckError), aiocl.open_context(debug=commands, check=True) as ctx:  # noqa: PT012
        launch(ctx, source)
        launch(ctx, source)
    transcript = ctx.debug.transcript
    assert words in transcript[2].output
    assert "<source>:3" in transcript[3].output
    assert transcript[-1].command == "continue"


def test_it_does_not_stop_at_a_suppressed_finding():
    check = aiocl.Checks(suppress=["data-race"])
    source = "kernel void k(global int *x) { x[0] = get_global_id(0); }"
    assert debugged(source, debug=["continue", "step"], check=check).transcript[-1].output == ""


def test_quit_cancels_the_work():
    with pytest.raises(aiocl.CommandCancelled, match="quit"):
        debugged("kernel void k(global int *x) { for (;;); }", debug=["step", "quit"])


def test_a_constant_that_the_kernel_does_not_load():
    source = "constant int N = 3;\nkernel void k(global int *x) {\nx[0] = N; }"
    transcript = debugged(source, debug=["break 3", "continue", "print N * 2"]).transcript
    assert transcript[-1].output == "N * 2 = 6\n"


@pytest.mark.parametrize("target", ["b", "x[i]"])
def test_a_work_item_that_skips_a_call_has_the_rest_of_its_line_to_run(target):
    source = f"""int f(int v) {{
        return v * 2; }}
    kernel void k(global int *x) {{
        int i = get_global_id(0), b = 77;
        {target} = i > 0 && f(i) > 0;
        x[i] += b; }}"""
    commands = ["break 2", "continue", "workitem 0"]
    assert "<source>:5" in debugged(source, debug=commands).transcript[-1].output
