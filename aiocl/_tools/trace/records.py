"""What a trace holds, as plain data."""

from __future__ import annotations

import enum
import functools
import marshal
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from aiocl._model import CommandType, Finding, Status, format_site, named_code
from aiocl._scheduler import CommandKind
from aiocl._tools.order import Reason, Strength, pairs

DEFAULT_LIMIT = 100_000
EDGES_PER_RECORD = 10  # on average; past that, edges reach the limit before records do

Entry = tuple[Any, ...]
"""A record as it is first written down: flat, so that it costs little and `marshal` can store it.

Its fields are id, kind, name, label, site, queue, detail, footprint, scope and edges, and then
status, the four times, worker and error. The edges are a tuple of `Edges` or, for a lone edge of
queue order, just the id of its source.
"""

LABEL_FIELD = 3
EDGES_FIELD = 9

_LAUNCH_DETAIL = "global size "
_MARKERS = {CommandType.MARKER.name.lower(), CommandType.BARRIER.name.lower()}
_MAPS = {kind.name.lower() for kind in CommandType if "MAP" in kind.name}


class Activity(enum.StrEnum):
    """The kinds of record that are the program's own doing. The rest have a `CommandKind`."""

    CALLBACK = "callback"
    WAIT = "wait"


class _Pair(NamedTuple):
    source: int
    reason: str


class TraceEdge(_Pair):
    """Why a record comes after the one whose `id` is `source`.

    It unpacks and compares as the pair `(source, reason)`. Its `strength` is "certain", "assumed",
    or "none" for an edge that orders nothing.
    """

    strength: str = Strength.CERTAIN.value

    def __new__(cls, source: int, reason: str, strength: str = Strength.CERTAIN) -> Self:
        edge = tuple.__new__(cls, (source, reason))
        if strength != cls.strength:  # Most edges are certain, and so need no `__dict__`.
            edge.strength = strength
        return edge

    def __repr__(self) -> str:
        return f"TraceEdge(source={self[0]}, reason={self[1]!r}, strength={self.strength!r})"


@dataclass(frozen=True, slots=True)
class TraceAccess:
    """Bytes that a command may read or write, from `start` up to `end`."""

    memory: int
    """The number of the buffer, SVM allocation or array. A sub-buffer has its parent's."""
    name: str
    start: int
    end: int
    address: int | None = None
    """Where the host sees the byte at `start`, if it can reach the memory."""
    is_borrowed: bool = False
    """Whether the bytes at that address may also belong to memory of another number."""
    rows: tuple[int, int] | None = None
    """For a rectangle, the bytes in each row, and those from one row's start to the next's."""

    def __str__(self) -> str:
        return f"{self.name}, bytes {self.start} to {self.end - 1}"


Accesses = tuple[TraceAccess, ...] | None


@dataclass(frozen=True, slots=True)
class TraceRecord:
    """A command, user event, build, callback or host wait.

    Times are nanoseconds of `time.monotonic_ns`, and None for a status that was not reached.
    `reads` and `writes` are None where the trace cannot know them, as for a callback.
    """

    id: int
    kind: str
    name: str
    label: str | None
    file: str
    line: int
    queue: str | None
    status: int
    queued: int
    submitted: int | None
    started: int | None
    ended: int | None
    worker: str | None
    detail: str | None
    error: str | None
    edges: tuple[TraceEdge, ...]
    reads: Accesses = None
    writes: Accesses = None
    scope: str | None = None

    def __str__(self) -> str:
        place = self.site if self.scope is None else f"{self.site}, in `{self.scope}`"
        if self.kind == CommandKind.USER_EVENT:
            named = f" `{self.label}`" if self.label else ""
            return f"the user event{named} made at {place}"
        return f"`{self.title}` ({place})"

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def site(self) -> str:
        return format_site((self.file, self.line))

    @property
    def duration(self) -> int:
        """How long it ran; 0 if it never started or has not ended."""
        if self.started is None or self.ended is None:
            return 0
        return max(0, self.ended - self.started)

    @property
    def state(self) -> str:
        """The status, in words."""
        if self.status < 0:
            code = named_code(self.status)
            return f"failed ({getattr(code, 'name', code)})"
        if self.ended is None and self.kind == CommandKind.USER_EVENT:
            return "not set"
        if self.ended is None and self.kind == Activity.WAIT:
            return "waiting"
        return Status(self.status).name.lower()


def is_kernel(record: TraceRecord) -> bool:
    """A kernel can have any name, so only its detail tells it from the other commands."""
    return record.kind == CommandKind.QUEUED and (record.detail or "").startswith(_LAUNCH_DETAIL)


