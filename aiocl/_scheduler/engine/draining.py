"""Waiting until a block's work is done, and failing the work that never can be.

A context simply waits until it is idle. Whatever is left then can never end. A scope cannot do the
same, because other scopes may keep the context busy for ever. So it follows what its own work waits
for until it finds a *mover*, something that can get on by itself, and sleeps until that has ended.
"""

import itertools
from collections import deque
from collections.abc import Iterable, Sequence

from aiocl._model import CommandCancelled, HangError
from aiocl._scheduler.engine.hangs import explain_close
from aiocl._scheduler.engine.lock import transaction
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.engine.waits import sleep_while, wait_until_idle
from aiocl._scheduler.graph import (
    Call,
    CallKind,
    Command,
    CommandKind,
    ScopeState,
    Work,
    blockers_of,
    current_call,
)
from aiocl._scheduler.waiters import waiter_type


async def drain(scheduler: Scheduler, scope: ScopeState, hangs: list[HangError]) -> None:
    """Wait for the work of a scope and of those inside it. Each hang is added to `hangs`."""
    if scope.parent is not None:
        kind = waiter_type()
        search = _Search(scheduler, scope, hangs, kind.blocks_thread)
        await sleep_while(scheduler, kind, search.obstacles)
        return
    while True:
        await wait_until_idle(scheduler)
        scheduler.check_whole()
        if not _unstick(scheduler, hangs):
            return


@transaction
def _unstick(scheduler: Scheduler, hangs: list[HangError]) -> bool:
    """Do the next thing that could get an idle context moving. False if it has no work left."""
    if not scheduler.is_idle() or scheduler.calls.at_next_wait:
        return True
    pending = _unfinished(scheduler.graph.pending)
    return _flush(scheduler, pending) or _give_up(scheduler, scheduler.root, pending, hangs)


def _unfinished(work: Iterable[Work]) -> list[Command]:
    return [one for one in work if isinstance(one, Command) and not (one.done or one.failure)]


def _flush(scheduler: Scheduler, commands: Iterable[Command]) -> bool:
    unflushed = dict.fromkeys(one.queue for one in commands if one.queue and one.queue.unflushed)
    for queue in unflushed:
        scheduler.graph.flush(queue)
    return bool(unflushed)


def _give_up(
    scheduler: Scheduler, scope: ScopeState, stuck: list[Command], hangs: list[HangError]
) -> bool:
    """Fail the commands at the root of a hang. False if there is none to fail."""
    user_events = [command for command in stuck if command.kind is CommandKind.USER_EVENT]
    awaited = list(filter(_is_awaited, user_events))
    if not awaited and len(user_events) == len(stuck):
        for event in user_events:  # Their callbacks are still owed a call.
            scheduler.graph.withdraw(event, CommandCancelled(f"{event} was never set"))
        return bool(user_events)
    hangs.append(HangError(explain_close(scheduler, scope)))
    for command in awaited or stuck:
        scheduler.graph.withdraw(command, hangs[-1])
    return True


def _is_awaited(event: Command) -> bool:
    return bool(event.sleepers) or any(not later.done for later in event.dependents or ())


