# ruff: noqa: E501
"""What faults, findings and build logs say about a kernel's source."""

import sys

import pytest
from check_support import build, found, zeros

import aiocl

HELPERS = "float at(global const float *f, int i) {\n    return f[i];\n}\n"
CALLS = """#include "helpers.h"
float sum(global const float *f, int i) { return at(f, i) + at(f, i + 1); }
kernel void k(global float *x, int n) {
    x[0] = sum(x, 0);
    x[1] = sum(x, n);
}"""


def fault_of(source, *args, check=False, headers=None, **settings):
    with pytest.raises(aiocl.KernelFault) as caught:  # noqa: PT012, SIM117
        with aiocl.open_context(check=check, **settings) as ctx:
            unit = aiocl.block_on(ctx.compile_program(source, headers=headers))
            kernel = aiocl.block_on(ctx.link_program([unit])).create_kernel("k")
            x = ctx.create_buffer(bytes(64))
            ctx.create_queue().enqueue_kernel(kernel, (1,), args=[x, *args])
    return str(caught.value)


@pytest.mark.parametrize("check", [False, True])
def test_a_fault_has_its_call_stack_and_its_element(check):
    lines = fault_of(CALLS, 15, check=check, headers={"helpers.h": HELPERS}).splitlines()
    assert lines[1:4] == [
        "  helpers.h:2   return f[i];",
        f"    in 'at', called at <source>:2   {CALLS.splitlines()[1]}",
        "    in 'sum', called at <source>:5   x[1] = sum(x, n);",
    ]
    assert lines[4].startswith("  work-item (0, 0, 0)")
    assert lines[5] == "  the index is 16, and 'x' has 16 elements"
    assert (
        lines[6:8]
        == ["  values in 'at':", "    global const float *f = &x[0]; int i = 16;"] * check
    )


def test_a_long_call_stack_shows_its_two_ends():
    source = "void f0(global int *x) { x[99] = 1; }\n"
    source += "".join(f"void f{i + 1}(global int *x) {{ f{i}(x); }}\n" for i in range(40))
    message = fault_of(source + "kernel void k(global int *x) { f40(x); }")
    assert all(text in message for text in ("in 'f0'", "... 25 more calls", "in 'f40'"))
    assert "in 'f20'" not in message


def test_a_finding_has_the_call_stack_of_each_side():
    source = """void put(global int *x, int v) { *x = v; }
        kernel void k(global int *x) {
            if (get_global_id(0)) put(x, 1);
            else put(x, 2); }"""
    (race,) = found(
        lambda ctx: ctx.create_queue().enqueue_kernel(
            build(ctx, source)("k"), (2,), args=[zeros(ctx)]
        )
    )
    assert all(f"in 'put', called at <source>:{line}" in race.message for line in (3, 4))


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("local int wide[8][8], thin[8][4]; wide[1][n] = thin[1][n] = n; *x = thin[n][1] + wide[n][n];", "at 5: 'thin' has 4 elements"),
        ("int a[5] = {n}; *x = a[n];", "at 5: 'a' has 5 elements"),
        ("{ int a[9] = {n}; *x = a[n]; }\nint a[3] = {n}; *x += a[n - 7];", "at -2: 'a' has 3 elements"),
        ("global struct { int row[2], rest[5]; } *p = (global void *)x; p->row[1] = p->rest[n];", "at 5: 'rest' has 5 elements"),
        ("global int (*rows)[2] = (global void *)x; rows[1][n] = 1;", "at 5: 'rows' has 2 elements"),
        ("int a[4] = {n}, *p = a; *x = p[n];", "the index is 5, and 'a' has 4 elements"),
        ("constant char *p = \"ab\"; *x = p[n];", "of a literal or a temporary value"),
    ],
)  # fmt: skip
def test_a_bad_index_names_the_array_and_its_length(body, text, check):
    assert text in fault_of(f"kernel void k(global int *x, int n) {{ {body} }}", 5, check=check)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("directive", "place"),
    [('#line 40 "filter.tmpl"', "filter.tmpl:41"), ("# line 7", "<source>:8"), ('# 9 "a.cl" 1', "a.cl:10")],
)  # fmt: skip
def test_a_line_is_quoted_after_a_line_directive(directive, place, end):
    lines = ["kernel void k(global int *x) {", directive, "x[0] = 1;", "x[99] = 12345;", "}"]
    assert f"{place}   x[99] = 12345;\n" in fault_of(end.join(lines))


