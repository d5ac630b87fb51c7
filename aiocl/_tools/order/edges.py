"""What an edge says, and the compact form in which edges are passed around."""

import enum
from collections.abc import Iterable, Iterator, Sequence
from typing import Any


class Reason(enum.StrEnum):
    WAIT_LIST = "wait list"
    QUEUE_ORDER = "queue order"
    BARRIER = "barrier"
    HOST_WAIT = "host wait"
    INNER_WAIT = "inner wait"
    CALLBACK = "callback"
    EARLY_CALLBACK = "early callback"
    CALLBACK_START = "callback start"
    SET_BY_CALLBACK = "set by a callback"
    MADE_BY_CALLBACK = "made by a callback"


class Strength(enum.StrEnum):
    CERTAIN = "certain"
    """OpenCL guarantees the order, whatever the timing."""
    ASSUMED = "assumed"
    """The order held in this run, and the program may have ensured it where aiocl cannot see."""
    NONE = "none"
    """The edge tells what a node was waiting for or belongs to, but orders nothing."""


Link = tuple[str, str]
"""A reason and a strength. They are plain strings, so that `marshal` can store them."""

Edges = Sequence[Any]
"""The edges into one node, laid out flat: a source's id, its link, a source's id, its link...

An object for each edge would add much to the cost of tracing a small command. Read it with `pairs`.
"""


def _link(reason: Reason, strength: Strength = Strength.CERTAIN) -> Link:
    return reason.value, strength.value


WAIT_LIST = _link(Reason.WAIT_LIST)
QUEUE_ORDER = _link(Reason.QUEUE_ORDER)
BARRIER = _link(Reason.BARRIER)
HOST_WAIT = _link(Reason.HOST_WAIT)
ASSUMED_HOST_WAIT = _link(Reason.HOST_WAIT, Strength.ASSUMED)
INNER_WAIT = _link(Reason.INNER_WAIT)
CALLBACK = _link(Reason.CALLBACK)
EARLY_CALLBACK = _link(Reason.EARLY_CALLBACK, Strength.NONE)
CALLBACK_START = _link(Reason.CALLBACK_START, Strength.ASSUMED)
SET_BY_CALLBACK = _link(Reason.SET_BY_CALLBACK)
MADE_BY_CALLBACK = _link(Reason.MADE_BY_CALLBACK)


def weakened(link: Link, strength: Strength) -> Link:
    return link[0], strength.value


def edges_from(sources: Iterable[int], link: Link) -> list[Any]:
    sources = list(sources)
    edges: list[Any] = [link] * (2 * len(sources))
    edges[::2] = sources
    return edges


def flattened(edges: Iterable[tuple[int, Link]]) -> list[Any]:
    return [part for edge in edges for part in edge]


def pairs(edges: Edges) -> Iterator[tuple[int, Link]]:
    """Each edge's source and link."""
    return zip(edges[::2], edges[1::2], strict=True)
