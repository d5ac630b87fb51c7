"""Decides when each command, build and callback of a context runs.

A context has one `Scheduler`. The objects that users hold give it `Command`s, each of which names
the `Executor` that does its work. The scheduler starts a command once all that it depends on has
ended, and afterwards wakes whoever waits for it and runs its callbacks. An `Observer` is told of
each step. docs/scheduler.md says which of this happens in trio's tasks, and which under the lock.

It has four parts, and each uses only those that are listed after it:

- `adapters` give it the tasks and threads of trio, of asyncio or of a program with no event loop.
- `engine` holds the lock, and moves commands and calls through the graph.
- `graph` is the state: commands, the edges between them, and the callbacks that are due.
- `waiters` put one task or thread to sleep.
"""

from aiocl._scheduler.adapters import BlockingBlock, async_block
from aiocl._scheduler.engine import (
    SPARE_THREAD,
    Closing,
    FaultInjector,
    InheritedContextError,
    Scheduler,
    at_last_exit,
    explain,
    explain_calls,
    explain_close,
    is_alone,
    is_exiting,
    on_spare_thread,
    open_schedulers,
    outlast_finalisers,
    wait_for,
    wait_for_queue,
)
from aiocl._scheduler.graph import (
    DONE,
    WILL_REPORT,
    Call,
    CallKind,
    ChoicePoint,
    Chooser,
    Command,
    CommandKind,
    DroppedCall,
    Executor,
    Observer,
    Probes,
    QueueState,
    ScopeState,
    Started,
    Wait,
    command_error,
    current_call,
)
from aiocl._scheduler.waiters import block_on, current_loop, waiter_type

__all__ = [
    "DONE",
    "SPARE_THREAD",
    "WILL_REPORT",
    "BlockingBlock",
    "Call",
    "CallKind",
    "ChoicePoint",
    "Chooser",
    "Closing",
    "Command",
    "CommandKind",
    "DroppedCall",
    "Executor",
    "FaultInjector",
    "InheritedContextError",
    "Observer",
    "Probes",
    "QueueState",
    "Scheduler",
    "ScopeState",
    "Started",
    "Wait",
    "async_block",
    "at_last_exit",
    "block_on",
    "command_error",
    "current_call",
    "current_loop",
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
    "waiter_type",
]
