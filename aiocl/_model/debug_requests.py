"""What a user asks of the tools for debugging, as the options spell it."""

import re
from typing import NamedTuple, TypeVar

from aiocl._model.validation import invalid

_NAME = r"(?!\d)[\w$]+"
_KERNEL = rf"\s*({_NAME})\s*(?:#\s*([1-9]\d{{0,17}})\s*)?:\s*"
_NUMBER = r"\d{1,19}"
_FOLLOW = re.compile(rf"{_KERNEL}\(?\s*({_NUMBER}(?:\s*,\s*{_NUMBER}){{0,2}})\s*,?\s*\)?\s*")
_STEP = rf"\s*(?:\[\s*(-?{_NUMBER})\s*\]|\.\s*({_NAME}))"
_WATCH = re.compile(rf"{_KERNEL}({_NAME})((?:{_STEP})*)\s*")


class FollowRequest(NamedTuple):
    text: str
    kernel: str
    launch: int
    """Which of the kernel's launches, counted from 1, or 0 for any."""
    item: tuple[int, int, int]

    @classmethod
    def parse(cls, text: str) -> "FollowRequest":
        if (found := _FOLLOW.fullmatch(text)) is None:
            raise invalid(f"cannot follow {text!r}: give a kernel and a global id, as in blur:17,3")
        x, y, z = (*map(int, found[3].split(",")), 0, 0)[:3]
        return cls(text, found[1], int(found[2] or 0), (x, y, z))


class WatchRequest(NamedTuple):
    text: str
    kernel: str
    launch: int
    variable: str
    path: tuple[int | str, ...]
    """The indices and the names of members that follow the variable's name."""

    @classmethod
    def parse(cls, text: str) -> "WatchRequest":
        if (found := _WATCH.fullmatch(text)) is None:
            raise invalid(
                f"cannot watch {text!r}: give a kernel and an element, as in blur:out[17]"
            )
        path = tuple(int(index) if index else name for index, name in re.findall(_STEP, found[4]))
        return cls(text, found[1], int(found[2] or 0), found[3], path)


Request = TypeVar("Request", FollowRequest, WatchRequest)


def parse_requests(kind: type[Request], given: object) -> list[Request]:
    texts = [] if given is None else [given] if not isinstance(given, list | tuple) else given
    for text in texts:
        if not isinstance(text, str):
            raise invalid(f"expected a text such as 'blur:17' or 'blur:out[17]', not {text!r}")
    return [kind.parse(str(text)) for text in dict.fromkeys(texts)]
