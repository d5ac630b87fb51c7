"""The hooks through which an option of `aiocl run` acts inside the program that it runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn, Protocol

if TYPE_CHECKING:
    from pathlib import Path

    from aiocl._model import Device, Error, Scrutiny, Semantics, Site
    from aiocl._tools import ContextView


class HostProcess(Protocol):
    """What a tool may ask of the process that it is in."""

    call_site: Callable[[], Site]
    """Gives the place in the program that made this thread's current OpenCL call, with its stack.

    A C program's files and lines are looked up only if they are used.
    """

    is_exiting: bool
    """Whether the tools' exit hooks have begun."""

    def open_contexts(self) -> list[ContextView]:
        """The contexts that this process has opened and that have not closed yet."""

    def abort(self, status: int) -> NoReturn:
        """Run every tool's exit hooks, and end the process without waiting for its work."""


class Defaults:
    """What a context gets if the program does not choose. None is for what no tool has set."""

    devices: Sequence[Device] | None = None
    """The C API's platform offers these, and `open_context` takes all of them."""
    semantics: Semantics | None = None
    source_folder: Path | None = None
    scrutiny: Scrutiny | None = None
    names_variables: bool = False
    """Whether some tool needs the names, which a binary from a plain run lacks."""


class NewKernel(Protocol):
    """What a tool may see of a `Kernel`."""

    name: str

    def disassemble(self) -> str: ...


class Unreleased(NamedTuple):
    """An object to which the program still has references as it exits."""

    address: int
    description: str
    """For example "buffer of 64 bytes"."""
    references: int
    release_function: str
    """The entry point that the program should have called."""
    kernel_name: str | None
    noun: str
    """For example "buffer"."""
    identity: object
    """Objects that differ in this, as programs do in their source, may be a cache's entries."""


class CountedObject(Protocol):
    """What a tool may see of an object of the C API."""

    address: int
    kernel_name: str | None

    def describe(self) -> str: ...


class Misuse(NamedTuple):
    """A refused call of the C API that was a mistake, a launch, or had an invalid handle."""

    function: str
    error: Error
    kernel_name: str | None
    """That of the kernel that the call was given, if any."""
    stale_address: int
    """A handle that may have been released earlier, or 0."""
    is_mistake: bool
    """Whether it can be neither probing nor the consequence of an earlier refusal."""
    is_raised: bool
    """Whether the caller is a binding that turns the refusal into an exception."""
    is_launch: bool
    is_past_limit: bool
    """Whether it is a launch that asks for more than this device has."""


class Tool:
    """The part of an `aiocl run` option that runs inside the program.

    Each process that uses aiocl makes one instance, and calls its hooks from any thread. These
    hooks are about the process. To watch a context, add an `Observer` in `context_opened`.
    """

    gives_way_to: ClassVar[frozenset[str]] = frozenset()
    """Arguments of `open_context`. The tool is not shown a context that overrules it with one."""

    def __init__(self, options: Mapping[str, Any], process: HostProcess) -> None:
        self.options = options
        self.process = process

    def has_any_hook(self, names: Sequence[str]) -> bool:
        return any(getattr(type(self), name) is not getattr(Tool, name) for name in names)

    def configure(self, defaults: Defaults) -> None:
        """Edit the defaults. This runs once, as the tool is loaded."""

    def context_opened(self, view: ContextView) -> None:
        """The program has made a context, which has no work yet."""

    def object_created(self, address: int) -> None:
        """The C API has given out a handle. `process.call_site` tells where it was made."""

    def object_released(self, handle: CountedObject) -> None:
        """The program has released its last reference to a handle."""

    def released_object_used(self, function: str, address: int) -> None:
        """An entry point was given such a handle, and accepts it as other objects still hold it."""

    def kernel_created(self, kernel: NewKernel) -> None:
        """The program has made a kernel."""

    def kernel_enqueued(self, name: str) -> None:
        """The C API has accepted a launch."""

    def call_refused(self, function: str, error: Error) -> None:
        """An entry point of the C API is about to return an error code."""

    def call_misused(self, misuse: Misuse) -> None:
        """This follows `call_refused`, if the program may be to blame."""

    def interrupted(self) -> None:
        """Ctrl-C came in a wait of the C API, or a signal ends a C program. Work still runs."""

    def process_exiting(self, unreleased: Sequence[Unreleased]) -> None:
        """The C API's open contexts are about to be stopped. A crash skips this hook."""

    def process_exited(self) -> None:
        """This runs last. A context that is still open is stuck, or its block was never left."""


ToolOptions = Mapping[type[Tool], Mapping[str, Any]]
"""Tools to load, each with options that JSON can hold."""
