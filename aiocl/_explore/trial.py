"""One run of a scenario, in an event loop of its own with a virtual clock.

This is the part that is the same under trio and asyncio, above all the rules for a hang.
"""

from __future__ import annotations

import gc
import inspect
import os
import traceback
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence

import trio

from aiocl._explore.director import Director, HostSteps, Strategy
from aiocl._explore.outside import Activity, Outside
from aiocl._explore.plan import Loop, Plan
from aiocl._explore.record import Record
from aiocl._explore.timeout import TrialTimeout
from aiocl._host import Context, open_context, view_of
from aiocl._model import (
    Checks,
    Device,
    Error,
    ErrorCode,
    HangError,
    Site,
    format_site,
    invalid,
    site_of_frames,
)
from aiocl._tools import ContextView

Scenario = Callable[[Context], Awaitable[object]]
Play = Callable[[], Coroutine[None, None, None]]
Timer = tuple[float, float]
"""When it is due and when it was set, by the loop's clock."""

# A run has hung if its tasks take this many steps while nothing happens in the context. The first
# limit applies while the context has unfinished work.
MAX_STEPS_STUCK = 10_000
MAX_STEPS = 100_000
LONG_SLEEP_STEPS = 100  # A timer that outlasts this many steps is not what drives them.
GRACE_SECONDS = 0.02  # All tasks must stay blocked for this long before that counts as a hang.
LOOK_SECONDS = 0.001  # This often, a run that waits for the outside world looks at the time.
MAX_TASKS_SHOWN = 5

_FOLDERS = {
    "trio": os.path.join(os.path.dirname(trio.__file__), ""),
    "asyncio": os.path.join(os.path.dirname(os.__file__), "asyncio", ""),
}
_LIBRARIES = (*_FOLDERS.values(), os.path.dirname(os.path.dirname(__file__)) + os.sep)


class WrongLoopError(Error):
    """The scenario used one event loop's functions under the other. That is no bug of order."""

    code = ErrorCode.INVALID_VALUE


