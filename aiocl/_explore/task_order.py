"""Makes the order of trio's tasks a director's choice, where trio would toss a coin.

Tasks run in rounds, as under trio: those that are runnable when a round begins each take one step.
Trio has no hook for the order, so each task's coroutine is wrapped in a `_Gate`. If trio resumes a
task out of turn, its gate puts it to sleep again until its turn comes.

The scheduler's own tasks go first in each round. All other tasks are called host tasks.

The gates rely on things that trio does not document: that a task's `coro` can be replaced, what a
coroutine yields to trio and is sent back, and the `abort_func` of such a request. That is why
pyproject.toml has an upper bound on trio. Run tests/lab under a new release before raising it.
"""

from __future__ import annotations

import functools
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import outcome
import trio
import trio.testing
from trio.lowlevel import Abort, Task, cancel_shielded_checkpoint, wait_task_rescheduled

from aiocl._explore.director import MOST_TASK_HOLDS, SCHEDULER_TASK, TASK_WINDOW

SECONDS_A_STEP = 50e-6  # The virtual clock must move, or a busy loop would never time out.

FirstAmong = Callable[[Sequence[str], Sequence[str], Callable[[int], str]], int]


class TaskOrder(trio.abc.Instrument):
    """Orders the tasks that are spawned once it is added. It implements `HostSteps`."""

    most_holds = MOST_TASK_HOLDS
    first_among: FirstAmong

    def __init__(
        self, clock: trio.testing.MockClock, is_in_blocking_wait: Callable[[], bool]
    ) -> None:
        self.host_steps = self._steps_announced = 0
        self.on_step: Callable[[], None] = lambda: None
        self._clock = clock
        self._is_in_blocking_wait = is_in_blocking_wait
        self._gates: dict[Task, _Gate] = {}
        self._hosts_spawned = self._spawned = self._rounds = 0
        self._next_round: list[_Gate] = []
        self._round: deque[_Gate] = deque()
        self._runnable_hosts = 0  # This includes the one that is taking its step.
        self._stepped_this_turn = False

    def is_quiet(self) -> bool:
        """Whether no task is runnable, and none has run in this turn of the loop."""
        return not (self._stepped_this_turn or self._round or self._next_round)

    def host_tasks(self) -> list[Task]:
        return [task for task, gate in self._gates.items() if gate.name]

    def timers(self) -> list[tuple[float, float]]:
        return [gate.timer for gate in self._gates.values()]

    def raise_in_tasks(self, error: Exception) -> None:
        for gate in self._gates.values():
            if gate.name:
                gate.interrupt(error)

    def can_act(self) -> bool:
        return self._runnable_hosts > 0 and not self._is_in_blocking_wait()

    def begin_hold(self) -> Callable[[], bool]:
        steps = self.host_steps
        return lambda: self.host_steps == steps

    def task_spawned(self, task: Task) -> None:
        is_host = task.name != SCHEDULER_TASK
        name = f"t{self._hosts_spawned}" if is_host else ""
        self._hosts_spawned += is_host
        self._spawned += 1
        gate = self._gates[task] = _Gate(self, task, name, self._spawned)
        task.coro = gate  # type: ignore[assignment]

    def task_scheduled(self, task: Task) -> None:
        gate = self._gates.get(task)
        if gate is not None and not gate.is_runnable:
            gate.is_runnable = True
            self._runnable_hosts += bool(gate.name)
            self._next_round.append(gate)

    def task_exited(self, task: Task) -> None:
        if (gate := self._gates.pop(task, None)) is not None:
            task.coro = gate.coroutine

    def after_io_wait(self, timeout: float) -> None:
        self._stepped_this_turn = False

    def after_task_step(self, task: Task) -> None:
        if self._steps_announced != self.host_steps:
            self._steps_announced = self.host_steps
            self.on_step()

    def admits(self, gate: _Gate) -> bool:
        # Allow one step in each turn of the loop, so that every replay polls at the same points.
        if self._stepped_this_turn:
            return False
        if not self._round:
            self._begin_round()
        return self._round[0] is gate

    def wake_next(self) -> _Gate | None:
        """See to it that the task whose turn is next gets resumed, and return it."""
        waiting = self._round or self._next_round
        if not waiting:
            return None
        waiting[0].wake()
        return waiting[0]

    def step_taken(self, gate: _Gate) -> None:
        self._round.popleft()
        self._stepped_this_turn = True
        if gate.name:
            self._runnable_hosts -= 1
            self.host_steps += 1
        self._clock.jump(SECONDS_A_STEP)
        self.wake_next()

    def _begin_round(self) -> None:
        gates, self._next_round = sorted(self._next_round, key=lambda gate: gate.number), []
        self._round += (gate for gate in gates if not gate.name)
        hosts = deque(gate for gate in gates if gate.name)
        self._rounds += len(hosts) > 1
        while len(hosts) > 1:
            among = [hosts[index] for index in range(min(len(hosts), TASK_WINDOW))]
            actors = [gate.name for gate in among]
            names = [f"{self._rounds}.{len(hosts)}", *actors[1:]]
            index = self.first_among(names, actors, functools.partial(_overtaking, among))
            self._round.append(among[index])
            del hosts[index]
        self._round += hosts


