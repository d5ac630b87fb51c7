"""The interpreter's memory handles and build results."""

from typing import Any

from aiocl._compiler import Built
from aiocl._model import Artifact, Place

PREFERRED_MULTIPLE = 32


class HostMemory:
    """A storage's handle. `pointer` is what kernels get for its first byte, once one has."""

    __slots__ = ("block", "pointer")

    def __init__(self, block: object) -> None:
        self.block = block
        self.pointer: Any = None


def address_at(place: Place) -> int:
    return place.offset + (0 if place.storage is None else place.storage.allocation.address)


class InterpreterArtifact(Artifact):
    """An object, a library or a loaded binary: nothing that can run yet."""

    def __init__(self, built: Built) -> None:
        self.built = built
        self.binary_type = built.binary_type
        self.log = built.log

    @property
    def binary(self) -> bytes:
        return self.built.binary
