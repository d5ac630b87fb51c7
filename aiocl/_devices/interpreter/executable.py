"""A linked program: it makes launches, and turns their faults into what the user reads."""

from collections.abc import Sequence

from aiocl._compiler import Built, disassemble
from aiocl._core.bytecode import FaultKind
from aiocl._core.launch import Launch as LaunchJob
from aiocl._core.machine import Watch
from aiocl._devices.interpreter.artifact import PREFERRED_MULTIPLE, InterpreterArtifact
from aiocl._devices.interpreter.faults import Fault
from aiocl._devices.interpreter.launch import LoadedProgram
from aiocl._devices.interpreter.memory import pointer_to, regions_of
from aiocl._devices.svm_space import SVMSpace
from aiocl._model import (
    Device,
    KernelFault,
    Launch,
    Place,
    Storage,
    WorkGroupInfo,
    format_site,
)
from aiocl._scheduler import Command

NEAR_BYTES = 128


class InterpreterExecutable(InterpreterArtifact):
    def __init__(self, built: Built, device: Device) -> None:
        super().__init__(built)
        assert built.executable is not None
        self.code = built.executable.code
        self.kernels = built.executable.kernels
        self.global_bytes = self.code.global_bytes
        self.program = LoadedProgram(self.code)
        most = device.max_work_group_size
        multiple = min(PREFERRED_MULTIPLE, most)
        self.work_groups = {
            name: WorkGroupInfo(most, multiple, code.local_bytes, code.private_bytes)
            for name, code in self.code.kernels.items()
        }

    def disassemble(self, kernel: str) -> str:
        return disassemble(self.code.kernels[kernel], self.built.source_line)

    def launch(self, command: Command, group_seed: int, watch: Watch | None) -> LaunchJob:
        operation: Launch = command.operation
        _, _, offset, global_size, local_size, arguments, reachable = operation
        return self.program.launch(
            command.name,
            offset,
            global_size,
            local_size,
            [pointer_to(value) if isinstance(value, Place) else value for value in arguments],
            regions_of(reachable) if reachable else (),
            group_seed,
            watch,
        )

    def position(self, command: Command) -> str:
        return format_site(self.program.position(_job_of(command)))

    def fault(self, command: Command, svm: SVMSpace) -> KernelFault | None:
        fault = self.program.fault(_job_of(command))
        return None if fault is None else _kernel_fault(command, fault, self.built, svm)


def _job_of(command: Command) -> LaunchJob:
    assert isinstance(command.job, LaunchJob)
    return command.job


def _kernel_fault(command: Command, fault: Fault, built: Built, svm: SVMSpace) -> KernelFault:
    place = format_site((fault.file, fault.line))
    text = built.source_line(fault.file, fault.line) or ""
    lines = [
        f"kernel '{command.name}' {fault.description}{_about_svm(command.operation, fault, svm)}",
        f"  {place}   {text}".rstrip(),
        f"  work-item {tuple(fault.global_id)}, enqueued at {format_site(command.site)}",
    ]
    error = KernelFault("\n".join(lines))
    error.kernel, error.file, error.line = command.name, fault.file, fault.line
    error.global_id, error.address = tuple(fault.global_id), fault.address
    return error


def _about_svm(launch: Launch, fault: Fault, svm: SVMSpace) -> str:
    given = [value.storage for value in launch.arguments if isinstance(value, Place)]
    given += launch.reachable
    storage = svm.find(fault.address)
    for candidate in filter(None, given):  # `svm` forgets what was freed long ago.
        if 0 <= fault.address - candidate.allocation.address < candidate.allocation.size:
            storage = candidate
    if storage is None:
        return _just_past(fault.address, given) if fault.kind == FaultKind.STRAY else ""
    allocation = storage.allocation
    if allocation.freed_at is not None:
        return f": that is in {allocation}, already freed at {format_site(allocation.freed_at)}"
    if storage in given:
        return ""
    return (
        f": that is in {allocation}, which is neither an argument nor in the kernel's set of"
        " SVM pointers (see set_svm_pointers, or clSetKernelExecInfo)"
    )


def _just_past(address: int, given: Sequence[Storage | None]) -> str:
    """A pointer from a struct has no name, so name the allocation that it has run off."""
    for storage in filter(None, given):
        allocation = storage.allocation
        if 0 <= address - allocation.address - allocation.size < NEAR_BYTES:
            return f": that is just past the end of {allocation}"
    return ""
