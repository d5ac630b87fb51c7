"""What runs a ready command: the interpreter, or an installed driver."""

from aiocl._devices.backend import Backend, BuildRequest
from aiocl._devices.host_memory import address_of, bytes_at
from aiocl._devices.installed import driver_of, with_semantics
from aiocl._devices.svm_space import SVMSpace

__all__ = [
    "Backend",
    "BuildRequest",
    "SVMSpace",
    "address_of",
    "bytes_at",
    "driver_of",
    "with_semantics",
]
