"""Logs callbacks' exceptions where they cannot cancel the context's block."""

import logging

from aiocl._scheduler.engine import Scheduler

logger = logging.getLogger("aiocl")


class ErrorLog:
    """The block may be waiting for what the callback never did, so the close could be too late."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._errors = scheduler.errors
        self._logged = 0

    def catch_up(self) -> None:
        errors = self._errors[self._logged :]
        self._logged += len(errors)
        for error in errors:
            logger.error("a callback raised; closing the context raises it", exc_info=error)