class Trial(ABC):
    """After `run`, `error` is the failure, if any, and `plan` has the decisions that were made."""

    def __init__(
        self, plan: Plan, strategy: Strategy, timeout: TrialTimeout, host: HostSteps
    ) -> None:
        self.plan = plan.only(plan.fields)
        self.record = Record()
        self.director = Director(strategy, host, self.record)
        self.error: BaseException | None = None
        self._timeout = timeout
        self._view: ContextView | None = None
        self._is_async = True
        self._hang: HangError | None = None
        self._last_progress = self._idle_steps = 0
        self._idle_since = 0.0
        self._outside = Outside()

    def run(
        self, scenario: Scenario, devices: Sequence[Device], check: bool | Checks | None
    ) -> None:
        # A garbage collection can set off destructor callbacks, at a moment that no plan records.
        collecting = gc.isenabled()
        gc.disable()
        self._timeout.watched = self
        try:
            self._run_loop(lambda: self._play(scenario, devices, check))
        finally:
            self._timeout.watched = None
            if collecting:
                gc.enable()
        if isinstance(self.error, KeyboardInterrupt):
            raise self.error
        if not self._is_async:
            raise invalid("a scenario is an async function that takes a context")
        if self.error is not None:
            _check_loop(self.plan.loop, self.error)
        self.error = self._hang or self.error
        self.plan = self.plan.with_decisions(self.record.decisions)

    @property
    def symptom(self) -> object:
        if self.error is None:
            return None
        error = _first_leaf(self.error)
        own = _outside_libraries(_traceback_sites(error))
        return type(error), None if isinstance(error, HangError) else own[-1:]

    def progress(self) -> int:
        return self.director.progress

    def interrupt(self) -> None:
        if self._can_raise_here():
            self._hang = self._hang or self._describe_hang(self._overdue_reason())
            raise self._hang

    # What differs between the loops

    @abstractmethod
    def _run_loop(self, play: Play) -> None:
        """Await `play` in a task called "scenario", and return once every task has ended."""

    @abstractmethod
    def _cancel(self, hang: HangError) -> None:
        """Cancel the scenario. If that was tried before, raise `hang` in the remaining tasks."""

    @abstractmethod
    def _can_raise_here(self) -> bool:
        """Whether a signal handler may raise now, without harm to the loop itself."""

    @abstractmethod
    def _task_stacks(self) -> Iterable[tuple[str, Sequence[Site]]]:
        """The name of each of the scenario's tasks, and where it waits, outermost frame first."""

    @abstractmethod
    def _now(self) -> float:
        """The time on the loop's clock."""

    @abstractmethod
    def _timers(self) -> Iterable[Timer]:
        """The sleeps and timeouts that have yet to end."""

    # What they share

    async def _play(
        self, scenario: Scenario, devices: Sequence[Device], check: bool | Checks | None
    ) -> None:
        semantics = self.plan.semantics()
        try:
            async with open_context(devices, semantics=semantics, workers=1, check=check) as ctx:
                self._view = view_of(ctx)
                self.director.direct(self._view)
                started = scenario(ctx)
                self._is_async = inspect.isawaitable(started)
                if self._is_async:
                    await started
        except BaseException as error:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        if self.error is None or isinstance(error, KeyboardInterrupt):
            self.error = error

    def _is_in_blocking_wait(self) -> bool:
        return self._view is not None and any(wait.blocks_thread for wait in self._view.waits())

    def _outside_activity(self) -> Activity:
        """Whether a kernel, a thread or another context may yet wake a task."""
        if self._view and any(command.job for command in self._view.pending()):
            return Activity.BUSY
        return self._outside.look()

    def _count_step(self) -> None:
        if self.director.progress != self._last_progress:
            self._last_progress, self._idle_steps = self.director.progress, 0
            self._idle_since = self._now()
        self._idle_steps += 1
        is_stuck = self._idle_steps % MAX_STEPS_STUCK == 0 and self._is_stuck()
        if is_stuck or self._idle_steps % MAX_STEPS == 0:
            self._give_up(f"its tasks took {self._idle_steps:,} steps in which nothing happened")
        else:
            self._give_up_if_overdue()

    def _is_stuck(self) -> bool:
        """Whether work is pending, and no long sleep will end in time to do something about it."""
        if not (self._view and self._view.has_pending()):
            return False
        pace = (self._now() - self._idle_since) / self._idle_steps
        return not any(
            due - began > pace * LONG_SLEEP_STEPS and due < self._idle_since + pace * MAX_STEPS
            for due, began in self._timers()
        )

    def _give_up_if_overdue(self) -> bool:
        if self._timeout.overdue is not self:
            return False
        self._timeout.overdue = None  # It is set again if giving up once does not help.
        self._give_up(self._overdue_reason())
        return True

    def _overdue_reason(self) -> str:
        return f"nothing happened for {self._timeout.seconds:g} seconds"

    def _give_up(self, reason: str) -> None:
        self._hang = self._hang or self._describe_hang(reason)
        self._cancel(self._hang)

    def _describe_hang(self, reason: str) -> HangError:
        return HangError("\n  ".join([f"the run can make no progress: {reason}", *self._waits()]))

    def _waits(self) -> list[str]:
        lines = []
        if self._view is not None:
            lines += self._view.explain("the end of the run").splitlines()
            lines += self._view.explain_calls()
        places = [
            f"the task `{name}` is at {format_site(site_of_frames(reversed(own)))}"
            for name, stack in self._task_stacks()
            if (own := _outside_libraries(stack))
        ]
        return lines + places[:MAX_TASKS_SHOWN]


def _check_loop(loop: Loop, failure: BaseException) -> None:
    """The other loop's functions fail where they look for it, or yield what this one refuses."""
    other, error = "asyncio" if loop == "trio" else "trio", _first_leaf(failure)
    if not isinstance(error, RuntimeError | AttributeError | TypeError):
        return
    is_in_other = any(file.startswith(_FOLDERS[other]) for file, _ in _traceback_sites(error)[-1:])
    # `asyncio.get_running_loop` is written in C, and so has no frame.
    if is_in_other or (other == "asyncio" and str(error) == "no running event loop"):
        raise WrongLoopError(
            f'the scenario uses {other}, but was run under {loop}: explore it with loop="{other}"'
        ) from failure


def _first_leaf(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def summary(error: BaseException) -> str:
    error = _first_leaf(error)
    name = type(error).__name__
    return f"{name}: {error}" if str(error) else name


def _traceback_sites(error: BaseException) -> list[Site]:
    return [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]


def _outside_libraries(sites: Iterable[Site]) -> list[Site]:
    return [site for site in sites if not site[0].startswith(_LIBRARIES)]
