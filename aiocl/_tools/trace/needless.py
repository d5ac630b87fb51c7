"""Finds the wait-list edges that a program could drop, all together, and stay correct.

An edge orders more than its two ends. If `a` writes a buffer, a marker waits for `a`, and `c` waits
for the marker and reads the buffer, then both edges guard it. So edges cannot be judged one by one.

The search first drops every wait-list edge whose own ends do not conflict. It then takes the
records in order. Where one no longer follows a record that it conflicts with and used to follow, it
puts back the edges of one path between the two. What is still dropped at the end is needless.

Only certain edges count as a path, since an assumed one may be luck. Where a program does rely on
an assumed edge, it relies on what the wait at the start of that edge had learnt. So that is kept.
"""

import itertools
from collections.abc import Iterator

from aiocl._core.order import EMPTY, Clock, covers, join, position, unseen
from aiocl._scheduler import CommandKind
from aiocl._tools.order import Reason, Strength
from aiocl._tools.trace.conflicts import conflicts
from aiocl._tools.trace.effects import Effects
from aiocl._tools.trace.order import Order, in_order, joined
from aiocl._tools.trace.records import Pair, Records, Snapshot, is_marker_or_barrier

# Finding paths could take quadratic time, so the search has an allowance of steps. Where that
# runs out, it keeps every edge that leads to the record in hand.
FIRST_STEPS = 50_000
STEPS_PER_EDGE = 6


def needless_edges(snapshot: Snapshot) -> list[Pair]:
    """They are sorted by their later record. This may raise `TooTangled`."""
    records = snapshot.records
    listed = set(_wait_list_edges(records))
    if not listed or _may_lack_the_newest(snapshot):
        return []
    if len(ids := in_order(records)) < len(records):
        return []
    effects = Effects(snapshot, ids)
    suspects = {pair for pair in listed if not effects.conflict(*pair)}
    # If the queue orders the same two commands, dropping the edge changes nothing.
    optional = suspects - {
        (edge.source, id)
        for id, record in records.items()
        for edge in record.edges
        if edge.reason != Reason.WAIT_LIST and edge.strength == Strength.CERTAIN
    }
    if optional:
        order = Order(records, ids, (Strength.CERTAIN,), optional)
        search = _Search(order, optional)
        for id, needed in _needs(records, order, effects):
            search.visit(id, needed)
        suspects -= optional - search.dropped
    suspects -= set(_last_edges_of_markers(snapshot, suspects))
    return sorted(suspects, key=lambda pair: pair[::-1])


def _wait_list_edges(records: Records) -> Iterator[Pair]:
    for id, record in records.items():
        for source, reason in record.edges if record.kind == CommandKind.QUEUED else ():
            if reason == Reason.WAIT_LIST and source in records:
                yield source, id


def _may_lack_the_newest(snapshot: Snapshot) -> bool:
    """Whether unfinished records may have been dropped. Those could rely on any edge.

    The limit is the same for finished records and for unfinished ones. So if the unfinished have
    reached it, there are at least as many of them.
    """
    unfinished = sum(record.ended is None for record in snapshot.records.values())
    return snapshot.dropped > 0 and 2 * unfinished >= len(snapshot.records)


def _last_edges_of_markers(snapshot: Snapshot, needless: set[Pair]) -> Iterator[Pair]:
    """One edge for each marker or barrier whose wait list must not become empty.

    With an empty list it would wait for all earlier commands of its out-of-order queue.
    """
    records, used_queues = snapshot.records, set()
    for id, record in sorted(records.items()):
        reasons = {edge.reason for edge in record.edges}
        may_have_others = snapshot.dropped > 0 or record.queue in used_queues
        if is_marker_or_barrier(record) and may_have_others and Reason.QUEUE_ORDER not in reasons:
            pairs = [(source, id) for source, reason in record.edges if reason == Reason.WAIT_LIST]
            if pairs and needless.issuperset(pairs):
                yield min(pairs, key=lambda pair: records[pair[0]].ended or 0)
        used_queues.add(record.queue)


