"""Finds every place where a text could ask the preprocessor for a file.

It does not follow conditionals, comments or strings, so it finds more than a compiler would act on.
That way no difference between two compilers can hide a directive from it.

Texts here are bytes read as Latin-1, since a source need not be in any encoding.
"""

import bisect
import itertools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

_LINE_END = re.compile(r"\r\n?")
_SPLICE = re.compile(r"(?:\\|\?\?/)[ \t\f\v]*+\n")
# Clang also skips NUL, bytes that are not UTF-8, and Unicode's spaces however they are spelled.
_BLANKS = (
    r"(?:[ \t\f\v\0\x80-\xff]|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\[uN]\{[A-Za-z0-9_ -]*+\})*+"
)
_BLANK_RUN = re.compile(_BLANKS)
_HASH = re.compile(rf"(?:\A|\n|\*/){_BLANKS}(?:#|%:|\?\?=)")
_OPERATOR = re.compile(r"__has_(?:include_next|include|embed)\b", re.ASCII)
_WORD = re.compile(r"\w*", re.ASCII)
_NAME = re.compile(r'"[^"*\n\0]{1,4096}+"|<[^<>*\n\0]{1,4096}+>')
_MACROS = re.compile(r"(?:(?!/[*/])[^*\n])*+")
_DIRECTIVES = ("include", "include_next", "import", "embed", "__include_macros")
_PRAGMAS = {("GCC", "dependency"), ("clang", "dependency"), ("clang", "module")}


class Mention(NamedTuple):
    """A directive or an operator, from its keyword at `start` to the `end` of its operand.

    The operand is a file's name with its quotes or brackets, or else the macros that make one.
    """

    keyword: str
    operand: str
    start: int
    end: int

    @property
    def name(self) -> str | None:
        """The file's name, or None if macros make it."""
        if not _NAME.fullmatch(self.operand):
            return None
        return os.fsdecode(self.operand[1:-1].encode("latin-1"))

    @property
    def includes_text(self) -> bool:
        return self.keyword in _DIRECTIVES and self.keyword != "embed"


def with_plain_lines(text: str) -> str:
    """The text with one spelling for the end of a line, and one for a line that goes on."""
    return _SPLICE.sub("\\\\\n", _LINE_END.sub("\n", text))


def mentions_in(text: str) -> Iterator[Mention]:
    """Search a text that `with_plain_lines` made. The mentions are in no order, and may overlap."""
    pieces = text.split("\\\n")
    splices = list(itertools.accumulate(map(len, pieces[:-1])))
    scanner = _Scanner("".join(pieces))
    for keyword, operand, start, end in itertools.chain(scanner.directives(), scanner.operators()):
        start += 2 * bisect.bisect_right(splices, start)
        end += 2 * bisect.bisect_left(splices, end)
        yield Mention(keyword, operand, start, end)


class _Scanner:
    """Works on a text whose continued lines have been joined."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._comment_ends: list[int] | None = None
        self._next_tokens: dict[int, int] = {}

    def directives(self) -> Iterator[Mention]:
        # Many signs can lead to one word, if all but the first lie in a comment.
        starts = {self._next_token(sign.end()) for sign in _HASH.finditer(self._text)}
        for start in starts:
            keyword = self._match(_WORD, start)
            if keyword in _DIRECTIVES:
                at = self._next_token(start + len(keyword))
                operand = self._match(_NAME, at) or self._match(_MACROS, at)
                yield Mention(keyword, operand, start, at + len(operand))
            elif keyword == "pragma":
                space = self._match(_WORD, at := self._next_token(start + len(keyword)))
                action = self._match(_WORD, at := self._next_token(at + len(space)))
                if (space, action) in _PRAGMAS:
                    at = self._next_token(at + len(action))
                    operand = self._match(_NAME, at)
                    yield Mention(keyword, operand, start, at + len(operand))

    def operators(self) -> Iterator[Mention]:
        for found in _OPERATOR.finditer(self._text):
            at = self._next_token(found.end())
            if self._text.startswith("(", at):
                operand = self._match(_NAME, at := self._next_token(at + 1))
                yield Mention(found[0], operand, found.start(), at + len(operand))

    def _match(self, pattern: re.Pattern[str], position: int) -> str:
        found = pattern.match(self._text, position)
        return found[0] if found else ""

    def _next_token(self, position: int) -> int:
        """Skip blanks and comments. It remembers its answers, so no stretch is crossed twice."""
        crossed = []
        while position not in self._next_tokens:
            crossed.append(position)
            position += len(self._match(_BLANK_RUN, position))
            if not self._text.startswith("/*", position):
                break
            position = self._end_of_comment(position)
        position = self._next_tokens.get(position, position)
        self._next_tokens.update(dict.fromkeys(crossed[1:], position))
        return position

    def _end_of_comment(self, start: int) -> int:
        if self._comment_ends is None:
            self._comment_ends = [end.end() for end in re.finditer(r"\*/", self._text)]
        index = bisect.bisect_left(self._comment_ends, start + len("/**/"))
        return self._comment_ends[index] if index < len(self._comment_ends) else len(self._text)
