"""Says where in the source a kernel's instructions and variables are."""

import re
import string
from collections.abc import Callable, Sequence
from itertools import pairwise

from aiocl._compiler import Bytecode, Frame
from aiocl._model import Argument, ImageLayout, Site, format_site, image_in

_MOST_CALLS_SHOWN = 16


class Listing:
    """*Instructions*, *frames* and *regions* are given by their numbers in the bytecode."""

    def __init__(self, code: Bytecode, source_line: Callable[[str, int, str], str | None]) -> None:
        self.code = code
        self._source_line = source_line

    def site(self, frame: int) -> Site:
        return self.code.frames[frame][:2]

    def quote(self, frame: int) -> list[str]:
        """The line with its text, and then each call that leads there."""
        stack = self.code.stack(frame)
        calls = [
            f"  in '{callee.function}', called at {self._line(caller)}"
            for callee, caller in pairwise(stack)
        ]
        if (spare := len(calls) - _MOST_CALLS_SHOWN) > 1:
            half = _MOST_CALLS_SHOWN // 2
            calls[half:-half] = [f"  ... {spare} more calls"]
        return [self._line(stack[0]), *calls]

    def as_written(self, name: str, frame: int) -> str:
        """Clang adds a number to a name that its function has used before. Take that off again."""
        words = re.findall(r"[\w$]+", self._source_line(*self.code.frames[frame][:3]) or "")
        lengths = range(len(name), len(name.rstrip(string.digits)) - 1, -1)
        return next((name[:length] for length in lengths if name[:length] in words), name)

    def mentions(self, name: str, frame: int) -> bool:
        """False if the frame's line is known, and lacks the name."""
        text = self._source_line(*self.code.frames[frame][:3])
        return bool(name) and (text is None or self.as_written(name, frame) in text)

    def image_of(self, region: int, arguments: Sequence[Argument]) -> ImageLayout | None:
        """The image that a launch with these arguments has in that region, if it is one."""
        pairs = zip(self.code.parameters, arguments, strict=False)
        return next((image_in(given) for (_, _, number), given in pairs if number == region), None)

    def region_name(self, region: int) -> str:
        """In quotes, or else a phrase for memory that has no name in the source."""
        spec = self.code.regions[region]
        name = self.as_written(spec.name, spec.declaration) if spec.declaration >= 0 else spec.name
        return f"'{name}'" if name else "a literal or a temporary value"

    def _line(self, frame: Frame) -> str:
        return f"{format_site(frame[:2])}   {self._source_line(*frame[:3]) or ''}".rstrip()
