import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import aiocl
from aiocl._cli import main
from aiocl._probe import experiments
from aiocl._probe.running import environment_for, run
from aiocl._profiles import SHIPPED, changed_fields, load_profile

OTHER_VALUES = aiocl.Semantics(
    builds_block=True,
    failed_build_with_callback="error",
    late_callback="at_next_wait",
    callback_thread="waiter",
    callback_order_within_status="any",
    callback_order_across_statuses="registered",
    callback_status="current",
    dependents_overtake_callbacks=False,
    dependent_status=-7,
    ready_order="any",
    destructors_run="inside_release",
)


def probed(semantics):
    with environment_for(semantics) as environment:
        results = run(list(experiments.EXPERIMENTS), "", environment, 150)
    assert [result.problem for result in results if result.problem] == []
    return aiocl.Semantics(**{k: v for result in results for k, v in result.fields.items()})


def test_aiocl_under_a_profile_gives_that_profile_back():
    given = {name: aiocl.load_semantics(name) for name in SHIPPED} | {"other": OTHER_VALUES}
    with ThreadPoolExecutor(4) as pool:  # experiments mostly sleep
        seen = dict(zip(given, pool.map(probed, given.values()), strict=True))
    # A C program cannot tell these from a callback that runs before the return.
    given["strict"] = given["strict"].replace(builds_block=True, build_order="as_finished")
    for name, semantics in given.items():
        assert changed_fields(seen[name]) == changed_fields(semantics), name


@pytest.fixture
def two_experiments(monkeypatch, tmp_path):
    chosen = {name: experiments.EXPERIMENTS[name] for name in ("failed_link", "destructors")}
    monkeypatch.setattr(experiments, "EXPERIMENTS", chosen)
    monkeypatch.chdir(tmp_path)


def test_the_command_prints_a_table_and_writes_a_new_file(two_experiments, tmp_path, capsys):
    (tmp_path / "aiocl-interpreter.toml").write_text("mine")
    assert main(["probe", "--semantics", "nvidia"]) == 0
    assert '"null"  breaks the specification' in capsys.readouterr().out
    assert (tmp_path / "aiocl-interpreter.toml").read_text() == "mine"
    written = load_profile("aiocl-interpreter-2.toml")
    assert changed_fields(written.semantics) == {"failed_link_returns": "null"}


def test_a_real_driver_gets_a_profile_that_loads(real_device, two_experiments, capsys):
    assert main(["probe", real_device.name, "-o", "real.toml"]) == 0
    assert "?" not in capsys.readouterr().out
    profile = load_profile("real.toml")
    assert (profile.description, profile.measured) == (real_device.name, True)


def test_a_hang_or_a_crash_costs_one_experiment(tmp_path):
    for fate, problem in [("time.sleep(60)", "no answer in 0.5 s"), ("os.abort()", "crashed")]:
        (tmp_path / "sitecustomize.py").write_text(f"import os, time\n{fate}")
        environment = dict(os.environ, PYTHONPATH=str(tmp_path), PYTHONDONTWRITEBYTECODE="1")
        (result,) = run(["flushing"], "", environment, 0.5 if "sleep" in fate else 30)
        assert (result.fields, problem in result.problem) == ({}, True)


def test_no_device_is_an_error_and_writes_nothing(tmp_path):
    environment = dict(os.environ, OCL_ICD_VENDORS=f"{tmp_path}/", AIOCL_DEVICE="")
    command = [sys.executable, "-m", "aiocl", "probe"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (result.returncode, "cannot reach the device" in result.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == []
