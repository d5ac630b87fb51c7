"""The lock that every graph sits behind.

A destructor may call the API and even wait, so none may run while this thread is in the middle
of a transition. The collector is therefore off while the lock is held, and as its switch is
process-wide, so is the lock. Python code gains nothing from a finer one.
"""

import functools
import gc
import threading
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

from trio.lowlevel import enable_ki_protection

_LOCK = threading.RLock()
_in_transaction = False


class Guarded(Protocol):
    torn: bool
    """Whether Ctrl-C cut a transition short, which only trio can prevent."""

    def settle(self) -> list[Callable[[], object]] | None:
        """Under the lock, act on what a transaction changed. Returns what to do after it."""

    def wake(self) -> None:
        """Have `settle` called soon."""


Owner = TypeVar("Owner", bound=Guarded)
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def transaction(
    method: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """Run a function of a scheduler under the lock, safe from the collector and from Ctrl-C."""
    body: Callable[..., Result] = method

    @enable_ki_protection
    def locked(owner: Owner, /, *arguments: Any) -> Result:
        global _in_transaction
        with _LOCK:
            if _in_transaction:  # a hook or a signal handler; the outer one may be another's
                owner.wake()
                return body(owner, *arguments)
            collecting = gc.isenabled()
            try:
                gc.disable()
                _in_transaction = True
                result = body(owner, *arguments)
                afterwards = owner.settle()
            except KeyboardInterrupt:
                owner.torn = True
                raise
            finally:
                _in_transaction = False
                if collecting:
                    gc.enable()
        if afterwards:
            for action in afterwards:
                action()
        return result

    return cast(Callable[Concatenate[Owner, Arguments], Result], functools.wraps(method)(locked))
