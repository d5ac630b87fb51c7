"""`aiocl run --check` on whole programs, and sound kernels that it must leave alone."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from check_support import build, found

import aiocl

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
SUITE = runpy.run_path(str(ROOT / "benchmarks" / "workloads.py"))


def source_lines(finding):
    places = finding["locations"]
    return [Path(at["file"]).read_text().splitlines()[at["line"] - 1] for at in places]


def test_leak_example(checked, build_host):
    app = build_host(ROOT / "examples" / "checks" / "leak.c", "-g")
    result, (leak,) = checked("--", "sh", "-c", '"$0"; "$0"', app)
    assert (result.returncode, leak["kind"], leak["count"]) == (1, "leak", 40)
    assert "clCreateBuffer" in source_lines(leak)[0]
    assert "clReleaseMemObject" in result.stderr
    for words in (["--", app, "fixed"], ["--suppress", "hazard, leak,", "--", app]):
        result, findings = checked(*words)
        assert (result.returncode, result.stderr, findings) == (0, "", [])


@pytest.mark.parametrize(
    ("kind", "calls"),
    [
        ("released-handle", ["clReleaseMemObject", "clReleaseMemObject", "clCreateBuffer"]),
        ("refused-call", ["clSetKernelArg"]),
    ],
)
def test_example_in_c(checked, build_host, tmp_path, kind, calls):
    app = build_host(ROOT / "examples" / "checks" / f"{kind.replace('-', '_')}.c", "-g")
    result, (finding,) = checked("--trace", tmp_path / "run.json", "--", app)
    assert (result.returncode, finding["kind"]) == (1, kind)
    assert [re.search(r"cl[A-Z]\w+", line)[0] for line in source_lines(finding)] == calls
    assert f"{kind}: " in aiocl.Trace.load(tmp_path / "run.json").summary()
    result, findings = checked("--", app, "fixed")
    assert (result.returncode, result.stderr, findings) == (0, "", [])


@pytest.mark.parametrize("name", ["run.html", "run.json"])
def test_a_leak_reaches_the_trace(checked, build_host, tmp_path, name):
    app = build_host(ROOT / "examples" / "checks" / "leak.c", "-g")
    _, (leak,) = checked("--trace", tmp_path / name, "--", app)
    summary = aiocl.Trace.load(tmp_path / name).summary()
    assert summary.count(f"leak: {leak['message'].splitlines()[0]}") == 1
    assert "seen 20 times" in summary


def test_a_program_that_never_uses_aiocl_is_not_passed_in_silence(checked):
    result, findings = checked("--", "true")
    assert (result.returncode, findings) == (1, [])
    assert "nothing was checked" in result.stderr


def test_findings_outlive_an_abrupt_exit(checked, build_host):
    result, (hazard, blocking) = checked("--", build_host(HERE / "buggy_host.c", "-g"))
    assert (result.returncode, hazard["kind"], blocking["kind"]) == (
        1,
        "hazard",
        "blocking-callback",
    )
    assert [line.split("/* ")[1] for line in source_lines(hazard)] == ["writes */", "reads */"]
    assert "/* blocks */" in source_lines(blocking)[0]


@pytest.mark.parametrize(
    "words",
    [["--suppress", "races"], ["--check-json", "missing/x.json"], ["--check-sarif", "missing/x"]],
)
def test_bad_options_are_refused_before_the_program_runs(checked, words):
    result, _ = checked(*words, "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (2, "")
    assert words[1] in result.stderr


def test_pyopencl_has_only_the_known_race_in_its_scan(checked):
    names = ["reduction", "prefix_sum", "radix_sort", "bitonic"]
    result, findings = checked("--", sys.executable, HERE / "pyopencl_algorithms.py", *names)
    assert result.stdout.split() == names
    assert {finding["kind"] for finding in findings} == {"data-race"}
    for finding in findings:
        assert finding["kernels"][0].startswith("scan_lev")
        assert "lacks CLK_GLOBAL_MEM_FENCE" in finding["message"]


@pytest.mark.parametrize("name", SUITE["WORKLOADS"])
def test_benchmark_kernel_is_sound(name):
    job = SUITE["WORKLOADS"][name](256)

    def scenario(ctx):
        kernel = build(ctx, SUITE["KERNELS"] / f"{name}.cl")(name)
        arrays = [*job.inputs, np.zeros_like(job.expected)]
        args, queue = [ctx.create_buffer(a) if a.ndim else a for a in arrays], ctx.create_queue()
        queue.enqueue_kernel(kernel, job.global_size, job.local_size, args=args)
        assert job.accepts(aiocl.block_on(queue.read(args[-1])))

    assert found(scenario, aiocl.Checks(strict=True)) == []


def test_a_launch_that_never_ends_tells_why():
    program = """import aiocl
with aiocl.open_context() as ctx:
    source = "kernel void k(global int *x) { uint v; while (v != 1) v *= 2; *x = 1; }"
    kernel = aiocl.block_on(ctx.build_program(source)).create_kernel("k")
    ctx.create_queue().enqueue_kernel(kernel, (1,), args=[ctx.create_buffer(1, "i4")])"""
    command = [sys.executable, "-m", "aiocl", "run", "--check", "--", sys.executable, "-c", program]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as running:
        try:
            # The block's warning that it is slow to close may come first.
            heading = next(line for line in running.stderr if line.startswith("aiocl: "))
            assert "decides a branch by an unspecified value" in heading
        finally:
            running.terminate()


def test_pyopencls_cache_hides_nothing_from_strict_checks(checked):
    program = """import numpy as np, pyopencl as cl
ctx = cl.Context(cl.get_platforms()[0].get_devices()[:1])
source = "kernel void k(global int *x) { float f = 1; *x = *(int *)&f; }"
x = cl.Buffer(ctx, cl.mem_flags.READ_WRITE, 4)
cl.Program(ctx, source).build().k(cl.CommandQueue(ctx), (1,), None, x).wait()"""
    assert checked("--", sys.executable, "-c", program)[1] == []
    _, (finding,) = checked("--check-strict", "--", sys.executable, "-c", program)
    assert finding["kind"] == "type-punning"
