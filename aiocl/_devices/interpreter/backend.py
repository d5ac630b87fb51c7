"""The interpreter as a backend: host memory, our compiler, and jobs for the pool."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from aiocl import _compiler as compiler
from aiocl._core import transfer
from aiocl._core.pool import Job
from aiocl._devices.backend import BuildRequest, Stage, WorkGroupInfo
from aiocl._devices.device import Device
from aiocl._devices.interpreter.faults import kernel_fault
from aiocl._devices.interpreter.language import target_of
from aiocl._devices.interpreter.launch import LoadedProgram, Pointer, Region
from aiocl._devices.memory import Allocation, AllocationKind, Place, Storage, address_of, bytes_at
from aiocl._devices.operations import Fill, Launch, Transfer
from aiocl._devices.svm_space import SVMSpace
from aiocl._enums import BinaryType, MemFlags
from aiocl._errors import Error
from aiocl._scheduler.command import Command
from aiocl._scheduler.core import Scheduler

ALIGNMENT = 128  # of long16, the largest type
PREFERRED_MULTIPLE = 32


class HostMemory:
    """A storage's handle. `pointer` is what a kernel gets for its first byte."""

    __slots__ = ("block", "pointer")

    def __init__(self, allocation: Allocation, block: object) -> None:
        self.block = block
        writable = not allocation.flags & MemFlags.READ_ONLY
        region = Region(allocation.address, allocation.size, writable)
        self.pointer = Pointer(allocation.address, region)


class InterpreterArtifact:
    def __init__(self, built: compiler.Built, device: Device) -> None:
        self.built = built
        self._device = device
        self.binary_type = BinaryType(built.binary_type)
        self.log = built.log
        self.kernels: Mapping[str, compiler.KernelSignature] | None = None
        self.global_bytes = 0
        if built.executable is not None:
            self.code = built.executable.code
            self.kernels = built.executable.kernels
            self.global_bytes = self.code.global_bytes
            self.program = LoadedProgram(self.code)

    @property
    def binary(self) -> bytes:
        return self.built.binary

    def work_group_info(self, kernel: str) -> WorkGroupInfo:
        code, most = self.code.kernels[kernel], self._device.max_work_group_size
        multiple = min(PREFERRED_MULTIPLE, most)
        return WorkGroupInfo(most, multiple, code.local_bytes, code.private_bytes)


def write_to_stdout(text: bytes) -> None:
    sys.stdout.write(text.decode(errors="replace"))
    sys.stdout.flush()


class InterpreterBackend:
    runs_ahead = False

    def __init__(self, scheduler: Scheduler, devices: Sequence[Device], svm: SVMSpace) -> None:
        self._choices = scheduler.choices
        self._svm = svm
        self._targets = {device: target_of(device, scheduler.semantics) for device in devices}
        self.checked = False
        """Whether builds keep every memory access of the source."""
        self.output: Callable[[bytes], None] = write_to_stdout
        """Where `printf` goes."""

    def open_queue(self, device: Device, out_of_order: bool) -> None:
        return None

    def close(self) -> None:
        pass

    def allocate(self, allocation: Allocation, host: int, parent: Storage | None) -> HostMemory:
        if parent is not None:
            allocation.address = parent.allocation.address + allocation.offset
            return HostMemory(allocation, None)
        if allocation.flags & MemFlags.USE_HOST_PTR:
            allocation.address = host
            return HostMemory(allocation, None)
        alignment = max(ALIGNMENT, host) if allocation.kind is AllocationKind.SVM else ALIGNMENT
        block = np.zeros(allocation.size + alignment, np.uint8)
        skipped = -address_of(block) % alignment
        allocation.address = address_of(block) + skipped
        if allocation.flags & MemFlags.COPY_HOST_PTR:
            block[skipped : skipped + allocation.size] = bytes_at(host, allocation.size, None)
        return HostMemory(allocation, block)

    def check_options(self, stage: Stage, options: str, devices: Sequence[Device]) -> None:
        targets = [self._targets[device] for device in devices]
        compiler.parse_options(options, compiler.Stage(stage), targets)

    def build(
        self, request: BuildRequest, device: Device, cancel: threading.Event
    ) -> InterpreterArtifact:
        target, source, headers = self._targets[device], request.source, request.headers
        options = compiler.parse_options(request.options, compiler.Stage(request.stage), [])
        inputs = [unit.built for unit in request.inputs if isinstance(unit, InterpreterArtifact)]
        if request.stage == "link":
            built = compiler.link(inputs, options, target, checked=self.checked, cancel=cancel)
        elif request.stage == "compile":
            assert source is not None
            built = compiler.compile_source(source, options, target, headers=headers, cancel=cancel)
        else:
            built = compiler.build(
                source or inputs[0],
                options,
                target,
                headers=headers,
                checked=self.checked,
                cancel=cancel,
            )
        return InterpreterArtifact(built, device)

    def load(self, binary: bytes, device: Device) -> InterpreterArtifact:
        return InterpreterArtifact(compiler.load_binary(binary), device)

    def start(self, command: Command) -> Job | bool:
        operation = command.operation
        kind = type(operation)
        if kind is Launch:
            return self.launch(command, operation)
        if kind is Transfer:
            target, source, region = operation
            if not region[0]:
                return True
            return transfer.Copy(
                _address(target), _address(source), *region, target.pitches, source.pitches
            )
        if kind is Fill and operation.size:
            return transfer.Fill(_address(operation.target), operation.pattern, operation.size)
        return True  # the host and the device share their memory, so the rest have nothing to do

    def launch(self, command: Command, operation: Launch) -> Job:
        artifact: Any = operation.artifact
        job: Job = artifact.program.launch(
            command.name,
            operation.offset,
            operation.global_size,
            operation.local_size,
            [_pointer(value) if type(value) is Place else value for value in operation.arguments],
            _regions(operation.reachable) if operation.reachable else (),
            self._choices.group_seed(command),
        )
        return job

    def conclude(self, command: Command, job: Job) -> Error | None:
        operation = command.operation
        if type(operation) is not Launch:
            return None
        artifact: Any = operation.artifact
        if printed := artifact.program.printed(job):
            self.output(printed)
        if job.stopped and (fault := artifact.program.fault(job)) is not None:
            return kernel_fault(command, fault, artifact.built, self._svm)
        return None

    def stop(self, command: Command) -> None:
        raise AssertionError("all of the interpreter's work is in jobs")


def _address(place: Place) -> int:
    return (
        place.offset if place.storage is None else place.storage.allocation.address + place.offset
    )


def _pointer(place: Place) -> Pointer:
    storage = place.storage
    if storage is None or storage.allocation.freed_at is not None:
        return Pointer(_address(place), None)
    pointer: Pointer = storage.handle.pointer
    return Pointer(pointer.address + place.offset, pointer.region) if place.offset else pointer


def _regions(storages: Sequence[Storage]) -> list[Region]:
    return [s.handle.pointer.region for s in storages if s.allocation.freed_at is None]
