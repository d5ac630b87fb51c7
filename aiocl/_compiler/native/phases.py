"""Cuts a kernel at its barriers, and works out where lanes may wait while each block runs.

The interpreter keeps a sorted list of waiting lanes. Native code has a variable for each place, and
needs no code for the places at which no lane can be waiting.
"""

import heapq
from collections.abc import Iterator

from aiocl._compiler.native.steps import Kernel, Loop

LEFT = 1 << 30
"""Among the places at which lanes wait, this stands for those that have left the kernel."""
Places = frozenset[int]


class Phase:
    """All that can run from one start until a barrier or the kernel's end."""

    def __init__(self, kernel: Kernel, start: int) -> None:
        self.kernel, self.start = kernel, start
        self.waiting = self._find_waiting()
        """For each of its blocks, the later places at which other lanes may wait meanwhile."""
        self.blocks = {place: kernel.blocks[place] for place in sorted(self.waiting)}
        self.steps = [step for block in self.blocks.values() for step in block]
        self.circles = [loop for loop in kernel.loops if self._can_repeat(loop)]
        """The loops that can go round without passing a barrier."""

    def _successors(self, start: int) -> list[int]:
        is_barrier = self.kernel.blocks[start][-1].operation == "barrier"
        return [] if is_barrier else self.kernel.successors(start)

    def _find_waiting(self) -> dict[int, Places]:
        waiting, pending = {self.start: Places()}, [self.start]
        while pending:
            self.kernel.checkpoint()
            start = heapq.heappop(pending)
            for place, others in self._flows(start, waiting[start]):
                if place not in waiting or not others <= waiting[place]:
                    waiting[place] = waiting.get(place, others) | others
                    if place not in pending:
                        heapq.heappush(pending, place)
        return waiting

    def _flows(self, start: int, waiting: Places) -> Iterator[tuple[int, Places]]:
        """Each block that may run after this one, with the places at which lanes wait then."""
        last, targets = self.kernel.blocks[start][-1], self._successors(start)
        outcomes = [waiting | {target} for target in targets] + [waiting]
        if len(targets) > 1 and "v" in last.form:
            outcomes.append(waiting.union(targets))
        elif last.operation == "leave":
            outcomes.append(waiting | {LEFT})
        for places in outcomes:
            if (first := min(places, default=LEFT)) != LEFT:
                yield first, places - {first}
        for target in targets:
            yield target, Places(place for place in waiting if place > target)

    def _can_repeat(self, loop: Loop) -> bool:
        seen, pending = set(), [loop.start] if loop.start in self.waiting else []
        while pending:
            start = pending.pop()
            if self.kernel.blocks[start][-1].place == loop.end:
                return True
            seen.add(start)
            pending += (
                one for one in self._successors(start) if one not in seen and loop.holds(one)
            )
        return False


def cut_into_phases(kernel: Kernel) -> Iterator[Phase]:
    yield Phase(kernel, kernel.code.entry)
    for step in kernel.body:
        if step.operation == "barrier":
            yield Phase(kernel, step.place + 1)
