"""The command's options reach the contexts that a program opens with aiocl's own API."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import aiocl
from aiocl._explore import Plan

PROGRAM = [sys.executable, str(Path(__file__).with_name("own_api.py"))]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(words, *statements):
    line = [sys.executable, "-m", "aiocl", *words.split(), "--", *PROGRAM, *statements]
    return subprocess.run(line, capture_output=True, text=True, timeout=120)


def findings():
    return [one["count"] for one in json.loads(Path("found.json").read_text())["findings"]]


def test_checks_reach_every_context_and_child():
    result = command(
        "run --check-json found.json",
        "hazard()",
        "hazard_in_child('fork')",
        "hazard_in_child('spawn')",
        "aiocl.explore(scenario, runs=1)",
        "import os; os.environ.clear(); hazard()",
    )
    assert (result.returncode, findings()) == (1, [5]), result.stderr
    assert "own_api.py:22" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_context_keeps_the_arguments_that_it_was_given():
    result = command(
        "run --check --semantics nvidia --device-type gpu --devices 2 --trace run.json",
        "hazard(check=False, trace=False)",
        "describe(); describe('gpu'); describe(aiocl.devices()[1])",
        "describe(aiocl.Device(), semantics='default')",
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == ["GPU GPU null", "GPU null", "GPU null", "CPU program"]
    for name in ("check", "semantics", "trace"):
        assert f"its own `{name}`" in result.stderr
    assert "fill" not in aiocl.Trace.load("run.json").summary()


def test_a_programs_own_checks_are_not_doubled():
    result = command(
        "run --check-json found.json",
        "aiocl.explore(scenario, runs=1, check=False)",
        "try: hazard(check=True)\nexcept aiocl.CheckError as error: print(len(error.findings))",
    )
    assert (result.returncode, result.stdout, findings()) == (0, "1\n", [])


@pytest.mark.parametrize("order", [1, -1])
def test_both_apis_share_one_set_of_tools(order):
    pytest.importorskip("pyopencl")
    statements = ["hazard()", "hazard_in_pyopencl()"][::order]
    result = command("run --check-json found.json --trace run.json", *statements)
    assert (result.returncode, findings()) == (1, [1, 1]), result.stderr
    fills = [record for record in aiocl.Trace.load("run.json").records if "fill" in record.name]
    # The queues of several journals would be named after their processes.
    assert sorted(record.queue for record in fills) == [f"queue {n}" for n in (1, 2, 3, 4)]
    assert all(record.site.startswith("own_api.py:") for record in fills)


def test_the_trace_the_counts_and_the_listing():
    result = command(
        "run --trace run.json --profile --disassemble add",
        "trio.run(launch)",
        "asyncio.run(launch(trace='own.json', line_profile=True))",
    )
    assert result.returncode == 0, result.stderr
    assert "in 8 launches" in result.stderr
    assert "made no kernel" not in result.stderr
    for file, contexts in ("run.json", 2), ("own.json", 1):
        records = aiocl.Trace.load(file).records
        labels = [record.label for record in records if record.name == "add"]
        assert labels == ["first", "['a list']", "['a list']", "3"] * contexts
        assert [record.name for record in records].count("on_complete") == contexts


def test_faults():
    result = command("run --fault fail-allocation:1", "hazard()")
    assert result.returncode == 1
    assert "an injected fault refused the allocation" in result.stderr


def test_the_hang_timer():
    result = command("run --hang-after 0.2", "trio.run(hang)")
    assert result.returncode == 124
    assert "`gate`" in result.stderr


def test_compare():
    result = command("compare --no-reduce --semantics nvidia", "describe()")
    assert result.returncode == 1
    assert "line 1: CPU null" in result.stdout


def test_compare_fails_without_a_context():
    result = command("compare")
    assert (result.returncode, result.stdout) == (1, "")
    assert "nothing to compare" in result.stderr


def test_a_run_of_an_exploration():
    token = Plan({"ready_order": "newest"}).token()
    result = command(f"run --replay {token}", "asyncio.run(launch())", "trio.run(show_order)")
    assert (result.returncode, result.stdout) == (0, "second\nfirst\n"), result.stderr


def test_explore_fails_if_every_context_overrules_it():
    result = command("run --explore 5", "hazard(semantics='default')")
    assert result.returncode == 1
    assert "nothing to explore" in result.stderr
