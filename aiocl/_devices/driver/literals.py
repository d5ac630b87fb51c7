"""Finds a text's string literals, so that rewriting the text for a driver does not change them."""

import bisect
import re
from collections.abc import Callable

_SPLICE = r"(?:\\|\?\?/)[ \t\f\v]*+(?:\r\n?|\n)"
_JOINS = rf"(?:{_SPLICE})*+"
_INSIDE = rf"{_SPLICE}|(?:\\|\?\?/){_JOINS}[^\r\n]|\?\?'"
# As in Clang, a quote that is never closed reaches to the end of its line.
_TOKEN = re.compile(
    rf"/{_JOINS}/(?:{_SPLICE}|[^\r\n])*+"
    rf"|/{_JOINS}\*.*?(?:\*{_JOINS}/|\Z)"
    rf"|\?\?'|'(?:{_INSIDE}|[^'\r\n])*+'?"
    rf'|"(?:{_INSIDE}|[^"\r\n])*+(?P<closed>")?',
    re.S,
)


def in_string(text: str) -> Callable[[int], bool]:
    """A function that says whether a position of `text` lies inside a string literal.

    A compiler could disagree, so nothing that keeps a source confined may rest on the answer.
    """
    edges: list[int] | None = None

    def holds(position: int) -> bool:
        nonlocal edges
        if edges is None:  # Most texts are never asked about.
            edges = [at for one in _TOKEN.finditer(text) if one["closed"] for at in one.span()]
        return bisect.bisect_right(edges, position) % 2 == 1

    return holds
