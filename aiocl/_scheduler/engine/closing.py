"""The end of a context, which is the same under trio, under asyncio and with no event loop."""

import logging
from collections.abc import Callable

from aiocl._core.signals import uninterrupted
from aiocl._model import CommandCancelled, HangError
from aiocl._scheduler.engine.hangs import explain
from aiocl._scheduler.engine.lock import transaction
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.engine.waits import wait_until_idle
from aiocl._scheduler.graph import CommandKind
from aiocl._scheduler.waiters import waiter_type

logger = logging.getLogger("aiocl")


class Closing:
    """The steps of leaving a context's block: `finish` if it ended well, `close`, and `outcome`.

    `queue_destructors` makes the context's remaining destructor callbacks due. The block calls
    `release` last, to free what the context has besides its scheduler.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        queue_destructors: Callable[[], None],
        release: Callable[[], None],
    ) -> None:
        self.scheduler = scheduler
        self.release = release
        self._queue_destructors = queue_destructors
        self._hangs: list[HangError] = []

    async def finish(self) -> None:
        """Wait for all work and callbacks, failing whatever can never end."""
        await waiter_type().checkpoint()
        await self._drain()
        self._queue_destructors()
        await self._drain()

    async def _drain(self) -> None:
        while True:
            await wait_until_idle(self.scheduler)
            self.scheduler.check_whole()
            if not _unstick(self.scheduler, self._hangs):
                return

    async def close(self, interruption: BaseException | None, end_pump: Callable[[], None]) -> None:
        """Stop whatever is still unfinished, wait until it has stopped, and end the workers."""
        self.scheduler.interruption = interruption
        try:
            if self.scheduler.breakage is None:  # A broken one may never count as idle.
                if interruption is not None and not isinstance(interruption, Exception):
                    self._annotate(interruption)
                self.scheduler.stop()
                await waiter_type().shielded(self._wind_down())
        finally:
            try:
                end_pump()
            finally:
                self.scheduler.close()

    def abandon(self) -> None:
        """In place of all the steps, for a block that could not be entered."""
        self.scheduler.close()
        self.release()

    def _annotate(self, interruption: BaseException) -> None:
        if waiting := explain(self.scheduler, "the context's last finish"):
            interruption.add_note(waiting)

    @uninterrupted
    async def _wind_down(self) -> None:
        await wait_until_idle(self.scheduler)
        self._queue_destructors()
        await wait_until_idle(self.scheduler)

    def outcome(self, own: BaseException | None, cancelled: bool) -> BaseException | None:
        """What leaving the block raises, given what its body raised."""
        scheduler = self.scheduler
        errors = [] if own is None or cancelled else [own]
        # Compare by identity, as users' exceptions may be unhashable, or equal to one another.
        seen, hangs = {id(error) for error in errors}, {id(hang) for hang in self._hangs}
        for error in scheduler.errors:
            if id(error) not in seen and not {id(error), id(error.__cause__)} & hangs:
                seen.add(id(error))
                errors.append(error)
        errors += self._hangs[:1]
        unobserved = [failure.error for failure in scheduler.graph.unobserved]
        unobserved = [error for error in dict.fromkeys(unobserved) if id(error) not in seen]
        if own is None and unobserved and not errors:
            errors.append(unobserved.pop(0))
        for error in unobserved[:10]:
            if errors:
                errors[0].add_note(f"Nothing observed this failure either: {error}")
            else:
                logger.error("a cancelled context had a failure that nothing observed: %s", error)
        if len(errors) > 1:
            return BaseExceptionGroup("several failures in an OpenCL context", errors)
        return errors[0] if errors else own


@transaction
def _unstick(scheduler: Scheduler, hangs: list[HangError]) -> bool:
    """Do the next thing that could get an idle context moving. False if it has no work left."""
    graph = scheduler.graph
    if not scheduler.is_idle() or scheduler.calls.at_next_wait:
        return True
    pending = [command for command in graph.pending if not command.done and not command.failure]
    queues = dict.fromkeys(command.queue for command in pending if command.queue)
    if unflushed := [queue for queue in queues if queue.unflushed]:
        for queue in unflushed:
            graph.flush(queue)
        return True
    user_events = [command for command in pending if command.kind is CommandKind.USER_EVENT]
    awaited = [
        event
        for event in user_events
        if event.sleepers or any(not c.done for c in event.dependents or ())
    ]
    if not awaited and len(user_events) == len(pending):
        for event in user_events:  # Their callbacks are still owed a call.
            graph.fail([event], CommandCancelled(f"{event} was never set"), observed=True)
        return bool(user_events)
    hangs.append(HangError(explain(scheduler, "the context's last finish")))
    for command in awaited or pending:
        if not command.done and command.failure is None:
            graph.fail([command], hangs[-1], observed=True)
    return True
