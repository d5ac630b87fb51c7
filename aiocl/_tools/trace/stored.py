"""The versioned form of a trace, which both the JSON file and the page carry.

Later releases must read every version: add fields freely, but never change what one means.
In version 1 an edge is its source and its reason. Version 2 adds its strength.
"""

import dataclasses
from collections.abc import Iterable
from typing import Any

from aiocl._model import Finding, Status
from aiocl._tools.order import Reason, Strength
from aiocl._tools.trace.records import Activity, Records, Snapshot, TraceEdge, TraceRecord, text_of

VERSION = 2

_TEXT, _MAYBE_TEXT, _MAYBE_TIME = str, str | None, int | None
FIELDS: dict[str, Any] = {
    "id": int,
    "kind": _TEXT,
    "name": _TEXT,
    "label": _MAYBE_TEXT,
    "file": _TEXT,
    "line": int,
    "queue": _MAYBE_TEXT,
    "status": int,
    "queued": int,
    "submitted": _MAYBE_TIME,
    "started": _MAYBE_TIME,
    "ended": _MAYBE_TIME,
    "worker": _MAYBE_TEXT,
    "detail": _MAYBE_TEXT,
    "error": _MAYBE_TEXT,
}
_TIMES = ("queued", "submitted", "started", "ended")


class NewerVersion(Exception):
    pass


def dump_header(snapshot: Snapshot, origin: int) -> dict[str, Any]:
    """Times are stored relative to `origin`, since absolute ones are too large for JavaScript."""
    return {
        "version": VERSION,
        "origin": str(origin),
        "taken": snapshot.taken - origin,
        "dropped": snapshot.dropped,
        "findings": [
            {"kind": found.kind, "message": text_of(found), "records": found.record_ids}
            for found in snapshot.findings
        ],
        "notes": snapshot.notes,
    }


def dump_record(record: TraceRecord, origin: int) -> dict[str, Any]:
    fields = {name: value for name in FIELDS if (value := getattr(record, name)) is not None}
    for name in _TIMES:
        if name in fields:
            fields[name] -= origin
    fields["edges"] = [(*edge, edge.strength) for edge in record.edges]
    return fields


def load_snapshot(header: Any, records: Iterable[Any]) -> Snapshot:
    """Raises NewerVersion, or for damaged data LookupError, TypeError or ValueError."""
    if (version := _checked("the version", header["version"], int)) > VERSION:
        raise NewerVersion(version)
    origin = _checked("the origin", int(header["origin"]), int)
    loaded = {(record := _load_record(fields, origin, version)).id: record for fields in records}
    if version == 1:
        loaded = {id: _with_strengths(record, loaded) for id, record in loaded.items()}
    return Snapshot(
        loaded,
        origin + _checked("the time of saving", int(header["taken"]), int),
        _checked("the count of dropped records", int(header["dropped"]), int),
        [
            Finding(
                _checked("a finding's kind", found["kind"], str),
                _checked("a finding's message", found["message"], str),
                record_ids=tuple(map(int, found["records"])),
            )
            for found in header["findings"]
        ],
        list(map(str, header["notes"])),
    )


def _checked(what: str, value: Any, allowed: type) -> Any:
    if not isinstance(value, allowed) or (isinstance(value, int) and abs(value) >= 2**63):
        raise TypeError(f"{what} is {value!r:.50}")
    return value


def _load_record(stored: Any, origin: int, version: int) -> TraceRecord:
    fields = dict.fromkeys(FIELDS) | {name: stored[name] for name in FIELDS if name in stored}
    for name, allowed in FIELDS.items():
        _checked(f"a record's {name}", fields[name], allowed)
    if stored["status"] > Status.QUEUED:
        raise ValueError(f"a record's status is {stored['status']}")
    times = {name: stored[name] + origin for name in _TIMES if fields[name] is not None}
    triples = ((*edge, Strength.CERTAIN) if version == 1 else edge for edge in stored["edges"])
    edges = tuple(
        TraceEdge(int(source), str(reason), Strength(strength).value)
        for source, reason, strength in triples
    )
    arguments: dict[str, Any] = fields | times
    return TraceRecord(**arguments, edges=edges)


def _with_strengths(record: TraceRecord, records: Records) -> TraceRecord:
    """Add strengths to the edges of a record from version 1, which did not store them."""
    edges = (
        TraceEdge(edge.source, edge.reason, _strength_in_version_1(edge, record, records))
        for edge in record.edges
    )
    return dataclasses.replace(record, edges=tuple(edges))


def _strength_in_version_1(edge: TraceEdge, record: TraceRecord, records: Records) -> str:
    source = records.get(edge.source)
    if edge.reason == Reason.EARLY_CALLBACK:
        return Strength.NONE.value
    # A failure or a cancellation can end a record before what it was waiting for.
    if record.status < 0 and source is not None and source.kind != Activity.CALLBACK:
        if source.ended is None or (record.ended is not None and record.ended < source.ended):
            return Strength.NONE.value
        if record.started is None or record.kind == Activity.WAIT:
            return Strength.ASSUMED.value
    # Version 1 does not say which thread or task waited, so a host wait can only be assumed.
    return (Strength.ASSUMED if edge.reason == Reason.HOST_WAIT else Strength.CERTAIN).value