class _Search:
    """Finds what the end of a scope has to wait for next. Use it under the lock."""

    def __init__(
        self, scheduler: Scheduler, scope: ScopeState, hangs: list[HangError], blocks_thread: bool
    ) -> None:
        self._scheduler = scheduler
        self._scope = scope
        self._hangs = hangs
        self._blocks_thread = blocks_thread
        # Each search goes on where the last one stopped, or a long chain would take quadratic time.
        self._ahead: deque[Work] = deque()
        self._passed: list[Work] = []  # What lay between the first of those and its last mover.
        self._has_user_events = False

    def obstacles(self) -> Sequence[Work]:
        """A piece of the scope's work and a mover that it needs; or nothing, if none is left."""
        scheduler, scope = self._scheduler, self._scope
        scope.is_ending = True
        while not (found := self._go_on({})) and not scheduler.closed:
            if not (own := list(filter(self._matters, scope.all_work()))):
                break
            stuck = _unfinished(own)
            _flush(scheduler, stuck)
            self._has_user_events = any(one.kind is CommandKind.USER_EVENT for one in stuck)
            self._ahead, needed = deque(own), dict[Work, None]()
            if found := self._go_on(needed):
                break
            # A callback of an outer scope may still set one of this scope's user events.
            if mover := self._first_mover(self._code_of(list(scope.outwards())[1:]), {}):
                return own[0], mover
            # If only other scopes' user events hold the work back, those scopes will fail them.
            gates = [one for one in _unfinished(needed) if one.kind is CommandKind.USER_EVENT]
            if gates and not any(map(self._is_own, gates)):
                return own[0], gates[0]
            if call := next(filter(self._is_shut_out, own), None):
                message = f"a plain `with` blocks the event loop that {call} needs"
                self._hangs.append(HangError(f"{message}: use `async with` for {scope}"))
                break
            if not _give_up(scheduler, scope, stuck, self._hangs):
                break
        return found

    def _is_own(self, work: Work) -> bool:
        return work.scope is self._scope or self._scope in work.scope.outwards()

    def _matters(self, work: Work) -> bool:
        """A user event does not, unless something waits for it or is to be told of its end."""
        if isinstance(work, Command) and work.kind is CommandKind.USER_EVENT:
            return _is_awaited(work) or work in self._scheduler.calls.registered
        return True

    def _go_on(self, seen: dict[Work, None]) -> Sequence[Work]:
        while self._ahead and not self._scheduler.closed:
            own = self._ahead[0]
            if own in own.scope.work and (mover := self._mover_for(own, seen)):
                return (own,) if mover is own else (own, mover)
            self._ahead.popleft()
            self._passed.clear()
        return ()

    def _mover_for(self, own: Work, seen: dict[Work, None]) -> Work | None:
        passed = self._passed
        while True:
            start, known = passed.pop() if passed else own, len(seen)
            if start in start.scope.work and (mover := self._first_mover([start], seen)):
                newly_seen = list(itertools.islice(reversed(seen), len(seen) - known))
                # A command needs the same commands until it ends, but a call may end its wait.
                if all(isinstance(work, Command) for work in newly_seen[1:]):
                    passed += reversed(newly_seen[1:])
                return mover
            if start is own:
                return None

    def _code_of(self, scopes: Iterable[ScopeState]) -> list[Work]:
        """Their work that is the user's code or leads to some, and so could set a user event."""
        return [
            work
            for scope in scopes
            for work in scope.work
            if not isinstance(work, Command)
            or isinstance(work.operation, Call)
            or work in self._scheduler.calls.registered
        ]

    def _first_mover(self, starts: Iterable[Work], seen: dict[Work, None]) -> Work | None:
        unvisited = list(starts)
        while unvisited:
            if (work := unvisited.pop()) not in seen:
                seen[work] = None
                if (needed := self._needed_by(work)) is None:
                    return work
                unvisited += needed
        return None

    def _needed_by(self, work: Work) -> Sequence[Work] | None:
        """What it cannot get on without, or None if it is a mover."""
        if isinstance(work, Call):
            return self._needed_by_call(work)
        assert isinstance(work, Command)
        if not (work.done or self._has_user_events or self._is_own(work)):
            return None  # If it is stuck, that is for its own scope to find.
        if work.done:
            calls = work.scope.heir().work if work.open_calls else ()
            return [call for call in calls if isinstance(call, Call) and call.command is work]
        if work.kind is CommandKind.USER_EVENT:
            if self._is_own(work):
                return ()
            # Another scope's block may set its events until it ends, and after that its callbacks.
            setters = dict.fromkeys((*work.scope.inwards(), *work.scope.outwards()))
            return self._code_of(setters) if work.scope.is_ending else None
        if isinstance(work.operation, Call):
            return blockers_of(work) or [work.operation]
        return blockers_of(work) or None

    def _needed_by_call(self, call: Call) -> Sequence[Work] | None:
        if call is current_call() or self._is_shut_out(call):
            return ()
        if call.blocked_on:
            return [work for work in call.blocked_on if isinstance(work, Work)]
        turn = self._scheduler.calls.turns.get(call.scope)
        waits_its_turn = not call.is_running and call.kind is not CallKind.FUNCTION
        return [turn] if waits_its_turn and turn is not None and turn.blocked_on else None

    def _is_shut_out(self, work: Work) -> bool:
        """Whether it is a call that needs the event loop which this very wait blocks."""
        adapter = self._scheduler.adapter
        return self._blocks_thread and isinstance(work, Call) and adapter.needs_this_thread(work)
