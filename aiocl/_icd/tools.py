"""The hooks through which an option of `aiocl run` acts inside the program that it runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Protocol

if TYPE_CHECKING:
    from aiocl._host import Kernel
    from aiocl._model import Error, Site
    from aiocl._tools import ContextView


class HostProcess(Protocol):
    """What a tool may ask of the process that it is in."""

    call_site: Callable[[], Site]
    """Gives the place in the program that made this thread's current OpenCL call."""

    lazy_call_site: Callable[[], Site]
    """The same, except that a C program's file and line are looked up only if they are used."""

    @property
    def is_exiting(self) -> bool:
        """Whether the ICD has begun to shut down."""

    def open_contexts(self) -> list[ContextView]:
        """The contexts that this process has opened and that have not closed yet."""

    def abort(self, status: int) -> NoReturn:
        """Run every tool's exit hooks, and end the process without waiting for its work."""


class Unreleased(NamedTuple):
    """An object to which the program still has references as it exits."""

    address: int
    description: str
    """For example "buffer of 64 bytes"."""
    references: int
    release_function: str
    """The entry point that the program should have called."""
    kernel_name: str | None


class Tool:
    """The part of an `aiocl run` option that runs inside the program.

    Each process that loads the ICD makes one instance, and calls its hooks from any thread. These
    hooks are about the process. To watch a context, add an `Observer` in `context_opened`.
    """

    def __init__(self, options: Mapping[str, Any], process: HostProcess) -> None:
        self.options = options
        self.process = process

    def configure(self, arguments: dict[str, Any]) -> None:
        """Edit the keyword arguments of `open_context`. This runs once, as the ICD starts.

        `arguments["device"]` is the list of devices that the platform offers, and
        `arguments["semantics"]` must stay a `Semantics`.
        """

    def context_opened(self, view: ContextView) -> None:
        """The program has made a context, which has no work yet."""

    def object_created(self, address: int) -> None:
        """An object has got this handle. `process.call_site` tells where the program made it."""

    def kernel_created(self, kernel: Kernel) -> None:
        """The program has made or cloned a kernel."""

    def call_refused(self, function: str, error: Error) -> None:
        """An entry point is about to return an error code."""

    def interrupted(self) -> None:
        """Ctrl-C came during a wait, or a signal is ending a C program. No work is stopped yet."""

    def process_exiting(self, unreleased: Sequence[Unreleased]) -> None:
        """The contexts that are still open are about to be stopped. A crash skips this hook."""

    def process_exited(self) -> None:
        """This runs last. Every context has closed, unless it was stuck."""
