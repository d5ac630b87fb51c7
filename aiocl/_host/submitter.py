"""How a queue turns a launch or another operation into a command and an event."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from aiocl._devices import InTurn
from aiocl._host.event import Event, commands_of
from aiocl._host.kernel import Kernel
from aiocl._host.launcher import Launcher
from aiocl._host.print_capture import new_capture
from aiocl._host.work_sizes import Sizes
from aiocl._model import (
    CommandType,
    Device,
    Error,
    ErrorCode,
    Staging,
    Transfer,
)
from aiocl._scheduler import Command, QueueState

if TYPE_CHECKING:
    from aiocl._host.maker import Maker

Events = Iterable[Event] | None

_KERNEL = CommandType.NDRANGE_KERNEL
_NAMES = {kind: kind.name.lower() for kind in CommandType}


class Submitter:
    """The part of a `Queue` that every command goes through, and that is therefore compiled."""

    def __init__(
        self,
        maker: Maker,
        device: Device,
        out_of_order: bool,
        profiling: bool,
        label: str | None,
    ) -> None:
        maker._check_open()
        self._scheduler = scheduler = maker._scheduler
        behaviour = scheduler.semantics.out_of_order_queues
        if out_of_order and behaviour == "unsupported":
            raise Error("there are no out-of-order queues", ErrorCode.INVALID_QUEUE_PROPERTIES)
        self.context = maker.context
        self._maker = maker
        self._scope = maker._state
        self.device = device
        self.out_of_order = out_of_order
        self.profiling = profiling
        self.label = label
        self._backend = self.context._backend
        handle = self._backend.open_queue(device, out_of_order)
        is_timed = profiling or scheduler.observers.hear_commands
        self._state = QueueState[Command](
            self._scope, label, out_of_order, behaviour == "reorder", handle, is_timed
        )
        maker._made_queue(self._state)

    def enqueue_kernel(
        self,
        kernel: Kernel,
        global_size: Sizes,
        local_size: Sizes | None = None,
        *,
        args: Sequence[object] | None = None,
        offset: Sizes | None = None,
        capture_printf: bool = False,
        wait_for: Events = None,
        label: str | None = None,
    ) -> Event:
        """Launch a kernel with `args` or, if there are none, those set on it.

        With `capture_printf`, what it prints is kept for the event's `printf_output`.
        """
        if not isinstance(kernel, Launcher):
            raise Error(f"expected a Kernel, not {kernel!r}", ErrorCode.INVALID_KERNEL)
        return self._enqueue_kernel(
            kernel, global_size, local_size, args, offset, capture_printf, wait_for, label
        )

    def _enqueue_kernel(
        self,
        kernel: Launcher,
        global_size: Sizes,
        local_size: Sizes | None,
        args: Sequence[object] | None,
        offset: Sizes | None,
        capture_printf: bool,
        wait_for: Events,
        label: str | None,
    ) -> Event:
        if kernel.context is not self.context:
            raise Error(f"{kernel!r} is of another context", ErrorCode.INVALID_CONTEXT)
        launch = kernel._launch(self.device, global_size, local_size, offset, args)
        if capture_printf:
            launch = launch._replace(capture=new_capture(self.device))
        site = self._scheduler.locate()
        command = Command(
            _KERNEL, kernel.name, label, site, self._scope, self._state, self._backend, launch
        )
        event = self._submit(command, wait_for)
        if capture_printf:
            event._capture = launch.capture
        observers = self._scheduler.observers
        if args is None and observers.hear_arguments:
            self._scheduler.locked(observers.arguments_used, kernel, command, launch)
        return event

    def _submit(self, command: Command, wait_for: Events, after_all: bool = False) -> Event:
        earlier: Sequence[Command] = ()
        if wait_for is not None:
            code = ErrorCode.INVALID_EVENT_WAIT_LIST
            earlier = commands_of(self.context, wait_for, "wait_for", code)
        self._scheduler.submit(command, earlier, after_all and not earlier)
        return Event(self.context, self, command)  # type: ignore[arg-type]

    def _command(self, kind: CommandType, operation: object, label: str | None) -> Command:
        site = self._scheduler.locate()
        is_staged = type(operation) is Transfer and isinstance(operation.source.owner, Staging)
        executor = InTurn(self._backend) if is_staged else self._backend
        return Command(
            kind, _NAMES[kind], label, site, self._scope, self._state, executor, operation
        )

    def _enqueue(
        self, kind: CommandType, operation: object, wait_for: Events, label: str | None
    ) -> Event:
        return self._submit(self._command(kind, operation, label), wait_for)
