"""The lock that every graph sits behind.

A destructor may call the API and even wait, so none may run while this thread is in the middle
of changing a graph. The garbage collector is therefore off while the lock is held. Its switch is
process-wide, so the lock is too. Under the GIL, a lock for each context would gain nothing.
"""

import functools
import gc
import threading
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, TypeVarTuple, cast

from trio.lowlevel import enable_ki_protection

_LOCK = threading.RLock()
_in_transaction = False


class Guarded(Protocol):
    was_interrupted: bool
    """Whether Ctrl-C left a change half made. Only trio can hold Ctrl-C back."""

    def settle(self) -> list[Callable[[], object]] | None:
        """Under the lock, act on what a transaction changed. Returns what to do after it."""

    def wake(self) -> None:
        """Have `settle` called soon."""


Owner = TypeVar("Owner", bound=Guarded)
Arguments = ParamSpec("Arguments")
Given = TypeVarTuple("Given")
Result = TypeVar("Result")


class Locked(Protocol):
    """The type of `Scheduler.locked`, which runs any function as a transaction."""

    def __call__(self, action: Callable[[*Given], Result], /, *arguments: *Given) -> Result: ...


def transaction(
    method: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """Run a function of a scheduler under the lock, safe from the collector and from Ctrl-C."""
    body: Callable[..., Result] = method

    @enable_ki_protection
    def locked(owner: Owner, /, *arguments: Any) -> Result:
        global _in_transaction
        with _LOCK:
            if _in_transaction:
                # This is a hook or a signal handler. The outer transaction may belong to another
                # scheduler, so this one's pump is left to settle it.
                owner.wake()
                return body(owner, *arguments)
            collecting = gc.isenabled()
            try:
                gc.disable()
                _in_transaction = True
                result = body(owner, *arguments)
                afterwards = owner.settle()
            except KeyboardInterrupt:
                owner.was_interrupted = True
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
