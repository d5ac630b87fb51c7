"""The writes to what is watched, of which the first and the last are kept."""

import dataclasses
from collections import deque
from collections.abc import Callable
from typing import Any

from aiocl._model import html_table, printable
from aiocl._tools.debug.display import Results
from aiocl._tools.wording import counted

FIRST_WRITES, LAST_WRITES = 500, 100


@dataclasses.dataclass(frozen=True)
class Write:
    name: str
    """What was written: the watched element, or a part of it."""
    value: Any
    text: str
    """The value as a message shows it."""
    by: str
    """The launch, the transfer or the host, in words. The rest is for the store of a kernel."""
    kernel: str | None = None
    launch: int | None = None
    global_id: tuple[int, int, int] | None = None
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        store = (
            f"at {self.file}:{self.line}, by work-item {self.global_id} in" if self.file else "by"
        )
        return printable(f"{self.name} = {self.text}   {store} {self.by}")

    def _repr_html_(self) -> str:
        return Writes([self])._repr_html_()


class Writes(Results[Write]):
    def _repr_html_(self) -> str:
        rows = (
            (
                one.name,
                one.text,
                f"{one.file}:{one.line}" if one.file else "",
                one.global_id or "",
                one.by,
            )
            for one in self
        )
        return html_table(
            "; ".join(self.notes), ("Element", "Value", "Line", "Work-item", "By"), rows
        )


class WriteLog:
    """It tells of the first writes at once, and of the last ones in `flush`."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._first: list[Write] = []
        self._last = deque[Write](maxlen=LAST_WRITES)
        self._left_out = 0
        self.lacks_earliest = False

    @property
    def room(self) -> int:
        """For how many more of the first writes."""
        return 0 if self._left_out else FIRST_WRITES - len(self._first)

    def add(self, write: Write) -> None:
        if self.room:
            self._first.append(write)
            self._tell(str(write))
        else:
            self._left_out += len(self._last) == LAST_WRITES
            self._last.append(write)

    def skip(self, count: int) -> None:
        if count > 0:
            self._left_out += count + len(self._last)
            self._last.clear()

    def results(self) -> Writes:
        gap = f"{counted(self._left_out, 'write')} left out, after the first {len(self._first)}"
        earliest = "the earliest writes, from before the kernel's first launch, are left out"
        notes = [earliest] * self.lacks_earliest + [gap] * bool(self._left_out)
        return Writes([*self._first, *self._last], notes)

    def flush(self) -> None:
        for text in [*self.results().notes, *map(str, self._last)]:
            self._tell(text)
