"""What trio's and asyncio's adapters share: a runner that is a task."""

from collections.abc import Awaitable, Callable
from time import monotonic_ns

from trio.lowlevel import disable_ki_protection

from aiocl._core.signals import interruptible, uninterrupted
from aiocl._scheduler.engine import SLICE_NS, Pause, Scheduler
from aiocl._scheduler.graph import Call


@uninterrupted
async def run_calls(
    scheduler: Scheduler,
    start_task: Callable[[Call], Awaitable[None]],
    checkpoint: Callable[[], Awaitable[None]],
) -> None:
    """Run calls, in the scheduler's order, until there are none. An async one gets its own task."""
    runners, began = scheduler.runners, monotonic_ns()
    while (call := runners.take()) is not None:
        if isinstance(call, Call) and runners.run(call):
            await start_task(call)
        elif (
            call is Pause.PAUSE
            or scheduler.choices.deterministic
            or monotonic_ns() - began > SLICE_NS
        ):
            scheduler.let_handlers_run()
            await checkpoint()
            began = monotonic_ns()


@interruptible
@disable_ki_protection  # In one of its system tasks, trio would hold Ctrl-C back.
async def await_coroutine(call: Call) -> None:
    assert call.coroutine is not None
    await call.coroutine


def without(cancellation: type[BaseException], error: BaseException) -> BaseException | None:
    """What remains of `error` when cancellations are taken out."""
    if isinstance(error, BaseExceptionGroup):
        return error.split(cancellation)[1]
    return None if isinstance(error, cancellation) else error
