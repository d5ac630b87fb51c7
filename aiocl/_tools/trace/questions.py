"""Questions about the order of a trace's records."""

from collections import deque
from collections.abc import Callable, Iterator

from aiocl._tools.trace.records import Kind, Reason, Records, TraceRecord

Lookup = Callable[[int], TraceRecord | None]


def predecessors(record: TraceRecord, lookup: Lookup) -> Iterator[TraceRecord]:
    """What must have ended, or for a callback begun, before `record` can."""
    for source, reason in record.edges:
        earlier = lookup(source)
        if earlier is None or reason == Reason.EARLY_CALLBACK:
            continue
        # A failure or a cancellation can end a record before what it was waiting for.
        if record.status >= 0 or earlier.kind == Kind.CALLBACK or _ended_first(earlier, record):
            yield earlier


def _ended_first(earlier: TraceRecord, later: TraceRecord) -> bool:
    return earlier.ended is not None and (later.ended is None or earlier.ended <= later.ended)


def happens_before(first: TraceRecord, second: TraceRecord, lookup: Lookup) -> bool:
    """Searches back from `second`, no further than to what ended before `first` was made."""
    seen = {second.id}
    frontier = deque([second])
    while frontier:
        for earlier in predecessors(frontier.popleft(), lookup):
            if earlier.id == first.id:
                return True
            if earlier.id not in seen and (earlier.ended is None or earlier.ended >= first.queued):
                seen.add(earlier.id)
                frontier.append(earlier)
    return False


def waiting_for(record: TraceRecord, lookup: Lookup) -> list[TraceRecord]:
    """All the unfinished work that holds `record` back, nearest first."""
    found = {record.id: record}
    frontier = deque([record] if record.ended is None else [])
    while frontier:
        for source, reason in frontier.popleft().edges:
            earlier = lookup(source)
            if earlier is None or source in found or earlier.kind in (Kind.CALLBACK, Kind.WAIT):
                continue
            if earlier.ended is None and reason != Reason.EARLY_CALLBACK:
                found[source] = earlier
                frontier.append(earlier)
    return list(found.values())[1:]


def critical_path(records: Records) -> list[TraceRecord]:
    """The chain of dependencies with the most running time. Host waits only link it."""
    blockers = dict.fromkeys(records, 0)
    successors: dict[int, list[int]] = {}
    for record in records.values():
        for earlier in predecessors(record, records.get):
            successors.setdefault(earlier.id, []).append(record.id)
            blockers[record.id] += 1

    # A length is the running time and then the number of records, so that markers are kept.
    lengths = dict.fromkeys(records, (0, 0))
    previous: dict[int, int] = {}
    ready = [id for id, count in blockers.items() if not count]
    for id in ready:
        if records[id].kind != Kind.WAIT:
            time, count = lengths[id]
            lengths[id] = (time + records[id].duration, count + 1)
        for later in successors.get(id, ()):
            if lengths[id] > lengths[later]:
                lengths[later], previous[later] = lengths[id], id
            blockers[later] -= 1
            if not blockers[later]:
                ready.append(later)

    path = []
    step = max(ready, key=lengths.__getitem__, default=None)
    while step is not None:
        path.append(records[step])
        step = previous.get(step)
    return [record for record in reversed(path) if record.kind != Kind.WAIT]
