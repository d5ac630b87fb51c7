"""How the findings of a whole run are shown, by `aiocl run --check` and by the pytest plugin."""

import json
import signal
import subprocess
import sys

import pytest

RUN = [sys.executable, "-m", "aiocl", "run", "--check", "--"]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:asyncio", "-p", "no:anyio"]
BUGS = """import aiocl
def hazard(ctx):
    x = ctx.create_buffer(1, "i4")
    for _ in range(2): fill(ctx, x)
def fill(ctx, x): ctx.create_queue().enqueue_fill(x, 1)
def race(ctx, name="k"):
    source = f"kernel void {name}(global int *x) {{ *x = get_global_id(0); }}"
    kernel = aiocl.block_on(ctx.build_program(source)).create_kernel(name)
    x = ctx.create_buffer(1, "i4")
    aiocl.block_on(ctx.create_queue().enqueue_kernel(kernel, (2,), args=[x]).wait())
"""
TESTS = f"""{BUGS}
import pytest
@pytest.fixture(scope="session")
def ctx():
    with aiocl.open_context() as ctx:
        yield ctx
def test_one(ctx): hazard(ctx)
def test_two(ctx): hazard(ctx)
def test_fixture(aiocl_context): race(aiocl_context)
def test_sound(ctx): pass
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words):
    result = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return result.returncode, result.stdout


def headings(output):
    return [line.split(": ")[1] for line in output.splitlines() if line.startswith("aiocl: ")]


def is_kind(heading):
    return " " not in heading


@pytest.mark.parametrize(("ending", "status"), [("pass", 1), ("os.kill(os.getpid(), 9)", -9)])
def test_the_end_lists_each_finding_once_by_kind(ending, status):
    program = f"""{BUGS}import os
with aiocl.open_context() as ctx:
    race(ctx); hazard(ctx); race(ctx, "other"); race(ctx); {ending}"""
    # However slowly this machine runs the program, it is to count as a short one.
    command = "import aiocl._cli.check_options as c; c._PATIENCE_SECONDS = 1e9; import aiocl._cli"
    command += "; raise SystemExit(aiocl._cli.main())"
    code, output = run(sys.executable, "-c", command, *RUN[3:], sys.executable, "-c", program)
    tally = "the checks made 3 findings (2 data-race, 1 hazard)"
    assert (code, headings(output)) == (status, ["data-race", "data-race", "hazard", tally])
    assert "  in tests/" not in output


def test_a_program_that_runs_on_shows_its_findings_and_lists_them_when_interrupted():
    program = f"{BUGS}with aiocl.open_context() as ctx: hazard(ctx); input()"
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*RUN, sys.executable, "-c", program], text=True, **pipes) as running:
        assert running.stderr.readline().startswith("aiocl: hazard: ")
        running.send_signal(signal.SIGINT)
        assert headings(running.stderr.read())[-2:] == ["hazard", "the checks made 1 finding"]


@pytest.mark.parametrize(
    ("command", "summary"),
    [
        ([*RUN, *PYTEST], "4 passed"),
        ([*RUN, *PYTEST, "-n2"], "4 passed"),
        ([*PYTEST, "--aiocl-check"], "3 failed, 1 passed in"),
        ([*PYTEST, "--aiocl-check", "-n2"], "3 failed, 1 passed in"),
        ([*RUN, *PYTEST, "--aiocl-check"], "3 failed, 1 passed in"),
    ],
    ids=["run", "run with xdist", "plugin", "plugin with xdist", "both"],
)
def test_findings_name_their_tests(tmp_path, command, summary):
    (tmp_path / "test_it.py").write_text(TESTS)
    code, output = run(*command)
    assert (code, sorted(filter(is_kind, headings(output)))) == (1, ["data-race", "hazard"]), output
    assert summary in output
    assert "<string>" not in output
    named = [line.partition("::")[2] for line in output.splitlines() if line.startswith("  in ")]
    assert sorted(named) == ["test_fixture", "test_one", "test_two"]


UNFAILING = f"""{BUGS}
import pytest
marked, xfail = pytest.mark.aiocl_check, pytest.mark.xfail
@xfail
def test_xfail(aiocl_context): hazard(aiocl_context); assert 0
def test_skip(aiocl_context): hazard(aiocl_context); pytest.skip()
@marked
@xfail
def test_mark(aiocl_context): hazard(aiocl_context)
@marked
def test_mark_and_skip(aiocl_context): hazard(aiocl_context); pytest.skip()
@xfail
def test_own():
    with aiocl.open_context(check=True) as ctx: hazard(ctx); assert 0
