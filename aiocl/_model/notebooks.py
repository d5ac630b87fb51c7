"""The tables by which results show themselves in a notebook."""

import html
from collections.abc import Iterable, Sequence

from aiocl._model.text import printable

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
