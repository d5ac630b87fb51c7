"""Beginning, running and finishing calls. A runner is a task or thread that exists to do so."""

import contextvars
import enum
import threading
from collections import deque
from collections.abc import Callable

from aiocl._core.signals import raise_later
from aiocl._model import Semantics
from aiocl._scheduler.engine.exiting import is_alone
from aiocl._scheduler.engine.lock import Locked
from aiocl._scheduler.engine.timers import Timers
from aiocl._scheduler.graph import (
    Call,
    CallKind,
    Calls,
    Command,
    Executor,
    Graph,
    Observers,
    ScopeState,
    Started,
    command_error,
)

# Where callbacks may overlap but have an order, each gets this long before the next one starts.
HEAD_START_SECONDS = 0.01


class Pause(enum.Enum):
    """Tells a runner to let other tasks or threads go first, and then to ask again."""

    PAUSE = enum.auto()


class Runners:
    """Takes calls out of `Calls` and runs them. The user's code always runs outside the lock."""

    def __init__(
        self,
        semantics: Semantics,
        graph: Graph,
        calls: Calls,
        timers: Timers,
        observers: Observers,
        locked: Locked,
        on_error: Callable[[BaseException, ScopeState], None],
    ) -> None:
        self._semantics = semantics
        self._graph = graph
        self._calls = calls
        self._timers = timers
        self._observers = observers
        self._locked = locked
        self._on_error = on_error
        self.are_threads = False
        self.free = 0
        """How many runners there are that no call is holding up."""

    # For a runner, which does not hold the lock

    def take(self) -> Call | Pause | None:
        """The next call to pass to `run`. None means that the runner must end."""
        return self._locked(self._take)

    def run(self, call: Call, by_runner: bool = True) -> bool:
        """Call the function. True if it left a coroutine, which the runner must give a task."""
        skip = call.coroutine is not None or (call.cancelled and call.kind is CallKind.FUNCTION)
        error = None if skip else call.invoke()
        is_on_main = not by_runner and threading.current_thread() is threading.main_thread()
        if is_on_main and isinstance(error, KeyboardInterrupt | SystemExit):
            raise_later(error)  # It was meant for the program's own code, whose thread this is.
            error = None
        return self._locked(self._after_invoking, call, error, by_runner)

    def finish(self, call: Call, error: BaseException | None) -> None:
        """A call's coroutine has ended, or was given up on. Only the first time counts."""
        self._locked(self._finish, call, error)

    # Under the lock

    def claim(self, line: deque[Call]) -> Callable[[], None]:
        """Begin all the calls in `line`. The result runs them, once the lock is let go."""
        claimed = self._calls.take_all(line)
        for call in claimed:
            self._begin(call)

        def run_all() -> None:
            for call in claimed:
                self.run(call, False)

        return run_all

    def needs_another(self) -> bool:
        # As Python exits, a runner that was started earlier may never get the lock.
        return (not self.free or is_alone()) and self._calls.has_work()

    def _take(self) -> Call | Pause | None:
        if not self._calls.has_work():
            self.free -= 1
            return None
        call = self._calls.take(self.are_threads)
        if call is None:
            return Pause.PAUSE
        if not call.is_running:
            self._begin(call)
        if self.are_threads:
            self.free -= 1
            if self._semantics.callbacks_overlap == "freely":
                self._let_next_begin(call)
        return call

    def _let_next_begin(self, call: Call) -> None:
        orders = (
            self._semantics.callback_order_within_status,
            self._semantics.callback_order_across_statuses,
            self._semantics.callback_order_across_events,
        )
        if orders == ("any", "any", "any"):
            self._calls.pass_turn(call)
        else:  # Threads that start together would undo the order that the semantics give.
            self._timers.start(HEAD_START_SECONDS, lambda: self._calls.pass_turn(call))

    def _begin(self, call: Call) -> None:
        call.is_running = True
        call.cancelled |= call.scope.stop_error is not None
        self._calls.running[call] = None
        if call.reveals is not None:
            call.reveals.observe()
        self._observers.call_started(call)

    def _after_invoking(self, call: Call, error: BaseException | None, by_runner: bool) -> bool:
        if by_runner and self.are_threads:
            self.free += 1
        if call.coroutine is None:
            self._finish(call, error)
        elif by_runner:
            self._calls.pass_turn(call)
            return True
        else:
            self._calls.at_once.append(call)
        return False

    def _finish(self, call: Call, error: BaseException | None) -> None:
        if not call.is_running:
            return
        calls, graph, command = self._calls, self._graph, call.command
        del calls.running[call], call.scope.work[call]
        call.wake_sleepers()
        calls.end_turn(call)
        self._observers.call_finished(call, error)
        graph.garbage += (call.function, call.arguments, call.coroutine, call.variables, error)
        call.is_running = False
        call.coroutine = call.cancel = call.actor = call.loop = None
        call.variables = contextvars.Context()
        call.arguments = ()
        if command is not None and call.kind is CallKind.FUNCTION:
            had_failed = command.failure is not None
            failure = None if error is None else command_error(f"{command} raised", error)
            graph.work_ended(command, failure)
            if isinstance(error, Exception) and not had_failed:
                return  # It is the command's failure now, and need not end the block.
        elif command is not None:
            graph.callback_returned(command)
        if error is not None:
            self._on_error(error, call.scope)


class FunctionExecutor(Executor):
    """The executor of commands whose operation is a `Call`."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls

    def start(self, command: Command) -> Started:
        self._calls.start_function(command.operation)
        return Started.AS_CALL

    def stop(self, command: Command) -> None:
        call: Call = command.operation
        call.request_cancel()
