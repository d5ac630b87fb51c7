"""Logs callbacks' exceptions where they cannot cancel their block."""

from aiocl._model import logger
from aiocl._scheduler.graph import ScopeState


class ErrorLog:
    """The block may be waiting for what the callback never did, so the close could be too late."""

    def __init__(self, scope: ScopeState) -> None:
        self._scope = scope
        self._logged = 0

    def catch_up(self) -> None:
        errors = self._scope.errors[self._logged :]
        self._logged += len(errors)
        for error in errors:
            logger().error("a callback raised; closing %s raises it", self._scope, exc_info=error)
