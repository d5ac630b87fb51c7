"""Keeps aiocl's modules usable for the finalisers of a Python program that is ending.

After its exit handlers, Python empties `sys.modules`, which frees most of a program's objects and
makes every `import` fail. It then wipes the modules that are still alive, the newest first.
"""

import contextlib
import functools
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PACKAGES_IN_USE = sys.stdlib_module_names | {
    "aiocl",
    "numpy",
    "outcome",
    "sniffio",
    "trio",
    "ziglang",
}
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

    search = {name: getattr(sys, name) for name in ("path", "path_hooks", "path_importer_cache")}
    search["meta_path"] = [_FinderOfOurs(sys.meta_path)]

    def refill() -> None:
        vars(sys).update(search)
        modules.update(in_use)
        everything.clear()  # Only now can the program's objects be freed.

    modules[f"{_MARKER}.refill"] = _WhenDropped(refill)
    return ends


def _is_in_use(module: str) -> bool:
    return module.partition(".")[0] in _PACKAGES_IN_USE


class _FinderOfOurs:
    """Lets a first build load the compiler. The program's own modules must not run again."""

    def __init__(self, finders: Sequence[Any]) -> None:
        self._finders = finders

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        specs = (finder.find_spec(name, path, target) for finder in self._finders)
        return next(filter(None, specs), None) if _is_in_use(name) else None


class _WhenDropped:
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def __del__(self) -> None:
        self._action()
