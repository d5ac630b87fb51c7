"""A run of a scenario under trio."""

import math
from collections.abc import Iterator, Sequence

import trio
import trio.testing

from aiocl._explore.director import Strategy
from aiocl._explore.outside import Activity
from aiocl._explore.plan import Plan
from aiocl._explore.task_order import TaskOrder
from aiocl._explore.timeout import TrialTimeout
from aiocl._explore.trial import GRACE_SECONDS, LOOK_SECONDS, Play, Timer, Trial
from aiocl._model import HangError, Site
from aiocl._scheduler import current_loop, open_schedulers


class TrioTrial(Trial):
    def __init__(self, plan: Plan, strategy: Strategy, timeout: TrialTimeout) -> None:
        self._clock = trio.testing.MockClock()
        self._task_order = order = TaskOrder(self._clock, self._is_in_blocking_wait)
        super().__init__(plan, strategy, timeout, order)
        order.first_among, order.on_step = self.director.first_among, self._count_step
        self._scope = trio.CancelScope()

    def _run_loop(self, play: Play) -> None:
        trio.run(self._main, play, clock=self._clock)

    async def _main(self, play: Play) -> None:
        async def play_and_end() -> None:
            with self._scope:
                await play()
            nursery.cancel_scope.cancel()

        try:
            async with trio.open_nursery() as nursery:
                trio.lowlevel.add_instrument(self._task_order)
                nursery.start_soon(play_and_end, name="scenario")
                await self._supervise()
        except BaseExceptionGroup as group:  # `play` catches all else, so this is Ctrl-C.
            self.error = group.exceptions[0]

    async def _supervise(self) -> None:
        """Whenever every task is blocked: let time pass, or else declare a hang."""
        clock, task_order = self._clock, self._task_order
        while True:
            await trio.testing.wait_all_tasks_blocked()
            if not task_order.is_quiet() or self._give_up_if_overdue():
                continue
            activity = self._outside_activity()
            statistics = trio.lowlevel.current_statistics()
            if activity is Activity.UNSETTLED or statistics.run_sync_soon_queue_size:
                continue
            if activity is Activity.BUSY or _awaits_a_descriptor(statistics):
                clock.rate = 1
                await trio.sleep(LOOK_SECONDS)
                clock.rate = 0
            elif statistics.seconds_to_next_deadline < math.inf:
                clock.jump(max(statistics.seconds_to_next_deadline, 0) + 1e-9)
            else:
                steps = task_order.host_steps
                await trio.testing.wait_all_tasks_blocked(GRACE_SECONDS)
                if task_order.is_quiet() and task_order.host_steps == steps:
                    self._give_up("every task is blocked")

    def _now(self) -> float:
        return self._clock.current_time()

    def _timers(self) -> list[Timer]:
        return self._task_order.timers()

    def _cancel(self, hang: HangError) -> None:
        if self._scope.cancel_called:  # The tasks that are left have shielded themselves.
            self._task_order.raise_in_tasks(hang)
        self._scope.cancel()

    def _can_raise_here(self) -> bool:
        return trio.lowlevel.in_trio_task() and not trio.lowlevel.currently_ki_protected()

    def _task_stacks(self) -> Iterator[tuple[str, Sequence[Site]]]:
        for task in self._task_order.host_tasks():
            yield task.name, [(f.f_code.co_filename, line) for f, line in task.iter_await_frames()]


def _awaits_a_descriptor(statistics: trio.lowlevel.RunStatistics) -> bool:
    """The loop always reads its wakeup socket, and each context's pump a descriptor."""
    io, loop = statistics.io_statistics, current_loop()
    adapters = (getattr(one, "adapter", None) for one in open_schedulers())
    pumps = sum(getattr(adapter, "loop", None) is loop for adapter in adapters)
    return bool(io.tasks_waiting_read + io.tasks_waiting_write > 1 + pumps)
