"""Command queues. Enqueueing never waits; it returns an `Event`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from aiocl._core.signals import uninterrupted
from aiocl._host import image_transfers, svm, transfers
from aiocl._host.elements import Array, layout_of
from aiocl._host.event import Event
from aiocl._host.image_transfers import Pixels, part_of
from aiocl._host.images import Image, ImagePart
from aiocl._host.mapping import MappedMemory
from aiocl._host.memory import Buffer, MemoryObject, check_range
from aiocl._host.open_maps import OpenMaps
from aiocl._host.submitter import Events, Submitter
from aiocl._host.svm import SVMPointer
from aiocl._host.transfers import (
    NO_HOST_READ,
    NO_HOST_WRITE,
    Rect,
    buffer_side,
    host_side,
    svm_side,
)
from aiocl._model import (
    AllocationKind,
    CommandType,
    Error,
    ErrorCode,
    Free,
    Map,
    MapFlags,
    MappedRange,
    Migrate,
    MigrationFlags,
    Place,
    Transfer,
    Unmap,
    check_callable,
    invalid,
    known_flags,
    listed,
    np,
    printable,
)
from aiocl._scheduler import Call, CallKind, Command, wait_for_queue

_MIGRATION = MigrationFlags.HOST | MigrationFlags.CONTENT_UNDEFINED
_PACKED = Rect()
_READ_WRITE = MapFlags.READ | MapFlags.WRITE


class Queue(Submitter):
    """Commands for one device. Offsets and sizes are in bytes, and targets come before sources.

    Host arrays are used when the command runs, not when it is enqueued. Where a command takes a
    buffer, it takes an image too, and a part of that image in place of an offset and a size.
    """

    def __repr__(self) -> str:
        return (
            f"<aiocl.Queue {printable(self.label or self._state.serial)} on {self.device.name!r}>"
        )

    # Running code

    def enqueue_function(
        self,
        function: Callable[..., object],
        *args: object,
        wait_for: Events = None,
        label: str | None = None,
    ) -> Event:
        """Make a plain or async function a command. If it raises, the command fails."""
        check_callable(function, "function")
        name = getattr(function, "__name__", "function")
        return self._submit(
            self._function_command(CommandType.NATIVE_KERNEL, name, function, args, label), wait_for
        )

    # Order

    def enqueue_marker(self, *, wait_for: Events = None, label: str | None = None) -> Event:
        """An event that completes after `wait_for` or, with none, all earlier commands."""
        return self._enqueue_marker(CommandType.MARKER, wait_for, label)

    def enqueue_barrier(self, *, wait_for: Events = None, label: str | None = None) -> Event:
        """A marker that all later commands wait for."""
        return self._enqueue_marker(CommandType.BARRIER, wait_for, label)

    def flush(self) -> None:
        """Let enqueued commands start. Only semantics with `needs_flush` hold them back."""
        if self._state.unflushed:
            self._scheduler.flush(self._state)

    async def finish(self) -> None:
        """Wait for all commands so far, and raise a failure among them not yet observed."""
        await wait_for_queue(self._scheduler, self._state)

    # Buffers and images

    async def read(
        self,
        buffer: Buffer | Pixels,
        offset: int = 0,
        size: int | None = None,
        *,
        wait_for: Events = None,
        label: str | None = None,
    ) -> Array:
        """The buffer's content, or part of it, as a new array."""
        if isinstance(buffer, Pixels):
            buffer = part_of(buffer, offset, size)
            dtype, shape = buffer.image.dtype, buffer.shape
        else:
            offset, size = check_range(transfers.storage_of(self, buffer).allocation, offset, size)
            dtype, shape = layout_of(buffer.dtype, buffer.shape, offset, size)
        array = np.empty(shape, dtype)
        kind, transfer = self._read_into(array, buffer, offset)
        await self._enqueue(kind, transfer._replace(is_awaited=True), wait_for, label)
        return array

    def enqueue_read(
        self,
        buffer: Buffer | Pixels,
        out: Any,
        offset: int = 0,
        *,
        wait_for: Events = None,
        label: str | None = None,
    ) -> Event:
        """Fill the array `out` from the buffer."""
        return self._enqueue(*self._read_into(out, buffer, offset), wait_for, label)

    def _read_into(
        self, out: Any, buffer: Buffer | Pixels, offset: int
    ) -> tuple[CommandType, Transfer]:
        if isinstance(buffer, Pixels):
            return CommandType.READ_IMAGE, image_transfers.read(self, part_of(buffer, offset), out)
        source = buffer_side(self, buffer, NO_HOST_READ)
        target = host_side(out, True, buffer._dtype)
        return CommandType.READ_BUFFER, transfers.linear(target, 0, source, offset, target.room)

    def enqueue_write(
        self,
        buffer: Buffer | Pixels,
        data: Any,
        offset: int = 0,
        *,
        wait_for: Events = None,
        label: str | None = None,
    ) -> Event:
        if isinstance(buffer, Pixels):
            transfer = image_transfers.write(self, part_of(buffer, offset), data)
            return self._enqueue(CommandType.WRITE_IMAGE, transfer, wait_for, label)
        target = buffer_side(self, buffer, NO_HOST_WRITE)
        transfer = transfers.linear(target, offset, host_side(data, False, buffer._dtype), 0, None)
        return self._enqueue(CommandType.WRITE_BUFFER, transfer, wait_for, label)

    def enqueue_copy(
        self,
        target: Buffer | Pixels,
        source: Buffer | Pixels,
        size: int | None = None,
        *,
        target_offset: int = 0,
        source_offset: int = 0,
        wait_for: Events = None,
        label: str | None = None,
    ) -> Event:
        """Copy `size` bytes, by default all the rest of `source`; or all of an image's pixels."""
        if isinstance(target, Pixels) or isinstance(source, Pixels):
            copy = image_transfers.copy(self, target, source, size, target_offset, source_offset)
            return self._enqueue(*copy, wait_for, label)
        into, out_of = buffer_side(self, target), buffer_side(self, source)
        transfer = transfers.linear(into, target_offset, out_of, source_offset, size)
        return self._enqueue(CommandType.COPY_BUFFER, transfer, wait_for, label)

    def enqueue_fill(
        self,
        buffer: Buffer | Pixels,
        pattern: Any,
        offset: int = 0,
        size: int | None = None,
        *,
        wait_for: Events = None,
        label: str | None = None,
    ) -> Event:
        """Repeat `pattern`: one or more of the buffer's elements, or bytes.

        For an image it is a colour, as a kernel would write it: one number, or four.
        """
        if isinstance(buffer, Pixels):
            colouring = image_transfers.fill(self, part_of(buffer, offset, size), pattern)
            return self._enqueue(CommandType.FILL_IMAGE, colouring, wait_for, label)
        fill = transfers.fill(buffer_side(self, buffer), pattern, offset, size)
        return self._enqueue(CommandType.FILL_BUFFER, fill, wait_for, label)

    def enqueue_copy_rect(
        self,
        target: Any,
        source: Any,
        region: Sequence[int],
        *,
        target_rect: Rect = _PACKED,
        source_rect: Rect = _PACKED,
        wait_for: Events = None,
        label: str | None = None,
    ) -> Event:
        """Copy `region` (bytes, rows, slices). With an array on one side, it is a read or write."""
        if not isinstance(target, Buffer):
            kind = CommandType.READ_BUFFER_RECT
            out_of = buffer_side(self, source, NO_HOST_READ)
            into = host_side(target, True, source._dtype)
        elif not isinstance(source, Buffer):
            kind = CommandType.WRITE_BUFFER_RECT
            into = buffer_side(self, target, NO_HOST_WRITE)
            out_of = host_side(source, False, target._dtype)
        else:
            kind = CommandType.COPY_BUFFER_RECT
            into, out_of = buffer_side(self, target), buffer_side(self, source)
        transfer = transfers.rectangular(into, target_rect, out_of, source_rect, region)
        return self._enqueue(kind, transfer, wait_for, label)

    def enqueue_migrate(
        self,
        buffers: Iterable[Buffer | Image],
        flags: int = MigrationFlags.NONE,
        *,
        wait_for: Events = None,
        label: str | None = None,
    ) -> Event:
        """Move buffers to this queue's device, or to the host, ahead of their use."""
        storages = [
            transfers.usable_storage(self, one)
            if isinstance(one, Image)
            else transfers.storage_of(self, one)
            for one in listed(buffers, "buffers")
        ]
        ranges = [(Place(storage, 0), storage.allocation.size) for storage in storages]
        return self._migrate(CommandType.MIGRATE_MEM_OBJECTS, ranges, flags, wait_for, label)

    # Maps, of buffers, images and SVM

    def map(
        self,
        memory: Buffer | Pixels | SVMPointer,
        flags: int = _READ_WRITE,
        offset: int = 0,
        size: int | None = None,
        *,
        wait_for: Events = None,
        label: str | None = None,
    ) -> MappedMemory:
        """Enqueue a map. Use the result in `async with`, or pass it to `enqueue_unmap` later."""
        if isinstance(memory, Pixels):
            memory = part_of(memory, offset, size)
            kind, mapping = CommandType.MAP_IMAGE, image_transfers.mapping(self, memory, flags)
        else:
            kind = CommandType.MAP_BUFFER if isinstance(memory, Buffer) else CommandType.SVM_MAP
            if kind is CommandType.SVM_MAP:
                self._check_svm()
            mapping = transfers.mapping(self, memory, flags, offset, size)
        opened: list[MappedMemory] = []

        @uninterrupted
        def open_map() -> None:
            event = self._enqueue(kind, Map(mapping), wait_for, label)
            self._scheduler.locked(self._mappings_of(memory).add, mapping)
            opened.append(MappedMemory(self, memory, mapping, event))
            self._maker._made_map(opened[0], mapping)

        try:
            open_map()
        except BaseException:
            if opened:  # A signal handler has raised, so the caller gets nothing to unmap with.
                opened[0]._unmap()
            raise
        return opened[0]

    @uninterrupted
    def enqueue_unmap(
        self, mapped: MappedMemory, *, wait_for: Events = None, label: str | None = None
    ) -> Event:
        if not isinstance(mapped, MappedMemory) or mapped._mapping is None:
            raise invalid("that memory is not mapped")
        if mapped.event.context is not self.context:
            raise Error("that memory is of another context", ErrorCode.INVALID_CONTEXT)
        on_end = mapped._queue._maker._unmapping(mapped)
        event = self._unmap(mapped._open_maps, mapped._mapping, wait_for, label, on_end)
        mapped._mapping = None
        return event

    # SVM

    def enqueue_svm_copy(
        self,
        target: Any,
        source: Any,
        size: int | None = None,
        *,
        wait_for: Events = None,
        label: str | None = None,
    ) -> Event:
        """Copy between SVM pointers and host arrays, in any combination."""
        self._check_svm()
        into = svm_side(self, target, True)
        out_of = svm_side(self, source, False, into.dtype)
        transfer = transfers.linear(into, 0, out_of, 0, size)
        return self._enqueue(CommandType.SVM_MEMCPY, transfer, wait_for, label)

    def enqueue_svm_fill(
        self,
        target: Any,
        pattern: Any,
        size: int | None = None,
        *,
        wait_for: Events = None,
        label: str | None = None,
    ) -> Event:
        self._check_svm()
        fill = transfers.fill(svm_side(self, target, True), pattern, 0, size)
        return self._enqueue(CommandType.SVM_MEMFILL, fill, wait_for, label)

    def enqueue_svm_migrate(
        self,
        pointers: Iterable[SVMPointer],
        flags: int = MigrationFlags.NONE,
        *,
        sizes: Sequence[int] | None = None,
        wait_for: Events = None,
        label: str | None = None,
    ) -> Event:
        """As `enqueue_migrate`. A size of 0, or none, means the pointer's whole allocation."""
        self._check_svm()
        pointers = listed(pointers, "pointers")
        sizes = [0] * len(pointers) if sizes is None else listed(sizes, "sizes")
        if len(sizes) != len(pointers):
            raise invalid("there must be one size for each pointer")
        ranges = []
        for pointer, size in zip(pointers, sizes, strict=True):
            storage, offset = svm.live_svm_place(self.context, pointer)
            if size:
                svm.check_unbroken(pointer)
            offset, size = check_range(storage.allocation, offset if size else 0, size or None)
            ranges.append((Place(storage, offset), size))
        return self._migrate(CommandType.SVM_MIGRATE_MEM, ranges, flags, wait_for, label)

    def enqueue_svm_free(
        self,
        pointers: Iterable[SVMPointer],
        callback: Callable[[list[Any]], object] | None = None,
        *,
        wait_for: Events = None,
        label: str | None = None,
    ) -> Event:
        """Free allocations once earlier work is done. A `callback(pointers)` does it instead."""
        self._check_svm()
        context, scheduler, kind = self.context, self._scheduler, CommandType.SVM_FREE
        pointers = listed(pointers, "pointers")
        if callback is None:
            storages = tuple(svm.whole_allocation(context, p) for p in pointers if not _is_null(p))
            command = self._command(kind, Free(storages), label)

            def free(command: Command) -> None:
                for storage in () if command.failure else storages:
                    svm.mark_freed(context, storage, command.site, command)

            command.on_end = free
            return self._submit(command, wait_for)
        check_callable(callback, "callback")
        if scheduler.semantics.svm_free_callback == "before_completion":
            command = self._function_command(kind, "svm_free", callback, (pointers,), label)
        else:
            command = self._command(kind, None, label)
            call = Call(CallKind.SVM_FREE, callback, (pointers,), command.site, self._scope)
            call.about = command
            command.on_end = lambda ended: None if ended.failure else scheduler.make_due(call)
        return self._submit(command, wait_for)

    # What the commands share

    def _enqueue_marker(self, kind: CommandType, wait_for: Events, label: str | None) -> Event:
        return self._submit(self._command(kind, None, label), wait_for, after_all=True)

    def _function_command(
        self,
        kind: CommandType,
        name: str,
        function: Callable[..., object],
        args: tuple[object, ...],
        label: str | None,
    ) -> Command:
        site = self._scheduler.locate()
        command = Command(
            kind, name, label, site, self._scope, self._state, self._scheduler.functions
        )
        command.operation = Call(CallKind.FUNCTION, function, args, site, self._scope, command)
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

    def _mappings_of(self, memory: object) -> OpenMaps:
        if isinstance(memory, ImagePart):
            memory = memory.image
        return memory._mappings if isinstance(memory, MemoryObject) else self.context._svm_mappings

    def _unmap(
        self,
        open_maps: OpenMaps,
        mapping: MappedRange,
        wait_for: Events,
        label: str | None,
        on_end: Callable[[Command], None] | None = None,
    ) -> Event:
        is_svm = mapping.storage.allocation.kind is AllocationKind.SVM
        kind = CommandType.SVM_UNMAP if is_svm else CommandType.UNMAP_MEM_OBJECT
        command = self._command(kind, Unmap(mapping), label)
        command.on_end = on_end
        event = self._submit(command, wait_for)
        self._scheduler.locked(open_maps.discard, mapping)
        return event

    def _check_svm(self) -> None:
        if not self.device.svm_capabilities:
            raise Error(f"{self.device.name!r} has no SVM", ErrorCode.INVALID_OPERATION)


def _is_null(pointer: object) -> bool:
    return isinstance(pointer, int) and not pointer
