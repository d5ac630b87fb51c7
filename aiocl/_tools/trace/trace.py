"""`Trace`: the questions that users ask of a recording, live or saved."""

from __future__ import annotations

import os
from collections.abc import Callable
from time import monotonic_ns

from aiocl._model import Finding, invalid, natural
from aiocl._tools.trace import questions
from aiocl._tools.trace.critical import CriticalPath
from aiocl._tools.trace.recorder import Recorder
from aiocl._tools.trace.records import (
    DEFAULT_LIMIT,
    Entry,
    Snapshot,
    TraceRecord,
    record_of,
    records_of,
)
from aiocl._tools.view import CommandHandle, ContextView


class Trace:
    """What a context did. Get one from `open_context(trace=True)` or `Trace.load`.

    Its methods take an `Event` or one of its own `records`. Seeing a failure here does not count as
    observing it, so it is still raised when the context's block ends.
    """

    def __init__(self, snapshot: Callable[[], Snapshot], lookup: questions.Lookup) -> None:
        self._snapshot = snapshot
        self._lookup = lookup

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Trace:
        """Read a trace that was saved as `.json` or `.html`."""
        from aiocl._tools.trace.files import load

        snapshot = load(path)
        return Trace(lambda: snapshot, snapshot.records.get)

    def __repr__(self) -> str:
        snapshot = self._snapshot()
        return f"<aiocl.Trace of {len(snapshot.records)} records, {snapshot.dropped} dropped>"

    @property
    def records(self) -> list[TraceRecord]:
        """Everything so far, in the order that it was made."""
        return sorted(self._snapshot().records.values(), key=lambda record: record.id)

    @property
    def dropped(self) -> int:
        """How many records were let go to stay within the limit."""
        return self._snapshot().dropped

    def record(self, event: CommandHandle | TraceRecord) -> TraceRecord:
        """The record of an event, as it stands now."""
        if not isinstance(event, CommandHandle | TraceRecord):
            raise invalid(f"expected an event or a trace's record, not {event!r}")
        known = event if isinstance(event, TraceRecord) else CommandHandle.command_of(event)
        found = self._lookup(known.id if isinstance(known, TraceRecord) else known.serial)
        if found is None or found.name != known.name:
            raise invalid(
                f"{known} is not in this trace: it is of another context, or its record was"
                " dropped (see trace_limit)"
            )
        return found

    def happens_before(
        self,
        first: CommandHandle | TraceRecord,
        second: CommandHandle | TraceRecord,
        *,
        certain_only: bool = False,
    ) -> bool:
        """Whether edges lead from `first` to `second`, so that it ends before `second` starts.

        The order in which they happened to run does not count. Like the checks, this follows both
        certain and assumed edges. With `certain_only`, a True answer holds on any driver and
        whatever the timing.
        """
        earlier, later = self.record(first), self.record(second)
        return questions.happens_before(earlier, later, self._lookup, certain_only)

    def waiting_for(self, event: CommandHandle | TraceRecord) -> list[TraceRecord]:
        """The unfinished commands and user events that hold `event` back, nearest first."""
        return questions.waiting_for(self.record(event), self._lookup)

    def critical_path(self) -> list[TraceRecord]:
        """The chain of dependencies with the most running time, first to last."""
        return CriticalPath(self._snapshot().records).records()

    def needless_waits(self) -> list[tuple[TraceRecord, TraceRecord]]:
        """The wait-list edges that guard no memory, each as its earlier and its later command.

        All of them can be dropped together: whatever conflicts in this trace stays in order.
        """
        from aiocl._tools.trace.needless import needless_edges

        snapshot = self._snapshot()
        return [(snapshot.records[a], snapshot.records[b]) for a, b in needless_edges(snapshot)]

    def possible_hazards(self) -> list[tuple[TraceRecord, TraceRecord]]:
        """Pairs of commands in no order, of which one may write memory that the other uses.

        A kernel counts for the whole of each argument. The checks can tell what it really touched.
        """
        from aiocl._tools.trace.hazards import possible_hazards

        return [(found.first, found.second) for found in possible_hazards(self._snapshot())]

    def summary(self) -> str:
        """What `aiocl trace FILE` prints."""
        from aiocl._tools.trace.summary import summarise

        return summarise(self._snapshot())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `.html` (one page), `.json` (for Perfetto) or `.dot` (for Graphviz)."""
        from aiocl._tools.trace.files import save

        save(self._snapshot(), path)

    def _repr_html_(self) -> str:
        from aiocl._tools.trace.html import notebook_frame

        return notebook_frame(self._snapshot())


def checked_limit(limit: int | None, name: str) -> int:
    if limit is None:
        return DEFAULT_LIMIT
    if not 1 <= natural(limit, name) <= 1 << 32:
        raise invalid(f"{name} must be from 1 to {1 << 32}, not {limit}")
    return int(limit)


def start_trace(view: ContextView, limit: int) -> Trace:
    recorder = Recorder(limit)
    recorder.attach(view)

    def gather() -> tuple[list[Entry], int, list[Finding]]:
        entries = [*recorder.log.read().values(), *recorder.unfinished()]
        dropped = recorder.log.dropped + max(0, recorder.unfinished_count - limit)
        return entries, dropped, view.findings()

    def snapshot() -> Snapshot:
        entries, dropped, findings = view.locked(gather)
        return Snapshot(records_of(entries), monotonic_ns(), dropped, findings)

    def lookup(id: int) -> TraceRecord | None:
        entry = view.locked(lambda: recorder.entry(id))
        return None if entry is None else record_of(entry)

    return Trace(snapshot, lookup)
