"""What a context and a scope have in common: each makes objects, and answers for their work."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from aiocl._host.build import Notify, SourceLike, read_source
from aiocl._host.event import Event, UserEvent, commands_of
from aiocl._host.images import Image, create_image
from aiocl._host.memory import (
    ACCESS,
    HOST_ACCESS,
    HOST_POINTER,
    Buffer,
    MemoryObject,
    create_buffer,
)
from aiocl._host.program import Devices, Headers, Options, Program, begin_link, load_program
from aiocl._host.queue import Queue
from aiocl._host.source_names import SourceNames
from aiocl._host.svm import SVM, svm_alloc
from aiocl._model import (
    CommandType,
    Device,
    Error,
    ErrorCode,
    ImageFormat,
    ImageType,
    MappedRange,
    MemFlags,
    Storage,
    at_most_one,
    check_callable,
    known_flags,
    member_of,
)
from aiocl._scheduler import (
    Call,
    CallKind,
    Command,
    QueueState,
    Scheduler,
    ScopeState,
    wait_for,
    waiter_type,
)

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from aiocl._host.context import Context
    from aiocl._host.mapping import MappedMemory
    from aiocl._host.scope import Scope, ScopeBlock


class Maker(ABC):
    def __init__(
        self,
        scheduler: Scheduler,
        state: ScopeState,
        devices: tuple[Device, ...],
        source_names: SourceNames,
    ) -> None:
        self.devices = devices
        self.semantics = scheduler.semantics
        self._scheduler = scheduler
        self._state = state
        self._source_names = source_names
        self._inner: dict[Scope, None] = {}
        # Asyncio closes an async generator that is dropped, so this keeps its own block.
        self._block: object = None

    @property
    @abstractmethod
    def context(self) -> Context: ...

    def scope(self, label: str | None = None) -> ScopeBlock:
        """A block that gives a `Scope`, and waits for that scope's work or stops it."""
        from aiocl._host.scope import ScopeBlock

        return ScopeBlock(self, label)

    # Queues and events

    def create_queue(
        self,
        device: Device | None = None,
        *,
        out_of_order: bool = False,
        profiling: bool = True,
        label: str | None = None,
    ) -> Queue:
        """A queue on `device`, by default the first."""
        device = self.devices[0] if device is None else self.context._own_device(device)
        return Queue(self, device, out_of_order, profiling, label)

    def create_user_event(self, label: str | None = None) -> UserEvent:
        site = self._scheduler.locate()
        command = Command(CommandType.USER, "user event", label, site, self._state)
        self._scheduler.add_user_event(command)
        return UserEvent(self.context, None, command)

    async def wait(self, events: Iterable[Event]) -> None:
        """Wait until all the events have ended, then raise the first failure among them."""
        commands = commands_of(self.context, events, "events", ErrorCode.INVALID_EVENT)
        await wait_for(self._scheduler, commands)
        for command in commands:
            command.raise_failure()

    # Memory

    def create_buffer(
        self,
        data: Any,
        dtype: DTypeLike | None = None,
        *,
        flags: int = MemFlags.NONE,
        copy: bool = True,
        label: str | None = None,
    ) -> Buffer:
        """A buffer with an array's content, or an unwritten one for a length or shape tuple.

        With `copy=False`, the buffer is the array's own memory.
        """
        return create_buffer(self, data, dtype, flags, copy, label)

    def create_image(
        self,
        data: Any,
        dtype: DTypeLike | None = None,
        *,
        type: ImageType | None = None,
        format: ImageFormat | None = None,
        normalized: bool = False,
        flags: int = MemFlags.NONE,
        copy: bool = True,
        label: str | None = None,
    ) -> Image:
        """An image with an array's pixels, in a buffer's memory, or unwritten for a shape tuple.

        The shape and the dtype decide its `type` and `format`, unless those are given. With
        `normalized`, a kernel reads integers as floats from 0 to 1, or from -1 if they are signed.
        """
        return create_image(self, data, dtype, type, format, normalized, flags, copy, label)

    def image_formats(
        self, type: ImageType = ImageType.IMAGE2D, flags: int = MemFlags.READ_WRITE
    ) -> list[ImageFormat]:
        """The formats that some device has, for images of that type and with those flags."""
        both = MemFlags.KERNEL_READ_AND_WRITE
        bits = known_flags(flags, both | ACCESS | HOST_ACCESS | HOST_POINTER)
        at_most_one(bits, ACCESS)
        access = bits & both or bits & ACCESS or MemFlags.READ_WRITE
        return list(self.context._image_formats(member_of(ImageType, type), access))

    def svm_alloc(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike | None = None,
        *,
        flags: int = MemFlags.NONE,
        alignment: int = 0,
        label: str | None = None,
    ) -> SVM:
        """Shared virtual memory, coarse-grained unless the flags say otherwise."""
        return svm_alloc(self, shape, dtype, flags, alignment, label)

    # Programs

    def create_program(self, source: SourceLike, *, label: str | None = None) -> Program:
        """A program that is yet to be compiled or built."""
        return Program(self, self.devices, read_source(source), label=label)

    def load_program(
        self, binary: bytes | Mapping[Device, bytes], *, label: str | None = None
    ) -> Program:
        """Check a `Program.binary`, or one for each device, and make a program to link or build."""
        if not isinstance(binary, Mapping):
            return load_program(self, dict.fromkeys(self.devices, binary), label)
        devices = self.context._chosen_devices(binary)
        return load_program(self, dict(zip(devices, binary.values(), strict=False)), label)

    async def build_program(
        self,
        source: SourceLike,
        options: Options = "",
        *,
        headers: Headers = None,
        devices: Devices = None,
        notify: Notify | None = None,
        label: str | None = None,
    ) -> Program:
        """Compile and link one source, or raise BuildError. Cancelling stops the work."""
        program = self.create_program(source, label=label)
        return await program.build(options, headers=headers, devices=devices, notify=notify)

    async def compile_program(
        self,
        source: SourceLike,
        options: Options = "",
        *,
        headers: Headers = None,
        devices: Devices = None,
        notify: Notify | None = None,
        label: str | None = None,
    ) -> Program:
        """Compile one source for a later link, or raise CompileError."""
        program = self.create_program(source, label=label)
        return await program.compile(options, headers=headers, devices=devices, notify=notify)

    async def link_program(
        self,
        inputs: Iterable[Program],
        options: Options = "",
        *,
        devices: Devices = None,
        notify: Notify | None = None,
        label: str | None = None,
    ) -> Program:
        """Link objects and libraries into a new program, or raise LinkError."""
        await waiter_type().checkpoint()
        build = begin_link(self, inputs, options, devices, notify, label)
        await build.finish()
        return build.program

    def start_build_program(
        self,
        source: SourceLike,
        options: Options = "",
        *,
        headers: Headers = None,
        devices: Devices = None,
        notify: Notify | None = None,
        label: str | None = None,
    ) -> Program:
        """As `build_program`, but it returns while the status is IN_PROGRESS."""
        program = self.create_program(source, label=label)
        return program.start_build(options, headers=headers, devices=devices, notify=notify)

    def start_compile_program(
        self,
        source: SourceLike,
        options: Options = "",
        *,
        headers: Headers = None,
        devices: Devices = None,
        notify: Notify | None = None,
        label: str | None = None,
    ) -> Program:
        """As `compile_program`, but it returns while the status is IN_PROGRESS."""
        program = self.create_program(source, label=label)
        return program.start_compile(options, headers=headers, devices=devices, notify=notify)

    def start_link_program(
        self,
        inputs: Iterable[Program],
        options: Options = "",
        *,
        devices: Devices = None,
        notify: Notify | None = None,
        label: str | None = None,
    ) -> Program:
        """As `link_program`, but it returns while the status is IN_PROGRESS."""
        build = begin_link(self, inputs, options, devices, notify, label)
        build.return_to_caller()
        return build.program

    # Callbacks

    def add_error_callback(
        self, callback: Callable[[Error], object], *, observes: bool = True
    ) -> None:
        """Call `callback(error)` with the first cause of each failure that was not asked for.

        Without `observes`, a wait or the end of the block still raises the failure.
        """
        check_callable(callback, "callback")
        self._check_open()
        self._state.error_callbacks.append((callback, self._scheduler.locate(), observes))

    def add_destructor_callback(self, callback: Callable[[], object]) -> None:
        """Call `callback()` when the block ends; the last added goes first."""
        check_callable(callback, "callback")
        self._check_open()
        site = self._scheduler.locate()
        call = Call(CallKind.DESTRUCTOR, callback, (), site, self._state)
        at_close = self._scheduler.calls.at_close
        self._scheduler.locked(lambda: at_close.setdefault(self._state, []).append(call))

    def _queue_own_destructors(self) -> None:
        """Under the lock."""
        for call in reversed(self._scheduler.calls.at_close.pop(self._state, [])):
            self._scheduler.make_due(call)

    def _check_open(self) -> None:
        self._scheduler.check_open(self._state)

    def _heir(self) -> Maker:
        """What answers for a program that this made: itself or, once it is closed, an outer one."""
        return self

    def _scopes_inside(self) -> list[Scope]:
        """Those whose blocks have not ended, as other tasks are in them. Inner ones come first."""
        scopes = list(self._inner)
        for scope in scopes:
            scopes += list(scope._inner)
        return [scope for scope in reversed(scopes) if not scope._state.is_closed]

    # A scope releases these things when its block ends. A context has no need to know of them.

    def _made_queue(self, queue: QueueState[Command]) -> None:
        return None

    def _made_memory(self, memory: MemoryObject) -> None:
        return None

    def _made_svm(self, storage: Storage) -> None:
        return None

    def _made_map(self, mapped: MappedMemory, mapping: MappedRange) -> None:
        return None

    def _unmapping(self, mapped: MappedMemory) -> Callable[[Command], None] | None:
        """What is to be called when an unmap of `mapped` ends."""
        return None
