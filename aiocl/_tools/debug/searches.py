"""Explains a request that nothing met: its kernel, variable or work-item does not exist.

That is certain only at the end, since another program, launch or process may have it.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from aiocl._devices.interpreter import InterpretedProgram
from aiocl._model import Artifact, FollowRequest, Launch, WatchRequest, printable
from aiocl._scheduler import Observer
from aiocl._tools.view import ContextView

_MOST_LISTED = 40


class Searches(Observer):
    sees_every_step = False

    def __init__(self, view: ContextView, send: Callable[[dict[str, Any]], None]) -> None:
        self._send = send
        self._kernels: dict[str, None] = {}
        self._reasons: dict[str, str | None] = {}
        """For each request whose kernel was launched: why it was not met, or None if it was."""
        view.observe(self)

    def program_built(self, artifact: Artifact) -> None:
        kernels = InterpretedProgram.of(artifact).kernels
        self._kernels |= dict.fromkeys(kernels)
        self._send({"kernels": kernels, "reasons": {}})

    def met(self, request: FollowRequest | WatchRequest) -> None:
        self.missed(request, None)

    def missed(self, request: FollowRequest | WatchRequest, reason: str | None) -> None:
        if self._reasons.get(request.text, "") not in (None, reason):
            self._reasons[request.text] = reason
            self._send({"kernels": [], "reasons": {request.text: reason}})

    def is_its_turn(self, request: FollowRequest | WatchRequest, number: int) -> bool:
        """Whether the request is about that launch of its kernel."""
        if number < request.launch:
            self.missed(request, f"kernel '{request.kernel}' has no launch after number {number}")
        return request.launch in (0, number)

    def as_json(self) -> dict[str, Any]:
        return {"kernels": list(self._kernels), "reasons": self._reasons}


def complaints(
    requests: Iterable[FollowRequest | WatchRequest], searches: Sequence[Mapping[str, Any]]
) -> Iterator[str]:
    """`searches` are what any number of `Searches` have sent, or their `as_json`."""
    kernels = sorted({name for search in searches for name in search["kernels"]})
    for request in requests:
        reasons = [
            one["reasons"][request.text] for one in searches if request.text in one["reasons"]
        ]
        if None in reasons:
            continue
        if not reasons and request.kernel in kernels:
            reasons = [f"kernel '{request.kernel}' was built, but never launched"]
        elif not reasons:
            known = f"the kernels are {some_of(kernels)}" if kernels else "no kernel was built"
            reasons = [f"there is no kernel '{request.kernel}'; {known}"]
        verb = "follow" if isinstance(request, FollowRequest) else "watch"
        yield printable(f"cannot {verb} {request.text}: {reasons[-1]}")


def some_of(names: Iterable[str]) -> str:
    listed = list(dict.fromkeys(names))
    rest = f", and {len(listed) - _MOST_LISTED} more" if len(listed) > _MOST_LISTED else ""
    return ", ".join(listed[:_MOST_LISTED]) + rest or "none"


def lack_of_item(launch: Launch, item: Sequence[int]) -> str:
    """Why the launch has no work-item of that global id, or nothing if it has."""
    first, sizes = (*launch.offset, 0, 0)[:3], (*launch.global_size, 1, 1)[:3]
    last = tuple(start + size - 1 for start, size in zip(first, sizes, strict=True))
    if all(low <= at <= high for low, at, high in zip(first, item, last, strict=True)):
        return ""
    known = f"its work-items are {first} to {last}" if math.prod(sizes) else "it has none"
    return f"the launch of '{launch.signature.name}' has no work-item {tuple(item)}; {known}"
