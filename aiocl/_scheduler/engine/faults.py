"""Where a test can make things go wrong on purpose."""

from aiocl._scheduler.graph import Command


class FaultInjector:
    """Each method may raise the `Error` that the user is to get."""

    def before_allocation(self, size: int) -> None:
        """A buffer or SVM allocation is about to be made."""

    def before_start(self, command: Command) -> float:
        """A queue's command or a build is about to start. Return the seconds to delay it by.

        This is called under the lock.
        """
        return 0.0
