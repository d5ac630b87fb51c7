"""An observer for the end of a context. It loads the scheduler, so the command must not load it."""

from collections.abc import Callable

from aiocl._scheduler import Observer


class OnContextClosed(Observer):
    sees_every_step = False

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def context_closed(self) -> None:
        self._action()
