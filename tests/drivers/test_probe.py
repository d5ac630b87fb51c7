import dataclasses
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import aiocl
from aiocl._cli import main
from aiocl._devices import with_semantics
from aiocl._icd.vendors import vendors_folder
from aiocl._model import LIMIT_FIELDS
from aiocl._model.profiles import SHIPPED, changed_fields, load_profile
from aiocl._model.profiles.record import DEFAULTS
from aiocl._model.semantics import field_choices
from aiocl._probe import EXPERIMENTS, environment_for, run_experiments

FREE_VALUES = {
    "null_link_devices": [(), ("gpu",), ("cpu",)],
    "callback_delay": [0.0, 0.0, 0.01, 0.035],
    "dependent_status": [-14, -7, 0, "inherited"],
    "struct_pointer_versions": [None, (), ((3, 0),), ((2, 0), (3, 0))],
    "opencl_c_versions": [None, ((1, 0), (1, 1), (1, 2), (3, 0)), ((1, 2), (2, 0), (3, 0), (3, 1))],
    "macros": [(), ("cl_khr_icd",)],
    "sub_group_size": [None, 0, 8, 64],
    "local_mem_size": [None, 16 << 10, 2 << 20],
    "max_constant_buffer_size": [None, 64 << 10],
    "max_constant_args": [None, 4],
    "max_parameter_size": [None, 256],
    "max_work_group_size": [None, 64, 8192],
    "max_work_item_sizes": [None, (8192, 64, 1)],
    "max_mem_alloc_size": [None, 1 << 20, 1 << 50],
}


def drawn(seed):
    choose = random.Random(seed).choice
    return aiocl.Semantics(**{n: choose(field_choices(n) or FREE_VALUES[n]) for n in DEFAULTS})


def with_real_limits(semantics):
    """A limit that is above the interpreter's own cannot be seen, so this gives the lower one."""
    device = with_semantics(aiocl.Device(), semantics)
    names = (*LIMIT_FIELDS, "sub_group_size")
    return semantics.replace(**{name: getattr(device, name) for name in names})


def effect(semantics):
    """The changed fields, less those that others leave with nothing to decide."""
    s, idle = semantics, set()
    fields = dataclasses.asdict(with_real_limits(s))
    if s.failed_link_returns == "null":
        idle |= {"null_link_devices", "failed_link_with_callback"}
    if not s.builds_block and s.build_callback == "later":
        idle |= {"failed_link_with_callback", "failed_build_with_callback"}
    if not s.has_svm:
        idle |= {name for name in fields if name.startswith("svm_")}
    if s.dependent_callback == "never":
        idle |= {"failure_fires_early_callbacks"}
    if (s.dependent_status, s.dependent_callback) in [("inherited", "inherited"), (0, "complete")]:
        fields["dependent_callback"] = "status"  # it is the status, by another name
    if s.callback_thread == "waiter" and "later" not in (s.late_callback, s.destructors_run):
        idle |= {
            "callback_delay",
            "callbacks_overlap",
        }  # no experiment's callback leaves its thread
    offered = s.opencl_c_versions or aiocl.Device().opencl_c_versions
    allowed = offered if s.struct_pointer_versions is None else s.struct_pointer_versions
    fields["struct_pointer_versions"] = [v for v in offered if v >= (2, 0) and v in allowed]
    return {name: value for name, value in fields.items() if name not in idle}


def probed(semantics):
    with environment_for(semantics) as environment:
        results = run_experiments(list(EXPERIMENTS), "", environment, 150)
    assert [result.problem for result in results if result.problem] == []
    return aiocl.Semantics(**{k: v for result in results for k, v in result.fields.items()})


def probe_all(given):
    vendors_folder()  # the first use of sysconfig is not safe among threads
    with ThreadPoolExecutor(4) as pool:  # experiments mostly sleep
        return zip(given, pool.map(probed, given), strict=True)


def test_aiocl_under_a_shipped_profile_gives_that_profile_back():
    for given, seen in probe_all([*map(aiocl.load_semantics, SHIPPED)]):
        assert changed_fields(with_real_limits(seen)) == changed_fields(with_real_limits(given))


def test_aiocl_under_any_profile_gives_back_one_with_the_same_effect():
    for given, seen in probe_all([*map(drawn, range(4))]):
        assert effect(seen) == effect(given)


@pytest.fixture
def two_experiments(monkeypatch, tmp_path):
    chosen = {name: EXPERIMENTS[name] for name in ("failed_link", "destructors")}
    monkeypatch.setattr("aiocl._probe.EXPERIMENTS", chosen)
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


def test_a_real_drivers_limits_are_recorded(real_device):
    (result,) = run_experiments(["limits"], real_device.name, os.environ, 60)
    seen = aiocl.Semantics(**result.fields)
    for name in LIMIT_FIELDS:
        assert getattr(seen, name) == getattr(real_device, name)


def test_a_hang_or_a_crash_costs_one_experiment(tmp_path):
    for fate, problem in [("time.sleep(60)", "no answer in 0.5 s"), ("os.abort()", "crashed")]:
        (tmp_path / "sitecustomize.py").write_text(f"import os, time\n{fate}")
        environment = dict(os.environ, PYTHONPATH=str(tmp_path), PYTHONDONTWRITEBYTECODE="1")
        (result,) = run_experiments(["flushing"], "", environment, 0.5 if "sleep" in fate else 30)
        assert (result.fields, problem in result.problem) == ({}, True)


def test_no_device_is_an_error_and_writes_nothing(tmp_path):
    environment = dict(os.environ, OCL_ICD_VENDORS=f"{tmp_path}/", AIOCL_DEVICE="")
    environment.pop("OCL_ICD_FILENAMES", None)
    command = [sys.executable, "-m", "aiocl", "probe"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (result.returncode, "cannot reach the device" in result.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == []
