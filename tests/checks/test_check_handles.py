"""The checks of the C API's use: released handles, refused calls and leaks."""

import re
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CTYPES = """import ctypes
cl = ctypes.CDLL("libOpenCL.so.1")
def call(name, *arguments):
    getattr(cl, name).restype = ctypes.c_void_p
    words = (ctypes.c_void_p(a) if isinstance(a, int) else a for a in arguments)
    return getattr(cl, name)(*words)
context = call("clCreateContextFromType", 0, 0xFFFFFFFF, 0, 0, 0)
def buffers(count):
    for _ in range(count): call("clCreateBuffer", context, 0, 4, 0, 0)
def program(text):
    return call("clCreateProgramWithSource", context, 1, (ctypes.c_char_p * 1)(text), 0, 0)
def word(value=0): return (ctypes.c_size_t * 1)(value)
def new_queue():
    call("clGetContextInfo", context, 0x1081, 8, device := word(), 0)
    return call("clCreateCommandQueue", context, device[0], 0, 0)
def free_later(pointer):
    call("clEnqueueSVMFree", queue := new_queue(), 1, word(pointer), 0, 0, 0, 0, 0)
    call("clReleaseCommandQueue", queue)
def launch(kernel, size):
    call("clEnqueueNDRangeKernel", new_queue(), kernel, 1, 0, word(size), word(size), 0, 0, 0)
"""


def test_mistakes_are_found_and_probes_are_not(checked, build_host):
    source = HERE / "misusing_host.c"
    lines = enumerate(source.read_text().splitlines(), 1)
    marked = {n: mark[1] for n, line in lines if (mark := re.search(r"; /\* (\S+) \*/$", line))}
    result, findings = checked("--", build_host(source, "-g", "-w", "-no-pie"))
    assert result.returncode == 1
    assert {one["locations"][0]["line"]: one["kind"] for one in findings} == marked


@pytest.fixture
def with_library(checked, build_host, tmp_path, monkeypatch):
    """Runs a script that has imported a library, which calls the system's loader through ctypes."""
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "somelib.py").write_text(CTYPES)
    monkeypatch.setenv("PYTHONPATH", str(folder))

    def run(script, *options):
        (tmp_path / "mine.py").write_text(f"from somelib import *\n{script}")
        return checked(*options, "--", sys.executable, tmp_path / "mine.py")

    return run


def test_only_what_piles_up_is_a_leak(with_library):
    script = """for _ in range(15): buffers(1)
for _ in range(16): buffers(2)
buffers(40)
for n in range(16): program(b"// %d" % n)
for n in range(16): program(b"// the same")
for _ in range(16): call("clSVMAlloc", context, 0, 4, 0)
for _ in range(16): call("clSVMFree", context, call("clSVMAlloc", context, 0, 4, 0))
for _ in range(16): free_later(call("clSVMAlloc", context, 0, 4, 0))"""
    result, findings = with_library(script)
    piles = [(one["locations"][0]["line"], one["count"]) for one in findings]
    assert sorted(piles) == [(3, 32), (6, 16), (7, 16)]
    assert "a leak: 55 buffers, 16 programs, 1 context\n" in result.stderr


def test_what_is_held_fails_only_a_strict_run(with_library):
    result, findings = with_library("buffers(1)")
    assert (result.returncode, findings, len(result.stderr.splitlines())) == (0, [], 1)
    result, findings = with_library("buffers(1)", "--check-strict")
    assert (result.returncode, [one["kind"] for one in findings]) == (1, ["leak", "leak"])


def test_ctypes_counts_as_c_and_repeats_are_counted(with_library):
    _, (finding,) = with_library('for _ in range(3): call("clSVMFree", context, 8)')
    assert (finding["kind"], finding["count"]) == ("refused-call", 3)


def test_a_refused_launch_that_may_be_expected_is_only_mentioned(with_library):
    script = """built = program(b"kernel void grown() {} kernel void shrunk() {}")
call("clBuildProgram", built, 0, 0, 0, 0, 0)
for size in (1, 1 << 20): launch(call("clCreateKernel", built, b"grown", 0), size)
for size in (1 << 20, 1): launch(call("clCreateKernel", built, b"shrunk", 0), size)
launch(call("clCreateKernel", built, b"misspelt", 0), 1)"""
    result, findings = with_library(script)
    assert (result.returncode, findings) == (0, [])
    mentioned = re.findall(r"does not fail the run.* returns (\w+) at (\S+)", result.stderr)
    assert mentioned == [
        ("CL_INVALID_WORK_GROUP_SIZE", "mine.py:4"),
        ("CL_INVALID_KERNEL", "mine.py:6"),
    ]


@pytest.mark.parametrize("is_strict", [False, True])
def test_a_launch_past_a_limit_that_never_runs_fails_only_a_strict_run(with_library, is_strict):
    script = """built = program(b"kernel void lost() {}")
call("clBuildProgram", built, 0, 0, 0, 0, 0)
launch(call("clCreateKernel", built, b"lost", 0), 1 << 20)"""
    result, findings = with_library(script, "--suppress=leak", *["--check-strict"] * is_strict)
    assert [one["kind"] for one in findings] == ["refused-call"] * is_strict
    assert "CL_INVALID_WORK_GROUP_SIZE at mine.py:4" in result.stderr


def test_an_address_is_reused_only_for_its_own_kind(with_library):
    script = """import aiocl._icd.handles as handles; handles._QUARANTINE = 2
call("clReleaseMemObject", stale := call("clCreateBuffer", context, 0, 4, 0, 0))
for _ in range(9): call("clReleaseProgram", program(b"//"))
call("clReleaseMemObject", stale)"""
    _, (finding,) = with_library(script)
    assert "it is the buffer of 4 bytes made at mine.py:3" in finding["message"]


def test_an_injected_fault_is_no_mistake(with_library):
    result, findings = with_library("buffers(1)", "-v", "--fault", "fail-allocation:1:-30")
    assert "CL_INVALID_VALUE" in result.stderr
    assert findings == []


def test_what_pyopencl_raises_is_a_finding_only_when_strict(checked):
    program = """import pyopencl as cl
ctx = cl.Context(cl.get_platforms()[0].get_devices()[:1])
x = cl.Buffer(ctx, 0, 4)
try: cl.enqueue_copy(cl.CommandQueue(ctx), x, bytes(8))
except cl.LogicError: print("raised")"""
    result, findings = checked("--", sys.executable, "-c", program)
    assert (result.stdout, findings) == ("raised\n", [])
    _, (finding,) = checked("--check-strict", "--", sys.executable, "-c", program)
    assert (finding["kind"], finding["locations"][0]["line"]) == ("refused-call", 4)
