"""The interpreter's memory handles and build results."""

from collections.abc import Mapping
from typing import Any

from aiocl._compiler import Built, KernelSignature
from aiocl._devices.backend import WorkGroupInfo
from aiocl._model.enums import BinaryType
from aiocl._model.memory import Place


class HostMemory:
    """A storage's handle. `pointer` is what kernels get for its first byte, once one has."""

    __slots__ = ("block", "pointer")

    def __init__(self, block: object) -> None:
        self.block = block
        self.pointer: Any = None


def address_at(place: Place) -> int:
    return place.offset + (0 if place.storage is None else place.storage.allocation.address)


class InterpreterArtifact:
    """An object, a library or a loaded binary: nothing that can run yet."""

    kernels: Mapping[str, KernelSignature] | None = None
    global_bytes = 0

    def __init__(self, built: Built) -> None:
        self.built = built
        self.binary_type = BinaryType(built.binary_type)
        self.log = built.log

    @property
    def binary(self) -> bytes:
        return self.built.binary

    def work_group_info(self, kernel: str) -> WorkGroupInfo:
        raise KeyError(kernel)
