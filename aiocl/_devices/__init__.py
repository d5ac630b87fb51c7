"""Carries out a context's work on its devices.

The scheduler decides when a command may run, and a `Backend` then runs it. The backend also
allocates memory and builds programs. Each context has one, of one of two kinds: the `interpreter`
package is the built-in device, and the `driver` package reaches an installed OpenCL driver.
`driver_of` tells which kind a device needs. Importing this package loads neither of them.

The rest is shared by the backends and their callers. `SVMSpace` finds the SVM allocation that an
address belongs to, and `address_of` and `bytes_at` convert between arrays and addresses. `staging`
packs a strided array at the moment when a write of it runs.
"""

from aiocl._core.blocks import address_of
from aiocl._devices.backend import Backend, BuildRequest
from aiocl._devices.host_memory import address_at, bytes_at, data_at, whole_array
from aiocl._devices.installed import driver_of, with_semantics
from aiocl._devices.staging import InTurn, pack
from aiocl._devices.svm_space import SVMSpace

__all__ = [
    "Backend",
    "BuildRequest",
    "InTurn",
    "SVMSpace",
    "address_at",
    "address_of",
    "bytes_at",
    "data_at",
    "driver_of",
    "pack",
    "whole_array",
    "with_semantics",
]
