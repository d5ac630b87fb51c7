"""The versioned form of a trace, which both the JSON file and the page carry.

Later releases must read every version: add fields freely, but never change what one means.
"""

from collections.abc import Iterable
from typing import Any

from aiocl._model import Status
from aiocl._tools.trace.records import Finding, Snapshot, TraceEdge, TraceRecord

VERSION = 1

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
    """Times are stored from `origin`, since JavaScript's numbers cannot hold the clock's own."""
    return {
        "version": VERSION,
        "origin": str(origin),
        "taken": snapshot.taken - origin,
        "dropped": snapshot.dropped,
        "findings": [finding._asdict() for finding in snapshot.findings],
        "notes": snapshot.notes,
    }


def dump_record(record: TraceRecord, origin: int) -> dict[str, Any]:
    fields = {name: value for name in FIELDS if (value := getattr(record, name)) is not None}
    for name in _TIMES:
        if name in fields:
            fields[name] -= origin
    fields["edges"] = record.edges
    return fields


def load_snapshot(header: Any, records: Iterable[Any]) -> Snapshot:
    """Raises NewerVersion, or for damaged data LookupError, TypeError or ValueError."""
    if _checked("the version", header["version"], int) > VERSION:
        raise NewerVersion(header["version"])
    origin = int(header["origin"])
    loaded = (_load_record(fields, origin) for fields in records)
    return Snapshot(
        {record.id: record for record in loaded},
        origin + int(header["taken"]),
        int(header["dropped"]),
        [
            Finding(
                _checked("a finding's kind", found["kind"], str),
                _checked("a finding's message", found["message"], str),
                tuple(map(int, found["records"])),
            )
            for found in header["findings"]
        ],
        list(map(str, header["notes"])),
    )


def _checked(what: str, value: Any, allowed: type) -> Any:
    if not isinstance(value, allowed):
        raise TypeError(f"{what} is {value!r:.50}")
    return value


def _load_record(stored: Any, origin: int) -> TraceRecord:
    fields = dict.fromkeys(FIELDS) | {name: stored[name] for name in FIELDS if name in stored}
    for name, allowed in FIELDS.items():
        _checked(f"a record's {name}", fields[name], allowed)
    if stored["status"] > Status.QUEUED:
        raise ValueError(f"a record's status is {stored['status']}")
    times = {name: stored[name] + origin for name in _TIMES if fields[name] is not None}
    edges = tuple(TraceEdge(int(source), str(reason)) for source, reason in stored["edges"])
    arguments: dict[str, Any] = fields | times
    return TraceRecord(**arguments, edges=edges)
