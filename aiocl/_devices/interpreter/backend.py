"""The interpreter as a backend: host memory, our compiler, and jobs for the pool."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from aiocl import _compiler as compiler
from aiocl._core import pool
from aiocl._core.blocks import copy_bytes
from aiocl._core.pool import Job
from aiocl._devices.backend import Backend, BuildRequest
from aiocl._devices.host_memory import data_at
from aiocl._devices.interpreter.artifact import InterpreterArtifact
from aiocl._devices.interpreter.image_formats import check_addressable, formats_of
from aiocl._devices.interpreter.memory import ALIGNMENT, HostMemory, new_block
from aiocl._devices.interpreter.printer import Printer
from aiocl._devices.staging import pack
from aiocl._devices.svm_space import SVMSpace
from aiocl._model import (
    Allocation,
    AllocationKind,
    Device,
    Error,
    Fill,
    FillImage,
    ImageFormat,
    ImageType,
    Launch,
    MemFlags,
    Stage,
    Staging,
    Storage,
    Transfer,
    target_of,
)
from aiocl._scheduler import (
    DONE,
    WILL_REPORT,
    Command,
    Probes,
    Scheduler,
    Started,
    command_error,
    on_spare_thread,
)

if TYPE_CHECKING:  # `build` loads it, along with the lowering and the native interpreter.
    from aiocl._devices.interpreter.executable import InterpreterExecutable
    from aiocl._devices.interpreter.launch import Details
    from aiocl._devices.interpreter.tiering import NativeCompiler

_NO_PROBES = Probes()
_MOST_PACKED_INLINE = 64 << 10  # A larger array would hold the lock too long, and gets a thread.
_SLICE_NS = 1_000_000


def native_setting() -> str:
    setting = os.environ.get("AIOCL_NATIVE", "").lower() or "1"
    if setting not in ("0", "1", "wide", "narrow"):
        raise Error(f"AIOCL_NATIVE is {setting!r}, and must be 0, 1, wide or narrow")
    return setting


class InterpreterBackend(Backend):
    def __init__(self, scheduler: Scheduler, devices: Sequence[Device], svm: SVMSpace) -> None:
        self._choices = scheduler.choices
        self._observers = scheduler.observers
        self._report = scheduler.report
        self._locked = scheduler.locked
        self._svm = svm
        # Running in lockstep is quicker, but would hide from whoever tries a size that it matters.
        self._parts_sub_groups = scheduler.semantics.sub_group_size is not None
        self._targets = {device: target_of(device, scheduler.semantics) for device in devices}
        self.printer = Printer(scheduler)
        self._native_setting = native_setting()
        self._native: NativeCompiler | None = None

    def close(self) -> None:
        if self._native is not None:
            self._native.close()

    def _native_compiler(self) -> NativeCompiler | None:
        # Which tier runs depends on timing, and so would the winner of a race in a kernel.
        if self._native_setting == "0" or self._choices.deterministic or self._observers.scrutiny:
            return None
        from aiocl._devices.interpreter.tiering import NativeCompiler

        made = NativeCompiler(self._native_setting)
        self._native = self._native or made
        return self._native

    def open_queue(self, device: Device, out_of_order: bool) -> None:
        return None

    def allocate(self, allocation: Allocation, host: int, parent: Storage | None) -> HostMemory:
        if allocation.image is not None:
            check_addressable(allocation)
        if parent is not None:
            allocation.address = parent.allocation.address + allocation.offset
            allocation.shift = parent.allocation.shift
            return HostMemory(None)
        if allocation.flags & MemFlags.USE_HOST_PTR:
            allocation.address = host
            return HostMemory(None)
        alignment = max(ALIGNMENT, host) if allocation.kind is AllocationKind.SVM else ALIGNMENT
        block, allocation.address = new_block(allocation.size, alignment)
        if allocation.flags & MemFlags.COPY_HOST_PTR:
            copy_bytes(allocation.address, host, allocation.size)
        return HostMemory(block)

    def image_formats(self, type: ImageType, access: MemFlags) -> Sequence[ImageFormat]:
        lists = (formats_of(device, type, access) for device in self._targets)
        return [format for formats in lists for format in formats]

    def check_options(self, stage: Stage, options: str, devices: Sequence[Device]) -> None:
        targets = [self._targets[device] for device in devices]
        compiler.parse_options(options, stage, targets)

    def build(
        self, request: BuildRequest, device: Device, cancel: threading.Event
    ) -> InterpreterArtifact:
        target, source, headers = self._targets[device], request.source, request.headers
        options = compiler.parse_options(request.options, request.stage, [])
        inputs = [unit.built for unit in request.inputs if isinstance(unit, InterpreterArtifact)]
        scrutiny, tapping = self._observers.scrutiny, self._observers.tapping
        rest: dict[str, Any] = {"scrutiny": scrutiny, "tapping": tapping, "cancel": cancel}
        if request.stage is Stage.LINK:
            built = compiler.link(inputs, options, target, **rest)
        elif request.stage is Stage.COMPILE:
            assert source is not None
            built = compiler.compile_source(source, options, target, headers=headers, **rest)
        else:
            built = compiler.build(source or inputs[0], options, target, headers=headers, **rest)
        if built.executable is None:
            return InterpreterArtifact(built)
        # Loading the interpreter takes a while, which the event loop's thread cannot spare.
        from aiocl._devices.interpreter.executable import InterpreterExecutable

        executable = InterpreterExecutable(
            built, device, self._parts_sub_groups, self._native_compiler()
        )
        if tapping.taps:
            self._locked(self._observers.program_built, executable)
        return executable

    def load(self, binary: bytes, device: Device) -> InterpreterArtifact:
        return InterpreterArtifact(compiler.load_binary(binary))

    def start(self, command: Command) -> Job | Started:
        operation = command.operation
        if type(operation) is Launch:
            probes = _NO_PROBES
            if self._observers.hear_launches:
                self._observers.launch_starting(command, probes := Probes())
            seed = self._choices.group_seed(command)
            executable: InterpreterExecutable = operation.artifact  # type: ignore[assignment]
            return executable.launch(command, seed, probes)
        if type(operation) is Transfer:
            return self._transfer(command, operation)
        if type(operation) is Fill:
            return self._fill(command, operation)
        if type(operation) is FillImage:
            target, (width, rows, slices), _, pixel = operation
            return pool.Fill(data_at(target), pixel, width, rows, slices, target.pitches)
        return DONE  # The rest have nothing to do. In a checked context, the checks carry out maps.

    def _fill(self, command: Command, fill: Fill) -> Job | Started:
        if not fill.size:
            return DONE
        job = pool.Fill(data_at(fill.target), fill.pattern, fill.size)
        self._observers.transfer_starting(command, job)
        return job

    def _transfer(self, command: Command, transfer: Transfer) -> Job | Started:
        target, source, region, _ = transfer
        if not region[0]:
            return DONE
        job = pool.Copy(data_at(target), data_at(source), *region, target.pitches, source.pitches)
        if self._observers.hear_transfers:
            self._observers.transfer_starting(command, job)
        if not isinstance(staging := source.owner, Staging) or job.source_is_ready:
            return job
        if staging.packed.nbytes <= _MOST_PACKED_INLINE or self._choices.deterministic:
            pack(staging, command)
            return job

        def pack_and_copy() -> None:
            error = None
            try:
                pack(staging, command)
                while command.failure is None and not job.run(_SLICE_NS):
                    pass
            except Exception as cause:
                error = command_error(f"{command} could not finish:", cause)
            self._report(command, error)

        on_spare_thread(pack_and_copy, "aiocl packing")
        return WILL_REPORT

    def conclude(self, command: Command, must_end_here: bool) -> Error | Started | None:
        operation = command.operation
        job: Any = command.job
        if type(operation) is not Launch or job is None:
            return None
        fault = None
        if job.stopped:
            fault = cast("InterpreterExecutable", operation.artifact).fault(command, self._svm)
        details: Details = job.details
        if details.printed is None or not details.printed.used:
            return fault
        if operation.capture is not None:
            details.printed.shrink()
            operation.capture.chunks = details.printed.chunks
            return fault
        return self.printer.conclude(command, details.printed, fault, must_end_here)

    def position(self, command: Command) -> str | None:
        """The line that a running kernel has reached."""
        operation = command.operation
        if type(operation) is not Launch or command.job is None:
            return None
        if self.printer.is_printing(command):
            return "its end, where its printf output is being written"
        return cast("InterpreterExecutable", operation.artifact).position(command)

    def stop(self, command: Command) -> None:
        if command.job is not None:
            command.job.cancel()
            self.printer.stop(command)
