"""Names and attributes that are loaded or computed only when someone asks for them."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property as cached_property  # noqa: TID251
else:

    class cached_property(functools.cached_property):  # noqa: TID251
        """Python 3.11's has one lock for all instances, which a fork could leave held."""

        def __init__(self, function):
            super().__init__(function)
            self.lock = contextlib.nullcontext()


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
