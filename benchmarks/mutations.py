"""Small edits that may put a bug into a kernel, for mutants.py.

They work on the text, and understand only the plain style of our own kernels. Each changes one
line and moves no other, so that reports on a mutant and on its original can be compared.
"""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

Edit = tuple[int, int, str]
"""The start and the end of some text, and what replaces it."""

# A type is built in, or is a typedef, which we capitalise.
TYPE = r"\b(?:(?:u?(?:char|short|int|long)|float|double)\d*|size_t|event_t|[A-Z][a-z]+)\b"
TOGGLED = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}


@dataclass(frozen=True)
class Mutant:
    kernel: str
    kind: str
    original: str
    source: str
    line: int

    def diff(self) -> str:
        old = self.original.splitlines()[self.line - 1].strip()
        new = self.source.splitlines()[self.line - 1].strip()
        return f"{self.kernel}.cl:{self.line}: {self.kind}\n  - {old}\n  + {new}"


def items(code: str, start: int) -> Iterator[tuple[int, int]]:
    """The spans of a list with commas that begins at `start`, up to a `;` or a closing bracket."""
    depth = 0
    for position in range(start, len(code)):
        character = code[position]
        if depth == 0 and character in ",;)]}":
            yield start, position
            if character != ",":
                return
            start = position + 1
        depth += (character in "([{") - (character in ")]}")


def declarators(code: str) -> Iterator[re.Match[str]]:
    """Each variable of each declaration, with the groups `name`, `lengths` and `value`."""
    parts = re.compile(r"\s*(?P<name>\w+)(?P<lengths>(?:\[\w+\])*)(?P<value> = .*)?")
    for declaration in re.finditer(rf"(?:[;{{}}]\s*|for \()(?:local )?{TYPE} ", code):
        for start, end in items(code, declaration.end()):
            if declarator := parts.fullmatch(code, start, end):
                yield declarator


def subscripts(code: str) -> Iterator[tuple[int, int, bool]]:
    """The span inside each `[]`, and whether it is the length of an array that is declared."""
    lengths = [range(*declarator.span("lengths")) for declarator in declarators(code)]
    for bracket in re.finditer(r"\[", code):
        start, end = next(items(code, bracket.end()))
        if not code[code.rfind("\n", 0, start) + 1 :].startswith("constant"):
            yield start, end, any(start in span for span in lengths)


def without_calls(code: str, function: str) -> Iterator[Edit]:
    for call in re.finditer(rf"\b{function}\([^;]*\)(?=;)", code):
        yield *call.span(), ""


def remove_barrier(code: str) -> Iterator[Edit]:
    return without_calls(code, "barrier")


def remove_barrier_flag(code: str) -> Iterator[Edit]:
    for flags in re.finditer(r"(?<=\bbarrier\()[^)]*", code):
        yield *flags.span(), "0"


def remove_fence(code: str) -> Iterator[Edit]:
    return without_calls(code, "mem_fence")


def remove_wait(code: str) -> Iterator[Edit]:
    return without_calls(code, "wait_group_events")


def remove_initialiser(code: str) -> Iterator[Edit]:
    """Where a declaration has none, remove the first store to the variable or to each member."""
    for declarator in declarators(code):
        if declarator["value"]:
            yield *declarator.span("value"), ""
            continue
        store = re.compile(rf"(?<![.>])\b{declarator['name']}(?:\[[^=;]*\])?(\.\w+)? = [^;]*")
        stored = set()
        for match in store.finditer(code, declarator.end()):
            if match[1] not in stored:
                stored.add(match[1])
                yield *match.span(), ""


def shifted(code: str, start: int, end: int, by: str) -> Edit:
    text = code[start:end].lstrip()
    binds_loosely = re.search(r"[&|^?<>]", text)
    return end - len(text), end, f"({text}) {by}" if binds_loosely else f"{text} {by}"


def shift_index(code: str) -> Iterator[Edit]:
    for start, end, is_length in subscripts(code):
        if not is_length:
            yield shifted(code, start, end, "+ 1")
            yield shifted(code, start, end, "- 1")


def shift_bound(code: str) -> Iterator[Edit]:
    """Move a comparison, the length of an array or the count of an async copy by one."""
    for comparison in re.finditer(r"(?<= )[<>]=?(?= )", code):
        yield *comparison.span(), TOGGLED[comparison[0]]
    for start, end, is_length in subscripts(code):
        if is_length:
            yield shifted(code, start, end, "- 1")
    for call in re.finditer(r"async_work_group_\w+\(", code):
        _, _, count, *_ = items(code, call.end())
        yield shifted(code, *count, "+ 1")
        yield shifted(code, *count, "- 1")


KINDS: dict[str, Callable[[str], Iterator[Edit]]] = {
    "remove a barrier": remove_barrier,
    "remove a barrier's flag": remove_barrier_flag,
    "remove a fence": remove_fence,
    "remove a wait": remove_wait,
    "remove an initialiser": remove_initialiser,
    "shift an index": shift_index,
    "shift a bound": shift_bound,
}


def mutants_of_kind(kernel: str, source: str, kind: str) -> Iterator[Mutant]:
    code = re.sub(r"(//|#).*", lambda skipped: " " * len(skipped[0]), source)
    for start, end, text in KINDS[kind](code):
        line = source.count("\n", 0, start) + 1
        yield Mutant(kernel, kind, source, source[:start] + text + source[end:], line)


def choose_mutants(kernel: str, source: str, seed: int, cap: int) -> list[Mutant]:
    """Up to `cap` mutants. The kinds take turns, or indices would crowd out the rare ones."""
    chooser = random.Random(f"{seed} {kernel}")
    by_kind = [list(mutants_of_kind(kernel, source, kind)) for kind in KINDS]
    for mutants in by_kind:
        chooser.shuffle(mutants)
    return [mutant for turn in zip_longest(*by_kind) for mutant in turn if mutant][:cap]
