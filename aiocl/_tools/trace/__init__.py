"""The trace: a recording of what a context did, the questions that it answers, and its files.

A `recorder` listens to `_tools.order`, and writes down each command, build, callback and wait as
an *entry*, which is a flat tuple and so costs little. In a Python program the entries are kept in
memory (`log`). Under `aiocl run` they go into mapped files (`journal`), which outlive a crash.

Entries become `TraceRecord`s only when someone reads the trace. All the records at one moment are
a *snapshot* (`records`). `Trace` is what users hold, and `questions` has its searches of the graph.
`critical` finds the critical path, and `timing` adds up where the time went.

Each entry has a *footprint* (`footprints`), which names the memory that the command may touch. From
those, `hazards` finds the order that may be missing, and `needless` the order that is not needed.
Both ask `conflicts` which records touch the same bytes, and `order` which follow which. `effects`
says what `needless` must assume of the host and of the unknown. `advice` gathers their answers for
the `summary` and the page.

`files` saves a snapshot as a page (`html`), for Perfetto (`perfetto`) or for Graphviz (`dot`).
The first two share a `layout`, and carry the versioned form (`stored`) that is read back.
"""

from aiocl._tools.trace.files import destination, save
from aiocl._tools.trace.journal import JournalRecorder, read_journals
from aiocl._tools.trace.records import TraceAccess, TraceEdge, TraceRecord
from aiocl._tools.trace.trace import Trace, checked_limit, start_trace

__all__ = [
    "JournalRecorder",
    "Trace",
    "TraceAccess",
    "TraceEdge",
    "TraceRecord",
    "checked_limit",
    "destination",
    "read_journals",
    "save",
    "start_trace",
]
