"""The logger of all of aiocl. Most programs never log, and so need not load `logging`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import logging


def logger() -> "logging.Logger":
    import logging

    return logging.getLogger("aiocl")
