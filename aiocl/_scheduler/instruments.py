"""How observers watch a context."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from aiocl._devices.memory import Allocation
    from aiocl._scheduler.calls import Call
    from aiocl._scheduler.command import Command
    from aiocl._scheduler.waits import Wait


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

    history_limit: int | None = None
    """How many finished commands a marker's edges need reach back to; None for all."""

    def command_added(self, command: Command, edges: Sequence[Edge]) -> None:
        """A command, user event or build was made. `edges` include those already finished.

        Maps and unmaps are commands too; `operations.accesses` gives any operation's memory.
        """

    def status_changed(self, command: Command) -> None:
        """`command.status` is new. At the last change, its operation and job are still there."""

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

    def history_limit(self) -> int | None:
        most = 0
        for instrument in self:
            if instrument.history_limit is None:
                return None
            most = max(most, instrument.history_limit)
        return most

    def emit(self, hook: str, *arguments: object) -> None:
        for instrument in self:
            try:
                getattr(instrument, hook)(*arguments)
            except Exception as error:  # it must not leave a transition half made
                self._on_error(error)
