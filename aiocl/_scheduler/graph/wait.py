"""The record of one wait by the program."""

from collections.abc import Sequence

from aiocl._model import Site
from aiocl._scheduler.graph.call import current_call
from aiocl._scheduler.graph.command import Command
from aiocl._scheduler.graph.queue_state import QueueState
from aiocl._scheduler.graph.scope_state import ScopeState


class Wait:
    """A wait for some commands or, with a `queue`, for all that was enqueued there before it."""

    def __init__(
        self,
        commands: Sequence[Command],
        queue: QueueState[Command] | None,
        site: Site,
        root: ScopeState,
        blocks_thread: bool,
        satisfied: bool = False,
    ) -> None:
        self.commands = commands
        self.queue = queue
        self.site = site
        self._root = root
        self.blocks_thread = blocks_thread
        self.call = current_call()
        """The callback or host function that is waiting, if any."""
        self.satisfied = satisfied
        """Set once the commands have ended. It stays false if the wait is cancelled."""

    @property
    def scope(self) -> ScopeState:
        """That of its queue, or of its first command, or else the context's own."""
        if self.queue is not None:
            return self.queue.scope
        return self.commands[0].scope if self.commands else self._root
