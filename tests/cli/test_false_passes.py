"""Circumstances in which the command could take a failure for a pass."""

import signal
import subprocess
import sys

import pytest

AIOCL = [sys.executable, "-m", "aiocl"]
WORK = """
with aiocl.open_context() as ctx:
    first, second, x = ctx.create_queue(), ctx.create_queue(), ctx.create_buffer(4)
    {}
    first.enqueue_fill(x, 1), second.enqueue_fill(x, 2)
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(words, script, **options):
    line = [*AIOCL, *words.split(), "--", sys.executable, "-c", script]
    return subprocess.run(line, capture_output=True, text=True, timeout=120, **options)


def with_files_limited_to(size):
    limit = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    return "import aiocl, resource" + WORK.format(limit)


def test_the_status_is_kept_if_sigchld_was_ignored():
    def ignore():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    assert command("run", "raise SystemExit(3)", preexec_fn=ignore).returncode == 3


@pytest.mark.parametrize("size", [0, 4096])
def test_a_trace_that_could_not_be_written_is_not_called_empty(size):
    result = command("run --trace run.json", with_files_limited_to(size))
    assert result.returncode == 1
    assert "the trace is incomplete, because it could not be written" in result.stderr
    assert "empty" not in result.stderr


@pytest.mark.parametrize("size", [0, 60])
def test_a_finding_that_could_not_be_sent_still_fails_the_run(size):
    result = command("run --check", with_files_limited_to(size))
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "could not write all its reports" in result.stderr


def test_a_programs_own_binary_cache_does_not_hide_a_profiles_build_error(monkeypatch):
    pytest.importorskip("pyopencl")
    monkeypatch.delenv("PYOPENCL_NO_CACHE", raising=False)
    script = """import pyopencl as cl
ctx = cl.Context(cl.get_platforms()[0].get_devices())
print(ctx.devices[0].driver_version)
source = "typedef struct { global int *p; } S; kernel void k(S s) { *s.p = 1; }"
cl.Program(ctx, source).build(["-cl-std=CL3.0"])"""
    refused = command("compare --no-reduce --semantics nvidia", script)
    assert refused.returncode == 1
    assert ["nvidia", "exit", "1"] in [line.split()[:3] for line in refused.stdout.splitlines()]
    assert command("compare --semantics pocl", script).returncode == 0
