"""A recording that outlives its process, for `aiocl run`.

Entries go straight into a mapped file, so not even SIGKILL loses one. A process fills one file
after another and keeps its last two; the command reads them when the program has ended.
"""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from time import monotonic_ns

from aiocl._model import Finding, Status
from aiocl._scheduler import Call, Command, Observer, Wait
from aiocl._tools.order import Edges
from aiocl._tools.trace.recorder import Recorder
from aiocl._tools.trace.records import (
    EDGES_FIELD,
    EDGES_PER_RECORD,
    LABEL_FIELD,
    Entry,
    Snapshot,
    TraceAccess,
    TraceEdge,
    TraceRecord,
    edge_count,
    record_of,
)
from aiocl._tools.trace.segment import Segment, read_segment
from aiocl._tools.view import ContextView

_BITS_OF_MEMORY_NUMBER = 32

_FindingCounts = dict[tuple[str, str, tuple[int, ...]], int]
"""How often each finding was seen, by its kind, message and records."""


class JournalRecorder(Recorder):
    """Writes two kinds of item: entries, and dicts of other facts, such as findings.

    The process may die at any moment, so an entry is also written when its work is added or starts.
    A later entry replaces an earlier one of the same id.
    """

    def __init__(self, limit: int, folder: Path, on_broken: Callable[[OSError], None]) -> None:
        super().__init__(limit)
        self._keep, self._keep_small = self._write_ended, self._write_small
        self._on_broken = on_broken
        self._stem = folder / f"{monotonic_ns():020}-{os.getpid()}"
        self._ended = self._files = 0
        self._findings: _FindingCounts = {}
        self._segments: list[Segment] = []
        self._closed = self._frozen = False
        self._records_left = self._edges_left = 0  # in this file

    def attach(self, view: ContextView) -> None:
        super().attach(view)
        view.observe(_Progress(self))

    def freeze(self) -> None:
        """Stop writing entries. Findings are still written."""
        self._frozen, self._records_left = True, 0

    def close(self) -> None:
        self._closed, self._records_left = True, 0

    def write_unfinished(self, id: int) -> None:
        self._write(self.entry(id))

    def call_began(self, call: Call, edges: Edges) -> None:
        super().call_began(call, edges)
        self.write_unfinished(call.serial)

    def wait_began(self, id: int, wait: Wait, edges: Edges) -> None:
        super().wait_began(id, wait, edges)
        self.write_unfinished(id)

    def add_findings(self, findings: Sequence[Finding]) -> None:
        """Write findings with their current counts, which replace any written earlier."""
        counts = {
            (str(found.kind), found.message, found.record_ids): found.count for found in findings
        }
        self._write({"findings": counts})
        self._findings |= counts

    def _write_small(self, entry: Entry) -> None:
        if (
            self._records_left > 0
            and type(entry[EDGES_FIELD]) is int
            and (entry[LABEL_FIELD] is None or type(entry[LABEL_FIELD]) is str)
            and self._segments[-1].write_briefly(entry)
        ):
            self._records_left -= 1
        else:
            self._write_ended(entry)

    def _write_ended(self, entry: Entry) -> None:
        if self._frozen:
            return
        self._write(entry)
        self._records_left -= 1
        self._edges_left -= edge_count(entry)

    def _write(self, item: object) -> None:
        if self._closed or (self._frozen and isinstance(item, tuple)):
            return
        try:
            full = self._records_left <= 0 or self._edges_left <= 0
            if not self._segments or (full and not self._frozen):
                self._next_segment()
            self._segments[-1].write(item)
        except OSError as error:  # the program goes on, with a shorter trace
            self.close()
            self._on_broken(error)

    def _next_segment(self) -> None:
        if self._segments:
            self._ended += self.limit - self._records_left
        self._records_left, self._edges_left = self.limit, self.limit * EDGES_PER_RECORD
        self._files += 1
        segment = Segment(self._stem.with_suffix(f".{self._files:012}"))
        segment.write({"ended": self._ended, "findings": self._findings})
        for entry in self.unfinished():
            segment.write(entry)
        if self._segments:
            self._segments[-1].close()
        if len(self._segments) == 2:
            self._segments.pop(0).path.unlink()
        self._segments.append(segment)


