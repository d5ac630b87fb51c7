"""The OpenCL C API as tables: its functions, and the queries of its `clGet*Info` calls.

aiocl meets that API from both sides. It implements it for unmodified programs, and calls it to run
on an installed driver. Both read these tables, and so does the build of the shared library.
"""

from aiocl._model.capi.functions import FUNCTIONS, ROLES, Function
from aiocl._model.capi.prototypes import Library, callback_type
from aiocl._model.capi.queries import QUERIES, pack_version
from aiocl._model.capi.structs import IMAGE_DESCRIPTOR, IMAGE_FORMAT

__all__ = [
    "FUNCTIONS",
    "IMAGE_DESCRIPTOR",
    "IMAGE_FORMAT",
    "QUERIES",
    "ROLES",
    "Function",
    "Library",
    "callback_type",
    "pack_version",
]
