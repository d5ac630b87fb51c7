"""The findings that a later command may still explain, and that are final only at the close.

A read of unwritten memory may just have run before a write that nothing orders it after. That is a
hazard, but it can be found only once the write has run. Likewise, an unspecified value in a buffer
is a kernel's result only if no later command reads the buffer.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator

from aiocl._model import Finding, Findings
from aiocl._tools.checks.contents import Clue
from aiocl._tools.checks.memories import Memory
from aiocl._tools.checks.results import Results


class HeldBack:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._unwritten: dict[Clue, Findings] = {}
        self._explained: set[Clue] = set()
        self._doubtful: set[Memory] = set()
        self._origins_reported = 0
        self.on_change: Callable[[Hashable, list[Finding]], None] | None = None
        """Told of a subject, and of the findings that now stand in place of its earlier ones."""

    def findings(self) -> Iterator[Finding]:
        """Those that are due if nothing more happens."""
        for clue, alike in self._unwritten.items():
            if clue not in self._explained:
                yield from alike.merged()
        yield from self._unexplained(self._results.unfetched())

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
        """Call this when a command has used these memories, or they have been freed."""
        if self.on_change is None:
            return
        changed = set(memories)
        if self._origins_reported != len(self._results.reported):
            self._origins_reported = len(self._results.reported)
            changed |= self._doubtful
        for memory in changed:
            if found := list(self._unexplained(self._results.unfetched_in(memory))):
                self._doubtful.add(memory)
                self.on_change(memory, found)
            elif memory in self._doubtful:
                self._doubtful.remove(memory)
                self.on_change(memory, [])

    def _unexplained(self, found: Iterable[tuple[Finding, Clue | None]]) -> Iterator[Finding]:
        return (finding for finding, clue in found if clue not in self._explained)
