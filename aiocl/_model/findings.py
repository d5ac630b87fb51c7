"""What the checks find, and how repeats of one bug are merged."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from aiocl._model.errors import Error
from aiocl._model.finding_kinds import FindingKind
from aiocl._model.kernel_values import KernelFrame
from aiocl._model.site import Site, Stack, format_stack, stack_of
from aiocl._model.suppressions import Suppressions
from aiocl._model.text import printable_lines

MOST_IN_A_MESSAGE = 20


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
    stacks: tuple[Stack, ...] = ()
    """For each call of the host that is involved, a few `(file, line)` frames, innermost first."""
    tests: tuple[str, ...] = ()
    """The ids of the pytest tests in which it was seen."""
    scopes: tuple[str, ...] = ()
    """The names of the scopes of the commands involved, in the first occurrence."""
    frames: tuple[KernelFrame, ...] = dataclasses.field(default=(), repr=False)
    """For a bug in a kernel, the variables of each call that leads there, innermost first."""

    def __str__(self) -> str:
        lines = [f"{self.kind}: {self.message}"]
        # A fault's message has its stack already.
        lines += [line for line in map(format_stack, self.stacks) if line not in self.message]
        lines += [f"in `{name}`" for name in self.scopes if f"in `{name}`" not in self.message]
        lines += [f"seen {self.count} times"] if self.count > 1 else []
        return printable_lines("\n  ".join(lines))

    def as_dict(self) -> dict[str, Any]:
        """The finding as it stands in a JSON report."""
        extras = {
            "stacks": list(map(_stack_as_list, self.stacks)),
            "tests": list(self.tests),
            "scopes": list(self.scopes),
            "frames": [frame.as_dict() for frame in self.frames],
        }
        return {
            "kind": self.kind,
            "message": self.message,
            "locations": [{"file": file, "line": line} for file, line in self.locations],
            "kernels": list(self.kernels),
            "count": self.count,
        } | {name: value for name, value in extras.items() if value}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls(
            data["kind"],
            data["message"],
            tuple((place["file"], place["line"]) for place in data["locations"]),
            tuple(data["kernels"]),
            data["count"],
            stacks=tuple(map(_stack_from_list, data.get("stacks", ()))),
            tests=tuple(data.get("tests", ())),
            scopes=tuple(data.get("scopes", ())),
            frames=tuple(map(KernelFrame.from_dict, data.get("frames", ()))),
        )


def _stack_as_list(stack: Stack) -> list[dict[str, Any]]:
    return [
        {"file": file, "line": line, "library": index < stack.library_frames}
        for index, (file, line) in enumerate(stack)
    ]


def _stack_from_list(frames: Sequence[Mapping[str, Any]]) -> Stack:
    sites = [(frame["file"], frame["line"]) for frame in frames]
    own = sum(frame["library"] for frame in frames)
    return Stack.of(sites[:own], sites[own:])


def finding_at(
    kind: str,
    lines: Iterable[str],
    sites: Iterable[Site],
    kernels: Iterable[str] = (),
    *,
    related: Iterable[Site] = (),
    record_ids: Iterable[int] = (),
    scopes: Iterable[str] = (),
) -> Finding:
    """A finding with the stacks and tests that its sites carry.

    The `related` sites, such as the enqueue of a kernel with a race, give theirs too. They are not
    among its locations, so they do not tell one bug from another.
    """
    sites = list(sites)
    every = [*sites, *related]
    return Finding(
        kind,
        "\n  ".join(lines),
        tuple(dict.fromkeys((file, line) for file, line in sites)),
        tuple(dict.fromkeys(kernels)),
        record_ids=tuple(record_ids),
        stacks=tuple(dict.fromkeys(filter(None, map(stack_of, every)))),
        tests=tuple(dict.fromkeys(filter(None, (getattr(site, "test", "") for site in every)))),
        scopes=tuple(dict.fromkeys(scopes)),
    )


class CheckError(Error):
    """A checked context found bugs, which `findings` lists."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        super().__init__(summarise(self.findings))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.findings,), self._state_to_pickle()


