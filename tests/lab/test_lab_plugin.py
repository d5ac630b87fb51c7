import os
import re
import shlex
import subprocess
import sys

import pytest

TESTS = """
import numpy as np, pytest, trio, aiocl

steps = []

@pytest.fixture
def queue(aiocl_context):
    steps.append("up")
    yield aiocl_context.create_queue()
    steps.append("down")

@pytest.fixture
async def marker(queue):
    await queue.enqueue_marker()
    yield queue.enqueue_marker()

async def test_plain(aiocl_context, queue, marker, tmp_path):
    assert queue.context is aiocl_context and tmp_path.is_dir()
    await marker

def test_blocking(queue):
    aiocl.block_on(queue.enqueue_marker())

class TestInClass:
    @pytest.fixture
    def own(self, queue):
        self.queue = queue

    async def test_method(self, own):
        await self.queue.finish()

async def test_unobserved(queue):
    queue.enqueue_function(lambda: 1 / 0)

@pytest.mark.aiocl_profiles
async def test_everywhere(aiocl_context):
    aiocl_context.svm_alloc(4)

@pytest.mark.aiocl_profiles("strict", aiocl.Semantics(needs_flush=True))
async def test_chosen(queue):
    assert queue.enqueue_marker().status == aiocl.Status.QUEUED

@pytest.mark.aiocl_explore(runs=50)
async def test_explored(aiocl_context, queue):
    seen = []
    queue.enqueue_marker().add_callback(lambda *_: seen.append(1))
    await queue.finish()
    assert seen == [1]

@pytest.mark.aiocl_explore
async def test_explored_well(marker):
    await marker

@pytest.mark.aiocl_explore
async def test_skipped(aiocl_context):
    pytest.skip()

@pytest.mark.aiocl_check
async def test_checked(aiocl_context):
    queue, x = aiocl_context.create_queue(out_of_order=True), aiocl_context.create_buffer(4)
    queue.enqueue_fill(x, 1)
    queue.enqueue_fill(x, 2)

@pytest.mark.aiocl_explore
def test_without_fixture():
    pass

def test_torn_down():
    assert len(steps) > 20 and steps == ["up", "down"] * (len(steps) // 2)
"""


def run_pytest(directory, *arguments):
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": ""}
    command = [sys.executable, "-m", "pytest", "-p", "aiocl._pytest", "--strict-markers", "-v"]
    result = subprocess.run(
        [*command, *arguments],
        cwd=directory,
        env=environment,
        capture_output=True,
        text=True,
        timeout=150,
    )
    return f"{result.stdout}{result.stderr}status {result.returncode}"


def outcomes(output):
    return dict(re.findall(r"^test_it\.py::(\S+) ([A-Z]+)", output, re.MULTILINE))


@pytest.mark.parametrize("loop", [(), ("-p", "pytest_trio.plugin", "-o", "trio_mode=true")])
def test_marks_and_fixtures(tmp_path, loop):
    (tmp_path / "test_it.py").write_text(TESTS)
    output = run_pytest(tmp_path, *loop)
    results = outcomes(output)
    assert len(results) == 19, output
    assert {name: result for name, result in results.items() if result != "PASSED"} == {
        "test_unobserved": "FAILED",
        "test_everywhere[rusticl]": "FAILED",
        "test_explored": "FAILED",
        "test_skipped": "SKIPPED",
        "test_checked": "FAILED",
        "test_without_fixture": "ERROR",
    }, output
    assert "The test fails when" in output
    commands = dict.fromkeys(re.findall(r"To repeat it: pytest (.*)", output))
    assert len(commands) == 2
    for command in () if loop else commands:
        assert list(outcomes(run_pytest(tmp_path, *shlex.split(command))).values()) == ["FAILED"]


def test_reports_name_the_cause_and_leave_out_the_plumbing(tmp_path):
    (tmp_path / "test_it.py").write_text("""
import pytest

async def test_refused(aiocl_context):
    aiocl_context.create_buffer(-1)

@pytest.mark.aiocl_profiles("strict")
def test_hazard(aiocl_context):
    x = aiocl_context.create_buffer(4)
    [aiocl_context.create_queue().enqueue_fill(x, n) for n in (1, 2)]

@pytest.mark.aiocl_explore(run=5)
async def test_misspelt(aiocl_context): ...

@pytest.mark.aiocl_check(supress="leak")
async def test_misspelt_check(aiocl_context): ...
""")
    output = run_pytest(tmp_path, "--aiocl-check")
    assert list(outcomes(output).values()) == ["FAILED"] * 4
    assert "test_it.py:5: Error" in output
    assert "test_hazard[strict] - Failed: aiocl.CheckError" in output
    assert "--aiocl-semantics=strict --aiocl-check" in output
    assert "aiocl_explore: got an unexpected keyword argument 'run'; it takes runs," in output
    assert "aiocl_check: got an unexpected keyword argument 'supress'" in output
    assert "contextlib" not in output


