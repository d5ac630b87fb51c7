"""A recording that outlives its process, for `aiocl run`.

Entries go straight into a mapped file, so not even SIGKILL loses one. A process fills one file
after another and keeps its last two; the command reads them when the program has ended.
"""

import dataclasses
import marshal
import mmap
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from time import monotonic_ns
from typing import Any

from aiocl._scheduler.calls import Call
from aiocl._scheduler.command import RUNNING, Command
from aiocl._scheduler.waits import Wait
from aiocl._trace.recorder import Recorder
from aiocl._trace.records import (
    EDGES_PER_RECORD,
    Entry,
    Finding,
    Snapshot,
    TraceEdge,
    TraceRecord,
    edge_count,
    record_of,
)

_LENGTH = struct.Struct("Q")  # before each item; and first in a file, where its whole items end
_FIRST_SIZE = 1 << 16


class _Segment:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("xb+", buffering=0)
        os.posix_fallocate(self._file.fileno(), 0, _FIRST_SIZE)
        self._map = mmap.mmap(self._file.fileno(), _FIRST_SIZE)
        self._end = _LENGTH.size

    def write(self, item: Any) -> None:
        data = marshal.dumps(item, 2)  # later versions spend time on finding repeated objects
        data = _LENGTH.pack(len(data)) + data
        end = self._end + len(data)
        if end > len(self._map):
            # Without reserved blocks, a full disk would be a SIGBUS.
            os.posix_fallocate(self._file.fileno(), 0, 2 * end)
            self._map.resize(2 * end)
        self._map[self._end : end] = data
        self._end = end
        _LENGTH.pack_into(self._map, 0, end)

    def close(self) -> None:
        self._map.close()
        self._file.close()


class JournalRecorder(Recorder):
    """Items are entries, which replace earlier ones of their id, and dicts of other facts."""

    cannot_fail = False

    def __init__(self, limit: int, folder: Path, on_broken: Callable[[OSError], None]) -> None:
        super().__init__(limit)
        self._keep = self._keep_small = self._write_ended
        self._on_broken = on_broken
        self._stem = folder / f"{monotonic_ns():020}-{os.getpid()}"
        self._ended = self._files = 0
        self._findings: dict[Any, Any] = {}
        self._segments: list[_Segment] = []
        self.closed = False
        self.frozen = False  # takes findings, but no more entries
        self._records_left = self._edges_left = 0

    def command_queued(
        self, command: Command, wait_for: Sequence[Command], after_all: bool
    ) -> None:
        super().command_queued(command, wait_for, after_all)
        if not command.done:
            self._write(self.entry(command.serial))

    def status_changed(self, command: Command) -> None:
        if command.status == RUNNING or (command.lane is None and not command.done):
            self._write(self.entry(command.serial))

    def call_started(self, call: Call) -> None:
        super().call_started(call)
        self._write(self.entry(call.serial))

    def _name(self, call: Call) -> str:
        return call.kind.value  # the function is the driver's own, which calls a C pointer

    def wait_started(self, wait: Wait) -> None:
        super().wait_started(wait)
        self._write(self.entry(self._waits[wait]))

    def finding_made(self, kind: str, message: str, commands: Sequence[int]) -> None:
        self.add_findings([Finding(str(kind), message, tuple(commands))])

    def add_findings(self, findings: Sequence[Finding]) -> None:
        """Each replaces what `finding_made` said of it, which had no count yet."""
        plain = {(f.kind, f.message.partition("\n")[0], f.records): tuple(f) for f in findings}
        self._write({"findings": plain})
        self._findings |= plain

    def _write_ended(self, entry: Entry) -> None:
        if self.frozen:
            return
        self._write(entry)
        self._ended += 1
        self._records_left -= 1
        self._edges_left -= edge_count(entry)

    def _write(self, item: object) -> None:
        if self.closed or (self.frozen and isinstance(item, tuple)):
            return
        try:
            full = self._records_left <= 0 or self._edges_left <= 0
            if not self._segments or (full and not self.frozen):
                self._next_segment()
            self._segments[-1].write(item)
        except OSError as error:  # the program goes on, with a shorter trace
            self.closed = True
            self._on_broken(error)

    def _next_segment(self) -> None:
        self._records_left, self._edges_left = self.limit, self.limit * EDGES_PER_RECORD
        self._files += 1
        segment = _Segment(self._stem.with_suffix(f".{self._files:012}"))
        segment.write({"ended": self._ended, "findings": self._findings})
        for entry in self.unfinished():
            segment.write(entry)
        if self._segments:
            self._segments[-1].close()
        if len(self._segments) == 2:
            self._segments.pop(0).path.unlink()
        self._segments.append(segment)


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
            Finding(kind, message, tuple(id + offset for id in ids))
            for kind, message, ids in findings
        ]
        snapshot.dropped += dropped
        offset += max(entries, default=0)
        _trim(snapshot, 2 * limit)
    _trim(snapshot, limit)
    return snapshot


def _read_process(paths: Sequence[Path]) -> tuple[dict[int, Entry], list[Any], int]:
    entries: dict[int, Entry] = {}
    findings: dict[object, Any] = {}
    dropped = None
    for item in (item for path in paths for item in _items(path)):
        if isinstance(item, tuple):
            entries.pop(item[0], None)
            entries[item[0]] = item
        else:
            dropped = item.get("ended") if dropped is None else dropped
            findings |= item["findings"]
    return entries, list(findings.values()), dropped or 0


def _items(path: Path) -> Iterator[Any]:
    data = memoryview(path.read_bytes())
    position, end = _LENGTH.size, _LENGTH.unpack_from(data)[0] if data else 0
    while position < end:
        start = position + _LENGTH.size
        position = start + _LENGTH.unpack_from(data, position)[0]
        yield marshal.loads(data[start:position])


def _of_process(record: TraceRecord, pid: str, offset: int) -> TraceRecord:
    return dataclasses.replace(
        record,
        id=record.id + offset,
        queue=record.queue and f"{pid}: {record.queue}",
        worker=record.worker and f"{pid}: {record.worker}",
        edges=tuple(TraceEdge(source + offset, reason) for source, reason in record.edges),
    )


def _trim(snapshot: Snapshot, limit: int) -> None:
    """Keeps what a recorder would: the newest that ended, and the oldest that did not."""
    records = snapshot.records.values()
    if len(records) > limit:
        ended = sorted((r for r in records if r.ended), key=lambda record: record.ended or 0)
        unfinished = sorted((r for r in records if not r.ended), key=lambda record: record.queued)
        kept = ended[-limit:] + unfinished[:limit]
        snapshot.dropped += len(records) - len(kept)
        snapshot.records = {record.id: record for record in kept}
