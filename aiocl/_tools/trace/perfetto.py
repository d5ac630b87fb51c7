"""The Chrome trace event format, which Perfetto opens. Each slice's `args` is its whole record."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from aiocl._tools.trace.layout import GROUPS, Bar, arrows_to, caption, tracks
from aiocl._tools.trace.records import Snapshot, TraceRecord, accesses_of, text_of
from aiocl._tools.trace.stored import Dump, load_snapshot

_Event = dict[str, Any]


def write_json(snapshot: Snapshot) -> Iterator[str]:
    dump = Dump(snapshot)
    encode = json.JSONEncoder(separators=(",", ":")).encode
    yield '{"traceEvents":['
    for number, event in enumerate(_events(snapshot, dump)):
        yield (",\n" if number else "\n") + encode(event)
    metadata = encode({"aiocl": dump.header()})
    yield f'\n],\n"metadata":{metadata}}}\n'


def read_json(document: Any) -> Snapshot:
    slices = (event for event in document["traceEvents"] if event["ph"] == "X")
    records = (event["args"] for event in slices if "edges" in event["args"])
    return load_snapshot(document["metadata"]["aiocl"], records)


def _events(snapshot: Snapshot, dump: Dump) -> Iterator[_Event]:
    origin = dump.origin

    def at(thread: _Event, nanoseconds: int) -> _Event:
        return {**thread, "ts": (nanoseconds - origin) / 1000}

    for pid, group in enumerate(GROUPS, 1):
        yield from _naming("process", {"pid": pid, "tid": 0}, group, pid)

    # Slices on one thread must not overlap, so each level of a track is a thread.
    tids = itertools.count(len(GROUPS) + 1)
    first_bars: dict[int, tuple[_Event, Bar]] = {}
    for track in tracks(snapshot):
        threads: list[_Event] = []
        for bar in track.bars:
            if bar.level == len(threads):
                threads.append({"pid": GROUPS.index(track.group) + 1, "tid": next(tids)})
                yield from _naming("thread", threads[-1], track.name, threads[-1]["tid"])
            record, thread = bar.record, threads[bar.level]
            args: _Event = {"id": record.id}
            if record.id not in first_bars:
                first_bars[record.id], args = (thread, bar), dump.record(record) | _memory(record)
            timing = {**at(thread, bar.start), "dur": (bar.end - bar.start) / 1000}
            yield {"ph": "X", "name": record.title, "cat": record.kind, **timing, "args": args}

    flows = itertools.count(1)
    for thread, bar in first_bars.values():
        for edge in arrows_to(bar.record, snapshot.records):
            # Each end binds to the slice around it, and a flow must not go back in time.
            source_thread, source_bar = first_bars[edge.source]
            arrives = min(max(bar.start, source_bar.end), _last_moment(bar))
            leaves = max(min(_last_moment(source_bar), arrives), source_bar.start)
            if leaves <= arrives:
                flow = {"name": caption(edge), "cat": "dependency", "id": next(flows)}
                yield {"ph": "s", **flow, **at(source_thread, leaves)}
                yield {"ph": "f", "bp": "e", **flow, **at(thread, arrives)}

    for finding in snapshot.findings:
        ids = finding.record_ids
        places = [at(first_bars[id][0], first_bars[id][1].start) for id in ids if id in first_bars]
        for place in places or [at({"pid": 1, "tid": 0}, origin)]:
            mark = {"ph": "i", "s": "t", "name": finding.kind, "cat": "finding"}
            yield {**mark, **place, "args": {"message": text_of(finding)}}
    for note in snapshot.all_notes():
        yield {"ph": "i", "s": "g", "name": note, "cat": "note", "pid": 1, "tid": 0, "ts": 0}


def _memory(record: TraceRecord) -> _Event:
    """The record's memory in words, since Perfetto cannot look it up in the header."""
    words = [
        f"{'writes' if writes else 'reads'} {access}" for access, writes in accesses_of(record)
    ]
    return {"memory": words} if words else {}


def _last_moment(bar: Bar) -> int:
    return max(bar.start, bar.end - 1)


def _naming(what: str, owner: _Event, name: str, position: int) -> Iterator[_Event]:
    yield {"ph": "M", "name": f"{what}_name", **owner, "args": {"name": name}}
    yield {"ph": "M", "name": f"{what}_sort_index", **owner, "args": {"sort_index": position}}