@marked
@xfail(raises=aiocl.CheckError)
def test_expected(aiocl_context): hazard(aiocl_context)
def test_caught():
    with pytest.raises(aiocl.CheckError), aiocl.open_context(check=True) as ctx: hazard(ctx)
"""


@pytest.mark.parametrize("command", [[*RUN, *PYTEST], [*PYTEST, "--aiocl-check"]])
def test_a_finding_fails_the_run_even_if_it_fails_no_test(tmp_path, command):
    (tmp_path / "test_it.py").write_text(UNFAILING)
    code, output = run(*command)
    named = {line.partition("::")[2] for line in output.splitlines() if line.startswith("  in ")}
    assert named == {"test_xfail", "test_skip", "test_mark", "test_mark_and_skip", "test_own"}
    assert code == 1, output


def test_the_plugin_keeps_to_the_commands_settings(tmp_path):
    (tmp_path / "test_it.py").write_text(f"""{BUGS}
def test_it(aiocl_context):
    hazard(ctx := aiocl_context)
    program = aiocl.block_on(ctx.build_program("kernel void k(global int *x) {{ *x += 1; }}"))
    x = ctx.create_buffer([2**31 - 1], "i4")
    ctx.create_queue().enqueue_kernel(program.create_kernel("k"), 1, args=[x])""")
    options = ["--check-strict", "--suppress", "hazard", "--check-json", "out.json"]
    _, output = run(*RUN[:-1], *options, "--", *PYTEST, "--aiocl-check")
    findings = json.loads((tmp_path / "out.json").read_text())["findings"]
    assert [(one["kind"], one["count"]) for one in findings] == [("signed-overflow", 1)]
    assert "1 failed" in output


def test_the_plugin_lists_what_a_child_held_back_when_it_stopped(tmp_path):
    (tmp_path / "test_it.py").write_text("""import aiocl, multiprocessing, os
def child():
    with aiocl.open_context() as ctx:
        aiocl.block_on(ctx.create_queue().read(ctx.create_buffer(4)))
        os._exit(0)
def test_it():
    (process := multiprocessing.get_context("fork").Process(target=child)).start()
    process.join()""")
    code, output = run(*PYTEST, "--aiocl-check")
    assert (code, headings(output)[0]) == (1, "uninitialized-read"), output


@pytest.mark.parametrize("options", [[], ["-n1"]])
def test_a_finding_after_the_last_test_fails_the_plugins_run(tmp_path, options):
    (tmp_path / "test_it.py").write_text("def test_nothing(): pass")
    hook = "def pytest_sessionfinish():\n    with aiocl.open_context() as ctx: hazard(ctx)"
    (tmp_path / "conftest.py").write_text(BUGS + hook)
    code, output = run(*PYTEST, "--aiocl-check", *options)
    assert (code, headings(output)[0]) == (1, "hazard"), output


def test_the_plugin_keeps_to_the_project_when_a_test_changes_folder(tmp_path):
    moving = "@pytest.fixture(autouse=True)\ndef elsewhere(monkeypatch): monkeypatch.chdir('/')"
    (tmp_path / "test_it.py").write_text(TESTS + moving)
    table = '[[tool.aiocl.suppress]]\nkind = "*"\nplace = "test_it.py"\n'
    (tmp_path / "pyproject.toml").write_text(table)
    code, output = run(*PYTEST, "--aiocl-check")
    assert (code, "needs a reason" in output) == (pytest.ExitCode.USAGE_ERROR, True)
    (tmp_path / "pyproject.toml").write_text(table + 'reason = "They are there on purpose."')
    assert run(*PYTEST, "--aiocl-check")[0] == 0


def test_a_fault_in_a_passing_test_is_not_swallowed(tmp_path):
    (tmp_path / "test_it.py").write_text("""import contextlib, pyopencl as cl
def test_it():
    queue = cl.CommandQueue(ctx := cl.Context(cl.get_platforms()[0].get_devices()[:1]))
    program = cl.Program(ctx, "kernel void k(global int *x) { x[9] = 1; }").build()
    with contextlib.suppress(cl.Error): program.k(queue, (1,), None, cl.Buffer(ctx, 0, 4)).wait()
""")
    code, output = run(*RUN, *PYTEST)
    assert (code, output.count("past the end")) == (1, 1)
    assert "  in test_it.py::test_it" in output
