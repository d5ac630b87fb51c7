"""What a context asks of the backend that carries out its work."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from aiocl._compiler import Source
from aiocl._model import (
    Allocation,
    Artifact,
    Device,
    ImageFormat,
    ImageType,
    MemFlags,
    Stage,
    Storage,
)
from aiocl._scheduler import Executor


@dataclass(frozen=True)
class BuildRequest:
    """One compile, link or build.

    A compile has a `source`, and a link has `inputs`. A build has either a `source` or, as its one
    input, a loaded binary.
    """

    stage: Stage
    options: str
    source: Source | None = None
    headers: Mapping[str, bytes] = field(default_factory=dict)
    inputs: Sequence[Artifact] = ()


class Backend(Executor):
    """Builds programs, allocates memory and executes operations, for all of a context's devices.

    It refuses with the compiler's plain exceptions: OptionsError, InvalidBinary, BuildFailure and
    BuildCancelled. Anything else that goes wrong is an `Error`.
    """

    @abstractmethod
    def open_queue(self, device: Device, out_of_order: bool) -> object:
        """Make the backend's own queue, which it gets back as `command.queue.handle`."""

    def close_queue(self, handle: object) -> None:
        """Free a queue now, and not when it is dropped. It has no commands, and gets no more."""

    @abstractmethod
    def allocate(self, allocation: Allocation, host: int, parent: Storage | None) -> object:
        """Make a storage's handle, and set `allocation.address` if the host can reach it.

        `host` is the address that the flags say to use or copy. For SVM, it is the alignment.
        """

    @abstractmethod
    def image_formats(self, type: ImageType, access: MemFlags) -> Sequence[ImageFormat]:
        """The formats that some device has. `access` is one flag. It must be quick."""

    @abstractmethod
    def check_options(self, stage: Stage, options: str, devices: Sequence[Device]) -> None:
        """Refuse invalid options before a build starts. It must be quick."""

    @abstractmethod
    def build(self, request: BuildRequest, device: Device, cancel: threading.Event) -> Artifact:
        """Compile, link or build for one device. It is called on a thread that may block."""

    @abstractmethod
    def load(self, binary: bytes, device: Device) -> Artifact:
        """Open a program's binary, which a later `build` takes as an input. It must be quick."""

    def close(self) -> None:
        """Called once all commands and builds have ended. Memory and programs may outlive it."""
