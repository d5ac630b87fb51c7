"""One run of a scenario, in a trio loop of its own with a virtual clock."""

from __future__ import annotations

import gc
import inspect
import math
import os
import threading
import traceback
from collections.abc import Awaitable, Callable, Sequence

import trio
import trio.testing

from aiocl._explore.director import Director, Strategy
from aiocl._explore.plan import Plan
from aiocl._explore.record import Record
from aiocl._explore.task_order import TaskOrder
from aiocl._explore.timeout import TrialTimeout
from aiocl._host import Context, open_context, view_of
from aiocl._model import Checks, Device, HangError, format_site, invalid

Scenario = Callable[[Context], Awaitable[object]]

# A run has hung if its tasks take this many steps while nothing happens in the context. The first
# limit applies while the context has unfinished work.
MAX_STEPS_STUCK = 10_000
MAX_STEPS = 100_000
GRACE_SECONDS = 0.02  # All tasks must stay blocked for this long before that counts as a hang.

_OWN_READERS = 2  # Trio always reads its wakeup socket, and the scheduler its descriptor.
_LIBRARIES = (
    os.path.dirname(trio.__file__) + os.sep,
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
)


class Trial:
    """Making one runs the scenario. Afterwards, `plan` has the decisions that were made."""

    def __init__(
        self,
        scenario: Scenario,
        devices: Sequence[Device],
        check: bool | Checks | None,
        plan: Plan,
        strategy: Strategy,
        timeout: TrialTimeout,
    ) -> None:
        self.plan = plan.only(plan.fields)
        self.record = Record()
        self.error: BaseException | None = None
        self._check = check
        self._is_async = True
        self._timeout = timeout
        self._clock = trio.testing.MockClock()
        self._task_order = task_order = TaskOrder(self._clock)
        self.director = Director(strategy, task_order, self.record)
        task_order.first_among, task_order.on_step = self.director.first_among, self._count_step
        self._scope = trio.CancelScope()
        self._hang: HangError | None = None
        self._last_progress = self._idle_steps = 0
        self._threads = set(threading.enumerate())

        # A garbage collection can set off destructor callbacks, at a moment that no plan records.
        collecting = gc.isenabled()
        gc.disable()
        timeout.watched = self
        try:
            trio.run(self._main, scenario, devices, clock=self._clock)
        finally:
            timeout.watched = None
            if collecting:
                gc.enable()
        if isinstance(self.error, KeyboardInterrupt):
            raise self.error
        if not self._is_async:
            raise invalid("a scenario is an async function that takes a context")
        self.error = self._hang or self.error
        self.plan = self.plan.with_decisions(self.record.decisions)

    @property
    def symptom(self) -> object:
        error = self.error
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if error is None:
            return None
        frames = [(f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__)]
        own = [site for site in frames if not site[0].startswith(_LIBRARIES)]
        return type(error), None if isinstance(error, HangError) else own[-1:]

    def progress(self) -> int:
        return self.director.progress

    def interrupt(self) -> None:
        if trio.lowlevel.in_trio_task() and not trio.lowlevel.currently_ki_protected():
            self._hang = self._hang or self._describe_hang(self._overdue_reason())
            raise self._hang

    async def _main(self, scenario: Scenario, devices: Sequence[Device]) -> None:
        try:
            async with trio.open_nursery() as nursery:
                trio.lowlevel.add_instrument(self._task_order)
                nursery.start_soon(self._play, scenario, devices, nursery, name="scenario")
                await self._supervise()
        except BaseExceptionGroup as group:  # `_play` catches all else, so this is Ctrl-C.
            self.error = group.exceptions[0]

    async def _play(
        self, scenario: Scenario, devices: Sequence[Device], nursery: trio.Nursery
    ) -> None:
        with self._scope:
            try:
                async with open_context(
                    devices,
                    semantics=self.plan.semantics(),
                    workers=1,
                    check=self._check,
                ) as context:
                    self._task_order.view = view_of(context)
                    self.director.direct(view_of(context))
                    started = scenario(context)
                    self._is_async = inspect.isawaitable(started)
                    if self._is_async:
                        await started
            except BaseException as error:
                self.error = error
        nursery.cancel_scope.cancel()

    async def _supervise(self) -> None:
        """Whenever every task is blocked: let time pass, or else declare a hang."""
        clock, task_order = self._clock, self._task_order
        while True:
            await trio.testing.wait_all_tasks_blocked()
            if not task_order.is_quiet():
                continue
            statistics = trio.lowlevel.current_statistics()
            if self._timeout.overdue is self and self._hang is None:
                self._give_up(self._overdue_reason())
            elif self._awaits_the_outside(statistics):
                clock.rate = 1
                await trio.sleep(0.001)
                clock.rate = 0
            elif statistics.seconds_to_next_deadline < math.inf:
                clock.jump(max(statistics.seconds_to_next_deadline, 0) + 1e-9)
            else:
                steps = task_order.host_steps
                await trio.testing.wait_all_tasks_blocked(GRACE_SECONDS)
                if task_order.is_quiet() and task_order.host_steps == steps:
                    self._give_up("every task is blocked")

    def _awaits_the_outside(self, statistics: trio.lowlevel.RunStatistics) -> bool:
        """Whether a kernel, a thread or a descriptor may yet wake a task."""
        view, io = self._task_order.view, statistics.io_statistics
        if view and any(command.job for command in view.pending()):
            return True
        threads = set(threading.enumerate()) - self._threads
        return bool(
            trio.to_thread.current_default_thread_limiter().borrowed_tokens
            or any(not thread.name.startswith("Trio thread") for thread in threads)
            or io.tasks_waiting_read + io.tasks_waiting_write > _OWN_READERS
        )

    def _count_step(self) -> None:
        if self.director.progress != self._last_progress:
            self._last_progress, self._idle_steps = self.director.progress, 0
        self._idle_steps += 1
        is_stuck = self._task_order.view and self._task_order.view.has_pending()
        if self._idle_steps % (MAX_STEPS_STUCK if is_stuck else MAX_STEPS) == 0:
            self._give_up(f"its tasks took {self._idle_steps:,} steps in which nothing happened")
        elif self._timeout.overdue is self and self._hang is None:
            self._give_up(self._overdue_reason())

    def _overdue_reason(self) -> str:
        return f"nothing happened for {self._timeout.seconds:g} seconds"

    def _give_up(self, reason: str) -> None:
        self._hang = self._hang or self._describe_hang(reason)
        if self._scope.cancel_called:  # The tasks that are left have shielded themselves.
            self._task_order.raise_in_tasks(self._hang)
        self._scope.cancel()

    def _describe_hang(self, reason: str) -> HangError:
        lines = [f"the run can make no progress: {reason}"]
        if self._task_order.view is not None:
            lines += self._task_order.view.explain("the end of the run").splitlines()
        for task in self._task_order.host_tasks()[:5]:
            sites = [(frame.f_code.co_filename, n) for frame, n in task.iter_await_frames()]
            if own := [site for site in sites if not site[0].startswith(_LIBRARIES)]:
                lines.append(f"the task `{task.name}` is at {format_site(own[-1])}")
        return HangError("\n  ".join(lines))
