"""Starts the commands and callbacks that the graph allows, and records their ends in it.

Every change goes through a method of `Scheduler`, which takes the lock. Before it lets go, the
`Dispatcher` starts the commands that have become ready, and `Runners` are found for the callbacks
that have become due. Work that ends on another thread makes a file descriptor readable. That wakes
the *pump*, a task or thread that records the end in the graph. `waits.py` has the program's waits
for such work. `closing.py` ends a context or a scope, once `draining.py` has waited for its work.
`exiting.py` and `finalisers.py` serve a process that is ending.
"""

from aiocl._scheduler.engine.closing import Closing
from aiocl._scheduler.engine.dispatch import SLICE_NS
from aiocl._scheduler.engine.exiting import at_last_exit, is_alone, is_exiting
from aiocl._scheduler.engine.faults import FaultInjector
from aiocl._scheduler.engine.finalisers import outlast_finalisers
from aiocl._scheduler.engine.hangs import explain, explain_close
from aiocl._scheduler.engine.missing_calls import explain_calls
from aiocl._scheduler.engine.runners import Pause
from aiocl._scheduler.engine.scheduler import InheritedContextError, Scheduler, open_schedulers
from aiocl._scheduler.engine.threads import SPARE_THREAD, on_spare_thread
from aiocl._scheduler.engine.waits import wait_for, wait_for_queue

__all__ = [
    "SLICE_NS",
    "SPARE_THREAD",
    "Closing",
    "FaultInjector",
    "InheritedContextError",
    "Pause",
    "Scheduler",
    "at_last_exit",
    "explain",
    "explain_calls",
    "explain_close",
    "is_alone",
    "is_exiting",
    "on_spare_thread",
    "open_schedulers",
    "outlast_finalisers",
    "wait_for",
    "wait_for_queue",
]
