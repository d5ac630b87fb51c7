"""The rules by which a user drops findings: `KIND[:KERNEL][@FILE[:LINE]]`."""

import fnmatch
import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from aiocl._model.finding_kinds import FindingKind
from aiocl._model.site import Site, stack_of
from aiocl._model.validation import invalid

_FORM = "KIND[:KERNEL][@FILE[:LINE]]"
_LINE = re.compile(r"[0-9*?]+")
_ADDRESS = re.compile(r"(.+ at )?(.+)\+0x[0-9a-f]+")


class Rule(NamedTuple):
    """Its texts are globs, and an empty one asks for nothing."""

    kinds: list[str]
    kernel: str
    file: str
    line: str

    @classmethod
    def parse(cls, rule: str) -> Self:
        if not isinstance(rule, str):
            raise invalid(f"a suppression is {_FORM}, not {rule!r}")
        subject, at, place = rule.partition("@")
        kind, colon, kernel = (part.strip() for part in subject.partition(":"))
        kinds = _kinds_called(kind)
        if colon and not kernel:
            raise invalid(f"{rule!r} names no kernel after its colon")
        file, colon, line = (part.strip() for part in place.rpartition(":"))
        if not colon:
            file, line = line, ""
        elif not _LINE.fullmatch(line):
            raise invalid(f"{rule!r} has {line!r} for a line; a place is FILE or FILE:LINE")
        if at and not file:
            raise invalid(f"{rule!r} names no file after its @")
        return cls(kinds, kernel, file and _file_pattern(file), line)

    def covers(self, kind: str, kernels: Sequence[str]) -> bool:
        return kind in self.kinds and (
            not self.kernel or any(fnmatch.fnmatchcase(name, self.kernel) for name in kernels)
        )

    def names(self, frame: Site) -> bool:
        file, line = frame
        if self.line and not fnmatch.fnmatchcase(str(line), self.line):
            return False
        # Native code without debug information goes by the name of its executable or library.
        address = None if line else _ADDRESS.fullmatch(file)
        names = (file, address[2]) if address else (os.path.normpath(file),)
        patterns = (self.file, f"*/{self.file}")
        return any(fnmatch.fnmatchcase(name, pattern) for name in names for pattern in patterns)


class Suppressions:
    def __init__(self, rules: Iterable[str]) -> None:
        self._rules = [Rule.parse(rule) for rule in rules]

    def cover(self, kind: str, kernels: Sequence[str]) -> bool:
        """Whether such a finding is suppressed, in some place if not in all."""
        return any(rule.covers(kind, kernels) for rule in self._rules)

    def single_out(self, kind: str) -> bool:
        """Whether some rule is about that kind alone, for whichever kernel or place."""
        return any(rule.kinds == [kind] for rule in self._rules)

    def match(self, kind: str, kernels: Sequence[str], sites: Iterable[Site]) -> bool:
        """Looking at a native site is slow, so this does that only for a rule with a place."""
        rules = [rule for rule in self._rules if rule.covers(kind, kernels)]
        if not rules or not all(rule.file for rule in rules):
            return bool(rules)
        frames = (frame for site in sites for frame in stack_of(site) or [site])
        return any(rule.names(frame) for frame in frames for rule in rules)


def _kinds_called(kind: str) -> list[str]:
    known = [member.value for member in FindingKind]
    if kinds := fnmatch.filter(known, kind.lower()):
        return kinds
    import difflib  # It is slow to load, and seldom needed.

    close = difflib.get_close_matches(kind.lower(), known, 1)
    hint = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(known)}"
    raise invalid(f"no kind of finding is called {kind!r}; {hint}")


def _file_pattern(file: str) -> str:
    file = file.replace("\\", "/")
    return os.path.normpath(f"{file}*" if file.endswith("/") else file)
