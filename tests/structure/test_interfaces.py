"""Some packages load their names on demand, where a misspelt one would fail only when used."""

import importlib
import pkgutil

import pytest

import aiocl

PACKAGES = [found.name for found in pkgutil.walk_packages(aiocl.__path__, "aiocl.") if found.ispkg]


@pytest.mark.parametrize("name", PACKAGES)
def test_a_package_explains_itself_and_has_every_name_that_it_lists(name):
    package = importlib.import_module(name)
    assert len(package.__doc__.split()) > 10
    assert [name for name in getattr(package, "__all__", ()) if not hasattr(package, name)] == []
    assert not hasattr(package, "no_such_name")
