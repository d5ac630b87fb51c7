"""The table of functions as ctypes prototypes."""

import ctypes
from collections.abc import Iterable
from functools import cache
from typing import Any

from aiocl._model.capi.functions import CALLBACKS, FUNCTIONS, Function, Scalar

_CTYPES: dict[Scalar | None, Any] = {
    "int32": ctypes.c_int32,
    "uint32": ctypes.c_uint32,
    "uint64": ctypes.c_uint64,
    "size": ctypes.c_size_t,
    "pointer": ctypes.c_void_p,
    None: None,
}


def _prototype(result: Scalar | None, parameters: Iterable[Scalar]) -> Any:
    return ctypes.CFUNCTYPE(_CTYPES[result], *(_CTYPES[scalar] for scalar in parameters))


def function_type(function: Function) -> Any:
    return _prototype(function.returns, function.parameters)


@cache
def callback_type(kind: str) -> Any:
    """The type of one of `CALLBACKS`: wraps a Python function, or an address to call."""
    return _prototype(None, CALLBACKS[kind])


class Library:
    """An OpenCL loader whose attributes are its functions, which run without the GIL."""

    def __init__(self, path: str = "libOpenCL.so.1") -> None:
        self._library = ctypes.CDLL(path)

    def __getattr__(self, name: str) -> Any:
        if name not in FUNCTIONS:
            raise AttributeError(name)
        bound = function_type(FUNCTIONS[name])((name, self._library))
        setattr(self, name, bound)
        return bound
