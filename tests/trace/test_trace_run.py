"""`aiocl run --trace`, `--hang-after`, `--profile` and Ctrl-C, on programs that know nothing."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import aiocl
from aiocl._cli import main

C_SOURCE = Path(__file__).with_name("traced_host.c")
PYTHON_SOURCE = Path(__file__).with_name("traced_pyopencl.py")
RUN = [sys.executable, "-m", "aiocl", "run"]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "TMPDIR").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "TMPDIR"))


@pytest.fixture
def build(build_host):
    return lambda *flags: shutil.copy(build_host(C_SOURCE, *flags), "app")


def run(*words):
    return subprocess.run([*RUN, *words], capture_output=True, text=True, timeout=150)


def site(source, mark):
    lines = source.read_text().splitlines()
    number = next(n for n, line in enumerate(lines, 1) if re.search(rf"[*#] {mark}\b", line))
    return f"{source.name}:{number}"


def chain(source, name):
    return (
        f"waits on `{name}` ({site(source, 'second')}), which waits on the user event made at"
        f" {site(source, 'gate')}, never set"
    )


def launches(trace):
    return [record for record in trace.records if record.name == "blur"]


def test_a_c_program_is_traced_profiled_and_left_alone_while_idle(build):
    build("-g", "-O2")
    options = ["--trace", "run.html", "--profile", "--disassemble", "bl*", "--hang-after", "0.7"]
    result = run(*options, "--", "./app", "idle")
    assert (result.returncode, result.stdout) == (0, "waiting\n")
    assert re.search(r"kernel blur: \d+ instructions in 2 launches", result.stderr)
    assert re.search(r"% +<source>:2 +x\[1\] = 1;", result.stderr)
    assert "; <source>:2   x[1] = 1;" in result.stderr
    trace = aiocl.Trace.load("run.html")
    first, second = launches(trace)
    assert (first.site, second.site) == (site(C_SOURCE, "first"), site(C_SOURCE, "second"))
    assert trace.happens_before(first, second)
    assert "set by a callback" in {edge.reason for r in trace.records for edge in r.edges}
    assert os.listdir("TMPDIR") == []


@pytest.mark.parametrize(
    ("ending", "status", "note"), [("kill", -9, "by signal 9"), ("return", 3, "with status 3")]
)
def test_a_program_that_ends_badly_leaves_its_trace(build, ending, status, note):
    build("-no-pie")
    assert run("--trace", "run.json", "--", "./app", ending).returncode == status
    trace = aiocl.Trace.load("run.json")
    first, second = launches(trace)
    assert first.status == aiocl.Status.COMPLETE
    assert re.fullmatch("main at app[+]0x[0-9a-f]+", first.site)
    assert [record.kind for record in trace.waiting_for(second)] == ["user event"]
    assert note in trace.summary()
    assert os.listdir("TMPDIR") == []


@pytest.mark.skipif(
    not (shutil.which("c++") and Path("/usr/include/CL/opencl.hpp").exists()),
    reason="needs a C++ compiler and the C++ bindings",
)
def test_a_place_in_cpp_is_outside_the_bindings():
    Path("app.cpp").write_text(
        "#define CL_HPP_TARGET_OPENCL_VERSION 300\n#include <CL/opencl.hpp>\nint main() {\n"
        "cl::CommandQueue(cl::Context(CL_DEVICE_TYPE_ALL)).enqueueMarkerWithWaitList();\n}\n"
    )
    subprocess.run(["c++", "-g", "app.cpp", "-o", "app", "-lOpenCL"], check=True)
    assert run("--trace", "run.json", "--", "./app").returncode == 0
    assert aiocl.Trace.load("run.json").records[0].site == "app.cpp:4"


def test_the_processes_of_a_program_share_one_trace(build):
    build()
    run("--trace", "run.json", "--", "sh", "-c", "./app well; ./app well")
    trace = aiocl.Trace.load("run.json")
    a, b, c, d = launches(trace)
    assert a.queue == b.queue != c.queue == d.queue
    assert trace.happens_before(c, d)
    assert not trace.happens_before(a, d)
    assert a.writes == b.writes
    assert a.writes[0].memory != c.writes[0].memory
    assert trace.possible_hazards() == []


def test_a_program_that_knows_nothing_of_aiocl_gets_advice():
    pytest.importorskip("pyopencl")
    source = Path(__file__).with_name("waiting_pyopencl.py")
    assert run("--trace", "run.html", "--", sys.executable, source).returncode == 0
    trace = aiocl.Trace.load("run.html")
    places = [(earlier.site, later.site) for earlier, later in trace.needless_waits()]
    assert places == [(site(source, "download"), site(source, "needless"))]
    places = [(first.site, second.site) for first, second in trace.possible_hazards()]
    assert places == [(site(source, "needless"), site(source, "racer"))]


def test_hang_after_explains_and_ends_the_program(build):
    build("-g")
    result = run("--hang-after", "0.3", "--trace", "run.json", "--", "./app", "hang")
    assert result.returncode == 124
    assert f"finish {chain(C_SOURCE, 'blur')}" in result.stderr
    assert chain(C_SOURCE, "blur") in aiocl.Trace.load("run.json").summary()


def test_hang_after_gives_the_line_of_a_running_kernel(build):
    build("-g")
    result = run("--hang-after", "0.7", "--", "./app", "spin")
    assert result.returncode == 124
    assert f"`blur` ({site(C_SOURCE, 'second')}), still running at <source>:3" in result.stderr


@pytest.mark.parametrize("ending", ["hang", "finish", "sleep"])
def test_ctrl_c_explains_and_leaves_the_trace(build, ending):
    if ending == "hang":
        build("-g")
        program, expected = ["./app"], chain(C_SOURCE, "blur")
    else:
        pytest.importorskip("pyopencl")
        program, expected = [sys.executable, PYTHON_SOURCE], chain(PYTHON_SOURCE, "marker")
    with subprocess.Popen(
        [*RUN, "--trace", "run.json", "--", *program, ending],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stdout.readline() == "waiting\n"
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == -signal.SIGINT
    assert errors.count(expected) == 1
    assert expected in aiocl.Trace.load("run.json").summary()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--trace", "run.txt"], "must end in"),
        (["--trace", "run.json", "--trace-limit", "0"], "--trace-limit must be"),
        (["--trace-limit", "5"], "needs --trace"),
        (["--hang-after", "nan"], "positive number"),
    ],
)
def test_bad_options_are_refused_before_the_run(words, message, capsys):
    assert main(["run", *words, "--", "touch", "ran"]) == 2
    assert message in capsys.readouterr().err
    assert not Path("ran").exists()
