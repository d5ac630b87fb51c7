"""Finds the earlier records that touch the same bytes as each record, where one of the two writes.

There can be as many such pairs as the square of the trace's length. So the answer for a record is a
clock, which names only the latest of them in each chain: the others come before that one anyway.
"""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from aiocl._core.order import EMPTY, Clock, advanced, join
from aiocl._tools.trace.order import Order


class Claim(NamedTuple):
    """The bytes from `start` up to `end` of the memory with that number."""

    memory: int
    start: int
    end: int
    writes: bool


def conflicts(order: Order, claims: Mapping[int, Sequence[Claim]]) -> Iterator[tuple[int, Clock]]:
    """Each record that has claims, with the ones before it in `order.clocks` that conflict."""
    starts: dict[int, set[int]] = defaultdict(set)
    written = set()
    for own in claims.values():
        for claim in own:
            starts[claim.memory].add(claim.start)
            if claim.writes:
                written.add(claim.memory)
    users = {memory: _Users(sorted(starts[memory])) for memory in written}
    for id, place in order.places.items():
        if own := [claim for claim in claims.get(id, ()) if claim.memory in users]:
            rivals = EMPTY
            for claim in own:
                rivals = join(rivals, users[claim.memory].in_conflict_with(claim))
            for claim in own:
                users[claim.memory].add(claim, *place)
            order.check_allowance()
            yield id, rivals


class _Users:
    """The records that have touched one memory, in a segment tree.

    The leaves are the offsets at which some claim starts. Node 1 is the root, and the children of
    node n are 2n and 2n + 1. Two ranges overlap exactly if one of them holds the other's start. So
    each node has a clock of the claims that start under it, and one of those that cover all of it.
    """

    __slots__ = ("_clocks", "_starts")

    def __init__(self, starts: list[int]) -> None:
        self._starts = starts
        # The key is a node's number, negated for the covering claims, and whether they write.
        self._clocks: dict[tuple[int, bool], Clock] = {}

    def add(self, claim: Claim, chain: int, position: int) -> None:
        clocks = self._clocks
        for node in self._nodes(claim):
            key = node, claim.writes
            clocks[key] = advanced(clocks.get(key, EMPTY), chain, position)

    def in_conflict_with(self, claim: Claim) -> Clock:
        clocks, found = self._clocks, EMPTY
        for node in self._nodes(claim):
            found = join(found, clocks.get((-node, True), EMPTY))
            if claim.writes:
                found = join(found, clocks.get((-node, False), EMPTY))
        return found

    def _nodes(self, claim: Claim) -> list[int]:
        """The nodes above the claim's start and, negated, the fewest that together cover it."""
        count = len(self._starts)
        low = count + bisect.bisect_left(self._starts, claim.start)
        high = count + bisect.bisect_left(self._starts, claim.end)
        nodes = [low >> level for level in range(low.bit_length())]
        while low < high:
            if low & 1:
                nodes.append(-low)
            if high & 1:
                nodes.append(1 - high)
            low, high = (low + 1) >> 1, high >> 1
        return nodes
