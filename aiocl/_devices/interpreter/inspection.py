"""What tools may read of a launch on the interpreter.

Every context imports this module, so it leaves the slow imports until a launch exists.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from aiocl._devices.interpreter.artifact import InterpreterArtifact
from aiocl._model import Launch, Site
from aiocl._scheduler import Command

if TYPE_CHECKING:
    from aiocl._compiler import Bytecode
    from aiocl._core.launch import Launch as LaunchJob
    from aiocl._devices.interpreter.executable import InterpreterExecutable


class InterpretedLaunch:
    """A kernel that has started on the interpreter, in terms of its source.

    *Instructions* and *regions* of memory are given by their numbers in the kernel's bytecode.
    """

    def __init__(self, executable: InterpreterExecutable, job: LaunchJob) -> None:
        self._executable = executable
        self._job = job
        self._code: Bytecode = job.details.code

    @staticmethod
    def of(command: Command) -> InterpretedLaunch | None:
        """None for any other command. Call it in `command_ended` at the latest."""
        operation = command.operation
        if command.job is None or type(operation) is not Launch:
            return None
        if not isinstance(operation.artifact, InterpreterArtifact):
            return None
        executable = cast("InterpreterExecutable", operation.artifact)
        return InterpretedLaunch(executable, cast("LaunchJob", command.job))

    def program_digest(self) -> str:
        """The same for programs that were built from the same code, in any process."""
        return "".join(unit.digest.hex() for unit in self._executable.built.units)

    def location(self, instruction: int) -> Site:
        return self._code.location(instruction)

    def source_line(self, site: Site) -> str:
        """The text there, or nothing if it is not known."""
        return self._executable.built.source_line(*site) or ""

    def region_name(self, region: int) -> str:
        return self._code.regions[region].name

    def is_local(self, region: int) -> bool:
        from aiocl._core.bytecode import Storage

        return self._code.regions[region].storage == Storage.LOCAL

    def line_counts(self) -> dict[Site, int]:
        """The instructions run for each source line, if `Probes.counts_instructions` was set."""
        return self._executable.program.line_counts(self._job)

    def wrote_to_read_only_memory(self) -> bool:
        """Whether that is the fault that stopped it."""
        from aiocl._core.bytecode import FaultKind

        fault = self._executable.program.fault(self._job)
        return fault is not None and fault.kind is FaultKind.READ_ONLY
