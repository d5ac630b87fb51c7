"""What the linters cannot see of the packages' interfaces."""

import ast
import importlib
import pkgutil
from pathlib import Path

import pytest

import aiocl

PACKAGES = [found.name for found in pkgutil.walk_packages(aiocl.__path__, "aiocl.") if found.ispkg]


@pytest.mark.parametrize("name", PACKAGES)
def test_a_package_explains_itself_and_has_every_name_that_it_lists(name):
    # Some packages load their names on demand, where a misspelt one would fail only when used.
    package = importlib.import_module(name)
    assert len(package.__doc__.split()) > 10
    assert [name for name in getattr(package, "__all__", ()) if not hasattr(package, name)] == []
    assert not hasattr(package, "no_such_name")


def test_the_host_objects_use_only_their_own_private_attributes():
    # Ruff lets them use private attributes, and cannot tell whose those are.
    own, used = {"_command"}, set()  # An event inherits that one from `CommandHandle`.
    for path in Path(*aiocl.__path__, "_host").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute):
                is_on_self = isinstance(node.value, ast.Name) and node.value.id == "self"
                (own if is_on_self else used).add(node.attr)
            elif isinstance(node, ast.FunctionDef):
                own.add(node.name)
    private = {name for name in used if name.startswith("_") and not name.endswith("__")}
    assert "_scheduler" in private
    assert private - own <= {"_asdict", "_replace"}  # These are public on a named tuple.