def _needs(records: Records, order: Order, effects: Effects) -> Iterator[tuple[int, Clock]]:
    """Each record in order, with a clock of those that it must go on following if it does now."""
    rivals = dict(conflicts(order, effects.claims))
    exposed = effects.exposed
    if any(e.strength == Strength.ASSUMED for record in records.values() for e in record.edges):
        # If the users of some memory are in no certain order, the host's waits may be what keeps
        # them apart. So those waits must go on covering them, as if the host used it itself.
        unordered = (id for id, clock in rivals.items() if not covers(order.clocks[id], clock))
        handed_over = {claim.memory for id in unordered for claim in effects.claims[id]}
        exposed = exposed | {
            id for id, own in effects.claims.items() if any(c.memory in handed_over for c in own)
        }
    unknown_before: dict[int, Clock] = {}
    exposed_before: dict[int, Clock] = {}
    for id, sources in order.sources.items():
        order.check_allowance()
        for before, members in ((unknown_before, effects.unknown), (exposed_before, exposed)):
            clock = joined(before[source] for source in sources)
            before[id] = order.with_record(clock, id) if id in members else clock
        if id in effects.unknown:
            yield id, order.clocks[id]
        else:
            needed = join(rivals.pop(id, EMPTY), unknown_before[id])
            yield id, join(needed, exposed_before[id]) if id in effects.lookouts else needed


class _Search:
    def __init__(self, order: Order, optional: set[Pair]) -> None:
        self.dropped = set(optional)
        self._order = order
        # What each record follows without the dropped edges. When an edge is put back, only the
        # clocks on that path are told. The others then know too little, which is safe.
        self._clocks: dict[int, Clock] = {}
        self._followers: dict[int, list[int]] = {}
        self._steps_left = FIRST_STEPS

    def visit(self, id: int, needed: Clock) -> None:
        order, clocks = self._order, self._clocks
        sources, whole = order.sources[id], order.clocks[id]
        self._steps_left += STEPS_PER_EDGE * len(sources)
        self._followers[id] = []
        for source in sources:
            self._followers[source].append(id)
        kept = [source for source in sources if (source, id) not in self.dropped]
        if len(kept) == len(sources) and all(clocks[s] is order.clocks[s] for s in kept):
            clocks[id] = whole
            return
        clocks[id] = order.with_record(joined(clocks[source] for source in kept), id)
        allowed = max(self._steps_left, 0) + 1
        # The chains of interest are in both lists, and either list can be very long.
        lists = (itertools.islice(unseen(clocks[id], other), allowed) for other in (needed, whole))
        chains = _shorter(*lists)
        self._steps_left -= len(chains)
        # A record of the chain that this one never followed is a hazard, which no edge guards.
        # Those before it in the chain may conflict too, so all that this one did follow stay.
        lost = [
            order.chains[chain][place - 1]
            for chain in chains
            if (place := min(position(needed, chain), position(whole, chain)))
        ]
        # A path from a late record often serves the earlier ones too.
        for earlier in sorted(lost, reverse=True):
            self._reconnect(earlier, id)
        if self._steps_left < 0:
            self._keep_all_before(id)

    def _reconnect(self, earlier: int, later: int) -> None:
        """Put back the edges of a path from `earlier` to any record that `later` still follows."""
        clocks, path = self._clocks, [earlier]
        while not self._order.has_seen(clocks[later], path[-1]):
            if self._steps_left < 0:
                return
            path.append(self._step_towards(later, path[-1]))
        for source, follower in itertools.pairwise(path):
            self.dropped.discard((source, follower))
            clocks[follower] = join(clocks[follower], clocks[source])
        clocks[later] = join(clocks[later], clocks[path[-1]])

    def _step_towards(self, goal: int, start: int) -> int:
        order, on_the_way = self._order, []
        # The latest follower goes first, because an edge into it holds back the least.
        for follower in reversed(self._followers[start]):
            self._steps_left -= 1
            if order.has_seen(self._clocks[goal], follower):
                return follower
            if order.has_seen(order.clocks[goal], follower):
                on_the_way.append(follower)
        # A chain has no dropped edges, so the path can pass along all of it in one step.
        end_of_chain = order.last_seen(order.clocks[goal], order.places[start][0])
        return on_the_way[0] if end_of_chain == start else end_of_chain

    def _keep_all_before(self, id: int) -> None:
        order, pending = self._order, [id]
        while pending:
            later = pending.pop()
            if self._clocks[later] is not order.clocks[later]:
                self._clocks[later] = order.clocks[later]
                self.dropped.difference_update((source, later) for source in order.sources[later])
                pending += order.sources[later]
        self._steps_left = 0


def _shorter(one: Iterator[int], other: Iterator[int]) -> list[int]:
    """The items of whichever ends first."""
    ones: list[int] = []
    others: list[int] = []
    for item in one:
        if (rival := next(other, None)) is None:
            return others
        ones.append(item)
        others.append(rival)
    return ones
