"""OpenCL's C API as plain data, for whoever implements it and whoever calls it."""

from aiocl._model.capi.functions import FUNCTIONS, ROLES, Function
from aiocl._model.capi.prototypes import Library, callback_type
from aiocl._model.capi.queries import QUERIES, pack_version

__all__ = ["FUNCTIONS", "QUERIES", "ROLES", "Function", "Library", "callback_type", "pack_version"]
