"""The order of a whole trace as vector clocks, for questions about many pairs of records at once.

The records are divided into *chains*, in which each has an edge from the one before. A clock holds
a position for each chain, and has *seen* the records up to there. The checks use the same clocks.
"""

import functools
import heapq
from collections.abc import Container, Iterable

from aiocl._core.order import EMPTY, JOINS, Clock, advanced, join, position
from aiocl._model import Error
from aiocl._tools.order import Reason, Strength
from aiocl._tools.trace.records import Pair, Records

# Joining two clocks takes time and memory in step with how much they differ. That is little in the
# graphs that programs make, but in one with edges at random it grows with the graph. So there is an
# allowance, counted in the parts of clocks that had to be joined.
FIRST_JOINS = 100_000
JOINS_PER_EDGE = 4


class TooTangled(Error):
    def __init__(self) -> None:
        super().__init__(
            "the trace's edges are too tangled to search for needless waits and possible hazards;"
            " record less, or lower the trace's limit"
        )


def _joins_so_far() -> int:
    return JOINS[min(JOINS)].cache_info().misses


def in_order(records: Records) -> list[int]:
    """The ids, each after all that it follows.

    Records in a circle, which only a damaged file can have, are left out with all that follow them.
    """
    followers: dict[int, list[int]] = {id: [] for id in records}
    blockers = dict.fromkeys(records, 0)
    for id, record in records.items():
        for edge in record.edges:
            if edge.strength != Strength.NONE and edge.source in records:
                followers[edge.source].append(id)
                blockers[id] += 1
    ready, ids = sorted(id for id, count in blockers.items() if not count), []
    while ready:
        ids.append(id := heapq.heappop(ready))
        for later in followers[id]:
            blockers[later] -= 1
            if not blockers[later]:
                heapq.heappush(ready, later)
    return ids


def joined(clocks: Iterable[Clock]) -> Clock:
    return functools.reduce(join, clocks, EMPTY)


class Order:
    """What edges of some `strengths` put before each record. `ids` comes from `in_order`.

    No chain runs along an `optional` edge, so the chains still hold if any of those is taken away.
    """

    def __init__(
        self,
        records: Records,
        ids: list[int],
        strengths: Container[str],
        optional: Container[Pair] = (),
    ) -> None:
        self.sources: dict[int, list[int]] = {}
        self.clocks: dict[int, Clock] = {}
        """Each record's clock has seen the record itself, and all that comes before it."""
        self.places: dict[int, tuple[int, int]] = {}
        """Each record's chain, and its position there, which counts from 1."""
        self.chains: list[list[int]] = []
        size = sum(1 + len(record.edges) + len(record.reads or ()) for record in records.values())
        self._most_joins = _joins_so_far() + FIRST_JOINS + JOINS_PER_EDGE * size
        # Clocks are cheapest when there are few chains, so an in-order queue keeps its own.
        next_in_queue = {
            source: id
            for id, record in records.items()
            for source, reason in record.edges
            if reason == Reason.QUEUE_ORDER
        }
        for id in ids:
            edges = records[id].edges
            sources = [e.source for e in edges if e.strength in strengths and e.source in records]
            self.sources[id] = sources
            heads = [
                s for s in sources if next_in_queue.get(s, id) == id and (s, id) not in optional
            ]
            self._place(id, heads)
            self.clocks[id] = self.with_record(joined(self.clocks[s] for s in sources), id)
            self.check_allowance()

    def check_allowance(self) -> None:
        """Any pass that joins clocks calls this for each record."""
        if _joins_so_far() > self._most_joins:
            raise TooTangled

    def has_seen(self, clock: Clock, id: int) -> bool:
        chain, place = self.places[id]
        return position(clock, chain) >= place

    def with_record(self, clock: Clock, id: int) -> Clock:
        """`clock`, once it has also seen this record. It must have seen none later in its chain."""
        return advanced(clock, *self.places[id])

    def last_seen(self, clock: Clock, chain: int) -> int:
        """The latest record of a chain that `clock` has seen. There must be one."""
        return self.chains[chain][position(clock, chain) - 1]

    def _place(self, id: int, heads: list[int]) -> None:
        """Add a record to a chain that ends in one of `heads`, or else to a new one."""
        places = (self.places[head] for head in heads)
        open_chains = [chain for chain, place in places if place == len(self.chains[chain])]
        chain = min(open_chains, default=len(self.chains))
        if not open_chains:
            self.chains.append([])
        self.chains[chain].append(id)
        self.places[id] = chain, len(self.chains[chain])
