"""Questions that are answered by following the edges between a trace's records."""

from collections import deque
from collections.abc import Callable

from aiocl._tools.order import Reason, Strength
from aiocl._tools.trace.records import Activity, TraceRecord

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
