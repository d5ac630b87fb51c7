"""The event graph as a state machine. It has no threads, waits for nothing and does no I/O."""

from collections import deque
from collections.abc import Callable, Sequence
from time import monotonic_ns

from aiocl._model import Error
from aiocl._scheduler.graph.calls import Calls
from aiocl._scheduler.graph.choices import Choices
from aiocl._scheduler.graph.command import Command, CommandKind
from aiocl._scheduler.graph.failure import Failure
from aiocl._scheduler.graph.observers import Observers
from aiocl._scheduler.graph.queue_state import QueueState
from aiocl._scheduler.graph.scope_state import ScopeState
from aiocl._scheduler.graph.states import (
    ENDED,
    ENDING,
    MOVES,
    RELEASED,
    REPORTED,
    RUNNING,
    STOPPING,
    SUBMITTED,
    UNSET,
    WITHDRAWING,
    State,
)

_FEWEST_TO_SWEEP = 32


class Graph:
    """Commands come in through `add`, and appear in `ready` once nothing holds them back.

    Whoever starts one calls `begin`, and later `work_ended`. `on_failure` is told of each first
    cause that the user did not bring about.
    """

    def __init__(
        self,
        choices: Choices,
        calls: Calls,
        observers: Observers,
        on_failure: Callable[[Failure, ScopeState], None],
    ) -> None:
        semantics = choices.semantics
        self._choices = choices
        self._calls = calls
        self._observers = observers
        self._on_failure = on_failure
        self._needs_flush = semantics.needs_flush
        self._starts_promptly = not semantics.needs_flush and semantics.start_timing == "prompt"
        self._failure_spreads = semantics.failure_spreads
        self._queue_after_failure = semantics.queue_after_failure
        self._overtakes_callbacks = semantics.dependents_overtake_callbacks
        self.pending: dict[Command, None] = {}
        """Every command that is not yet RELEASED, oldest first."""
        self.ready: deque[Command] = deque()
        self.ending: deque[Command] = deque()
        """Commands to pass to `end`. Ending each at once would recurse along a chain."""
        self.garbage: list[object] = []
        """References to drop after the lock is let go, as dropping one can run users' code."""

    def _move(self, command: Command, state: State) -> None:
        """The one place where a command's state changes, and where a new status is announced."""
        before = command.state
        assert state in MOVES[before], f"{command} cannot go from {before.name} to {state.name}"
        command.state = state
        if state is RELEASED or state.status == before.status:
            return
        if state is ENDED:
            if self._observers.hear_commands:
                self._observers.command_ended(command)
        elif self._observers.hear_statuses:
            self._observers.status_changed(command)
        if command in self._calls.registered:
            self._calls.status_reached(command)

    # Adding

    def add(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        """Add a command of a queue. `after_all` puts it behind everything in that queue."""
        self._register(command, wait_for, after_all)
        self._link(command, wait_for, after_all)

    def _link(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        queue = command.queue
        assert queue is not None
        cause = None
        if self._queue_after_failure != "usable":
            cause = queue.failed_before(after_all, self._queue_after_failure == "unusable")
        for earlier in queue.admit(command, after_all) or ():
            self._follow(earlier, command)
        for earlier in wait_for:
            if earlier.failure is not None:
                cause = earlier
            elif earlier.state is not RELEASED:
                earlier.dependents = _appended(earlier.dependents, command)
                command.waits_on = _appended(command.waits_on, earlier)
                self._block(earlier, command)
        if cause is not None:
            assert cause.failure is not None
            self._spread([command], cause.failure)
        elif self._needs_flush:
            command.blockers += 1
            queue.unflushed.append(command)
        elif command.blockers == command.blockers_in_executor:
            self.ready.append(command)

    def add_user_event(self, command: Command) -> None:
        self._register(command, (), False)
        self._move(command, UNSET)

    def add_build(self, command: Command) -> None:
        """A build waits for nothing, so it need not pass through `ready` to be started."""
        self._register(command, (), False)

    def _register(
        self, command: Command, wait_for: Sequence[Command], after_all: bool, is_news: bool = True
    ) -> None:
        self.pending[command] = command.scope.work[command] = None
        if self._observers.hear_commands and is_news:
            self._observers.command_added(command, wait_for, after_all)

    def flush(self, queue: QueueState[Command]) -> None:
        unflushed, queue.unflushed = queue.unflushed, []
        for command in unflushed:
            self._unblock(command, False)

    # The short cut, on which a command runs before it is added

    def is_free_to_start(self, command: Command) -> bool:
        """Whether a new command with no wait list would start next, with its statuses unseen."""
        queue = command.queue
        assert queue is not None
        watched = self._observers.need_every_status
        return self._starts_promptly and not (
            queue.pending or queue.failed or self.ready or watched or command.on_end
        )

    def ran_at_once(self, command: Command, after_all: bool) -> None:
        """A command that was free to start has completed, without ever being added."""
        command.ended_ns = command.ended_ns or monotonic_ns()
        self._move(command, RELEASED)
        if self._observers.hear_commands:
            if self._observers.sees_every_step:
                self._observers.command_ended(command)
            else:
                self._observers.ran_at_once(command, after_all)
        # The caller still holds the operation's memory, so this runs no destructor.
        command.operation = command.job = None

    def add_started(self, command: Command, after_all: bool) -> None:
        """A command that was free to start has not completed at once."""
        self._register(command, (), after_all, is_news=not self._observers.sees_every_step)
        self._link(command, (), after_all)
        self.ready.remove(command)
        self.begin(command)

    # Running

    def begin(self, command: Command) -> None:
        """A command is about to be given to its executor."""
        now = command.submitted_ns = command.submitted_ns or monotonic_ns()
        self._move(command, SUBMITTED)
        if not command.blockers:
            command.started_ns = command.started_ns or now
            self._move(command, RUNNING)

    def run_ahead(self, command: Command) -> None:
        """Its executor keeps order itself, so it can be given the commands that follow, too."""
        if not self._overtakes_callbacks:
            return
        command.ordered_by = command.executor
        for later in (*(command.dependents or ()), *(command.followers or ())):
            if _is_ordered_by_executor(command, later) and later.failure is None:
                later.blockers_in_executor += 1
                if later.blockers == later.blockers_in_executor:
                    self.ready.append(later)

    def work_ended(self, command: Command, error: Error | None) -> None:
        is_its_turn = command.state is RUNNING
        if command.failure is not None or (is_its_turn and error is None):
            self.end(command)
            return
        # A driver may report commands in any order, but they must be seen to end in theirs.
        self._move(command, ENDING if is_its_turn else REPORTED)
        if error is not None:
            self.fail([command], error)

    # Ending

    def end(self, command: Command) -> None:
        """Give a command whose work is over its final status."""
        command.ended_ns = command.ended_ns or monotonic_ns()
        if command.on_end is not None:
            command.on_end(command)
            self.garbage.append(command.on_end)
            command.on_end = None
        self._move(command, ENDED)
        if command.operation is not None:
            self.garbage.append(command.operation)
            command.operation = command.job = None
        if command.sleepers:
            command.wake_sleepers()
        if command.failure or self._overtakes_callbacks or not command.open_calls:
            self._release(command)

    def callback_returned(self, command: Command) -> None:
        command.open_calls -= 1
        if command.open_calls:
            return
        if command.queue is not None:
            del command.queue.with_open_calls[command]
        if command.done:
            command.wake_sleepers()
            if command.state is ENDED:
                self._release(command)

    def fail(self, commands: Sequence[Command], error: Error, observed: bool = False) -> None:
        """Fail unfinished commands with one cause, and everything that depends on them."""
        scope = commands[0].scope
        failure = Failure(error, commands[0].serial, scope.unobserved)
        if observed:
            failure.observe(caused_by_user=True)
        else:
            self._on_failure(failure, scope)
        if self._failure_spreads == "context" and commands[0].kind is not CommandKind.BUILD:
            commands = [*commands, *(other for other in self.pending if other.queue)]
        self._spread(commands, failure)

    def withdraw(self, command: Command, error: Error, observed: bool = True) -> None:
        """Fail a command, unless it has ended or failed, because a block is ending.

        That is aiocl's own doing. So it is not announced, and it reaches only what depends on the
        command, even under semantics in which a failure takes the whole context with it.
        """
        if not command.done and command.failure is None:
            failure = Failure(error, command.serial, command.scope.unobserved)
            if observed:
                failure.observe(caused_by_user=True)
            self._spread([command], failure)

    def _spread(self, commands: Sequence[Command], failure: Failure) -> None:
        inherited_code = self._choices.dependent_code(failure)
        doomed: deque[Command] = deque()
        in_other_scopes: dict[ScopeState, Failure] = {}

        def condemn(victims: Sequence[Command]) -> None:
            for victim in victims:
                if victim.failure is None and not victim.done:
                    first = victim.serial == failure.origin
                    # A status query takes no lock, so the code must be there before the failure.
                    victim.code = failure.error.code if first else inherited_code
                    if failure.is_kept_in(victim.scope.unobserved):
                        victim.failure = failure
                    else:
                        _pass_on(failure, victim, in_other_scopes)
                    doomed.append(victim)

        condemn(commands)
        while doomed:
            command = doomed.popleft()
            if command.queue is not None:
                if self._queue_after_failure != "unusable":
                    command.queue.forget_observed()
                command.queue.note_failure(command, command.failure or failure)
            condemn(command.dependents or ())
            if self._failure_spreads != "wait_list":
                condemn(command.followers or ())
            if command.state.is_working:
                assert command.executor is not None
                self._move(command, STOPPING if command.state is RUNNING else WITHDRAWING)
                command.executor.stop(command)
            else:
                self.end(command)

    def _release(self, command: Command) -> None:
        self._move(command, RELEASED)
        del self.pending[command], command.scope.work[command]
        if command.queue is not None:
            command.queue.release(command)
        if command.followers:
            # A command that fails can end before the older ones of its queue. Those that follow
            # it must still wait for them.
            older = _in_graph(command.follows) if command.failure else ()
            for later in command.followers:
                if not later.done:
                    for earlier in older:
                        self._follow(earlier, later)
                    self._unblock(later, _is_ordered_by_executor(command, later))
        if command.dependents:
            for later in command.dependents:
                self._unblock(later, _is_ordered_by_executor(command, later))
        command.waits_on = command.dependents = command.follows = command.followers = None

    # Edges

    def _follow(self, earlier: Command, later: Command) -> None:
        earlier.followers = _appended(earlier.followers, later)
        later.follows = _appended(later.follows, earlier)
        self._block(earlier, later)

    def _block(self, earlier: Command, later: Command) -> None:
        later.blockers += 1
        if _is_ordered_by_executor(earlier, later):
            later.blockers_in_executor += 1

    def _unblock(self, command: Command, was_in_executor: bool) -> None:
        if command.failure is not None:
            return
        command.blockers -= 1
        if not was_in_executor:
            if command.blockers == command.blockers_in_executor:
                self.ready.append(command)
            return
        command.blockers_in_executor -= 1
        if not command.blockers and command.state in (SUBMITTED, REPORTED):
            command.started_ns = command.started_ns or monotonic_ns()
            if command.state is SUBMITTED:
                self._move(command, RUNNING)
            else:
                self._move(command, ENDING)
                self.ending.append(command)


def blockers_of(command: Command) -> list[Command]:
    """The commands in the graph that `command` waits for directly."""
    return _in_graph(command.waits_on) + _in_graph(command.follows)


def _in_graph(commands: list[Command] | None) -> list[Command]:
    return [command for command in commands or () if command.state is not RELEASED]


def _is_ordered_by_executor(earlier: Command, later: Command) -> bool:
    """A driver cannot give a command back, so it gets none that waits for another scope's.

    Otherwise a scope that is stopped would have to wait for the other's kernel too.
    """
    return later.executor is earlier.ordered_by and later.scope is earlier.scope


def _pass_on(failure: Failure, victim: Command, known: dict[ScopeState, Failure]) -> None:
    """Fail a command of another scope. That scope must hear of it, whoever else has or will."""
    scope = victim.scope
    if scope in known:
        victim.failure = known[scope]
        return
    victim.failure = known[scope] = own = Failure(failure.error, failure.origin, scope.unobserved)
    own.news = victim.dependency_error(failure.error)
    if scope.stopped_itself:
        own.observe(caused_by_user=True)


def _appended(commands: list[Command] | None, command: Command) -> list[Command]:
    # Most commands have no edges, and lists that are never made cost the collector nothing.
    if commands is None:
        return [command]
    commands.append(command)
    # An event that lasts for hours must not keep every command that failed while waiting on it.
    if len(commands) >= _FEWEST_TO_SWEEP and len(commands).bit_count() == 1:
        left = _in_graph(commands)
        return left if 2 * len(left) <= len(commands) else commands
    return commands