def test_a_test_gets_the_arguments_that_pytest_would_give_it(tmp_path):
    (tmp_path / "test_it.py").write_text("""
import os
from unittest import mock

import pytest

@pytest.fixture(autouse=True)
def size():
    return "the fixture"

def test_default(aiocl_context, size="the default"):
    assert size == "the default"

@mock.patch("os.getlogin")
def test_patched(getlogin, aiocl_context):
    assert getlogin is os.getlogin and aiocl_context.devices

class TestClass:
    async def test_method(self, aiocl_context, *, size):
        assert size == "the fixture" and aiocl_context.devices
""")
    assert list(outcomes(run_pytest(tmp_path)).values()) == ["PASSED"] * 3


OWN_CONTEXTS = """
import subprocess, sys
import aiocl, pytest

def hazard(**arguments):
    with aiocl.open_context(**arguments) as ctx:
        x = ctx.create_buffer(4)
        [ctx.create_queue().enqueue_fill(x, n) for n in (1, 2)]

@pytest.fixture
def careless():
    hazard()

def test_own():
    hazard()

def test_clean():
    with aiocl.open_context() as ctx:
        assert ctx.semantics == aiocl.load_semantics("nvidia")

def test_in_fixture(careless): ...

def test_in_child():
    subprocess.run([sys.executable, "-c", "import test_it; test_it.hazard()"])

def test_declined():
    hazard(check=False)

def test_unrelated(): ...
"""


def test_options_reach_contexts_that_tests_open_themselves(tmp_path):
    (tmp_path / "test_it.py").write_text(OWN_CONTEXTS)
    output = run_pytest(tmp_path, "--aiocl-check", "--aiocl-semantics=nvidia")
    assert {name: result for name, result in outcomes(output).items() if result != "PASSED"} == {
        "test_own": "FAILED",
        "test_in_fixture": "ERROR",
        "test_in_child": "FAILED",
    }, output
    assert "aiocl.CheckError: the checks made 1 finding" in output
    assert "nothing was checked" not in output


@pytest.mark.parametrize(
    ("option", "status"), [("--aiocl-check", 1), ("-oaddopts=--aiocl-check", 0)]
)
def test_a_run_that_checked_nothing(tmp_path, option, status):
    (tmp_path / "test_it.py").write_text(OWN_CONTEXTS)
    output = run_pytest(tmp_path, option, "-k", "unrelated")
    assert "nothing was checked" in output
    assert output.endswith(f"status {status}")


def test_loading_it_imports_no_runtime():
    code = "import sys, aiocl._pytest; print(*{'numpy', 'trio', 'aiocl._host'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


OTHER_LOOPS = """
import pytest

steps = []

@FIXTURE
async def number():
    return 4

@FIXTURE
async def buffer(aiocl_context, number):
    yield aiocl_context.create_buffer(number)
    await aiocl_context.create_queue().finish()
    steps.append("down")

@pytest.fixture
def size(buffer):
    return buffer.nbytes

@MARK
async def test_async_fixtures(aiocl_context, buffer, size, request):
    assert (buffer.context, size) == (aiocl_context, 4)
    assert request.getfixturevalue("aiocl_context") is aiocl_context

def test_torn_down():
    assert steps
"""


@pytest.mark.parametrize(
    ("plugin", "fixture", "mark"),
    [
        ("pytest_asyncio.plugin", "__import__('pytest_asyncio').fixture", "asyncio"),
        ("anyio.pytest_plugin", "pytest.fixture", "anyio"),
        ("pytest_trio.plugin", "pytest.fixture", "trio"),
    ],
)
def test_async_fixtures_under_other_plugins(tmp_path, plugin, fixture, mark):
    tests = OTHER_LOOPS.replace("FIXTURE", fixture).replace("MARK", f"pytest.mark.{mark}")
    (tmp_path / "test_it.py").write_text(tests)
    output = run_pytest(tmp_path, "-p", plugin)
    assert (set(outcomes(output).values()), output[-8:]) == ({"PASSED"}, "status 0"), output


