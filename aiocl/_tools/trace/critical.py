"""The critical path, and how much shorter it would be without some wait-list edges."""

import heapq
import itertools
from collections.abc import Container
from typing import NamedTuple

from aiocl._tools.order import Reason, Strength
from aiocl._tools.trace.records import Activity, Pair, Records, TraceRecord


class PathStep(NamedTuple):
    record: TraceRecord
    is_assumed: bool
    """Whether the path takes an assumed edge on its way here from the step before."""


class CriticalPath:
    """The chain of dependencies with the most running time, not counting that of host waits.

    It is found as if the wait-list edges in `without` were not there.
    """

    def __init__(self, records: Records, without: Container[Pair] = ()) -> None:
        self._records = records
        self._successors = successors = _successors(records, without)
        blockers = dict.fromkeys(successors, 0)
        for followers in successors.values():
            for later, _ in followers:
                blockers[later] += 1
        self._times = times = {
            id: record.duration for id, record in records.items() if record.kind != Activity.WAIT
        }

        # Chains are compared by running time and then by their number of records, so that a marker,
        # which takes no time, still appears in the result.
        self._lengths = lengths = dict.fromkeys(successors, (0, 0))
        self._previous: dict[int, tuple[int | None, bool]] = {}
        self._in_order = ready = [id for id, count in blockers.items() if not count]
        for id in ready:
            if id in times:
                time, count = lengths[id]
                lengths[id] = (time + times[id], count + 1)
            for later, is_assumed in successors[id]:
                if lengths[id] > lengths[later]:
                    lengths[later], self._previous[later] = lengths[id], (id, is_assumed)
                blockers[later] -= 1
                if not blockers[later]:
                    ready.append(later)
        self._end = max(ready, key=lengths.__getitem__, default=None)
        self.time = 0 if self._end is None else lengths[self._end][0]

    def steps(self) -> list[PathStep]:
        path: list[PathStep] = []
        step = self._end
        while step is not None:
            if step in self._times:
                path.append(PathStep(self._records[step], False))
            step, is_assumed = self._previous.get(step, (None, False))
            if is_assumed and path:
                path[-1] = path[-1]._replace(is_assumed=True)
        return path[::-1]

    def records(self) -> list[TraceRecord]:
        return [step.record for step in self.steps()]

    def savings(self, edges: list[Pair]) -> list[int]:
        """For each of these wait-list edges, how much shorter the path is without that one alone.

        One sweep over the records in order serves them all. Cut that order just after the edge's
        source. Any other path lies wholly on one side of the cut, or crosses it by another edge.
        """
        on_path = set(itertools.pairwise(record.id for record in self.records()))
        wanted = {a: b for a, b in edges if (a, b) in on_path and self._is_lone_edge(a, b)}
        # A damaged file can have a circle of edges, and then some records are in no order.
        if not wanted or len(self._in_order) < len(self._successors):
            return [0] * len(edges)
        onward, best_after = self._longest_from(), {}
        longest = 0
        for id in reversed(self._in_order):
            best_after[id], longest = longest, max(longest, onward[id])
        ranks = {id: rank for rank, id in enumerate(self._in_order)}

        saved: dict[Pair, int] = {}
        best_before = 0
        # For each edge across the cut: its longest path, negated, and the rank of its later end.
        crossing: list[tuple[int, int]] = []
        for rank, id in enumerate(self._in_order):
            so_far = self._lengths[id][0]
            best_before = max(best_before, so_far)
            for later, _ in self._successors[id]:
                if later != wanted.get(id):
                    heapq.heappush(crossing, (-so_far - onward[later], ranks[later]))
            while crossing and crossing[0][1] <= rank:
                heapq.heappop(crossing)
            if id in wanted:
                best_across = -crossing[0][0] if crossing else 0
                saved[id, wanted[id]] = self.time - max(best_before, best_across, best_after[id])
        return [saved.get(edge, 0) for edge in edges]

    def _longest_from(self) -> dict[int, int]:
        """The most running time of a chain that starts at each record."""
        onward: dict[int, int] = {}
        for id in reversed(self._in_order):
            rest = max((onward[later] for later, _ in self._successors[id]), default=0)
            onward[id] = self._times.get(id, 0) + rest
        return onward

    def _is_lone_edge(self, earlier: int, later: int) -> bool:
        """Whether nothing but a wait list leads straight from the one to the other."""
        reasons = {reason for source, reason in self._records[later].edges if source == earlier}
        return reasons == {Reason.WAIT_LIST}


def _successors(records: Records, without: Container[Pair]) -> dict[int, list[tuple[int, bool]]]:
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
            if edge.reason == Reason.WAIT_LIST and (source, id) in without:
                continue
            is_assumed = edge.strength == Strength.ASSUMED
            if record.kind == Activity.CALLBACK:
                successors[source].append((-id, is_assumed))
                if edge.reason == Reason.CALLBACK_START:
                    continue  # One callback does not wait for the start of another.
            successors[source].append((id, is_assumed))
    return successors
