"""Passes the exception of a Python program's signal handler, such as Ctrl-C's, across the C API.

Handlers can run only while an entry point waits. The entry point then stops what it was waiting
for and returns, and the exception is raised in the program right afterwards.
"""

import contextlib
from collections.abc import Awaitable, Callable, Iterator

from aiocl._core.signals import raise_later
from aiocl._host import Context, view_of
from aiocl._icd.process import PROCESS
from aiocl._model import CommandCancelled, Error, ErrorCode
from aiocl._scheduler import block_on


def wait_interruptibly(context: Context, wait: Callable[[], Awaitable[object]]) -> None:
    """Block on `wait()`. An interrupt cancels the context's work, which cannot just be left.

    The call then succeeds, so that the program sees the interrupt rather than an error from its
    OpenCL binding.
    """
    try:
        block_on(wait())
    except BaseException as raised:
        if not _is_interrupt(raised):
            raise
        try:
            for tool in PROCESS.tools:
                tool.interrupted()
            view_of(context).cancel_everything(CommandCancelled("interrupted"))
            with contextlib.suppress(Error), failing_on_interrupt():
                block_on(wait())
        finally:
            raise_later(raised)


@contextlib.contextmanager
def failing_on_interrupt() -> Iterator[None]:
    """Goes around a call that may wait, and that cleans up after itself, as a build does."""
    try:
        yield
    except BaseException as raised:
        if not _is_interrupt(raised):
            raise
        raise_later(raised)
        raise Error("the call was interrupted", ErrorCode.OUT_OF_RESOURCES) from None


def _is_interrupt(raised: BaseException) -> bool:
    # A handler may raise anything, such as a TimeoutError, while a wait itself raises only Error.
    return not (PROCESS.embedded or isinstance(raised, Error))