@pytest.mark.parametrize(
    ("plugin", "fixture", "extra"),
    [
        ("pytest_asyncio.plugin", "__import__('pytest_asyncio').fixture", ""),
        ("anyio.pytest_plugin", "pytest.fixture", "anyio_backend, "),
    ],
)
def test_a_plain_test_with_another_plugins_async_fixture(tmp_path, plugin, fixture, extra):
    (tmp_path / "test_it.py").write_text(f"""
import asyncio, aiocl, pytest

steps = []

@pytest.fixture
def anyio_backend():
    return "asyncio"

@{fixture}
async def loop():
    yield asyncio.get_running_loop()

@{fixture}
async def queue(aiocl_context, loop):
    assert asyncio.get_running_loop() is loop
    await aiocl_context.build_program("kernel void k() {{}}")
    yield aiocl_context.create_queue()
    await asyncio.sleep(0.001)
    await aiocl_context.create_queue().enqueue_marker()
    steps.append("down")

def test_plain({extra}queue):
    aiocl.block_on(queue.enqueue_marker())

def test_torn_down():
    assert steps
""")
    output = run_pytest(tmp_path, "-p", plugin)
    assert (set(outcomes(output).values()), output[-8:]) == ({"PASSED"}, "status 0"), output


def test_no_test_gets_a_placeholder(tmp_path):
    (tmp_path / "test_it.py").write_text("""
import unittest
import aiocl, pytest

@pytest.fixture
def queue(aiocl_context):
    return aiocl_context.create_queue()

@pytest.fixture(params=["queue"])
def chosen(request):
    return request.getfixturevalue(request.param)

@pytest.fixture
def bundle(request):
    first = request.getfixturevalue("queue")
    yield [first.context, request.getfixturevalue("other")]

@pytest.fixture
def other(aiocl_context):
    return aiocl_context.create_queue()

def test_by_name(queue, request):
    assert request.getfixturevalue("queue") is queue

def test_only_by_name(request):
    aiocl.block_on(request.getfixturevalue("queue").finish())

def test_passed_on(chosen):
    aiocl.block_on(chosen.finish())

def test_inside_a_value(bundle):
    assert bundle[1].context is bundle[0]

@pytest.mark.aiocl_explore(runs=3)
async def test_in_each_run(aiocl_context, bundle, other):
    assert bundle == [aiocl_context, other]

class TestOldStyle(unittest.TestCase):
    @pytest.fixture(autouse=True)
    def keep(self, queue):
        self.queue = queue

    def test_it(self):
        aiocl.block_on(self.queue.finish())
""")
    output = run_pytest(tmp_path)
    assert list(outcomes(output).values()) == ["PASSED"] * 6, output


EXPLORED = """
import asyncio, anyio, pytest, trio

@pytest.fixture
async def queue(aiocl_context):
    await anyio.sleep(3600)
    return aiocl_context.create_queue()

@MARK
@pytest.mark.aiocl_explore(runs=3)
async def test_loop(queue, request):
    assert trio.lowlevel.in_trio_run() == request.node.name.endswith("[trio]")

@MARK
@pytest.mark.aiocl_explore
async def test_bug(queue):
    seen = []
    queue.enqueue_marker().add_callback(lambda *_: seen.append(1))
    await queue.finish()
    assert seen == [1]

@MARK
@pytest.mark.aiocl_explore(runs=3, loop="asyncio")
async def test_chosen(queue):
    await asyncio.sleep(3600)

@MARK
@pytest.mark.aiocl_explore(runs=3)
async def test_written_for_trio(queue):
    await trio.sleep(3600)
"""


@pytest.mark.parametrize(
    ("options", "mark", "ids"),
    [
        ("-p pytest_asyncio.plugin", "pytest.mark.asyncio", [""]),
        ("-p pytest_asyncio.plugin -o asyncio_mode=auto", "(lambda test: test)", [""]),
        ("-p anyio.pytest_plugin", "pytest.mark.anyio", ["[asyncio]", "[trio]"]),
    ],
)
def test_an_explored_test_runs_under_its_plugins_loop(tmp_path, options, mark, ids):
    (tmp_path / "test_it.py").write_text(EXPLORED.replace("MARK", mark))
    output = run_pytest(tmp_path, *options.split())
    expected = {"loop": "PASSED", "bug": "FAILED", "chosen": "PASSED", "written_for_trio": "PASSED"}
    assert outcomes(output) == {
        f"test_{name}{id}": result for name, result in expected.items() for id in ids
    }, output
    assert "The test fails when a wait returns before the callbacks have run" in output
    command = re.search(r"To repeat it: pytest (.*--aiocl-replay=v2-.*)", output)[1]
    if "anyio" in options:
        repeated = run_pytest(tmp_path, *options.split(), *shlex.split(command))
        assert outcomes(repeated) == {"test_bug[asyncio]": "FAILED"}
        assert "assert [] == [1]" in repeated
