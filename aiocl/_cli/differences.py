"""How the output of one run differs from that of another."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from aiocl._cli.invocation import Outcome

MAX_WIDTH = 70
# Many programs print the driver's version, to which a profile may add this.
_COMPILER_TAG = re.compile(r"\+compiler\.[0-9a-f]{8}")
# A time of day is one number, so that its minutes are known to vary as soon as its seconds do.
_NUMBER = re.compile(
    r"0x[0-9a-f]+|(?:(?<!\w)[-+])?\d+(?:(?:[.:]\d+)+(?:e[-+]?\d+)?|(?:e[-+]\d\d?)?\b)", re.I
)
_WORD = re.compile(rf"{_NUMBER.pattern}|\w+|\S", re.I)
_ANY_NUMBER, _ANY_WORD = "0", "_"

Shape = tuple[str, ...]


def lines_of(outcome: Outcome) -> list[str]:
    return _COMPILER_TAG.sub("", outcome.output.decode(errors="replace")).splitlines()


def shape_of(line: str) -> Shape:
    """The words of a line, with every number made the same."""
    return tuple(_ANY_NUMBER if _NUMBER.fullmatch(word) else word for word in _WORD.findall(line))


class _Line(NamedTuple):
    steady: str
    """What is left of it without the noise."""
    number: int


class Noise:
    """What varies by itself in a program's output, as some runs under one profile show it.

    Lines are grouped by their shape, so that the nth line of a group can be found in every run.
    The noise is the words of that line that varied, and any group whose size varied.
    """

    def __init__(self, runs: Sequence[Sequence[str]]) -> None:
        self.exists = any(run != runs[0] for run in runs)
        self.reorders = False
        """Whether the order of the lines varies."""
        self._steady_shapes: set[Shape] = set()
        self._loose_shapes: dict[Shape, None] = {}
        self._fleeting: set[Shape] = set()
        self._varied: dict[tuple[Shape, int], set[int]] = {}
        if self.exists:
            self._learn_shapes([list(map(shape_of, run)) for run in runs])
            self._learn_words(runs)
            self.reorders = any(self.removed(run) != self.removed(runs[0]) for run in runs)

    @property
    def kinds(self) -> list[str]:
        """What is ignored, for a message."""
        found = {
            "some numbers": self._varied.keys() - self._loose_lines(),
            "some words": self._loose_lines(),
            "some whole lines": self._fleeting,
            "the order of the lines": self.reorders,
        }
        return [kind for kind, is_found in found.items() if is_found]

    @property
    def is_within_lines(self) -> bool:
        return not (self._fleeting or self.reorders)

    def removed(self, lines: Sequence[str]) -> list[str]:
        """The lines in a form that is equal for runs that differ only by noise."""
        return [line.steady for line in self._steady_lines(lines)]

    def first_difference(self, expected: Sequence[str], found: Sequence[str]) -> str:
        pairs = itertools.zip_longest(self._steady_lines(expected), self._steady_lines(found))
        for wanted, line in pairs:
            if line is None:
                return f"ends before line {wanted.number + 1}: {_clipped(expected[wanted.number])}"
            if wanted is None or line.steady != wanted.steady:
                # The last line of a traceback is the one that says what happened.
                shown = -1 if found[line.number].startswith("Traceback (") else line.number
                return f"line {line.number + 1}: {_clipped(found[shown])}"
        return ""

    def _learn_shapes(self, runs: Sequence[Sequence[Shape]]) -> None:
        """Where one shape takes the place of another as long, make one that fits both."""
        counts = list(map(Counter, runs))
        self._steady_shapes = {
            shape for shape, n in counts[0].items() if all(other[shape] == n for other in counts)
        }
        for before, after in itertools.pairwise(counts):
            came = defaultdict(list)
            for shape in reversed(list((after - before).elements())):
                came[len(shape)].append(shape)
            for gone in (before - after).elements():
                if came[len(gone)]:
                    pairs = zip(gone, came[len(gone)].pop(), strict=True)
                    self._loose_shapes[tuple(a if a == b else _ANY_WORD for a, b in pairs)] = None
        # The loosest go first, as two runs may have had a word in common by chance.
        loosest = sorted(self._loose_shapes, key=lambda shape: -shape.count(_ANY_WORD))
        self._loose_shapes = dict.fromkeys(loosest)

    def _learn_words(self, runs: Sequence[Sequence[str]]) -> None:
        groups: defaultdict[Shape, list[list[str]]] = defaultdict(lambda: [[] for _ in runs])
        for index, run in enumerate(runs):
            for line in run:
                groups[self._group_of(line)][index].append(line)
        for group, lines_by_run in groups.items():
            if len(set(map(len, lines_by_run))) > 1:
                self._fleeting.add(group)
                continue
            versions = list(zip(*lines_by_run, strict=True))
            varied = list(map(_places_that_differ, versions))
            # In a table of times, a few rows come out the same by chance.
            counts = Counter(place for places in varied for place in places)
            usual = {place for place, count in counts.items() if count > len(varied) / 2}
            for nth, places in enumerate(varied):
                if places or usual or len(set(versions[nth])) > 1:
                    self._varied[group, nth] = places | usual

    def _loose_lines(self) -> set[tuple[Shape, int]]:
        return {key for key in self._varied if key[0] in self._loose_shapes}

    def _group_of(self, line: str) -> Shape:
        shape = shape_of(line)
        if shape in self._steady_shapes:
            return shape
        return next((loose for loose in self._loose_shapes if _fits(shape, loose)), shape)

    def _steady_lines(self, lines: Sequence[str]) -> list[_Line]:
        if not self.exists:
            return [_Line(line, number) for number, line in enumerate(lines)]
        kept, seen = [], Counter[Shape]()
        for number, line in enumerate(lines):
            if (group := self._group_of(line)) in self._fleeting:
                continue
            places, steady = self._varied.get((group, seen[group])), line
            if places is not None:
                words = enumerate(_WORD.findall(line))
                steady = " ".join(group[at] if at in places else word for at, word in words)
            seen[group] += 1
            kept.append(_Line(steady, number))
        return sorted(kept) if self.reorders else kept


def _fits(shape: Shape, loose: Shape) -> bool:
    return len(shape) == len(loose) and all(
        wanted in (word, _ANY_WORD) for word, wanted in zip(shape, loose, strict=True)
    )


def _places_that_differ(versions: Sequence[str]) -> set[int]:
    columns = zip(*map(_WORD.findall, versions), strict=True)
    return {place for place, words in enumerate(columns) if len(set(words)) > 1}


def _clipped(line: str) -> str:
    text = "".join(character if character.isprintable() else " " for character in line[:1000])
    text = text.strip()
    return text if len(text) <= MAX_WIDTH else f"{text[: MAX_WIDTH - 3]}..."
