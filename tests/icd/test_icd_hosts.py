"""Whole programs, each in its own process and behind a real loader."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from aiocl._icd.vendors import loader_environment, vendors_folder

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


def test_a_fault_fails_a_run_that_the_program_thinks_good(host):
    result = run(*AIOCL_RUN, "--", "sh", "-c", '"$0" fault; true', host)
    assert result.returncode == 1
    assert "aiocl: kernel 'k' wrote 4 bytes past the end" in result.stderr


def test_a_program_that_wants_a_gpu(host):
    refused = run(*AIOCL_RUN, "--verbose", host, "gpu")
    assert refused.returncode == 99
    assert "clGetDeviceIDs returns CL_DEVICE_NOT_FOUND" in refused.stderr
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


def test_ctrl_c_reaches_a_pyopencl_program_as_keyboard_interrupt():
    pytest.importorskip("pyopencl")
    assert interrupted(*SCRIPT, "endless") == (0, b"interrupted\n")
