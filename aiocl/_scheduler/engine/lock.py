"""The lock that every graph sits behind.

A destructor may call the API and even wait, so none may run while this thread is in the middle
of changing a graph. The garbage collector is therefore off while the lock is held. Its switch is
process-wide, so the lock is too. Under the GIL, a lock for each context would gain nothing.
"""

import functools
import gc
import os
import threading
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, TypeVarTuple, cast

from aiocl._core.signals import uninterrupted
from aiocl._model import Error


def _new_lock() -> tuple[Callable[[], bool], Callable[[], None]]:
    lock = threading.RLock()
    return lock.acquire, lock.release


# Looking these functions up in every transaction would take longer than calling them.
_acquire, _release = _new_lock()
_is_collector_on, _stop_collector, _start_collector = gc.isenabled, gc.disable, gc.enable
_in_transaction = False
_owes_collector = False  # whether the transaction in progress found the collector on


class Guarded(Protocol):
    breakage: BaseException | None
    """What left a change half made, such as a MemoryError."""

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
    """Run a function of a scheduler under the lock, safe from the collector and from signals.

    It may refuse by raising `Error` before it has changed anything. Any other exception breaks the
    scheduler.
    """
    body: Callable[..., Result] = method

    @uninterrupted
    @functools.wraps(method)
    def locked(*arguments: Any) -> Result:
        global _in_transaction, _owes_collector
        owner: Owner = arguments[0]
        release = _release  # A fork inside the transaction replaces the lock.
        _acquire()
        try:
            if _in_transaction:
                # The outer transaction may belong to another scheduler, so this one's pump is left
                # to settle it.
                owner.wake()
                return body(*arguments)
            _owes_collector = _is_collector_on()
            try:
                _stop_collector()
                _in_transaction = True
                result = body(*arguments)
                afterwards = owner.settle()
            except BaseException as cause:
                if not isinstance(cause, Error):
                    owner.breakage = owner.breakage or cause
                    owner.wake()
                raise
            finally:
                _in_transaction = False
                if _owes_collector:
                    _start_collector()
                    _owes_collector = False
        finally:
            release()
        if afterwards:
            for action in afterwards:
                action()
        return result

    return cast(Callable[Concatenate[Owner, Arguments], Result], locked)


def keep_lock() -> None:
    """Take the lock for good. This thread can still make transactions, and no other can."""
    _acquire()


def _renew_in_child() -> None:
    """The child of a fork does not have the thread that may have been in a transaction."""
    global _acquire, _release, _in_transaction
    (_acquire, _release), _in_transaction = _new_lock(), False
    if _owes_collector:
        gc.enable()


os.register_at_fork(after_in_child=_renew_in_child)
