"""When each callback becomes due, and who is to run it."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from aiocl._model import Allocation, Site
from aiocl._scheduler.graph.call import Call, CallKind, current_call
from aiocl._scheduler.graph.choices import Choices
from aiocl._scheduler.graph.command import Command
from aiocl._scheduler.graph.scope_state import ScopeState

# A callback can set off others inside itself. Past this depth they go to a runner instead, before
# the stack runs out.
MAX_NESTING = 16
MAX_DROPPED = 5


class DroppedCall(NamedTuple):
    """A callback that the semantics never call. That of a refused build has no command."""

    site: Site
    command: Command | None = None
    trigger: int = 0


class Calls:
    """Where each call stands, from being added until it returns. Use it under the lock.

    A call that is due waits in one of four lines, which differ in who takes from them. A *runner*
    is a task or thread that exists to run calls.
    """

    def __init__(self, choices: Choices, delay: Callable[[float, Callable[[], None]], None]):
        self._choices = choices
        self._semantics = choices.semantics
        self._delay = delay
        self._delayed: deque[Call] = deque()
        self.registered: dict[Command, list[Call]] = {}
        """Callbacks whose command has yet to reach their status."""
        self.destructors: dict[Allocation, list[Call]] = {}
        """Buffers' destructor callbacks that are not yet due."""
        self.at_close: dict[ScopeState, list[Call]] = {}
        """Those of the context and its scopes."""
        self.in_turn: dict[ScopeState, deque[Call]] = {}
        """For a runner, each once the one before it in its scope has returned or begun to wait."""
        self._round: deque[ScopeState] = deque()  # Those of these scopes that have no turn.
        self.at_once: deque[Call] = deque()
        """For a runner, whatever else is running."""
        self.here: deque[Call] = deque()
        """For the current thread, as soon as it lets go of the lock."""
        self.at_next_wait: deque[Call] = deque()
        """For whichever task or thread next waits for something."""
        self.dropped: deque[DroppedCall] = deque(maxlen=MAX_DROPPED)
        """The latest few, which may explain a hang."""
        self.running: dict[Call, None] = {}
        self.turns: dict[ScopeState, Call] = {}
        """The running callbacks that keep the rest of their scope's `in_turn` waiting."""
        self.blocked = 0
        """How many running calls are asleep in a wait of this context."""
        self.set_off_by_user = True
        """Whether the current change comes from the program's own call, and not from the pump."""

    def register(self, command: Command, call: Call) -> None:
        """Add a callback. One that comes after its status was reached is due at once."""
        if command.state.status > call.trigger:
            self.registered.setdefault(command, []).append(call)
        else:
            lines = {"later": None, "inside_call": self.here, "at_next_wait": self.at_next_wait}
            late = self._semantics.late_callback if call.kind is CallKind.EVENT else "later"
            self.make_due(call, lines[late])

    def status_reached(self, command: Command) -> None:
        """Make those of its registered callbacks due that asked for this status or an earlier."""
        if not command.done and self._choices.holds_early_callbacks:
            return
        status, callbacks = command.state.status, self.registered.pop(command)
        if later := [call for call in callbacks if call.trigger < status]:
            self.registered[command] = later
        reached = [call for call in callbacks if call.trigger >= status]
        thread = self._semantics.callback_thread
        for call in sorted(reached, key=lambda call: -call.trigger):
            if call.kind is CallKind.EVENT and thread == "waiter":
                self.make_due(call, self.at_next_wait)
            elif call.kind is CallKind.EVENT and thread == "trigger" and self.set_off_by_user:
                self.make_due(call, self.here)
            else:
                self.make_due(call)

    def make_due(self, call: Call, line: deque[Call] | None = None) -> None:
        """Put a call in `line` or, by default, in turn for a runner."""
        command = call.command
        if command is not None:
            if call.kind is CallKind.EVENT:
                status = self._choices.callback_status(command, call.trigger)
                if status is None:
                    self.dropped.append(DroppedCall(call.site, command, call.trigger))
                    return
                call.arguments += (command.named_status(status),)
                call.reveals = command.failure if status < 0 else None
            elif call.kind is CallKind.BUILD:
                call.reveals = command.failure
            command.open_calls += 1
            if command.queue is not None:
                command.queue.with_open_calls[command] = None
        call.scope = call.scope.heir()
        call.scope.work[call] = None
        if line is self.here:
            outer = current_call()
            call.depth = outer.depth + 1 if outer else 0
            if call.depth >= MAX_NESTING:
                line, call.depth = None, 0
        if line is not None:
            line.append(call)
        elif self._semantics.callback_delay:
            if not self._delayed:
                self._delay(self._semantics.callback_delay, self._end_delay)
            self._delayed.append(call)
        else:
            self._put_in_turn(call)

    def start_function(self, call: Call) -> None:
        """A host function's command has started."""
        call.scope.work[call] = None
        self.at_once.append(call)

    def _end_delay(self) -> None:
        while self._delayed:
            self._put_in_turn(self._delayed.popleft())

    def _put_in_turn(self, call: Call) -> None:
        if (scope := call.scope) not in self.in_turn:
            self.in_turn[scope] = deque()
            if scope not in self.turns:
                self._round.append(scope)
        self.in_turn[scope].append(call)

    def has_work(self) -> bool:
        """Whether a runner could take a call now."""
        return bool(self.at_once or self._round)

    def take(self, on_thread: bool) -> Call | None:
        """A call for a runner, given `has_work`. None if the chooser lets the host go first."""
        if self.at_once:
            return self.at_once.popleft()
        scope = self._round[0]
        choices, due = self._choices, self.in_turn[scope]
        if on_thread and choices.deterministic and not choices.chooser.lets_callback_start(due):
            return None
        if (call := choices.next_callback(due, True)) is None:
            self._round.rotate(-1)
            return None
        self.turns[self._round.popleft()] = call
        if not due:
            del self.in_turn[scope]
        return call

    def lets_wait_return(self) -> bool:
        """In a deterministic context, whether callbacks on threads have had their turn."""
        if self._semantics.callback_delay:
            return True
        due = [call for scope in self._round for call in self.in_turn[scope]]
        return self._choices.chooser.lets_wait_return(due)

    def take_all(self, line: deque[Call]) -> list[Call]:
        taken = []
        while line:
            call = self._choices.next_callback(line, False)
            assert call is not None
            taken.append(call)
        return taken

    def pass_turn(self, call: Call) -> None:
        """`call` is waiting, so the next callback can begin if the semantics allow it."""
        if self._semantics.callbacks_overlap != "never":
            self.end_turn(call)

    def end_turn(self, call: Call) -> None:
        if self.turns.get(call.scope) is call:
            del self.turns[call.scope]
            if call.scope in self.in_turn:
                self._round.append(call.scope)

    def is_idle(self) -> bool:
        """Whether no call can make progress by itself."""
        return not (self.has_work() or self.here) and len(self.running) == self.blocked
