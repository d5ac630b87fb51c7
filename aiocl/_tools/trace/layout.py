"""Where each record goes on a timeline, for the page and for Perfetto."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from aiocl._scheduler import CommandKind
from aiocl._tools.order import Reason, Strength
from aiocl._tools.trace.records import Activity, Records, Snapshot, TraceEdge, TraceRecord

GROUPS = ("Host", "Queues", "Workers")
_HOST_TRACKS: dict[str, str] = {
    Activity.WAIT: "waits",
    CommandKind.BUILD: "builds",
    CommandKind.USER_EVENT: "user events",
    Activity.CALLBACK: "callbacks",
}


class Bar(NamedTuple):
    record: TraceRecord
    start: int
    end: int
    level: int  # bars on one level of a track never overlap


class Track(NamedTuple):
    group: str
    name: str
    bars: list[Bar]


def tracks(snapshot: Snapshot) -> list[Track]:
    """Each record is on one track of the host or a queue, and again on its worker's."""
    host: dict[str, list[TraceRecord]] = {name: [] for name in _HOST_TRACKS.values()}
    queues: dict[str, list[TraceRecord]] = {}
    workers: dict[str, list[TraceRecord]] = {}
    for record in sorted(snapshot.records.values(), key=lambda record: record.id):
        if record.queue is None:
            host.setdefault(_HOST_TRACKS.get(record.kind, record.kind), []).append(record)
        else:
            queues.setdefault(record.queue, []).append(record)
        if record.worker is not None:
            workers.setdefault(record.worker, []).append(record)
    workers = {name: workers[name] for name in sorted(workers, key=_workers_in_order)}
    return [
        Track(group, name, _stack(records, snapshot.taken))
        for group, named in zip(GROUPS, (host, queues, workers), strict=True)
        for name, records in named.items()
        if records
    ]


def arrows_to(record: TraceRecord, records: Records) -> list[TraceEdge]:
    """The edges into a record that are worth drawing.

    Nearly every record has an edge from the last host wait, or from the start of the last callback,
    and drawing them all would hide the rest. So such an edge is left out if the record also depends
    on something that was made after that moment, which implies the same order.
    """
    edges = [edge for edge in record.edges if edge.source in records]
    moments = [_moment_learnt(edge, records[edge.source]) for edge in edges]
    newest = max(
        (records[e.source].queued for e, at in zip(edges, moments, strict=True) if at is None),
        default=0,
    )
    return [edge for edge, at in zip(edges, moments, strict=True) if at is None or newest < at]


def caption(edge: TraceEdge) -> str:
    """The words on its arrow."""
    return f"{edge.reason} (assumed)" if edge.strength == Strength.ASSUMED else edge.reason


def _moment_learnt(edge: TraceEdge, source: TraceRecord) -> int | None:
    """When the edge's host wait ended or its callback started. None for any other kind of edge."""
    if edge.reason == Reason.CALLBACK_START:
        return source.started or 0
    return (source.ended or 0) if source.kind == Activity.WAIT else None


def _workers_in_order(name: str) -> tuple[str, int, str]:
    return name[0], len(name), name


def _extent(record: TraceRecord, now: int) -> tuple[int, int]:
    """The start and end of a record's bar.

    The bar covers the time that the record ran, or for a user event the time that it was unset. A
    command that never ran has a bar of no length.
    """
    end = record.ended or now
    if record.kind == CommandKind.USER_EVENT:
        return record.queued, max(record.queued, end)
    if record.started is None:
        return (record.ended or record.queued,) * 2
    return record.started, max(record.started, end)


def _stack(records: Iterable[TraceRecord], now: int) -> list[Bar]:
    bars = []
    busy: list[tuple[int, int]] = []  # until when, and the level
    free: list[int] = []
    extents = [(_extent(record, now), record) for record in records]
    for (start, end), record in sorted(extents, key=lambda pair: pair[0]):
        while busy and busy[0][0] <= start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        level = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (end, level))
        bars.append(Bar(record, start, end, level))
    return bars
