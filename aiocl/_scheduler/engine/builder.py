"""The executor of compiles, links and builds."""

import threading
from collections.abc import Callable
from typing import Protocol

from aiocl._model import Error, cpu_count
from aiocl._scheduler.engine.exiting import is_exiting
from aiocl._scheduler.engine.threads import give_to_thread
from aiocl._scheduler.graph import Choices, Command, Executor, ScopeState, Started, command_error


class BuildWork(Protocol):
    """The operation of a build's command."""

    def run(self) -> Error | None:
        """Do the work, on a thread that may block, and return its error if it fails."""

    def cancel(self) -> None:
        """Have `run` return soon. It is called from another thread."""

    def failure_to_start(self, cause: Error) -> Error:
        """The error of a build that never ran."""


class Builder(Executor):
    """Runs builds on spare threads, a few at a time.

    It counts them itself, because a trio limiter admits work only while an event loop runs, and
    a build must go on while its caller blocks that loop.
    """

    def __init__(
        self,
        choices: Choices,
        defer: Callable[[Callable[[], None]], None],
        receive_report: Callable[[Command, Error | None], None],
        after_unlocking: Callable[[Callable[[], object]], None],
    ) -> None:
        self._choices = choices
        self._defer = defer
        self._receive_report = receive_report
        self._after_unlocking = after_unlocking
        self._most = max(4, cpu_count())
        # The builds that wait for a thread. Their scopes take turns, in this order.
        self._backlog: dict[ScopeState, dict[Command, None]] = {}
        self._running: dict[Command, threading.Event] = {}  # Each is set as its work returns.

    def start(self, command: Command) -> Started:
        work: BuildWork = command.operation
        if self._choices.deterministic or is_exiting():
            self._after_unlocking(lambda: self._report(command, work.run()))
        elif len(self._running) < self._most:
            self._give_thread(command)
        else:
            self._backlog.setdefault(command.scope, {})[command] = None
        return Started.WILL_REPORT

    def stop(self, command: Command) -> None:
        work: BuildWork = command.operation
        work.cancel()
        if command in self._backlog.get(command.scope, ()):
            self._take_from_backlog(command)
            self._report(command, None)

    def failure_to_start(self, command: Command, cause: Error) -> Error:
        work: BuildWork = command.operation
        return work.failure_to_start(cause)

    def join(self) -> None:
        """Stop the builds that an interrupted close has left running. Do not hold the lock."""
        for command, returned in list(self._running.items()):
            if not returned.is_set():
                command.operation.cancel()
                returned.wait()

    def _take_from_backlog(self, command: Command) -> None:
        others = self._backlog.pop(command.scope)
        del others[command]
        if others:
            self._backlog[command.scope] = others

    def _give_thread(self, command: Command) -> None:
        work: BuildWork = command.operation
        returned = threading.Event()

        def run() -> None:
            try:
                error = work.run()
            finally:
                returned.set()
            self._report(command, error)

        give_to_thread(run, "aiocl build")
        self._running[command] = returned

    def _report(self, command: Command, error: Error | None) -> None:
        self._defer(lambda: self._ended(command, error))

    def _ended(self, command: Command, error: Error | None) -> None:
        self._receive_report(command, error)
        self._running.pop(command, None)
        while self._backlog and len(self._running) < self._most:
            waiting = next(iter(next(iter(self._backlog.values()))))
            self._take_from_backlog(waiting)
            try:
                self._give_thread(waiting)
            except RuntimeError as cause:  # The process can have no more threads.
                failure = command_error(f"{waiting} could not start:", cause)
                self._receive_report(waiting, self.failure_to_start(waiting, failure))
