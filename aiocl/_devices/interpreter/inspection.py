"""What tools may read of a launch on the interpreter.

Every context imports this module, so it leaves the slow imports until a launch exists.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from aiocl._devices.interpreter.artifact import InterpreterArtifact
from aiocl._model import Artifact, KernelFault, Launch, Site, Storage, cached_property
from aiocl._scheduler import Command

if TYPE_CHECKING:
    from aiocl._core.launch import Launch as LaunchJob
    from aiocl._devices.interpreter.executable import InterpreterExecutable
    from aiocl._devices.interpreter.listing import Listing
    from aiocl._devices.interpreter.values import LaunchValues, Snapshot
    from aiocl._model import Coverable, KernelFrame


class InterpretedLaunch:
    """A kernel that has started on the interpreter, in terms of its source.

    *Instructions* and *regions* of memory are given by their numbers in the kernel's bytecode.
    """

    def __init__(self, executable: InterpreterExecutable, command: Command) -> None:
        self._executable = executable
        self._job = cast("LaunchJob", command.job)
        self.command = command
        self.listing = executable.listing(command)

    @staticmethod
    def of(command: Command) -> InterpretedLaunch | None:
        """None for any other command. Call it in `command_ended` at the latest."""
        operation = command.operation
        if command.job is None or type(operation) is not Launch:
            return None
        if not isinstance(operation.artifact, InterpreterArtifact):
            return None
        executable = cast("InterpreterExecutable", operation.artifact)
        return InterpretedLaunch(executable, command)

    @cached_property
    def values(self) -> LaunchValues:
        return self._executable.launch_values(self.command)

    def frames(
        self, instruction: int, snapshot: Snapshot | None
    ) -> Callable[[], tuple[KernelFrame, ...]]:
        """Puts a report's values into words, when it is called. It keeps no memory alive."""
        if snapshot is None:
            return tuple
        return partial(self.values.frames, self.listing.code.frame_of(instruction), snapshot)

    @property
    def program(self) -> InterpretedProgram:
        return InterpretedProgram(self._executable)

    def location(self, instruction: int) -> Site:
        return self.listing.code.location(instruction)

    def quote(self, instruction: int) -> list[str]:
        """Its line with the text, and then each call that leads there."""
        return self.listing.quote(self.listing.code.frame_of(instruction))

    def source_line(self, site: Site) -> str:
        """The text there, or nothing if it is not known."""
        return self._executable.built.source_line(*site) or ""

    def line_counts(self) -> dict[Site, int]:
        """The instructions run for each source line, if `Probes.counts_instructions` was set."""
        return self._executable.program.line_counts(self._job)

    @property
    def fault(self) -> Mapping[str, Any] | None:
        """The fault that stopped it, in the form that `describe_fault` takes."""
        return self._job.fault

    def describe_fault(
        self, fault: Mapping[str, Any], find_svm: Callable[[int], Storage | None]
    ) -> KernelFault:
        from aiocl._devices.interpreter.faults import kernel_fault

        return kernel_fault(self.command, fault, self.listing, self.values, find_svm)


class InterpretedProgram:
    """A linked program, as tools see it."""

    def __init__(self, executable: InterpreterExecutable) -> None:
        self._executable = executable
        self.kernels = list(executable.code.kernels)
        self.origin_of = executable.built.origin_of
        self.source_line = executable.built.source_line

    @staticmethod
    def of(artifact: Artifact) -> InterpretedProgram:
        return InterpretedProgram(cast("InterpreterExecutable", artifact))

    @property
    def digest(self) -> str:
        """The same for programs that were built from the same code, in any process."""
        return "".join(unit.digest.hex() for unit in self._executable.built.units)

    @property
    def coverable(self) -> Sequence[Coverable]:
        return self._executable.tapped.code.coverable if self._executable.tapped else ()

    def tapped_listing(self, kernel: str) -> Listing | None:
        """None if the program was built before any tool had asked about it."""
        from aiocl._compiler import Variant
        from aiocl._devices.interpreter.listing import Listing

        if (tapped := self._executable.tapped) is None:
            return None
        return Listing(tapped.code.kernels[kernel].variants[Variant.GENERAL], self.source_line)

    def tapped_values(self, listing: Listing, launch: Launch) -> LaunchValues:
        from aiocl._devices.interpreter.values import LaunchValues

        assert self._executable.tapped is not None
        return LaunchValues(listing.code, launch, self._executable.tapped.variables)
