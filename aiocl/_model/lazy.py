"""Lets a package offer names whose modules are loaded only when someone asks for them."""

import importlib
import sys
from collections.abc import Callable, Mapping, Sequence


def load_on_demand(package: str, names: Mapping[str, Sequence[str]]) -> Callable[[str], object]:
    """A `__getattr__` for the package. `names` has those that each of its modules defines."""
    modules = {name: module for module, defined in names.items() for name in defined}

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        found = getattr(importlib.import_module(f"{package}.{modules[name]}"), name)
        setattr(sys.modules[package], name, found)
        return found

    return find
