"""Possible hazards: commands in no order whose records name the same bytes.

They are only possible, because a record names the whole of each argument of a kernel.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from aiocl._core.order import unseen
from aiocl._scheduler import CommandKind
from aiocl._tools.order import Strength
from aiocl._tools.trace.conflicts import Claim, conflicts
from aiocl._tools.trace.footprints import HIDDEN_VARIABLES
from aiocl._tools.trace.order import Order, in_order
from aiocl._tools.trace.records import Snapshot, TraceAccess, TraceRecord, accesses_of

# If a thousand unordered commands write one buffer, half a million pairs would say nothing more.
MOST_FOR_ONE_COMMAND = 4


class PossibleHazard(NamedTuple):
    first: TraceRecord
    second: TraceRecord
    access: TraceAccess
    """What one of the two may write, and the other may use."""


def possible_hazards(snapshot: Snapshot) -> list[PossibleHazard]:
    records, newest_gap = snapshot.records, snapshot.newest_gap()
    claims = {
        id: [Claim(one.memory, one.start, one.end, writes) for one, writes in _uses(record)]
        for id, record in records.items()
        if _has_run(record) and id > newest_gap
    }
    order = Order(records, in_order(records), (Strength.CERTAIN, Strength.ASSUMED))
    found = []
    for id, rivals in conflicts(order, claims):
        for chain in itertools.islice(unseen(order.clocks[id], rivals), MOST_FOR_ONE_COMMAND):
            first, second = (records[one] for one in sorted((order.last_seen(rivals, chain), id)))
            if (access := next(_contested(first, second), None)) is not None:
                found.append(PossibleHazard(first, second, access))
    return sorted(found, key=lambda hazard: (hazard.second.id, hazard.first.id))


def _contested(one: TraceRecord, other: TraceRecord) -> Iterator[TraceAccess]:
    """The writes of either record that share bytes with an access of the other."""
    for writer, user in ((one, other), (other, one)):
        used: dict[int, list[TraceAccess]] = {}
        for access, _ in _uses(user):
            used.setdefault(access.memory, []).append(access)
        for written in writer.writes or ():
            if any(_overlap(written, access) for access in used.get(written.memory, ())):
                yield written


def _uses(record: TraceRecord) -> list[tuple[TraceAccess, bool]]:
    """Variables that a program probably does not have would make a hazard of any two kernels."""
    return [use for use in accesses_of(record) if use[0].name != HIDDEN_VARIABLES]


def _overlap(one: TraceAccess, other: TraceAccess) -> bool:
    if one.end <= other.start or other.end <= one.start:
        return False
    if one.rows is None or other.rows is None or one.rows[1] != other.rows[1]:
        return True
    # Two rectangles that lie side by side have no column in common.
    width, pitch = one.rows
    return not width <= (other.start - one.start) % pitch <= pitch - other.rows[0]


def _has_run(record: TraceRecord) -> bool:
    """Until a command has ended, setting a user event can still put it in order."""
    return record.kind == CommandKind.QUEUED and None not in (record.started, record.ended)
