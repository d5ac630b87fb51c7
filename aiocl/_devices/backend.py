"""The protocol between a context and whatever carries out its work."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from aiocl._model.enums import BinaryType
from aiocl._model.memory import Allocation, Storage
from aiocl._scheduler.graph.command import Executor

if TYPE_CHECKING:
    from aiocl._compiler import KernelSignature, Source
    from aiocl._model.device import Device

Stage = Literal["compile", "link", "build"]


class WorkGroupInfo(NamedTuple):
    """What one kernel allows and needs on one device."""

    max_size: int
    preferred_multiple: int
    local_mem_size: int
    """Bytes of local memory, before any arguments."""
    private_mem_size: int


class Artifact(Protocol):
    """What a compile, link, build or load made for one device."""

    @property
    def binary_type(self) -> BinaryType: ...
    @property
    def log(self) -> str: ...
    @property
    def binary(self) -> bytes: ...
    @property
    def kernels(self) -> Mapping[str, KernelSignature] | None:
        """None unless it is ready to run."""

    @property
    def global_bytes(self) -> int:
        """The size of its program-scope variables."""

    def work_group_info(self, kernel: str) -> WorkGroupInfo: ...


@dataclass(frozen=True)
class BuildRequest:
    """A link has `inputs`; a build has a `source`, or a loaded binary as its one input."""

    stage: Stage
    options: str
    source: Source | None = None
    headers: Mapping[str, bytes] = field(default_factory=dict)
    inputs: Sequence[Artifact] = ()


class Backend(Executor, Protocol):
    """One per context, for all its devices. It executes what `operations` defines.

    Refusals are the compiler's plain exceptions: OptionsError, InvalidBinary, BuildFailure and
    BuildCancelled. Anything else that goes wrong is an `Error`.
    """

    def open_queue(self, device: Device, out_of_order: bool) -> object:
        """Make what `command.lane.handle` will be."""

    def allocate(self, allocation: Allocation, host: int, parent: Storage | None) -> object:
        """Make a storage's handle, and set `allocation.address` if the host can reach it.

        `host` is the address that the flags say to use or copy; for SVM, it is the alignment.
        """

    def check_options(self, stage: Stage, options: str, devices: Sequence[Device]) -> None:
        """Refuse options with which the work cannot begin. It must be quick."""

    def build(self, request: BuildRequest, device: Device, cancel: threading.Event) -> Artifact:
        """Do the work, on a thread that may block."""

    def load(self, binary: bytes, device: Device) -> Artifact: ...

    def close(self) -> None:
        """All commands and builds have ended. Handles may outlive this."""