class _FindingsNote(str):
    findings: Sequence[Finding]

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)  # A pickle must not name a private class.


def note_findings(error: BaseException, findings: Sequence[Finding]) -> None:
    """Add them to an exception that takes precedence over their `CheckError`."""
    note = _FindingsNote(f"Also, {summarise(findings)}")
    note.findings = findings
    error.add_note(note)


def findings_raised_in(error: BaseException) -> Iterator[Finding]:
    """Those of a `CheckError`, and of `note_findings`, in an exception or a group of them."""
    if isinstance(error, CheckError):
        yield from error.findings
    for note in getattr(error, "__notes__", ()):
        yield from note.findings if isinstance(note, _FindingsNote) else ()
    for member in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
        yield from findings_raised_in(member)


@dataclasses.dataclass
class _Bug:
    first: Finding
    count: int = 0
    tests: dict[str, None] = dataclasses.field(default_factory=dict)

    def merged(self) -> Finding:
        kind, tests = str(self.first.kind), tuple(self.tests)
        return dataclasses.replace(self.first, kind=kind, count=self.count, tests=tests)


class Findings:
    """Findings that no rule suppresses, merged by kind and source location."""

    def __init__(self, suppress: Iterable[str] = ()) -> None:
        self._rules = Suppressions(suppress)
        self._bugs: dict[object, _Bug] = {}

    def suppresses(self, kind: str, kernels: Sequence[str], sites: Iterable[Site] = ()) -> bool:
        """It looks at the sites only if some rule for that kind and kernel has a place."""
        return self._rules.match(kind, kernels, sites)

    def drops(self, finding: Finding) -> bool:
        sites = itertools.chain(finding.locations, *finding.stacks)
        return self.suppresses(finding.kind, finding.kernels, sites)

    def add(self, finding: Finding) -> Finding | None:
        """If the bug is new, or new to its test, this returns it, merged with any earlier ones."""
        if self.drops(finding):
            return None
        bug = self._bugs.setdefault(key_of(finding), _Bug(finding))
        is_new = not bug.count or any(test not in bug.tests for test in finding.tests)
        bug.count += finding.count
        bug.tests |= dict.fromkeys(finding.tests)
        return bug.merged() if is_new else None

    def merged(self) -> list[Finding]:
        return [bug.merged() for bug in list(self._bugs.values())]


def key_of(finding: Finding) -> object:
    """Findings with one key are one bug."""
    # Objects of several kinds can be made in one function, where that is all that is known. So can
    # several calls be refused, and their messages start with the call and its code.
    detail: object = None
    if finding.kind == FindingKind.LEAK:
        detail = finding.message.split()[1]
    elif finding.kind == FindingKind.REFUSED_CALL:
        detail = tuple(finding.message.split()[:3])
    places = frozenset(finding.locations), frozenset(paths_in_libraries(finding))
    return finding.kind, places, frozenset(finding.kernels), detail


def paths_in_libraries(finding: Finding) -> list[tuple[Site, ...]]:
    """The frames below each location, since one line of the user's can lead to several bugs."""
    stacks = (stack for stack in finding.stacks if stack.site in finding.locations)
    return [stack[: stack.library_frames] for stack in stacks if stack.library_frames]


def count_of(findings: Sequence[Finding]) -> str:
    return f"{len(findings)} finding{'s' * (len(findings) != 1)}"


def summarise(findings: Sequence[Finding]) -> str:
    parts = [f"the checks made {count_of(findings)}", *map(str, findings[:MOST_IN_A_MESSAGE])]
    if len(findings) > MOST_IN_A_MESSAGE:
        parts.append(f"and {len(findings) - MOST_IN_A_MESSAGE} more")
    return "\n\n".join(parts)
