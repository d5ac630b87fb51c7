"""The versioned form of a trace, which both the JSON file and the page carry.

Later releases must read every version: add fields freely, but never change what one means.
In version 1 an edge is its source and its reason. Version 2 adds its strength.

Many records use the same memory, so the header lists each access once, and a record's `reads` and
`writes` are places in that list. A record without them may have touched anything.
"""

import dataclasses
from collections.abc import Iterable
from typing import Any

from aiocl._model import Finding, Status
from aiocl._tools.order import Reason, Strength
from aiocl._tools.trace.records import (
    Activity,
    Records,
    Snapshot,
    TraceAccess,
    TraceEdge,
    TraceRecord,
    accesses_of,
    text_of,
)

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
    "scope": _MAYBE_TEXT,
}
_TIMES = ("queued", "submitted", "started", "ended")
_ACCESS_FIELDS: dict[str, Any] = {
    "memory": int,
    "name": _TEXT,
    "start": int,
    "end": int,
    "address": int | None,
    "is_borrowed": bool,
}


class NewerVersion(Exception):
    pass


class Dump:
    """Times are stored relative to `origin`, since absolute ones are too large for JavaScript."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.origin, _ = snapshot.span()
        used = (one for record in snapshot.records.values() for one, _ in accesses_of(record))
        self._places = {access: place for place, access in enumerate(dict.fromkeys(used))}

    def header(self) -> dict[str, Any]:
        snapshot = self._snapshot
        return {
            "version": VERSION,
            "origin": str(self.origin),
            "taken": snapshot.taken - self.origin,
            "dropped": snapshot.dropped,
            "findings": [
                {"kind": found.kind, "message": text_of(found), "records": found.record_ids}
                for found in snapshot.findings
            ],
            "notes": snapshot.notes,
            "accesses": [_present(access, (*_ACCESS_FIELDS, "rows")) for access in self._places],
        }

    def record(self, record: TraceRecord) -> dict[str, Any]:
        fields = _present(record, FIELDS)
        for name in _TIMES:
            if name in fields:
                fields[name] -= self.origin
        fields["edges"] = [(*edge, edge.strength) for edge in record.edges]
        for name, accesses in _present(record, ("reads", "writes")).items():
            fields[name] = [self._places[access] for access in accesses]
        return fields


def _present(item: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(item, name)) is not None}


def load_snapshot(header: Any, records: Iterable[Any]) -> Snapshot:
    """Raises NewerVersion, or for damaged data LookupError, TypeError or ValueError."""
    if (version := _checked("the version", header["version"], int)) > VERSION:
        raise NewerVersion(version)
    origin = _checked("the origin", int(header["origin"]), int)
    accesses = dict(enumerate(map(_load_access, header.get("accesses", ()))))
    loaded = {
        (one := _load_record(fields, origin, version, accesses)).id: one for fields in records
    }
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


def _checked_fields(owner: str, stored: Any, types: dict[str, Any]) -> dict[str, Any]:
    fields = dict.fromkeys(types) | {name: stored[name] for name in types if name in stored}
    for name, allowed in types.items():
        _checked(f"{owner}'s {name}", fields[name], allowed)
    return fields


def _load_access(stored: Any) -> TraceAccess:
    fields = _checked_fields("an access", stored, _ACCESS_FIELDS)
    if "rows" in stored:
        width, pitch = fields["rows"] = tuple(map(int, stored["rows"]))
        if not 0 < width <= pitch:
            raise ValueError(f"an access has rows of {width} bytes that start {pitch} apart")
    if fields["start"] >= fields["end"]:
        raise ValueError(f"an access starts at {fields['start']} and ends at {fields['end']}")
    return TraceAccess(**fields)


def _load_record(
    stored: Any, origin: int, version: int, accesses: dict[int, TraceAccess]
) -> TraceRecord:
    fields = _checked_fields("a record", stored, FIELDS)
    if "writes" in stored:
        for name in ("reads", "writes"):
            fields[name] = tuple(accesses[place] for place in stored[name])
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
