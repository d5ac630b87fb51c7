"""Whole programs, each in its own process and behind a real loader."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from aiocl import Trace
from aiocl._icd import loader_environment, vendors_folder

AIOCL_RUN = [sys.executable, "-m", "aiocl", "run"]
SCRIPT = [sys.executable, Path(__file__).with_name("pyopencl_host.py")]


def run(*command, **environment):
    environment = loader_environment() | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def outcome(result):
    return result.returncode, result.stdout, result.stderr


def interrupted(*command):
    with subprocess.Popen(command, env=loader_environment(), stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"running\n"
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            return process.wait(60), process.stdout.read()
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("what", "output"),
    [("tour", "100 callbacks\n"), ("pending", ""), ("atexit", "42\n"), ("settings", "")],
)
def test_c_program(host, what, output):
    result = run(host, what, PYTHONHOME="/nowhere", PATH="", LC_ALL="C.UTF-8")
    assert outcome(result) == (0, output, "")


@pytest.mark.parametrize("numbers", ["0", "1", "2", "012"])
def test_the_streams_that_a_c_program_has_closed_stay_closed(host, numbers):
    closing = " ".join(f"{number}>&-" for number in numbers)
    assert run("sh", "-c", f'exec "$0" closed {numbers} {closing}', host).returncode == 0


def test_a_kernels_bytes_arrive_in_order_with_a_c_programs_own(host):
    result = subprocess.run([host, "printf"], env=loader_environment(), capture_output=True)
    assert outcome(result) == (0, b"<caf\xc3\xa9 \xff>", b"")


def test_the_address_sanitizer_reports_the_programs_leaks_and_no_others(build_host):
    host = build_host(Path(__file__).with_name("host.c"), "-fsanitize=address")
    assert outcome(run(host, "tour")) == (0, "100 callbacks\n", "")
    leaks = re.findall(r"leak of (\d+) byte\(s\) in (\d+) object", run(host, "leak").stderr)
    assert {int(size) / int(count) for size, count in leaks} == {16, 77}


@pytest.fixture(scope="module")
def forking_host(build_host):
    return build_host(Path(__file__).with_name("forking_host.c"))


@pytest.mark.parametrize("what", ["released", "open", "thread"])
def test_the_child_of_a_c_program_can_build_run_and_be_called_back(forking_host, what):
    assert outcome(run(forking_host, what)) == (0, "1\n2\n3\n", "")


def test_a_busy_c_program_can_start_other_programs(forking_host):
    assert outcome(run(*AIOCL_RUN, forking_host, "exec")) == (0, "1\n3\n", "")


def test_the_forks_of_a_c_program_do_not_stall_its_build(forking_host):
    assert outcome(run(forking_host, "build")) == (0, "1\n3\n", "")


def test_a_signal_for_a_child_ends_the_child_and_not_its_parent(forking_host):
    assert outcome(run(*AIOCL_RUN, forking_host, "signal")) == (0, "1\n3\n", "")


def test_the_trace_of_a_c_program_has_its_childs_work_too(forking_host, tmp_path):
    result = run(*AIOCL_RUN, "--check", "--trace", tmp_path / "run.json", forking_host, "open")
    assert outcome(result) == (0, "1\n2\n3\n", "")
    names = [record.name for record in Trace.load(tmp_path / "run.json").records]
    assert names.count("read_buffer") == 3


def test_a_fault_fails_a_run_that_the_program_thinks_good(host):
    result = run(*AIOCL_RUN, "--", "sh", "-c", '"$0" fault; true', host)
    assert result.returncode == 1
    assert "aiocl: kernel 'k' wrote 4 bytes past the end" in result.stderr


def test_a_program_that_wants_a_gpu(host):
    refused = run(*AIOCL_RUN, "--verbose", host, "gpu")
    assert refused.returncode == 99
    assert "clGetDeviceIDs returns CL_DEVICE_NOT_FOUND" in refused.stderr
    assert "`aiocl run --device-type` offers one" in run(*AIOCL_RUN, host, "gpu").stderr
    assert outcome(run(*AIOCL_RUN, "--device-type", "gpu", host, "gpu")) == (0, "", "")


def test_ctrl_c_ends_a_c_program_in_a_kernel(host):
    assert interrupted(*AIOCL_RUN, host, "endless") == (-signal.SIGINT, b"")


@pytest.mark.parametrize(
    ("field", "message"), [(0, "needs the shared library"), (1, "is gone"), (None, "aiocl icd-dir")]
)
def test_a_driver_that_cannot_start_says_why(host, tmp_path, field, message):
    folder = shutil.copytree(vendors_folder(), tmp_path / "a folder", symlinks=True)
    (folder / "aiocl.icd").write_text(f"{folder}/libaiocl.so\n")
    settings = folder / "libaiocl.so.python"
    if field is None:
        settings.unlink()
    else:
        fields = settings.read_bytes().split(b"\0")
        fields[field] = os.fsencode(tmp_path / "missing")
        settings.write_bytes(b"\0".join(fields))
    result = run(host, "tour", OCL_ICD_VENDORS=str(folder))
    assert result.returncode == 99
    assert message in result.stderr


@pytest.mark.skipif(not shutil.which("clinfo"), reason="needs clinfo")
def test_clinfo_prints_no_error():
    result = run(*AIOCL_RUN, "--devices", "2", "clinfo")
    assert (result.returncode, result.stderr) == (0, "")
    assert ["Number", "of", "devices", "2"] in map(str.split, result.stdout.splitlines())
    assert "error -" not in result.stdout


@pytest.mark.parametrize(
    ("what", "output"), [("sum", "aiocl 999000\n"), ("pending", ""), ("atexit", "999\n")]
)
def test_pyopencl_program(what, output):
    pytest.importorskip("pyopencl")
    assert outcome(run(*SCRIPT, what)) == (0, output, "")


FIRST_CALLS = {
    "PyOpenCL's loader": """import pyopencl
