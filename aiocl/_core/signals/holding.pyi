from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

def uninterrupted(function: _Function) -> _Function:
    """No signal handler runs inside the function. It runs in the caller, after the return.

    In an async function this goes for each step, so a handler can run while it is suspended.
    """

def interruptible(function: _Function) -> _Function:
    """Handlers can run inside the function, even if its caller is `uninterrupted`."""

def run_signal_handlers() -> None:
    """On the main thread, run the handlers that are waiting, and raise what they raise."""

def raise_later(error: BaseException) -> None:
    """Raise a handler's exception again on the main thread, as soon as handlers can run there."""
