"""A run of a scenario under asyncio."""

import asyncio
import gc
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from aiocl._explore.director import Director, Strategy
from aiocl._explore.numbered_tasks import NumberedTasks, numbering_gathers
from aiocl._explore.outside import Activity, has_other_threads
from aiocl._explore.plan import Plan
from aiocl._explore.stepping_loop import SteppingLoop
from aiocl._explore.thread_calls import ThreadCalls
from aiocl._explore.timeout import TrialTimeout
from aiocl._explore.trial import GRACE_SECONDS, LOOK_SECONDS, Play, Timer, Trial
from aiocl._explore.virtual_loop import Given
from aiocl._model import HangError, Site


class _TrialLoop(SteppingLoop):
    """Has `NumberedTasks` make its tasks and futures, and `ThreadCalls` run its functions."""

    def __init__(self, is_in_blocking_wait: Callable[[], bool]) -> None:
        super().__init__(is_in_blocking_wait)
        self.tasks = NumberedTasks(self)
        self.set_task_factory(self.tasks.make_task)
        self.has_hung = False
        self._has_own_executor = False
        self._wrapped: set[asyncio.Future[Any]] = set()

    def direct_threads(self, director: Director) -> None:
        self.threads = ThreadCalls(self, director)

    def awaits_an_executor(self) -> bool:
        return bool(self.threads.running or (self._wrapped and has_other_threads()))

    def create_future(self) -> asyncio.Future[Any]:
        future = self.tasks.make_future()
        # Nothing else tells a loop that one of its futures stands for that of another thread.
        if sys._getframe(1).f_code is asyncio.wrap_future.__code__:
            self._wrapped.add(future)
            future.add_done_callback(self._wrapped.discard)
        return future

    def set_default_executor(self, executor: Any) -> None:
        super().set_default_executor(executor)
        self._has_own_executor = True

    def run_in_executor(
        self, executor: Any, func: Callable[[*Given], Any], *args: *Given
    ) -> asyncio.Future[Any]:
        if executor is None and not self._has_own_executor:
            return self.threads.start(func, args)
        # The scenario may rely on its own executor's order, for instance if it has one worker.
        return super().run_in_executor(executor, func, *args)

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        """A function whose caller was cancelled must not run on into the next trial."""
        while self.threads.running and not self.has_hung:
            await asyncio.sleep(LOOK_SECONDS)
        if not self.has_hung:
            await super().shutdown_default_executor()


class AsyncioTrial(Trial):
    def __init__(self, plan: Plan, strategy: Strategy, timeout: TrialTimeout) -> None:
        self._loop = loop = _TrialLoop(self._is_in_blocking_wait)
        super().__init__(plan, strategy, timeout, loop)
        loop.direct_threads(self.director)
        loop.on_blocked, loop.on_turn = self._supervise, self._give_up_if_overdue
        loop.on_task_step = self._count_step
        loop.set_exception_handler(self._on_stray_error)
        self._scenario: asyncio.Task[None] | None = None

    def _run_loop(self, play: Play) -> None:
        try:
            # As `asyncio.run` does, this handles Ctrl-C, and cancels the tasks that are left over.
            with numbering_gathers(), asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                try:
                    runner.run(self._main(play))
                except SystemExit as error:  # It must be noted before the cancellation it causes.
                    self._fail(error)
        except BaseException as error:
            self._fail(error)
        self._scenario = None
        # asyncio reports a task's unretrieved exception only when the task is freed.
        if (lost := self._loop.tasks.take_lost_errors()) and self.error is None:
            self._fail(lost[0])
        # That leaves the futures that the scenario made by itself. No collection has run since the
        # trial began, so they are still in the youngest generation.
        gc.collect(0)
        if self.error is None:
            self._loop.set_exception_handler(None)

    async def _main(self, play: Play) -> None:
        self._scenario = asyncio.create_task(play(), name="scenario")
        await self._scenario
        # Ctrl-C cancels this task. That is passed on to `play`, which catches everything.
        if (main := asyncio.current_task()) and main.cancelling():
            raise asyncio.CancelledError

    def _on_stray_error(self, loop: asyncio.AbstractEventLoop, details: dict[str, Any]) -> None:
        """asyncio only logs the exception of a callback, or of a task that nothing awaits."""
        if (error := details.get("exception")) is None:
            loop.default_exception_handler(details)
        elif self.error is None:
            self._fail(error)
            if self._scenario is not None:
                self._scenario.cancel()

    def _supervise(self) -> None:
        """Every task is blocked: let time pass, or else declare a hang."""
        loop = self._loop
        is_busy = loop.awaits_an_executor() or loop.awaits_a_descriptor()
        activity = Activity.BUSY if is_busy else self._outside_activity()
        if activity is Activity.BUSY:
            loop.pass_real_time(LOOK_SECONDS)
        elif activity is Activity.UNSETTLED or loop.wait_for_events(0):
            return
        elif not (loop.jump_to_next_timer() or loop.wait_for_events(GRACE_SECONDS)):
            self._give_up("every task is blocked")

    def _now(self) -> float:
        return self._loop.time()

    def _timers(self) -> list[Timer]:
        return self._loop.timers()

    def _cancel(self, hang: HangError) -> None:
        if self._loop.has_hung or self._scenario is None or not self._scenario.cancel():
            self._loop.tasks.raise_in_tasks(hang)
        self._loop.has_hung = True

    def _can_raise_here(self) -> bool:
        return self._loop.is_in_callback

    def _task_stacks(self) -> Iterable[tuple[str, Sequence[Site]]]:
        return self._loop.tasks.stacks()

    def _waits(self) -> list[str]:
        return [*super()._waits(), *self._loop.tasks.crashes]
