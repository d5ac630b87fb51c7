"""What tools may read of a launch on the interpreter.

Every context imports this module, so it leaves the slow imports until a launch exists.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, cast

from aiocl._devices.interpreter.artifact import InterpreterArtifact
from aiocl._model import KernelFault, Launch, Site, Storage
from aiocl._scheduler import Command

if TYPE_CHECKING:
    from aiocl._core.launch import Launch as LaunchJob
    from aiocl._devices.interpreter.executable import InterpreterExecutable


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

    def program_digest(self) -> str:
        """The same for programs that were built from the same code, in any process."""
        return "".join(unit.digest.hex() for unit in self._executable.built.units)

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

        return kernel_fault(self.command, fault, self.listing, find_svm)