class _Gate:
    """Stands in for a task's coroutine, and keeps what it is sent until the task's turn."""

    def __init__(self, task_order: TaskOrder, task: Task, name: str, number: int) -> None:
        self.task = task
        self.coroutine: Any = task.coro
        self.name = name  # It is empty for one of the scheduler's tasks.
        self.number = number
        self.is_runnable = False
        self.timer = math.inf, 0.0
        """The deadline of its latest wait, and when that began."""
        self._task_order = task_order
        self._kept: list[Callable[[], object]] = []
        self._is_asleep = False
        self._last_request: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.coroutine, name)

    def send(self, value: object) -> object:
        return self._resume(self.coroutine.send, value)

    def throw(self, error: BaseException) -> object:
        """Trio calls this if the task has awaited something of another library's."""
        return self._resume(self.coroutine.throw, error)

    def _resume(self, method: Callable[[Any], object], value: object) -> object:
        if not self._kept:
            self._kept.append(functools.partial(method, value))
        if not self._task_order.admits(self):
            if self._task_order.wake_next() is self:
                return _request(cancel_shielded_checkpoint())
            self._is_asleep = True
            return _request(wait_task_rescheduled(lambda _: Abort.FAILED))
        self.is_runnable = False
        try:
            self._last_request = self._kept.pop()()
            self.timer = trio.current_effective_deadline(), trio.current_time()
            return self._last_request
        finally:
            self._task_order.step_taken(self)

    def interrupt(self, error: Exception) -> None:
        """Raise `error` where the task waits, like a cancellation that ignores shields."""
        failure = outcome.Error(error)
        abort = getattr(self._last_request, "abort_func", None)
        if self.is_runnable:
            if abort is None:  # It is at a plain checkpoint, so there is no result to lose.
                self._kept[:] = [functools.partial(self.coroutine.send, failure)]
        elif abort is not None and abort(failure.unwrap) is Abort.SUCCEEDED:
            trio.lowlevel.reschedule(self.task, failure)

    def wake(self) -> None:
        if self._is_asleep:
            self._is_asleep = False
            trio.lowlevel.reschedule(self.task)


def _request(trap: Any) -> object:
    """What awaiting `trap` would yield to trio."""
    request = trap.send(None)
    trap.close()
    return request


def _overtaking(gates: Sequence[_Gate], index: int) -> str:
    chosen, passed = (gate.task.name.rpartition(".")[2] for gate in (gates[index], gates[0]))
    which = "an older" if chosen == passed else "the task"
    return f"the task `{chosen}` runs before {which} `{passed}`"