def test_a_line_that_two_texts_claim_is_not_quoted():
    message = fault_of("kernel void k(global int *x) {\n#line 1\nx[99] = 1; }")
    assert "<source>:1\n" in message


def test_a_line_is_quoted_after_a_preamble_and_a_comment():
    preamble = "int one(void) {\n  return 1; }\n/*\n#line 9\n*/\n#line 1\n"
    message = fault_of(preamble + "kernel void k(global int *x) {\nx[99] = one(); }")
    assert "<source>:2   x[99] = one(); }" in message


def test_saved_sources_are_named_in_messages(tmp_path):
    source = "kernel void k(global int *x) {\n  x[99] = 1;\n}"
    message = fault_of(source, save_sources=tmp_path / "new" / "folder")
    (saved,) = (tmp_path / "new" / "folder").iterdir()
    assert saved.read_text() == source
    assert f"{saved.name}:2   x[99] = 1;" in message


def test_a_file_is_no_folder_for_sources(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(aiocl.Error, match="cannot save sources in"):
        aiocl.open_context(save_sources=tmp_path / "file")


def test_the_command_saves_sources_that_pyopencl_has_cached(checked, tmp_path):
    program = """import pyopencl as cl
ctx = cl.Context(cl.get_platforms()[0].get_devices()[:1])
kernel = cl.Program(ctx, "kernel void k(global int *x) { x[9] = 1; }").build().k
kernel(cl.CommandQueue(ctx), (1,), None, cl.Buffer(ctx, cl.mem_flags.READ_WRITE, 4)).wait()"""
    for options in ([], ["--save-sources", tmp_path / "sources"]):
        result, findings = checked("--keep-going", *options, "--", sys.executable, "-c", program)
    (saved,) = (tmp_path / "sources").iterdir()
    assert result.returncode == 1
    assert [(f["kind"], f["locations"][0]["file"]) for f in findings] == [
        ("out-of-bounds", saved.name)
    ]


WARNINGS = {
    "kernel void k(global int *x) { int v; *x = v; }": "'v' is uninitialized when used here",
    "kernel void k(global int *x) { int v; if (*x) v = 1; *x = v; }": "whenever 'if' condition",
    "inline int f(int v) { return v; }\nkernel void k(global int *x) { *x = f(1); }": "<source>:1: warning: inline function 'f' has no external",
    "kernel void k(global ulong *x) {\n *x *= 3ULL; }": "<source>:2: warning: OpenCL C reserves 'long long'",
}  # fmt: skip


def log_of(source, options, check=True):
    with aiocl.open_context(check=check) as ctx:
        return aiocl.block_on(ctx.build_program(source, options)).log


@pytest.mark.parametrize("source", WARNINGS)
def test_a_checked_build_warns_and_never_fails(source):
    assert WARNINGS[source] in log_of(source, "-Werror")
    assert log_of(source, "-w") == log_of(source, "", check=False) == ""


def test_a_warning_that_the_program_asks_for_is_still_an_error():
    with pytest.raises(aiocl.BuildError, match="uninitialized"):
        log_of(next(iter(WARNINGS)), "-Wall -Werror")


def test_inline_functions_that_link_everywhere_get_no_warning():
    user = """inline int f(int v) { return v; } static inline int g(int v) { return v; }
        kernel void k(global int *x) { *x = f(1) + g(2); }"""
    with aiocl.open_context(check=True) as ctx:
        sources = (user, "int f(int v) { return v; }")
        units = [aiocl.block_on(ctx.compile_program(source)) for source in sources]
        assert aiocl.block_on(ctx.link_program(units)).log == ""
