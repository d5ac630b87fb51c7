"""NumPy, loaded only when one of its names is used. Most C programs never need it."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
else:

    class _NumPy:
        def __getattr__(self, name: str) -> object:
            if name.startswith("__"):  # Tools that inspect a module's globals ask for such names.
                raise AttributeError(name)
            setattr(self, name, found := getattr(importlib.import_module("numpy"), name))
            return found

    np = _NumPy()

__all__ = ["np"]
