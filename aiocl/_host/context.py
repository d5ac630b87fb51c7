"""The context: it makes every other object, and owns the scheduler that they share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from aiocl._devices import Backend, SVMSpace, driver_of, with_semantics
from aiocl._devices.interpreter import InterpreterBackend
from aiocl._host.build import Notify, SourceLike, read_source
from aiocl._host.destructors import Destructors
from aiocl._host.event import Event, UserEvent, commands_of
from aiocl._host.memory import Buffer, create_buffer
from aiocl._host.open_maps import OpenMaps
from aiocl._host.program import Devices, Headers, Options, Program, begin_link, load_program
from aiocl._host.queue import Queue
from aiocl._host.source_names import SourceNames
from aiocl._host.svm import SVM, svm_alloc
from aiocl._model import (
    CommandType,
    Device,
    Error,
    ErrorCode,
    MemFlags,
    Semantics,
    Storage,
    check_callable,
    cpu_count,
    invalid,
    listed,
)
from aiocl._scheduler import Call, CallKind, Chooser, Command, Scheduler, wait_for, waiter_type
from aiocl._tools import ContextView

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from aiocl._model import Finding
    from aiocl._tools.line_profile import LineProfile
    from aiocl._tools.trace import Trace


class Context:
    """Devices, and all the work and memory on them. Get one from `open_context`."""

    def __init__(
        self,
        devices: Sequence[Device],
        semantics: Semantics,
        chooser: Chooser,
        workers: int | None = None,
    ) -> None:
        driver = driver_of(devices[0])
        if any(driver_of(device) is not driver for device in devices):
            raise Error("a context's devices must be of one driver", ErrorCode.INVALID_DEVICE)
        # The semantics may replace a device with a changed copy. The user can name either one.
        self._aliases = {device: with_semantics(device, semantics) for device in devices}
        self.devices = tuple(self._aliases.values())
        self._aliases.update({device: device for device in self.devices})
        self.semantics = semantics
        self.trace: Trace | None = None
        self.line_profile: LineProfile | None = None
        # Asyncio closes an async generator that is dropped, so the context keeps its own block.
        self._block: object = None
        self._scheduler = Scheduler(semantics, chooser, workers or cpu_count())
        self._svm = SVMSpace(quarantines=driver is None)
        self._svm_mappings = OpenMaps()
        self._destructors = Destructors(self._scheduler)
        self._own_destructors: list[Call] = []
        self._source_names = SourceNames()
        self._backend: Backend
        if driver is not None:
            try:
                self._backend = driver.open_backend(self._scheduler, self.devices)
            except BaseException:
                self._scheduler.close()
                raise
        else:
            self._backend = InterpreterBackend(self._scheduler, self.devices, self._svm)
        self._view = ContextView(self._scheduler, self.devices, self._backend, self._svm)

    def __repr__(self) -> str:
        return f"<aiocl.Context on {', '.join(repr(device.name) for device in self.devices)}>"

    @property
    def findings(self) -> list[Finding]:
        """What the checks have found so far. It is empty if they are off."""
        return self._view.findings()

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
        device = self.devices[0] if device is None else self._own_device(device)
        return Queue(self, device, out_of_order, profiling, label)

    def create_user_event(self, label: str | None = None) -> UserEvent:
        command = Command(CommandType.USER, "user event", label, self._scheduler.locate())
        self._scheduler.add_user_event(command)
        return UserEvent(self, None, command)

    async def wait(self, events: Iterable[Event]) -> None:
        """Wait until all the events have ended, then raise the first failure among them."""
        commands = commands_of(self, events, "events", ErrorCode.INVALID_EVENT)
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
        devices = self._chosen_devices(binary)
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

    def add_error_callback(self, callback: Callable[[Error], object]) -> None:
        """Call `callback(error)` with the first cause of each failure that was not asked for."""
        check_callable(callback, "callback")
        self._scheduler.add_error_callback(callback)

    def add_destructor_callback(self, callback: Callable[[], object]) -> None:
        """Call `callback()` when the context closes; the last added goes first."""
        check_callable(callback, "callback")
        self._scheduler.check_open()
        site = self._scheduler.locate()
        self._own_destructors.append(Call(CallKind.DESTRUCTOR, callback, (), site))

    def _queue_destructors(self) -> None:
        def queue() -> None:
            self._destructors.queue_all()
            while self._own_destructors:
                self._scheduler.make_due(self._own_destructors.pop())

        self._scheduler.locked(queue)

    def _release(self) -> None:
        """Free what is left once the scheduler has closed."""
        self._block = None
        self._svm.clear()
        self._svm_mappings.clear()
        self._backend.close()

    def _discard(self) -> None:
        """Close one that no block has entered."""
        self._scheduler.close()
        self._release()

    def _own_device(self, device: Device) -> Device:
        if not isinstance(device, Device) or device not in self._aliases:
            raise Error(f"{device!r} is not a device of this context", ErrorCode.INVALID_DEVICE)
        return self._aliases[device]

    def _chosen_devices(self, devices: Devices) -> list[Device]:
        if devices is None:
            return list(self.devices)
        chosen = list(dict.fromkeys(map(self._own_device, listed(devices, "devices"))))
        if not chosen:
            raise invalid("the list of devices is empty")
        return chosen

    def _find_svm(self, address: int) -> Storage | None:
        return self._scheduler.locked(self._svm.find, address)


def view_of(context: Context) -> ContextView:
    """What a tool may see of a context, and do to it."""
    return context._view
