"""A place is the user's own line, with a short stack, in Python and in C."""

import importlib
import pickle
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from check_support import found, kinds

import aiocl
from aiocl._model import Findings, calling_site_with_stack, finding_at, site_of_frames, stack_of

LIBRARY = """import aiocl
def fill(ctx, x):
    ctx.create_queue().enqueue_fill(x, 1)
def one_bug(ctx):
    x = ctx.create_buffer([0], "i4")
    fill(ctx, x)
    fill(ctx, x)
def two_bugs(ctx):
    one_bug(ctx)
    one_bug(ctx)
def overrun(ctx):
    program = aiocl.block_on(ctx.build_program("kernel void k(global int *x) { x[9] = 1; }"))
    x = ctx.create_buffer(1, "i4")
    ctx.create_queue().enqueue_kernel(program.create_kernel("k"), (1,), args=[x])
def deep(depth, function):
    return deep(depth - 1, function) if depth else function()
"""


@pytest.fixture
def library(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "somelib.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(folder)
    yield importlib.import_module("somelib")
    del sys.modules["somelib"]


def line_of(function):
    return __file__, function.__code__.co_firstlineno + 1


def test_a_finding_has_the_users_line_its_stacks_and_its_test(library, request):
    def scenario(ctx):
        library.one_bug(ctx)

    (finding,) = found(scenario)
    assert finding.locations == (line_of(scenario),)
    inside = [[line for _, line in stack[:2]] for stack in finding.stacks]
    assert inside == [[3, 6], [3, 7]]
    assert {stack[2] for stack in finding.stacks} == {line_of(scenario)}
    assert finding.tests == (request.node.nodeid,)
    assert "through somelib.py:3 < somelib.py:7, and is called from check_support" in str(finding)
    for copy in (aiocl.Finding.from_dict(finding.as_dict()), pickle.loads(pickle.dumps(finding))):
        assert (copy, str(copy)) == (finding, str(finding))


def test_bugs_merge_across_callers_but_not_across_paths_in_a_library(library):
    def helper(ctx):
        library.two_bugs(ctx)

    def scenario(ctx):
        helper(ctx)
        helper(ctx)

    assert [(one.locations, one.count) for one in found(scenario)] == 2 * [((line_of(helper),), 2)]


def test_a_fault_shows_its_way_through_a_library_without_the_checks(library):
    def scenario(ctx):
        library.overrun(ctx)

    with pytest.raises(aiocl.KernelFault) as caught:
        found(scenario, check=False)
    place = f"test_check_places.py:{line_of(scenario)[1]}"
    assert f"enqueued at {place}" in str(caught.value)
    assert f"{place} calls through somelib.py:14" in str(caught.value)


def test_a_rule_can_name_a_library(library):
    assert kinds(found(library.two_bugs, aiocl.Checks(suppress="*@somelib.py:9"))) == ["hazard"]
    assert found(library.two_bugs, aiocl.Checks(suppress="hazard@site-packages/")) == []


OURS, BINDING = (aiocl.__file__, 1), ("/v/site-packages/pyopencl/array.py", 2)
PACKAGE, STANDARD = ("/v/site-packages/lib/a.py", 3), (subprocess.__file__, 4)
SCRIPT, MINE = (f"{sysconfig.get_path('scripts')}/tool", 5), ("/home/me/mine.py", 6)


@pytest.mark.parametrize(
    ("frames", "site", "stack"),
    [
        ([OURS, BINDING, MINE, PACKAGE, SCRIPT], MINE, [MINE]),
        ([OURS, PACKAGE, STANDARD, MINE], MINE, [PACKAGE, STANDARD, MINE]),
        ([OURS, BINDING, PACKAGE, SCRIPT], PACKAGE, [PACKAGE, SCRIPT]),
        ([*[PACKAGE] * 50, *[MINE] * 50], MINE, [*[PACKAGE] * 5, *[MINE] * 4]),
        ([OURS], ("the host program", 0), []),
    ],
)
def test_site_of_frames(frames, site, stack):
    made = site_of_frames(frames)
    assert (made, hash(made), list(stack_of(made))) == (site, hash(site), stack)


def test_a_remembered_site_is_that_of_the_very_same_stack_and_test(monkeypatch):
    def twice():
        return calling_site_with_stack()

    def caller():
        first = twice()
        return first, twice()

    seen = []
    for test in ("a", "a", "b"):
        monkeypatch.setenv("PYTEST_CURRENT_TEST", f"{test} (call)")
        seen += caller()
    assert set(seen) == {line_of(twice)}
    assert [stack_of(site)[1][1] - line_of(caller)[1] for site in seen] == [0, 1] * 3
    assert [site.test for site in seen] == list("aaaabb")


@pytest.mark.parametrize("depth", [1, 127, 128, 300])
def test_a_site_is_found_behind_any_number_of_a_librarys_frames(library, depth):
    def calls():
        first = library.deep(depth, calling_site_with_stack)
        return first, library.deep(depth, calling_site_with_stack)

    file, line = line_of(calls)
    assert calls() == ((file, line), (file, line + 1))


def test_a_finding_that_recurs_gathers_its_tests(monkeypatch):
    findings, news = Findings(), []
    for test in ("a[x (y)] (call)", "a[x (y)] (teardown)", "b (call)"):
        monkeypatch.setenv("PYTEST_CURRENT_TEST", test)
        news.append(bool(findings.add(finding_at("hazard", [""], [site_of_frames([MINE])]))))
    assert news == [True, False, True]
    assert [(one.count, one.tests) for one in findings.merged()] == [(3, ("a[x (y)]", "b"))]


C_LIBRARY = """#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
int innocent(void) { return 1; }
static void hidden(int depth) {
    if (depth) hidden(depth - 1);
    else clCreateContextFromType(0, CL_DEVICE_TYPE_ALL, 0, 0, 0);
}
void entry(int depth) { hidden(depth); }
"""
C_PROGRAM = """#include <stdlib.h>
void entry(int);
static void helper(int depth) { entry(depth); }
int main(int argc, char **argv) { helper(atoi(argv[1])); }
"""


def test_a_native_stack_goes_through_a_stripped_library(checked, build_host, tmp_path):
    (tmp_path / "lib.c").write_text(C_LIBRARY)
    (tmp_path / "main.c").write_text(C_PROGRAM)
    library = build_host(tmp_path / "lib.c", "-shared", "-fPIC", "-s")
    app = build_host(tmp_path / "main.c", "-g", "-Wl,--no-as-needed", library)

    def frames(depth):
        _, (leak,) = checked("--check-strict", "--", app, depth)
        assert leak["locations"] == [{"file": str(tmp_path / "main.c"), "line": 3}]
        names = (f"{Path(at['file']).name}:{at['line']}" for at in leak["stacks"][0])
        return [re.sub("0x[0-9a-f]+", "N", name) for name in names]

    assert frames("0") == ["app+N:0", "entry at app+N:0", "main.c:3", "main.c:4"]
    assert frames("25") == [*["app+N:0"] * 5, "main.c:3", "main.c:4"]
    assert checked("--check-strict", "--suppress", "leak@app", "--", app, "0")[1] == []


HEADER = """#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
static void in_header(cl_context context) { clSVMFree(context, (void *)8); }
"""
CPP_PROGRAM = """#include "helper.h"
namespace cl { struct Kernel {}; void wrapper(cl_context c) { clSVMFree(c, (void *)8); } }
void takes(cl_context c, cl::Kernel) { cl::wrapper(c); }
template <class T> cl::Kernel gives(T c) { cl::wrapper(c); return {}; }
struct Solver { void operator()(cl_context c) { cl::wrapper(c); } };
int main() {
    cl_context c = clCreateContextFromType(0, CL_DEVICE_TYPE_ALL, 0, 0, 0);
    in_header(c); takes(c, {}); gives(c); Solver()(c);
}
"""
LINES = ["helper.h:3", "main.cpp:3", "main.cpp:4", "main.cpp:5"]
FUNCTIONS = ["in_header", "takes", "gives<_cl_context*>", "Solver::operator()"]
BINUTILS = ["addr2line", "c++filt", "nm", "readelf"]


@pytest.mark.parametrize(
    ("flag", "tools", "name", "places", "caller"),
    [
        ("-gdwarf-5", BINUTILS, "ld-test", LINES, "main.cpp:8"),
        ("-gdwarf-5", ["llvm-addr2line"], "libc-tests", LINES, "main.cpp:8"),
        ("-g0", BINUTILS, "libOpenCL-demo", FUNCTIONS, "main"),
    ],
)
def test_native_places(
    checked, build_host, tmp_path, monkeypatch, flag, tools, name, places, caller
):
    if not all(map(shutil.which, ["c++", *tools])):
        pytest.skip(f"needs a C++ compiler and {', '.join(tools)}")
    (folder := tmp_path / "CL").mkdir()
    (folder / "helper.h").write_text(HEADER)
    (folder / "main.cpp").write_text(CPP_PROGRAM)
    app = shutil.copy(build_host(folder / "main.cpp", flag, "-fno-exceptions"), tmp_path / name)
    for tool in tools:
        (folder / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(folder))

    def short(at):
        return f"{Path(at['file']).name}:{at['line']}".partition(" at ")[0]

    stacks = [list(map(short, one["stacks"][0])) for one in checked("--", app)[1]]
    assert stacks == [[place, caller] for place in places]


def test_the_start_of_a_program_is_not_its_own_line(checked, build_host, tmp_path):
    (tmp_path / "lib.c").write_text(f"{C_LIBRARY}int main(void) {{ entry(0); }}")
    (tmp_path / "empty.c").touch()
    (folder := tmp_path / "site-packages").mkdir()
    library = shutil.copy(build_host(tmp_path / "lib.c", "-shared", "-fPIC"), folder)
    app = build_host(tmp_path / "empty.c", "-Wl,--no-as-needed", library)
    _, (leak,) = checked("--check-strict", "--", app)
    assert [at["file"].split()[0] for at in leak["stacks"][0]] == ["hidden", "entry", "main"]
