"""The state of a context's work, and the rules by which it changes.

A `Command` is a node, and the `Graph` keeps the edges between nodes. `states.py` is the table of
a command's life. `Calls` keeps the callbacks that are waiting, due or running. Wherever OpenCL
leaves an order or a timing open, both ask `Choices`. Every command and call belongs to a
`ScopeState`, which collects its failures. Nothing here sleeps, takes a lock or starts a thread: the
engine does that.
"""

from aiocl._scheduler.graph.call import Call, CallKind, current_call
from aiocl._scheduler.graph.calls import Calls, DroppedCall
from aiocl._scheduler.graph.choices import ChoicePoint, Choices, Chooser
from aiocl._scheduler.graph.command import (
    DONE,
    WILL_REPORT,
    Command,
    CommandKind,
    Executor,
    Started,
    command_error,
)
from aiocl._scheduler.graph.failure import Failure
from aiocl._scheduler.graph.graph import Graph, blockers_of
from aiocl._scheduler.graph.observers import Observer, Observers, Probes
from aiocl._scheduler.graph.queue_state import QueueState
from aiocl._scheduler.graph.scope_state import Awaited, ScopeState, Work
from aiocl._scheduler.graph.states import RELEASED
from aiocl._scheduler.graph.wait import Wait

__all__ = [
    "DONE",
    "RELEASED",
    "WILL_REPORT",
    "Awaited",
    "Call",
    "CallKind",
    "Calls",
    "ChoicePoint",
    "Choices",
    "Chooser",
    "Command",
    "CommandKind",
    "DroppedCall",
    "Executor",
    "Failure",
    "Graph",
    "Observer",
    "Observers",
    "Probes",
    "QueueState",
    "ScopeState",
    "Started",
    "Wait",
    "Work",
    "blockers_of",
    "command_error",
    "current_call",
]
