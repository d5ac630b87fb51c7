"""Questions that are answered by following the edges between a trace's records."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from aiocl._tools.order import Reason, Strength
from aiocl._tools.trace.records import Activity, Records, TraceRecord

_ACTIVITIES = tuple(Activity)

Lookup = Callable[[int], TraceRecord | None]


def happens_before(
    first: TraceRecord, second: TraceRecord, lookup: Lookup, certain_only: bool
) -> bool:
    """Whether edges lead from `first` to `second`.

    The search goes backwards from `second`. It stops at any record that ended before `first` was
    made, since `first` cannot come before that.
    """
    strengths = (Strength.CERTAIN,) if certain_only else (Strength.CERTAIN, Strength.ASSUMED)
    seen = {second.id}
    # A wait inside a host function comes before the function's end, but not before its start.
    frontier = deque(edge for edge in second.edges if edge.reason != Reason.INNER_WAIT)
    while frontier:
        edge = frontier.popleft()
        if edge.strength not in strengths or edge.source in seen:
            continue
        if edge.source == first.id:
            return True
        seen.add(edge.source)
        earlier = lookup(edge.source)
        if earlier is not None and (earlier.ended is None or earlier.ended >= first.queued):
            frontier += earlier.edges
    return False


def waiting_for(record: TraceRecord, lookup: Lookup) -> list[TraceRecord]:
    """All the unfinished work that holds `record` back, nearest first."""
    found = {record.id: record}
    frontier = deque([record] if record.ended is None else [])
    while frontier:
        for source, reason in frontier.popleft().edges:
            earlier = lookup(source)
            if earlier is None or source in found or earlier.kind in _ACTIVITIES:
                continue
            if earlier.ended is None and reason != Reason.EARLY_CALLBACK:
                found[source] = earlier
                frontier.append(earlier)
    return list(found.values())[1:]


class PathStep(NamedTuple):
    record: TraceRecord
    is_assumed: bool
    """Whether the path takes an assumed edge on its way here from the step before."""


def critical_path(records: Records) -> list[TraceRecord]:
    return [step.record for step in critical_steps(records)]


def critical_steps(records: Records) -> list[PathStep]:
    """The chain of dependencies with the most running time, not counting that of host waits."""
    successors = _successors(records)
    blockers = dict.fromkeys(successors, 0)
    for followers in successors.values():
        for later, _ in followers:
            blockers[later] += 1
    counted = {id for id, record in records.items() if record.kind != Activity.WAIT}

    # Chains are compared by running time and then by their number of records, so that a marker,
    # which takes no time, still appears in the result.
    lengths = dict.fromkeys(successors, (0, 0))
    previous: dict[int, tuple[int | None, bool]] = {}
    ready = [id for id, count in blockers.items() if not count]
    for id in ready:
        if id in counted:
            time, count = lengths[id]
            lengths[id] = (time + records[id].duration, count + 1)
        for later, is_assumed in successors[id]:
            if lengths[id] > lengths[later]:
                lengths[later], previous[later] = lengths[id], (id, is_assumed)
            blockers[later] -= 1
            if not blockers[later]:
                ready.append(later)

    path: list[PathStep] = []
    step = max(ready, key=lengths.__getitem__, default=None)
    while step is not None:
        if step in counted:
            path.append(PathStep(records[step], False))
        step, is_assumed = previous.get(step, (None, False))
        if is_assumed and path:
            path[-1] = path[-1]._replace(is_assumed=True)
    return path[::-1]


def _successors(records: Records) -> dict[int, list[tuple[int, bool]]]:
    """For each record, the ids that can follow it on a path, each with whether the edge is assumed.

    An assumed edge from a callback leaves from its start, not its end. A path along it must not
    include the callback's running time, or the times of callbacks that ran side by side would add
    up. So the start of a callback is a node of its own, whose id is the negative of the callback's.
    """
    successors: dict[int, list[tuple[int, bool]]] = {id: [] for id in records}
    successors |= {-id: [] for id, record in records.items() if record.kind == Activity.CALLBACK}
    for id, record in records.items():
        for edge in record.edges:
            source = -edge.source if edge.reason == Reason.CALLBACK_START else edge.source
            # A host function's running time already includes the waits inside it.
            if edge.strength == Strength.NONE or edge.reason == Reason.INNER_WAIT:
                continue
            if source not in successors:
                continue
            is_assumed = edge.strength == Strength.ASSUMED
            if record.kind == Activity.CALLBACK:
                successors[source].append((-id, is_assumed))
                if edge.reason == Reason.CALLBACK_START:
                    continue  # One callback does not wait for the start of another.
            successors[source].append((id, is_assumed))
    return successors