def first():
    return len(pyopencl.get_platforms()[0].get_devices())""",
    "the system's loader": """import ctypes as C
cl = C.PyDLL("libOpenCL.so.1")  # which keeps the GIL in a call, as PyOpenCL does
def first():
    platform, count = C.c_void_p(), C.c_uint()
    cl.clGetPlatformIDs(1, C.byref(platform), None)
    cl.clGetDeviceIDs(platform, C.c_uint64(1), 0, None, C.byref(count))
    return count.value""",
}


@pytest.mark.parametrize("loader", FIRST_CALLS)
@pytest.mark.parametrize("beside_others", [False, True])
def test_python_threads_can_make_the_first_call_together(host, tmp_path, loader, beside_others):
    pytest.importorskip("pyopencl")
    others = Path("/etc/OpenCL/vendors").glob("pocl.icd") if beside_others else ()
    for entry in (vendors_folder() / "aiocl.icd", *others):
        shutil.copy(entry, tmp_path)
    script = f"""{FIRST_CALLS[loader]}
import concurrent.futures, faulthandler
faulthandler.dump_traceback_later(60, exit=True)
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    print([call.result() for call in [pool.submit(first) for _ in range(4)]])"""
    result = run(sys.executable, "-c", script, OCL_ICD_VENDORS=f"{tmp_path}/")
    assert outcome(result) == (0, "[1, 1, 1, 1]\n", "")


def test_the_platform_is_described_alike_before_and_after_the_driver_loads():
    script = """import ctypes as C, sys
cl, platform = C.CDLL(sys.argv[1]), C.c_void_p()
cl.clIcdGetPlatformIDsKHR(1, C.byref(platform), None)
def answer(handle, query, capacity):
    value, size = C.create_string_buffer(256), C.c_size_t()
    code = cl.clGetPlatformInfo(handle, query, C.c_size_t(capacity), value, C.byref(size))
    return code, size.value, value.raw
table = C.cast(platform, C.POINTER(C.POINTER(C.c_void_p)))[0]
find = C.CFUNCTYPE(C.c_int, C.c_void_p, C.c_uint64, C.c_uint, C.c_void_p, C.c_void_p)(table[2])
def count(kind):
    found = C.c_uint(0)
    return find(platform, kind, 0, None, C.byref(found)), found.value, None
def answers():
    cases = [(platform, 256), (platform, 4), (None, 256), (C.c_void_p(8), 256)]
    infos = [answer(handle, query, room) for handle, room in cases for query in range(0x8FF, 0x922)]
    return infos + [count(kind) for kind in (2, 4, 0xFFFFFFFF)]
before = answers()
assert "aiocl._icd.driver" not in sys.modules
list_platforms = C.CFUNCTYPE(C.c_int, C.c_uint, C.c_void_p, C.c_void_p)(table[0])
assert list_platforms(1, C.byref(platform), None) == 0
assert "aiocl._icd.driver" in sys.modules and answers() == before
print(sorted({code for code, _, _ in before}))"""
    result = run(sys.executable, "-c", script, vendors_folder() / "libaiocl.so")
    assert outcome(result) == (0, "[-32, -30, -1, 0]\n", "")


def test_ctrl_c_reaches_a_pyopencl_program_as_keyboard_interrupt():
    pytest.importorskip("pyopencl")
    assert interrupted(*SCRIPT, "endless") == (0, b"interrupted\n")