class _Progress(Observer):
    """Tells a journal what a `Listener` does not hear of."""

    sees_every_step = False

    def __init__(self, journal: JournalRecorder) -> None:
        self._journal = journal

    def command_added(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        self._journal.write_unfinished(command.serial)

    def ran_at_once(self, command: Command, after_all: bool) -> None:
        """Write nothing yet: a command that ran inside its enqueue is written only as it ends."""

    def status_changed(self, command: Command) -> None:
        if command.status == Status.RUNNING or command.queue is None:
            self._journal.write_unfinished(command.serial)

    def finding_made(self, finding: Finding) -> None:
        self._journal.add_findings([finding])


def read_journals(folder: Path, limit: int) -> Snapshot:
    """Everything that a program's processes wrote, as one trace."""
    processes: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        processes.setdefault(path.stem, []).append(path)
    snapshot = Snapshot(taken=monotonic_ns())
    offset = 0
    for stem, paths in processes.items():
        entries, findings, dropped = _read_process(paths)
        records = (record_of(entry) for entry in entries.values())
        if len(processes) > 1:
            records = (_of_process(record, stem.partition("-")[2], offset) for record in records)
        snapshot.records.update((record.id, record) for record in records)
        snapshot.findings += [
            Finding(kind, message, count=count, record_ids=tuple(id + offset for id in ids))
            for (kind, message, ids), count in findings.items()
        ]
        snapshot.dropped += dropped
        offset += max(entries, default=0)
        _trim(snapshot, 2 * limit)
    _trim(snapshot, limit)
    return snapshot


def _read_process(paths: Sequence[Path]) -> tuple[dict[int, Entry], _FindingCounts, int]:
    entries: dict[int, Entry] = {}
    findings: _FindingCounts = {}
    dropped = None
    for item in (item for path in paths for item in read_segment(path)):
        if isinstance(item, tuple):
            entries.pop(item[0], None)
            entries[item[0]] = item
        else:
            dropped = item.get("ended") if dropped is None else dropped
            findings |= item["findings"]
    return entries, findings, dropped or 0


def _of_process(record: TraceRecord, pid: str, offset: int) -> TraceRecord:
    return dataclasses.replace(
        record,
        id=record.id + offset,
        queue=record.queue and f"{pid}: {record.queue}",
        worker=record.worker and f"{pid}: {record.worker}",
        edges=tuple(TraceEdge(e.source + offset, e.reason, e.strength) for e in record.edges),
        reads=record.reads and tuple(_renumbered(one, offset) for one in record.reads),
        writes=record.writes and tuple(_renumbered(one, offset) for one in record.writes),
    )


@functools.lru_cache(maxsize=1024)  # Records with equal footprints then still share their objects.
def _renumbered(access: TraceAccess, offset: int) -> TraceAccess:
    """Give a process's memory a number that no other process has."""
    return dataclasses.replace(access, memory=access.memory + (offset << _BITS_OF_MEMORY_NUMBER))


def _trim(snapshot: Snapshot, limit: int) -> None:
    """Apply a recorder's limit: keep the newest finished records and the oldest unfinished ones."""
    records = snapshot.records.values()
    if len(records) > limit:
        ended = sorted((r for r in records if r.ended), key=lambda record: record.ended or 0)
        unfinished = sorted((r for r in records if not r.ended), key=lambda record: record.queued)
        kept = ended[-limit:] + unfinished[:limit]
        snapshot.dropped += len(records) - len(kept)
        snapshot.records = {record.id: record for record in kept}
