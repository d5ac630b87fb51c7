"""A failure, and whether the program has heard of it."""

from __future__ import annotations

from aiocl._model import Error, next_serial


class Failure:
    """One first cause, shared by every command of one scope that failed because of it.

    A failure is *observed* once the program has been told of it. Until then it stays in its
    scope's `unobserved`, so that leaving the block can raise it.
    """

    __slots__ = ("_observed_at", "_unobserved", "error", "news", "observed", "origin")

    def __init__(self, error: Error, origin: int, unobserved: dict[Failure, None]) -> None:
        self.error = error
        self.news = error
        """What its scope's block raises. That is not the first cause, if another scope has it."""
        self.origin = origin
        """The serial of the command that failed first."""
        self.observed = False
        self._observed_at = 0  # a serial, which stays 0 if the user caused the failure
        self._unobserved = unobserved
        unobserved[self] = None

    def is_kept_in(self, unobserved: dict[Failure, None]) -> bool:
        return self._unobserved is unobserved

    def observe(self, caused_by_user: bool = False) -> None:
        if not (self.observed or caused_by_user):
            self._observed_at = next_serial()
        self.observed = True
        self._unobserved.pop(self, None)

    def was_unobserved_at(self, serial: int) -> bool:
        return not self.observed or self._observed_at > serial
