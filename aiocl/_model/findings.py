"""What the checks find, and which of it the user wants to hear about."""

import dataclasses
import enum
import fnmatch
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from aiocl._model.enums import ErrorCode, Scrutiny
from aiocl._model.errors import Error
from aiocl._model.text import printable_lines

FORMAT_VERSION = 1
MOST_IN_A_MESSAGE = 20


class FindingKind(enum.StrEnum):
    HAZARD = "hazard"
    DATA_RACE = "data-race"
    ASYNC_COPY = "async-copy"
    GROUP_ARGUMENTS = "group-arguments"
    SPIN_LOCK = "spin-lock"
    ALIASING = "aliasing"
    UNINITIALIZED_READ = "uninitialized-read"
    UNSPECIFIED_VALUE = "unspecified-value"
    PARTIAL_RESULT = "partial-result"
    MISALIGNED = "misaligned"
    DANGLING_POINTER = "dangling-pointer"
    SIGNED_OVERFLOW = "signed-overflow"
    TYPE_PUNNING = "type-punning"
    OUT_OF_BOUNDS = "out-of-bounds"
    NULL_POINTER = "null-pointer"
    BARRIER_DIVERGENCE = "barrier-divergence"
    UNREACHABLE = "unreachable"
    MAPPED_BUFFER = "mapped-buffer"
    READ_ONLY_WRITE = "read-only-write"
    WRITE_ONLY_READ = "write-only-read"
    SVM_FREED = "svm-freed"
    BLOCKING_CALLBACK = "blocking-callback"
    LEAK = "leak"
    INCOMPLETE = "incomplete"


@dataclasses.dataclass(frozen=True)
class Finding:
    """One bug. `message` describes the first of the `count` times that it was seen."""

    kind: str
    message: str
    locations: tuple[tuple[str, int], ...] = ()
    """The files and lines involved, in the host program or in kernels; 0 is no known line."""
    kernels: tuple[str, ...] = ()
    count: int = 1
    record_ids: tuple[int, ...] = dataclasses.field(default=(), repr=False, compare=False)
    """The commands involved, by the `id` that each has in the context's trace."""

    def __str__(self) -> str:
        times = f"\n  seen {self.count} times" if self.count > 1 else ""
        return printable_lines(f"{self.kind}: {self.message}{times}")

    def as_dict(self) -> dict[str, Any]:
        """The finding as it stands in a JSON report."""
        return {
            "kind": self.kind,
            "message": self.message,
            "locations": [{"file": file, "line": line} for file, line in self.locations],
            "kernels": list(self.kernels),
            "count": self.count,
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        locations = tuple((place["file"], place["line"]) for place in data["locations"])
        return cls(data["kind"], data["message"], locations, tuple(data["kernels"]), data["count"])


class CheckError(Error):
    """A checked context found bugs, which `findings` lists."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        super().__init__(summarise(self.findings))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.findings,), self._state_to_pickle()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Checks:
    """Settings to pass as `check=`, where `True` stands for the defaults."""

    suppress: Sequence[str] = ()
    """Findings to drop, each as `KIND` or `KIND:KERNEL`. Either part may hold `*` and `?`.

    A kernel goes on after a fault that a rule matches.
    """
    strict: bool = False
    """Also report what OpenCL leaves undefined, but is often harmless."""
    json: str | os.PathLike[str] | None = None
    """A file to write the findings to when the context closes."""
    keep_going: bool = False
    """Make a finding of each of a kernel's faults, and let the kernel go on."""

    def __post_init__(self) -> None:
        rules = (self.suppress,) if isinstance(self.suppress, str) else tuple(self.suppress)
        object.__setattr__(self, "suppress", rules)
        for rule in rules:
            _parse_rule(rule)


def scrutiny_of(checks: Checks) -> Scrutiny:
    return Scrutiny.STRICT if checks.strict else Scrutiny.CHECKED


def _parse_rule(rule: str) -> tuple[list[str], str | None]:
    if not isinstance(rule, str):
        raise Error(f"a suppression is KIND or KIND:KERNEL, not {rule!r}", ErrorCode.INVALID_VALUE)
    kind, colon, kernel = (part.strip() for part in rule.partition(":"))
    known = [member.value for member in FindingKind]
    kinds = fnmatch.filter(known, kind.lower())
    if not kinds:
        import difflib  # It is slow to load, and seldom needed.

        close = difflib.get_close_matches(kind.lower(), known, 1)
        hint = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(known)}"
        raise Error(f"no kind of finding is called {kind!r}; {hint}", ErrorCode.INVALID_VALUE)
    if colon and not kernel:
        raise Error(f"{rule!r} names no kernel after its colon", ErrorCode.INVALID_VALUE)
    return kinds, kernel or None


class Findings:
    """Findings that no rule suppresses, merged by kind and source location."""

    def __init__(self, suppress: Iterable[str] = ()) -> None:
        self._rules = [_parse_rule(rule) for rule in suppress]
        self._first: dict[object, Finding] = {}
        self._counts: dict[object, int] = {}

    def suppresses(self, kind: str, kernels: Sequence[str]) -> bool:
        return any(
            kind in kinds
            and (wanted is None or any(fnmatch.fnmatchcase(name, wanted) for name in kernels))
            for kinds, wanted in self._rules
        )

    def add(self, finding: Finding) -> bool:
        """True if it is the first of its kind and place."""
        if self.suppresses(finding.kind, finding.kernels):
            return False
        key = key_of(finding)
        self._counts[key] = self._counts.get(key, 0) + finding.count
        return self._first.setdefault(key, finding) is finding

    def merged(self) -> list[Finding]:
        return [
            dataclasses.replace(finding, kind=str(finding.kind), count=self._counts[key])
            for key, finding in self._first.copy().items()
        ]


def key_of(finding: Finding) -> object:
    """Findings with one key are one bug."""
    # Objects of several kinds can be made in one function, where that is all that is known.
    detail = finding.message.split()[1] if finding.kind == FindingKind.LEAK else None
    return finding.kind, frozenset(finding.locations), frozenset(finding.kernels), detail


def count_of(findings: Sequence[Finding]) -> str:
    return f"{len(findings)} finding{'s' * (len(findings) != 1)}"


def summarise(findings: Sequence[Finding]) -> str:
    parts = [f"the checks made {count_of(findings)}", *map(str, findings[:MOST_IN_A_MESSAGE])]
    if len(findings) > MOST_IN_A_MESSAGE:
        parts.append(f"and {len(findings) - MOST_IN_A_MESSAGE} more")
    return "\n\n".join(parts)


def write_json(findings: Iterable[Finding], path: str | os.PathLike[str]) -> None:
    report = {"version": FORMAT_VERSION, "findings": [finding.as_dict() for finding in findings]}
    Path(path).write_text(json.dumps(report, indent=2) + "\n")
