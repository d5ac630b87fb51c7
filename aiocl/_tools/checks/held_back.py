"""The findings that a later command may still explain, and that are final only at the close.

A read of unwritten memory may just have run before a write that nothing orders it after. That is a
hazard, but it can be found only once the write has run. Likewise, an unspecified value in a buffer
is a kernel's result only if no later command reads the buffer.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator

from aiocl._model import Finding, Findings
from aiocl._tools.checks.contents import Clue, Origin
from aiocl._tools.checks.memories import Memory
from aiocl._tools.checks.results import Results, left_in


class HeldBack:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._unwritten: dict[Clue, Findings] = {}
        self._explained: set[Clue] = set()
        self._doubtful: dict[Memory, set[Origin]] = {}
        self._origins_reported = 0
        self.on_change: Callable[[Hashable, list[Finding]], None] | None = None
        """Told of a subject, and of the findings that now stand in place of its earlier ones."""

    def findings(self) -> Iterator[Finding]:
        """Those that are due if nothing more happens."""
        for clue, alike in self._unwritten.items():
            if clue not in self._explained:
                yield from alike.merged()
        yield from (one for one, clue in self._results.unfetched() if clue not in self._explained)

    def add(self, finding: Finding, clue: Clue) -> None:
        alike = self._unwritten.setdefault(clue, Findings())
        if alike.add(finding) and self.on_change and clue not in self._explained:
            self.on_change(clue, alike.merged())

    def explain(self, clue: Clue) -> None:
        if clue not in self._explained:
            self._explained.add(clue)
            if self.on_change is not None:
                self.on_change(clue, [])
                self.review(self._doubtful)

    def review(self, memories: Iterable[Memory]) -> None:
        """Call this when a command has used these memories, or they have been freed.

        A partial result is left for the close, since to look for one takes a pass over its buffer.
        """
        if self.on_change is None:
            return
        changed = set(memories)
        if self._origins_reported != len(self._results.reported):
            self._origins_reported = len(self._results.reported)
            changed.update(self._doubtful)
        for memory in changed:
            leftovers = {
                leftover.store.origin: leftover
                for leftover in self._results.unfetched_leftovers(memory)
                if leftover.store.origin.clue not in self._explained
            }
            if leftovers.keys() != self._doubtful.pop(memory, set()):
                self.on_change(memory, [left_in(memory, one) for one in leftovers.values()])
            if leftovers:
                self._doubtful[memory] = set(leftovers)
