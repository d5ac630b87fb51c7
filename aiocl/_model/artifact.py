"""What a compile, link, build or load makes, as the layers above a device see it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from aiocl._model.enums import BinaryType
from aiocl._model.signature import KernelSignature


class WorkGroupInfo(NamedTuple):
    """What one kernel allows and needs on one device."""

    max_size: int
    preferred_multiple: int
    local_mem_size: int
    """Bytes of local memory, before any arguments."""
    private_mem_size: int


class SubGroupInfo(NamedTuple):
    """How one kernel's work-groups of some size are cut into sub-groups on one device."""

    max_size: int
    """Work-items in each sub-group. Only the last may have fewer."""
    per_work_group: int


class Artifact(ABC):
    """The result for one device. The defaults describe one that is not ready to run."""

    binary_type: BinaryType
    log = ""
    kernels: Mapping[str, KernelSignature] | None = None
    work_groups: Mapping[str, WorkGroupInfo] = MappingProxyType({})
    """The limits and needs of each kernel."""
    global_bytes = 0
    """The size of its program-scope variables."""
    may_hide_variables = False
    """Whether it may have such variables although its driver gives their size as 0."""

    @property
    @abstractmethod
    def binary(self) -> bytes: ...

    def default_group(self, kernel: str, global_size: tuple[int, ...]) -> tuple[int, ...] | None:
        """The local size that a launch gets if it gives none. Only the interpreter tells."""
        return None

    def sub_groups(self, kernel: str, local_size: tuple[int, ...]) -> SubGroupInfo | None:
        """None if it is not ready to run, or its device has no sub-groups."""
        return None

    def uses_sub_groups(self, kernel: str) -> bool:
        """Whether their size can matter to the kernel. Only the interpreter tells."""
        return False

    def disassemble(self, kernel: str) -> str | None:
        """The kernel's bytecode as text, if it is the interpreter's."""
        return None
