import pickle
import subprocess
import sys

import pytest
from host_support import refused

import aiocl


def test_every_public_name_resolves_and_no_other():
    assert sorted(aiocl.__all__) == dir(aiocl)
    assert {name for names in aiocl._PACKAGES.values() for name in names} <= set(aiocl.__all__)
    assert [getattr(aiocl, name).__name__ for name in aiocl.__all__] == aiocl.__all__
    assert not hasattr(aiocl, "Scheduler")


def test_importing_loads_nothing_yet():
    script = "import aiocl, sys; print([m for m in sys.modules if m.startswith('aiocl.')])"
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True) == "['aiocl._forks']\n"
    )


def test_nothing_else_looks_public():
    assert {name for name in vars(aiocl) if name[0].isalpha()} <= set(aiocl.__all__)


def test_the_version_is_a_release_number():
    assert aiocl.__version__.split(".")[0].isdigit()


def test_errors_go_by_their_public_names():
    for name in aiocl.__all__:
        kind = getattr(aiocl, name)
        if isinstance(kind, type) and issubclass(kind, Exception):
            assert kind.__module__ == "aiocl"
    error = pickle.loads(pickle.dumps(aiocl.KernelFault("oops", -7)))
    assert (type(error), str(error), error.code) == (aiocl.KernelFault, "oops", -7)


def test_a_plain_context_loads_neither_the_compiler_nor_the_tools():
    script = "import aiocl, sys\nwith aiocl.open_context(aiocl.Device()): print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "aiocl._host.context" in loaded
    later = ["_compiler.clang", "_compiler.lowering", "_model.profiles", "_explore"]
    later += ["_tools.checks", "_tools.trace", "_tools.order", "_core.bytecode", "_model.findings"]
    assert not {f"aiocl.{name}" for name in later} & set(loaded)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("max_work_group_size", "64"),
        ("max_mem_alloc_size", -1),
        ("extensions", "cl_khr_fp64"),
        ("opencl_c_features", None),
        ("name", 3),
        ("type", "gpu"),
    ],
)
def test_a_device_names_the_field_that_is_wrong(field, value):
    with refused("INVALID_VALUE", field):
        aiocl.Device(**{field: value})
