"""A run of a scenario under asyncio."""

import asyncio
import gc
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from aiocl._explore.director import Director, Strategy
from aiocl._explore.numbered_tasks import NumberedTasks
from aiocl._explore.plan import Plan
from aiocl._explore.stepping_loop import SteppingLoop
from aiocl._explore.thread_calls import THREAD_NAME, ThreadCalls
from aiocl._explore.timeout import TrialTimeout
from aiocl._explore.trial import GRACE_SECONDS, LOOK_SECONDS, OWN_READERS, Play, Trial
from aiocl._explore.virtual_loop import Given
from aiocl._model import HangError, Site

_ANYIO_THREAD = "AnyIO worker thread"


class _TrialLoop(SteppingLoop):
    """Has `NumberedTasks` make its tasks and futures, and `ThreadCalls` run its functions."""

    def __init__(self, is_in_blocking_wait: Callable[[], bool]) -> None:
        super().__init__(is_in_blocking_wait)
        self.tasks = NumberedTasks(self)
        self.set_task_factory(self.tasks.make_task)
        self.has_hung = False
        self._has_own_executor = False
        self._in_own_executors: set[asyncio.Future[Any]] = set()

    def direct_threads(self, director: Director) -> None:
        self.threads = ThreadCalls(self, director)

    def awaits_an_executor(self) -> bool:
        return bool(self.threads.running or self._in_own_executors)

    def create_future(self) -> asyncio.Future[Any]:
        return self.tasks.make_future()

    def set_default_executor(self, executor: Any) -> None:
        super().set_default_executor(executor)
        self._has_own_executor = True

    def run_in_executor(
        self, executor: Any, func: Callable[[*Given], Any], *args: *Given
    ) -> asyncio.Future[Any]:
        if executor is None and not self._has_own_executor:
            return self.threads.start(func, args)
        # The scenario may rely on its own executor's order, for instance if it has one worker.
        future = super().run_in_executor(executor, func, *args)
        self._in_own_executors.add(future)
        future.add_done_callback(self._in_own_executors.discard)
        return future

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
        self._anyio_limiter: Any = None

    def _run_loop(self, play: Play) -> None:
        try:
            # As `asyncio.run` does, this handles Ctrl-C, and cancels the tasks that are left over.
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._main(play))
        except BaseException as error:
            self._fail(error)
        self._scenario = None
        # asyncio reports a task's unretrieved exception when the task is freed. No collection has
        # run since the trial began, so all its objects are still in the youngest generation.
        gc.collect(0)
        if self.error is None:
            self._loop.set_exception_handler(None)

    async def _main(self, play: Play) -> None:
        if (anyio := sys.modules.get("anyio")) is not None:
            self._anyio_limiter = anyio.to_thread.current_default_thread_limiter()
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
        if self._awaits_the_outside():
            self._loop.pass_real_time(LOOK_SECONDS)
        elif not (self._loop.jump_to_next_timer() or self._loop.wait_for_events(GRACE_SECONDS)):
            self._give_up("every task is blocked")

    def _awaits_the_outside(self) -> bool:
        """Whether a kernel, a thread or a descriptor may yet wake a task."""
        limiter = self._anyio_limiter
        return bool(
            self._has_kernel_or_thread((THREAD_NAME, _ANYIO_THREAD) if limiter else (THREAD_NAME,))
            or (limiter and limiter.borrowed_tokens)
            or self._loop.awaits_an_executor()
            or self._loop.count_descriptors() > OWN_READERS
        )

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
