"""The end of a context's or a scope's block. It is the same under trio, asyncio and threads."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from aiocl._core.signals import uninterrupted
from aiocl._model import HangError, logger
from aiocl._scheduler.engine.draining import drain
from aiocl._scheduler.engine.hangs import explain_close
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.graph import ScopeState
from aiocl._scheduler.waiters import waiter_type


class Closing(ABC):
    """The steps of leaving a block: `finish` if it ended well, `close`, `outcome` and `release`."""

    def __init__(self, scheduler: Scheduler, scope: ScopeState) -> None:
        self.scheduler = scheduler
        self.scope = scope
        self.is_context = scope.parent is None
        """A context's block also runs the scheduler's tasks, which its scopes share."""
        self._hangs: list[HangError] = []

    @abstractmethod
    def waiting(self) -> AbstractContextManager[None]:
        """Goes around the steps that may have to wait for long."""

    @abstractmethod
    def last_steps(self) -> Sequence[Callable[[], None]]:
        """What to do once the work has ended, such as making destructor callbacks due.

        Each step may begin more work, which is waited for. The steps may be taken again.
        """

    @abstractmethod
    def release(self) -> None:
        """Free what the context or scope has besides its work."""

    async def finish(self) -> None:
        """Wait for all work and callbacks, failing whatever can never end."""
        await waiter_type().checkpoint()
        with self.waiting():
            await self._drain()
        self.scheduler.check_whole()

    async def close(
        self, interruption: BaseException | None, end_pump: Callable[[], None] | None
    ) -> None:
        """Stop whatever is still unfinished, and wait until it has stopped."""
        scheduler = self.scheduler
        if self.is_context:
            scheduler.interruption = interruption
        try:
            if scheduler.breakage is None:  # A broken one may never count as idle.
                if interruption is not None and not isinstance(interruption, Exception):
                    self._annotate(interruption)
                scheduler.stop(self.scope)
                with self.waiting():
                    await waiter_type().shielded(self._drain)
        finally:
            try:
                if end_pump is not None:
                    end_pump()
            finally:
                self._end()

    def abandon(self) -> None:
        """In place of all the steps, for a block that could not be entered."""
        self._end()
        self.release()

    def _end(self) -> None:
        if self.is_context:
            self.scheduler.close()
        else:
            self.scheduler.locked(self.scope.close)

    def _annotate(self, interruption: BaseException) -> None:
        if waiting := explain_close(self.scheduler, self.scope):
            interruption.add_note(waiting)

    @uninterrupted
    async def _drain(self) -> None:
        await drain(self.scheduler, self.scope, self._hangs)
        for step in self.last_steps():
            step()
            await drain(self.scheduler, self.scope, self._hangs)

    def outcome(self, own: BaseException | None, cancelled: bool) -> BaseException | None:
        """What leaving the block raises, given what its body raised."""
        scope = self.scope
        errors = [] if own is None or cancelled else [own]
        # Compare by identity, as users' exceptions may be unhashable, or equal to one another.
        seen, hangs = {id(error) for error in errors}, {id(hang) for hang in self._hangs}
        for error in scope.errors:
            if id(error) not in seen and not {id(error), id(error.__cause__)} & hangs:
                seen.add(id(error))
                errors.append(error)
        errors += self._hangs[:1]
        unobserved = [failure.news for failure in scope.unobserved]
        unobserved = [error for error in dict.fromkeys(unobserved) if id(error) not in seen]
        scope.forget()
        if own is None and unobserved and not errors:
            errors.append(unobserved.pop(0))
        for error in unobserved[:10]:
            if errors:
                errors[0].add_note(f"Nothing observed this failure either: {error}")
            else:
                message = "%s was cancelled, and had a failure that nothing observed: %s"
                logger().error(message, scope, error)
        if len(errors) > 1:
            where = "an OpenCL context" if self.is_context else scope
            return BaseExceptionGroup(f"several failures in {where}", errors)
        return errors[0] if errors else own
