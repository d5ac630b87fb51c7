"""The end of a context, the same under every way in."""

import contextlib
import logging
from collections.abc import Callable

from aiocl._model.enums import CommandType
from aiocl._model.errors import CommandCancelled, HangError
from aiocl._scheduler.engine.hangs import explain
from aiocl._scheduler.engine.lock import transaction
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.engine.waits import wait_until_idle
from aiocl._scheduler.waiters.waiter import waiter_type

logger = logging.getLogger("aiocl")


class Closing:
    """`queue_destructors` makes the context's remaining destructor callbacks due."""

    def __init__(self, scheduler: Scheduler, queue_destructors: Callable[[], None]) -> None:
        self.scheduler = scheduler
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
            if not _unstick(self.scheduler, self._hangs):
                return

    async def close(self, interruption: BaseException | None, end_pump: Callable[[], None]) -> None:
        """Stop what `finish` did not get to see the end of, and free the workers."""
        try:
            if interruption is not None and not isinstance(interruption, Exception):
                self.annotate(interruption)
            if self.scheduler.torn:  # its counts cannot be trusted to reach zero
                with contextlib.suppress(Exception):
                    self.scheduler.stop()
            else:
                self.scheduler.stop()
                await waiter_type().shielded(self._wind_down())
        finally:
            end_pump()
            self.scheduler.close()

    def annotate(self, interruption: BaseException) -> None:
        if waiting := explain(self.scheduler, "the context's last finish"):
            interruption.add_note(waiting)

    async def _wind_down(self) -> None:
        await wait_until_idle(self.scheduler)
        self._queue_destructors()
        await wait_until_idle(self.scheduler)

    def outcome(self, own: BaseException | None, cancelled: bool) -> BaseException | None:
        """What leaving the block raises, given what the block itself did."""
        scheduler = self.scheduler
        errors = [] if own is None or cancelled else [own]
        # By identity: users' exceptions may be unhashable, or equal to one another.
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
    """Do the next thing that could get an idle context moving; False if it is empty."""
    graph = scheduler.graph
    if not scheduler.is_idle() or scheduler.calls.held:
        return True
    pending = [command for command in graph.pending if not command.done and not command.failure]
    unflushed = {command.lane: None for command in pending if command.lane}
    if lanes := [lane for lane in unflushed if lane.unflushed]:
        for lane in lanes:
            graph.flush(lane)
        return True
    gates = [command for command in pending if command.kind is CommandType.USER]
    awaited = [
        gate for gate in gates if gate.waiters or any(not c.done for c in gate.dependents or ())
    ]
    if not awaited and len(gates) == len(pending):
        for gate in gates:  # their callbacks are owed a call
            graph.fail([gate], CommandCancelled(f"{gate} was never set"), observed=True)
        return bool(gates)
    hangs.append(HangError(explain(scheduler, "the context's last finish")))
    for command in awaited or pending:
        if not command.done and command.failure is None:
            graph.fail([command], hangs[-1], observed=True)
    return True
