"""The event graph as a state machine: no threads, no clock to wait on, no I/O."""

from collections import deque
from collections.abc import Callable, Sequence
from time import monotonic_ns

from aiocl._model.errors import Error
from aiocl._scheduler.graph.choices import Choices
from aiocl._scheduler.graph.command import (
    COMPLETE,
    FAILED,
    QUEUED,
    RUNNING,
    SUBMITTED,
    TRANSITIONS,
    Command,
    Failure,
)
from aiocl._scheduler.graph.observers import Edge, EdgeReason, Instruments
from aiocl._scheduler.graph.queue_state import Lane


class Graph:
    """Commands come in through `add`, and out through `ready` once nothing holds them back.

    `fire` is told of a command whose callbacks may be due, and `failed` of each first cause.
    """

    def __init__(
        self,
        choices: Choices,
        instruments: Instruments,
        fire: Callable[[Command], None],
        failed: Callable[[Failure], None],
    ) -> None:
        semantics = choices.semantics
        self._choices = choices
        self._instruments = instruments
        self._fire = fire
        self._failed = failed
        self._needs_flush = semantics.needs_flush
        self._starts_promptly = not semantics.needs_flush and semantics.start_timing == "prompt"
        self._spreads = semantics.failure_spreads
        self._after_failure = semantics.queue_after_failure
        self._overtakes_callbacks = semantics.dependents_overtake_callbacks
        self.pending: dict[Command, None] = {}  # not yet released, oldest first
        self.ready: deque[Command] = deque()
        self.endings: deque[Command] = deque()  # their work is over and their turn has come
        self.unobserved: dict[Failure, None] = {}
        self.garbage: list[object] = []  # to drop outside the lock, as that can run users' code

    def add(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        """Link a command of a queue. `after_all` puts it behind everything in that queue."""
        lane = command.lane
        assert lane is not None
        self.pending[command] = None
        if self._instruments:
            self._instruments.on_command.command_queued(command, wait_for, after_all)
        if self._instruments.see_every_step:
            edges = [Edge(earlier, EdgeReason.WAIT_LIST) for earlier in wait_for]
            edges += lane.guaranteed_edges(command, after_all)
            self._instruments.emit("command_added", command, edges)
        cause = None
        if self._after_failure != "usable":
            cause = lane.failed_before(after_all, self._after_failure == "unusable")
        for earlier in lane.admit(command, after_all) or ():
            self._follow(earlier, command)
        for earlier in wait_for:
            if earlier.failure is not None:
                cause = earlier
            elif not earlier.released:
                earlier.dependents = _appended(earlier.dependents, command)
                command.waits_on = _appended(command.waits_on, earlier)
                self._block(earlier, command)
        if cause is not None:
            assert cause.failure is not None
            self._spread([command], cause.failure)
        elif self._needs_flush:
            command.blockers += 1
            lane.unflushed.append(command)
        elif command.blockers == command.covered:
            self.ready.append(command)

    def is_free_to_start(self, command: Command) -> bool:
        """Whether a new command with no wait list would start next, with nothing watching."""
        lane = command.lane
        assert lane is not None
        watched = self._instruments.see_every_step
        return self._starts_promptly and not (
            lane.pending or lane.failed or self.ready or watched or command.on_end
        )

    def skip_to_complete(self, command: Command, after_all: bool) -> None:
        """For one that was free to start and has run: nothing has yet been able to see it."""
        command.ended_ns = command.ended_ns or monotonic_ns()
        command.status, command.done, command.released = COMPLETE, True, True
        if self._instruments:
            self._instruments.on_command.ran_at_once(command, after_all)
        command.operation = command.job = None  # no user's object dies: the caller holds them

    def add_alone(self, command: Command) -> None:
        """Add a user event or a build: it belongs to no queue and waits for nothing."""
        self.pending[command] = None
        if self._instruments:
            self._instruments.emit("command_added", command, ())
        self.set_status(command, SUBMITTED)

    def flush(self, lane: Lane) -> None:
        unflushed, lane.unflushed = lane.unflushed, []
        for command in unflushed:
            self._unblock(command, False)

    def set_status(self, command: Command, status: int) -> None:
        """The one place where a status changes and callbacks become due."""
        assert (status if status >= 0 else FAILED) in TRANSITIONS[command.status]
        command.status = status
        if self._instruments.hear_statuses:
            self._instruments.emit("status_changed", command)
        if command.callbacks:
            self._fire(command)

    def begin(self, command: Command) -> None:
        """Mark a ready command as given to its executor."""
        command.working = True
        now = command.submitted_ns = command.submitted_ns or monotonic_ns()
        if command.status == QUEUED:
            self.set_status(command, SUBMITTED)
        if not command.blockers:
            command.started_ns = command.started_ns or now
            self.set_status(command, RUNNING)

    def run_ahead(self, command: Command) -> None:
        """Its executor keeps order itself, so what waits only on such commands can go too."""
        if not self._overtakes_callbacks:
            return
        command.ahead = True
        for later in (*(command.dependents or ()), *(command.followers or ())):
            if later.executor is command.executor and later.failure is None:
                later.covered += 1
                if later.blockers == later.covered:
                    self.ready.append(later)

    def work_ended(self, command: Command, error: Error | None) -> None:
        command.working = False
        if command.failure is not None:
            self.end(command)
        elif error is not None:
            self.fail([command], error)
        elif not command.blockers:  # a driver may report out of order
            self.end(command)

    def fail(self, commands: Sequence[Command], error: Error, observed: bool = False) -> Failure:
        """Fail unfinished commands with one cause, and everything that depends on them."""
        failure = Failure(error, commands[0], self.unobserved)
        if observed:
            failure.observe(caused_by_user=True)
        else:
            self._failed(failure)
        if self._spreads == "context" and commands[0].kind is not None:
            commands = [*commands, *(other for other in self.pending if other.lane)]
        self._spread(commands, failure)
        return failure

    def end(self, command: Command) -> None:
        """Give a command whose work is over its final status."""
        command.done = True
        command.ended_ns = command.ended_ns or monotonic_ns()
        if command.on_end is not None:
            command.on_end(command)
            self.garbage.append(command.on_end)
            command.on_end = None
        failure = command.failure
        self.set_status(command, command.code or failure.error.code if failure else COMPLETE)
        if self._instruments:
            self._instruments.on_command.command_done(command)
        if command.operation is not None:
            self.garbage.append(command.operation)
            command.operation = command.job = None
        if command.waiters:
            self.wake_waiters(command)
        if failure or self._overtakes_callbacks or not command.open_calls:
            self._release(command)

    def callbacks_finished(self, command: Command) -> None:
        if command.done:
            self.wake_waiters(command)
            if not command.released:
                self._release(command)

    def wake_waiters(self, command: Command) -> None:
        waiters, command.waiters = command.waiters, None
        for waiter in waiters or ():
            waiter.wake()

    def _spread(self, commands: Sequence[Command], failure: Failure) -> None:
        inherited_code = self._choices.dependent_code(failure)
        doomed: deque[Command] = deque()

        def condemn(victims: Sequence[Command]) -> None:
            for victim in victims:
                if victim.failure is None and not victim.done:
                    first = victim.serial == failure.origin
                    victim.code = failure.error.code if first else inherited_code
                    victim.failure = failure  # last: a status query takes no lock
                    doomed.append(victim)

        condemn(commands)
        while doomed:
            command = doomed.popleft()
            if command.lane is not None:
                if self._after_failure != "unusable":
                    command.lane.forget_observed()
                command.lane.note_failure(command, failure)
            condemn(command.dependents or ())
            if self._spreads != "wait_list":
                condemn(command.followers or ())
            if not command.working:
                self.end(command)
            elif command.job is not None:
                command.job.cancel()
            elif command.executor is not None:
                command.executor.stop(command)

    def _release(self, command: Command) -> None:
        command.released = True
        del self.pending[command]
        if command.lane is not None:
            command.lane.release(command)
        if command.followers:
            # One that failed early may have stood between its followers and older commands.
            older = [c for c in command.follows or () if not c.released] if command.failure else ()
            for later in command.followers:
                if not later.done:
                    for earlier in older:
                        self._follow(earlier, later)
                    self._unblock(later, command.ahead and later.executor is command.executor)
        if command.dependents:
            for later in command.dependents:
                self._unblock(later, command.ahead and later.executor is command.executor)
        command.waits_on = command.dependents = command.follows = command.followers = None

    def _follow(self, earlier: Command, later: Command) -> None:
        earlier.followers = _appended(earlier.followers, later)
        later.follows = _appended(later.follows, earlier)
        self._block(earlier, later)

    def _block(self, earlier: Command, later: Command) -> None:
        later.blockers += 1
        if earlier.ahead and later.executor is earlier.executor:
            later.covered += 1

    def _unblock(self, command: Command, was_covered: bool) -> None:
        if command.failure is not None:
            return
        command.blockers -= 1
        if not was_covered:
            if command.blockers == command.covered:
                self.ready.append(command)
            return
        command.covered -= 1
        if not command.blockers and command.status == SUBMITTED:
            command.started_ns = command.started_ns or monotonic_ns()
            self.set_status(command, RUNNING)
            if not command.working:
                self.endings.append(command)


def _appended(commands: list[Command] | None, command: Command) -> list[Command]:
    # Most commands have no edges; leaving their lists unmade spares the collector.
    if commands is None:
        return [command]
    commands.append(command)
    return commands
