"""What every command of a queue goes through on its way to the scheduler."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, cast

from aiocl._host import svm, transfers
from aiocl._host.event import Event, commands_of
from aiocl._host.memory import Buffer
from aiocl._model.device import Device
from aiocl._model.enums import CommandType, ErrorCode, MapFlags, MigrationFlags
from aiocl._model.errors import Error
from aiocl._model.memory import Mapping, Place
from aiocl._model.operations import Migrate, Unmap
from aiocl._model.validation import invalid, known_flags
from aiocl._scheduler.graph.calls import Call, CallKind
from aiocl._scheduler.graph.command import Command
from aiocl._scheduler.graph.queue_state import Lane

if TYPE_CHECKING:
    from aiocl._host.context import Context
    from aiocl._host.queue import Queue

Events = Iterable[Event] | None

_MIGRATION = MigrationFlags.HOST | MigrationFlags.CONTENT_UNDEFINED


class Submitter:
    """The private half of `Queue`."""

    def __init__(
        self,
        context: Context,
        device: Device,
        out_of_order: bool,
        profiling: bool,
        label: str | None,
    ) -> None:
        self._scheduler = scheduler = context._scheduler
        scheduler.check_open()
        behaviour = scheduler.semantics.out_of_order_queues
        if out_of_order and behaviour == "unsupported":
            raise Error("there are no out-of-order queues", ErrorCode.INVALID_QUEUE_PROPERTIES)
        self.context = context
        self.device = device
        self.out_of_order = out_of_order
        self.profiling = profiling
        self.label = label
        self._backend = context._backend
        handle = self._backend.open_queue(device, out_of_order)
        self._lane = Lane(label, out_of_order, behaviour == "reorder", device, handle)
        self._lane.is_timed = profiling or bool(scheduler.instruments)

    def __repr__(self) -> str:
        return f"<aiocl.Queue {self.label or self._lane.serial} on {self.device.name!r}>"

    def _submit(self, command: Command, wait_for: Events, after_all: bool = False) -> Event:
        earlier: Sequence[Command] = ()
        if wait_for is not None:
            code = ErrorCode.INVALID_EVENT_WAIT_LIST
            earlier = commands_of(self.context, wait_for, "wait_for", code)
        self._scheduler.submit(command, earlier, after_all and not earlier)
        return Event(self.context, cast("Queue", self), command)

    def _command(self, kind: CommandType, operation: object, label: str | None) -> Command:
        site = self._scheduler.locate()
        return Command(kind, kind.name.lower(), label, site, self._lane, self._backend, operation)

    def _enqueue(
        self, kind: CommandType, operation: object, wait_for: Events, label: str | None
    ) -> Event:
        return self._submit(self._command(kind, operation, label), wait_for)

    def _fence(self, kind: CommandType, wait_for: Events, label: str | None) -> Event:
        return self._submit(self._command(kind, None, label), wait_for, after_all=True)

    def _function(
        self,
        kind: CommandType,
        name: str,
        function: Callable[..., object],
        args: tuple[object, ...],
        label: str | None,
    ) -> Command:
        site = self._scheduler.locate()
        command = Command(kind, name, label, site, self._lane, self._scheduler.functions)
        command.operation = Call(CallKind.FUNCTION, function, args, site, command)
        return command

    def _migrate(
        self,
        kind: CommandType,
        ranges: list[tuple[Place, int]],
        flags: int,
        wait_for: Events,
        label: str | None,
    ) -> Event:
        if not ranges:
            raise invalid("there is nothing to migrate")
        operation = Migrate(tuple(ranges), known_flags(flags, _MIGRATION))
        return self._enqueue(kind, operation, wait_for, label)

    def _mappings_of(self, memory: object) -> list[Mapping]:
        return memory._mappings if isinstance(memory, Buffer) else self.context._svm_mappings

    def _unmap(
        self, memory: object, mapping: Mapping, wait_for: Events, label: str | None
    ) -> Event:
        kind = CommandType.UNMAP_MEM_OBJECT if isinstance(memory, Buffer) else CommandType.SVM_UNMAP
        event = self._enqueue(kind, Unmap(mapping), wait_for, label)
        if mapping in (mappings := self._mappings_of(memory)):
            mappings.remove(mapping)
        return event

    def _check_svm(self) -> None:
        if not self.device.svm_capabilities:
            raise Error(f"{self.device.name!r} has no SVM", ErrorCode.INVALID_OPERATION)

    def _unmap_address(self, buffer: Buffer | None, address: int, wait_for: Events) -> Event:
        """As clEnqueueUnmapMemObject or, with no buffer, clEnqueueSVMUnmap."""
        if buffer is None:
            self._check_svm()
        else:
            transfers.storage_of(self, buffer)
        for mapping in reversed(self._mappings_of(buffer)):
            if mapping.address == address:
                return self._unmap(buffer, mapping, wait_for, None)
        if buffer is not None:
            raise invalid(f"{address:#x} is not a mapped pointer of {buffer._allocation}")
        # No error is specified for SVM that is not mapped.
        storage, offset = svm.live_svm_place(self.context, address)
        return self._unmap(
            None, Mapping(storage, offset, 0, MapFlags.READ, address), wait_for, None
        )
