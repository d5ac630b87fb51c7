"""Shows the tools' results in a terminal and in a notebook."""

import html
from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

from aiocl._model import printable, printable_lines

_CELL = "text-align: left; font-family: monospace; white-space: pre-wrap"


def html_table(caption: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        texts = (html.escape(printable(cell)) for cell in cells)
        return (
            "<tr>" + "".join(f'<{tag} style="{_CELL}">{text}</{tag}>' for text in texts) + "</tr>"
        )

    body = "".join(row("td", cells) for cells in rows)
    title = f'<caption style="text-align: left">{html.escape(printable(caption))}</caption>'
    # Without the class, a notebook would take the text between two dollars for a formula.
    return f'<table class="tex2jax_ignore mathjax_ignore">{title}{row("th", heads)}{body}</table>'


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
