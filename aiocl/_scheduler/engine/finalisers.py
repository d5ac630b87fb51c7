"""Keeps aiocl's modules usable for the finalisers of a Python program that is ending.

After its exit handlers, Python empties `sys.modules`, which frees most of a program's objects and
makes every `import` fail. It then wipes the modules that are still alive, the newest first.
"""

import contextlib
import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

_PACKAGES_IN_USE = sys.stdlib_module_names | {"aiocl", "numpy", "outcome", "sniffio", "trio"}
_MARKER = "aiocl.end"  # a module that comes after those, and before the program's


def outlast_finalisers(end: Callable[[], None] = lambda: None) -> None:
    """Have the program's modules go first, and call `end` before any that aiocl uses is wiped."""
    _arrange_modules().callback(end)


@functools.cache
def _arrange_modules() -> contextlib.ExitStack:
    modules: dict[str, Any] = sys.modules
    modules[_MARKER] = ModuleType(_MARKER)
    modules[_MARKER].end = _WhenDropped((ends := contextlib.ExitStack()).close)
    everything = dict(modules)
    in_use = {name: everything[name] for name in everything if _is_in_use(name)}
    for name in everything:
        if name not in in_use:
            modules[name] = modules.pop(name)

    def refill() -> None:
        modules.update(in_use)
        everything.clear()  # Only now can the program's objects be freed.

    modules[f"{_MARKER}.refill"] = _WhenDropped(refill)
    return ends


def _is_in_use(module: str) -> bool:
    return module.partition(".")[0] in _PACKAGES_IN_USE


class _WhenDropped:
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def __del__(self) -> None:
        self._action()
