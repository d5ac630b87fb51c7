"""What each record may do that another could notice. What the trace cannot see, it assumes.

The host's own loads and stores are not in a trace. But the host must wait before it touches memory
that a command uses. So a wait stands for a use of all the memory that the host can reach.
"""

import bisect
from collections.abc import Iterable

from aiocl._scheduler import CommandKind
from aiocl._tools.order import Strength
from aiocl._tools.trace.conflicts import Claim
from aiocl._tools.trace.records import (
    Activity,
    Records,
    Snapshot,
    TraceAccess,
    TraceRecord,
    accesses_of,
    is_map_or_unmap,
)

_HOST_ADDRESSES = -1  # This stands for a memory's number, in a claim that goes by address.
_BEYOND_ANY_MEMORY = 1 << 63


class Effects:
    """`ids` are those of the snapshot's records, each after all that it follows."""

    def __init__(self, snapshot: Snapshot, ids: list[int]) -> None:
        records = snapshot.records
        self.unknown = _unknown(snapshot, ids)
        """These may touch anything, so they conflict with every other record."""
        self.lookouts = _lookouts(records)
        """After each of these, the host may touch what it can reach."""
        self.exposed = {id for id, record in records.items() if _is_exposed(record)}
        """These use memory that the host can reach."""
        borrowed = _Borrowed(one for record in records.values() for one, _ in accesses_of(record))
        self.claims = {id: _claims(record, borrowed) for id, record in records.items()}

    def conflict(self, first: int, second: int) -> bool:
        """Whether two commands may touch the same bytes, and one of them write there."""
        if first in self.unknown or second in self.unknown:
            return True
        theirs: dict[int, list[Claim]] = {}
        for claim in self.claims[first]:
            theirs.setdefault(claim.memory, []).append(claim)
        return any(
            (one.writes or other.writes) and one.start < other.end and other.start < one.end
            for one in self.claims[second]
            for other in theirs.get(one.memory, ())
        )


def _unknown(snapshot: Snapshot, ids: list[int]) -> set[int]:
    records, newest_gap = snapshot.records, snapshot.newest_gap()
    unknown = set()
    for id, record in records.items():
        if record.writes is None or record.status < 0 or id < newest_gap:
            unknown.add(id)
        for edge in record.edges:
            if (source := records.get(edge.source)) is None:
                unknown.add(id)  # It stands for the dropped records that it follows.
            elif edge.strength != Strength.CERTAIN and source.kind == CommandKind.QUEUED:
                # A failure weakens edges that would hold in a run without it, and an early callback
                # follows all that its command follows. So both ends keep all their order.
                unknown.update(() if _is_satisfied_wait(record) else (id, source.id))
    # What a thread or task has waited for, it may pass on to any code that is assumed to follow.
    leads_to_unknown = set(unknown)
    for id in reversed(ids):
        if id in leads_to_unknown:
            edges = records[id].edges
            leads_to_unknown.update(edge.source for edge in edges)
            unknown.update(edge.source for edge in edges if edge.strength == Strength.ASSUMED)
    return unknown


def _is_satisfied_wait(record: TraceRecord) -> bool:
    return record.kind == Activity.WAIT and record.status >= 0


def _lookouts(records: Records) -> set[int]:
    """The waits, and the commands whose status the host has asked for."""
    waits = [record for record in records.values() if record.kind == Activity.WAIT]
    asked = (
        edge.source for wait in waits for edge in wait.edges if edge.strength != Strength.CERTAIN
    )
    return {*(wait.id for wait in waits), *asked}


def _is_exposed(record: TraceRecord) -> bool:
    return is_map_or_unmap(record) or any(
        access.address is not None for access, _ in accesses_of(record)
    )


class _Borrowed:
    """The host's addresses at which two memories of different numbers may be the same bytes.

    Elsewhere an equal address only means that one array was freed before another was made.
    """

    def __init__(self, accesses: Iterable[TraceAccess]) -> None:
        self._starts: list[int] = []
        self._ends: list[int] = []
        for start, end in sorted({_addresses(one) for one in accesses if one.is_borrowed}):
            if self._ends and start <= self._ends[-1]:
                self._ends[-1] = max(self._ends[-1], end)
            else:
                self._starts.append(start)
                self._ends.append(end)

    def overlaps(self, start: int, end: int) -> bool:
        index = bisect.bisect_right(self._ends, start)
        return start < end and index < len(self._starts) and self._starts[index] < end


def _addresses(access: TraceAccess) -> tuple[int, int]:
    if access.address is None:
        return 0, 0
    return access.address, access.address + access.end - access.start


def _claims(record: TraceRecord, borrowed: _Borrowed) -> list[Claim]:
    claims = []
    for access, writes in accesses_of(record):
        if is_map_or_unmap(record):
            # A map puts the whole buffer off limits. Even one for reading must precede its unmap.
            claims.append(Claim(access.memory, 0, _BEYOND_ANY_MEMORY, True))
        else:
            claims.append(Claim(access.memory, access.start, access.end, writes))
        if borrowed.overlaps(*(addresses := _addresses(access))):
            claims.append(Claim(_HOST_ADDRESSES, *addresses, writes or is_map_or_unmap(record)))
    return claims
