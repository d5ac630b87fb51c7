"""Tracing and profiling: observers that record what a context did, and the ways to show it."""

from aiocl._tools.trace.files import destination, save
from aiocl._tools.trace.journal import JournalRecorder, read_journals
from aiocl._tools.trace.records import TraceEdge, TraceRecord
from aiocl._tools.trace.trace import Trace, checked_limit, start_trace

__all__ = [
    "JournalRecorder",
    "Trace",
    "TraceEdge",
    "TraceRecord",
    "checked_limit",
    "destination",
    "read_journals",
    "save",
    "start_trace",
]
