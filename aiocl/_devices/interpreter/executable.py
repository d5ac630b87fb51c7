"""A linked program: it makes launches, and turns their faults into what the user reads."""

from collections.abc import Sequence
from typing import Any

from aiocl._compiler import Built
from aiocl._compiler.lowering import disassemble
from aiocl._core.bytecode import FaultKind
from aiocl._core.machine import Watch
from aiocl._core.pool import Job
from aiocl._devices.interpreter.artifact import PREFERRED_MULTIPLE, InterpreterArtifact, address_at
from aiocl._devices.interpreter.faults import Fault
from aiocl._devices.interpreter.launch import LoadedProgram, Pointer, Region
from aiocl._devices.svm_space import SVMSpace
from aiocl._model import (
    Allocation,
    Device,
    KernelFault,
    Launch,
    MemFlags,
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

    def launch(self, command: Command, group_seed: int, watch: Watch | None) -> Job:
        _, _, offset, global_size, local_size, arguments, reachable = command.operation
        job: Job = self.program.launch(
            command.name,
            offset,
            global_size,
            local_size,
            [_pointer(value) if type(value) is Place else value for value in arguments],
            _regions(reachable) if reachable else (),
            group_seed,
            watch,
        )
        return job

    def fault(self, command: Command, job: Any, svm: SVMSpace) -> KernelFault | None:
        fault = self.program.fault(job)
        return None if fault is None else _kernel_fault(command, fault, self.built, svm)


def _pointer(place: Place) -> Pointer:
    storage = place.storage
    if storage is None or storage.allocation.freed_at is not None:
        return Pointer(address_at(place), None)
    pointer: Pointer | None = storage.handle.pointer
    if pointer is None:
        allocation = storage.allocation
        writable = not allocation.flags & MemFlags.READ_ONLY
        bounds = _bounds(storage)
        region = Region(bounds.address, bounds.size, writable)
        pointer = storage.handle.pointer = Pointer(allocation.address, region)
    return Pointer(pointer.address + place.offset, pointer.region) if place.offset else pointer


def _bounds(storage: Storage) -> Allocation:
    """Sub-buffers over SVM share one address space, so a pointer may cross from one to the next."""
    parent = storage.owner
    if isinstance(parent, Storage) and isinstance(parent.owner, Storage):
        return parent.allocation
    return storage.allocation


def _regions(storages: Sequence[Storage]) -> list[Region]:
    regions = (_pointer(Place(storage, 0)).region for storage in storages)
    return [region for region in regions if region is not None]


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
    for candidate in filter(None, given):  # these can be too long freed for `svm` to know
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
