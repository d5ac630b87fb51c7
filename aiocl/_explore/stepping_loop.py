"""The asyncio loop of a trial, which knows the scenario's steps from the scheduler's own.

It never changes the order of what is ready to run. asyncio promises that callbacks run in the order
in which they were scheduled, and its tasks, locks and queues are built on that. What a director
varies is when news from outside, such as the end of a command, joins that line.
"""

import asyncio
import contextlib
import itertools
from collections.abc import Callable, Sequence
from contextvars import Context

from aiocl._explore.director import MOST_TASK_HOLDS, SCHEDULER_TASK
from aiocl._explore.virtual_loop import Events, Given, VirtualLoop
from aiocl._scheduler import Scheduler

Callback = Callable[..., object]
Scheduled = dict[int, tuple[Callback, Sequence[object]]]


class SteppingLoop(VirtualLoop):
    """It implements `HostSteps`. A step is any callback that is not the scheduler's."""

    most_holds = MOST_TASK_HOLDS
    on_task_step: Callable[[], None]
    on_turn: Callable[[], object]

    def __init__(self, is_in_blocking_wait: Callable[[], bool]) -> None:
        self.is_in_callback = False
        self.pumps = 0
        self._is_in_blocking_wait = is_in_blocking_wait
        self._is_in_host_step = False
        self._host_steps = 0
        self._tickets = itertools.count()
        # A callback that is cancelled never runs, and is forgotten with the rest of its turn.
        self._this_turn: Scheduled = {}
        self._next_turn: Scheduled = {}
        super().__init__()

    def aiocl_pump(self, scheduler: Scheduler) -> "_Pump":
        """A context that is opened on this loop calls this, and then needs no background thread."""
        return _Pump(self, scheduler)

    def awaits_a_descriptor(self) -> bool:
        """The loop always reads its wakeup socket, and each context's pump a descriptor."""
        return self.count_descriptors() > 1 + self.pumps

    def host_is_scheduled(self) -> bool:
        scheduled = [*self._this_turn.values(), *self._next_turn.values()]
        return not all(itertools.starmap(_is_the_schedulers, scheduled))

    def can_act(self) -> bool:
        is_runnable = self._is_in_host_step or self.host_is_scheduled()
        return is_runnable and not self._is_in_blocking_wait()

    def begin_hold(self) -> Callable[[], bool]:
        steps = self._host_steps
        return lambda: self._host_steps == steps

    def call_soon(
        self, callback: Callable[[*Given], object], *args: *Given, context: Context | None = None
    ) -> asyncio.Handle:
        ticket = self._note(callback, args)
        return super().call_soon(self._step, ticket, callback, args, context=context)

    def call_soon_threadsafe(
        self, callback: Callable[[*Given], object], *args: *Given, context: Context | None = None
    ) -> asyncio.Handle:
        ticket = self._note(callback, args)
        return super().call_soon_threadsafe(self._step, ticket, callback, args, context=context)

    def call_at(
        self,
        when: float,
        callback: Callable[[*Given], object],
        *args: *Given,
        context: Context | None = None,
    ) -> asyncio.TimerHandle:
        return super().call_at(
            when, self._step, next(self._tickets), callback, args, context=context
        )

    def _note(self, callback: Callback, args: Sequence[object]) -> int:
        ticket = next(self._tickets)
        self._next_turn[ticket] = callback, args
        return ticket

    def _between_turns(self, has_work: bool) -> Events:
        self._this_turn = {}
        events = super()._between_turns(has_work)
        self.on_turn()
        self._this_turn, self._next_turn = self._next_turn, {}
        return events

    def _step(self, ticket: int, callback: Callback, args: Sequence[object]) -> None:
        self._this_turn.pop(ticket, None)
        self._next_turn.pop(ticket, None)
        self._is_in_host_step = is_host = not _is_the_schedulers(callback, args)
        try:
            self.is_in_callback = True
            callback(*args)
        finally:
            self.is_in_callback = self._is_in_host_step = False
            self._host_steps += is_host
        if is_host and isinstance(getattr(callback, "__self__", None), asyncio.Task):
            self.on_task_step()


class _Pump:
    """One scheduler's pump and timers."""

    def __init__(self, loop: SteppingLoop, scheduler: Scheduler) -> None:
        self._loop = loop
        self._scheduler = scheduler
        loop.add_reader(scheduler.pool.fileno(), self._pump)
        loop.pumps += 1

    def call_later(self, seconds: float, action: Callable[[], None]) -> None:
        self._loop.call_soon_threadsafe(self._start_timer, seconds, action)

    def end(self) -> None:
        self._loop.remove_reader(self._scheduler.pool.fileno())
        self._loop.pumps -= 1

    def _start_timer(self, seconds: float, action: Callable[[], None]) -> None:
        self._loop.call_later(seconds, self._ring, action)

    def _ring(self, action: Callable[[], None]) -> None:
        action()

    def _pump(self) -> None:
        # A failure here breaks the scheduler, whose waits and block then report it.
        with contextlib.suppress(Exception):
            self._scheduler.pump()


def _is_the_schedulers(callback: Callback, args: Sequence[object]) -> bool:
    """A task's step is a method of that task, and its done callbacks are given it."""
    owner = getattr(callback, "__self__", None)
    if isinstance(owner, _Pump) or type(owner).__module__.startswith("aiocl._scheduler."):
        return True
    tasks = (one for one in (owner, *args[:1]) if isinstance(one, asyncio.Task))
    return any(task.get_name() == SCHEDULER_TASK for task in tasks)
