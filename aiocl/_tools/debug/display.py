"""A list of results, which shows itself in a terminal and in a notebook."""

import html
from collections.abc import Iterable
from typing import Protocol, TypeVar

from aiocl._model import printable, printable_lines


class Shown(Protocol):
    def _repr_html_(self) -> str: ...


Result = TypeVar("Result", bound=Shown)


class Results(list[Result]):
    """A list, with `notes` that say what is left out of it."""

    def __init__(self, results: Iterable[Result], notes: Iterable[str] = ()) -> None:
        super().__init__(results)
        self.notes = list(notes)

    def __str__(self) -> str:
        return printable_lines("\n".join([*map(str, self), *self.notes]))

    def _repr_html_(self) -> str:
        notes = (f"<p>{html.escape(printable(note))}</p>" for note in self.notes)
        return "".join([*(one._repr_html_() for one in self), *notes]) or "<p>None.</p>"