def is_transfer(record: TraceRecord) -> bool:
    """Whether it reads, writes, copies, fills, maps or unmaps memory."""
    return record.kind == CommandKind.QUEUED and record.detail is not None and not is_kernel(record)


def is_map_or_unmap(record: TraceRecord) -> bool:
    return record.name in _MAPS and is_transfer(record)


def is_marker_or_barrier(record: TraceRecord) -> bool:
    return record.name in _MARKERS and record.detail is None and record.writes == ()


def accesses_of(record: TraceRecord) -> list[tuple[TraceAccess, bool]]:
    """Each of its known accesses, with whether it writes. One that does both is listed once."""
    written = record.writes or ()
    listed = set(map(id, written))
    only_read = [(access, False) for access in record.reads or () if id(access) not in listed]
    return only_read + [(access, True) for access in written]


@dataclass
class Snapshot:
    """A trace at one moment. `records` are in the order they ended, the unfinished ones last."""

    records: dict[int, TraceRecord] = field(default_factory=dict)
    taken: int = 0
    dropped: int = 0
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def span(self) -> tuple[int, int]:
        """The first and the last moment; what is unfinished lasts until the snapshot."""
        records = self.records.values()
        first = min((record.queued for record in records), default=self.taken)
        return first, max([first, *(record.ended or self.taken for record in records)])

    def newest_gap(self) -> int:
        """The highest id of a dropped record that an edge still names, or 0.

        A record with a lower id may have lost edges to its followers, because a marker or a finish
        reaches back only as far as the limit.
        """
        sources = (edge.source for record in self.records.values() for edge in record.edges)
        return max((source for source in sources if source not in self.records), default=0)

    def all_notes(self) -> list[str]:
        dropped = f"{self.dropped:,} records were dropped to stay within the limit."
        return [*self.notes, dropped] if self.dropped else self.notes


def record_of(entry: Entry) -> TraceRecord:
    (id, kind, name, label, site, queue, detail, footprint, scope, edges) = entry[: EDGES_FIELD + 1]
    status, queued, submitted, started, ended, worker, error = entry[EDGES_FIELD + 1 :]
    return TraceRecord(
        id,
        kind,
        name,
        None if label is None else str(label),
        site[0],
        site[1],
        queue,
        status,
        queued,
        submitted or None,
        started or None,
        ended or None,
        None if worker is None else "calling thread" if worker < 0 else f"worker {worker}",
        _in_words(detail),
        error,
        _edges(edges),
        *_reads_and_writes(footprint),
        scope,
    )


def text_of(finding: Finding) -> str:
    """All that is said of a finding after its kind."""
    return str(finding).removeprefix(f"{finding.kind}: ")


def edge_count(entry: Entry) -> int:
    return 1 if isinstance(entry[EDGES_FIELD], int) else len(entry[EDGES_FIELD]) // 2


def _edges(edges: Any) -> tuple[TraceEdge, ...]:
    if isinstance(edges, int):
        return (TraceEdge(edges, Reason.QUEUE_ORDER.value),)
    return tuple(TraceEdge(source, *link) for source, link in pairs(edges))


@functools.lru_cache(maxsize=1024)  # Records with equal footprints then share their objects.
def _reads_and_writes(footprint: bytes | None) -> tuple[Accesses, Accesses]:
    if footprint is None:
        return None, None
    read: dict[TraceAccess, None] = {}
    written: dict[TraceAccess, None] = {}
    for located, size, rows, reads, writes in marshal.loads(footprint) if footprint else ():
        memory, name, start, address, is_borrowed = located
        if not isinstance(name, str):
            kind, site = name
            name = f"{kind} made at {format_site(site)}"
        access = TraceAccess(memory, name, start, start + size, address or None, is_borrowed, rows)
        if size and reads:
            read[access] = None
        if size and writes:
            written[access] = None
    return tuple(read), tuple(written)


def records_of(entries: Iterable[Entry]) -> dict[int, TraceRecord]:
    return {entry[0]: record_of(entry) for entry in entries}


def _in_words(detail: str | int | tuple[Any, ...] | None) -> str | None:
    if isinstance(detail, int):
        return f"{detail:,} bytes"
    if not isinstance(detail, tuple):
        return detail
    sizes = (detail, ()) if isinstance(detail[0], int) else detail
    whole, group = (" x ".join(map(str, size)) for size in sizes)
    return f"{_LAUNCH_DETAIL}{whole}" + (f", local size {group}" if group else "")


Records = Mapping[int, TraceRecord]

Pair = tuple[int, int]
"""The ids of an earlier and a later record."""
