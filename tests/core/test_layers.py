"""How the native packages load. They form layers, which import-linter cannot see in Cython."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = {
    "launch": 3,
    "shadow": 3,
    "taps": 3,
    "handlers": 2,
    "machine": 1,
    "pool": 0,
    "bytecode": 0,
    "signals": 0,
    "order": 1,
    "host": 1,
    "blocks": 0,
    "ranges": 0,
    "stacks": 0,
}
SUFFIXES = {".py", ".pyi", ".pyx", ".pxd", ".pxi", ".tp"}


def test_every_package_has_a_layer():
    assert {path.parent.name for path in ROOT.glob("aiocl/_core/*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("package", LAYERS)
def test_a_package_uses_only_those_below_it(package):
    paths = [*ROOT.glob(f"_core/{package}/**/*"), *ROOT.glob(f"aiocl/_core/{package}/*")]
    text = "\n".join(path.read_text() for path in paths if path.suffix in SUFFIXES)
    used = set(re.findall(r"^ *(?:from|c?import) aiocl\._core\.(\w+)", text, re.MULTILINE))
    below = {name for name, layer in LAYERS.items() if layer < LAYERS[package]}
    assert used - below - {"system"} == {package}


@pytest.mark.parametrize(
    ("script", "packages"),
    [
        ("import aiocl._core", set()),
        ("import aiocl._core.bytecode", {"bytecode"}),
        (
            "import aiocl\nwith aiocl.open_context(aiocl.Device()): pass",
            {"blocks", "pool", "ranges", "signals", "stacks"},
        ),
    ],
    ids=["the package", "bytecode", "a context"],
)
def test_the_interpreter_is_not_loaded_before_it_is_needed(script, packages):
    command = [sys.executable, "-c", f"{script}\nimport sys; print(*sys.modules)"]
    loaded = subprocess.check_output(command, text=True)
    assert set(re.findall(r"aiocl\._core\.(\w+)", loaded)) == packages


def test_a_process_that_loads_only_the_native_code_ends_cleanly():
    # Before Python 3.12, dropping references to None aborts a process that holds few others.
    script = "import aiocl._core.launch, aiocl._core.shadow"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
