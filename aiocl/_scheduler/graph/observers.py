"""How observers watch a context."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

if TYPE_CHECKING:
    from aiocl._model.memory import Allocation
    from aiocl._scheduler.engine.waits import Wait
    from aiocl._scheduler.graph.calls import Call
    from aiocl._scheduler.graph.command import Command


class EdgeReason(enum.StrEnum):
    WAIT_LIST = "wait list"
    QUEUE_ORDER = "queue order"
    BARRIER = "barrier"


class Edge(NamedTuple):
    source: Command
    reason: EdgeReason


class Instrument:
    """Override the hooks you need. Each runs under the lock, on the thread that acted.

    A hook must not wait or call the API. `current_call()` tells which callback is acting, if any.
    """

    sees_every_step = True
    """False keeps the scheduler's short cuts: a queue's command may then skip `command_added`,
    and one that `ran_at_once` skips `status_changed` too."""

    cannot_fail = False
    """True promises that the next three hooks never raise, so they need no guard."""

    def command_queued(
        self, command: Command, wait_for: Sequence[Command], after_all: bool
    ) -> None:
        """A command entered its queue. `after_all` puts it behind everything there."""

    def command_done(self, command: Command) -> None:
        """A command, user event or build has its final status, and still its operation and job."""

    def ran_at_once(self, command: Command, after_all: bool) -> None:
        """A command with nothing to wait for completed inside the call that enqueued it."""
        self.command_queued(command, (), after_all)
        self.command_done(command)

    def command_added(self, command: Command, edges: Sequence[Edge]) -> None:
        """A command, user event or build was made. `edges` include those already finished.

        Maps and unmaps are commands too; `operations.accesses` gives any operation's memory.
        """

    def status_changed(self, command: Command) -> None:
        """`command.status` is new. At the last change, its operation and job are still there."""

    def build_refused(self) -> None:
        """A compile, link or build that was given a callback could not begin."""

    def call_started(self, call: Call) -> None:
        """A callback or host function is about to run."""

    def call_finished(self, call: Call) -> None:
        """It has returned or raised."""

    def wait_started(self, wait: Wait) -> None:
        """The host began to wait, possibly for something that had already ended."""

    def wait_finished(self, wait: Wait) -> None:
        """The wait is over; `wait.satisfied` is False if it was cancelled."""

    def completion_seen(self, command: Command) -> None:
        """The host asked for the status or the times of a command that has ended."""

    def allocated(self, allocation: Allocation) -> None:
        """A buffer, sub-buffer or SVM allocation was made."""

    def freed(self, allocation: Allocation) -> None:
        """An SVM allocation was freed, or a buffer's last user let go of it."""

    def finding_made(self, kind: str, message: str, commands: Sequence[int]) -> None:
        """The checks found a bug, in the commands with these serials."""

    def context_closed(self) -> None:
        """Nothing more will happen, whether the block ended well or not."""


class Instruments(list[Instrument]):
    """A context's observers. Test it for truth before `emit`, so that none costs one lookup."""

    def __init__(self, on_error: Callable[[BaseException], None]) -> None:
        self._on_error = on_error
        self.see_every_step = self.hear_statuses = False
        self.on_command = Instrument()
        """For the three hooks that every command passes, where `emit` would cost too much."""

    def append(self, instrument: Instrument) -> None:
        super().append(instrument)
        self.on_command = (
            instrument if len(self) == 1 and instrument.cannot_fail else _Everyone(self)
        )
        self.see_every_step |= instrument.sees_every_step
        self.hear_statuses |= type(instrument).status_changed is not Instrument.status_changed

    def __iadd__(self, instruments: Iterable[Instrument]) -> Self:  # type: ignore[override, misc]
        for instrument in instruments:
            self.append(instrument)
        return self

    def emit(self, hook: str, *arguments: object) -> None:
        for instrument in self:
            try:
                getattr(instrument, hook)(*arguments)
            except Exception as error:  # it must not leave a transition half made
                self._on_error(error)


class _Everyone(Instrument):
    def __init__(self, instruments: Instruments) -> None:
        self._emit = instruments.emit

    def command_queued(
        self, command: Command, wait_for: Sequence[Command], after_all: bool
    ) -> None:
        self._emit("command_queued", command, wait_for, after_all)

    def command_done(self, command: Command) -> None:
        self._emit("command_done", command)

    def ran_at_once(self, command: Command, after_all: bool) -> None:
        self._emit("ran_at_once", command, after_all)
