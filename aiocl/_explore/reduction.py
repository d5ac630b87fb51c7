"""Cuts a failing run down to the few choices that matter, and says them in words."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeVar

from aiocl._explore.plan import Plan
from aiocl._explore.space import drivers_with, field_words
from aiocl._model.profiles import violations

MAX_SECONDS = 60.0
MAX_CHOICES_SHOWN = 6


class Run(Protocol):
    @property
    def plan(self) -> Plan:
        """The plan that repeats this run: it has the decisions that were really made."""

    @property
    def symptom(self) -> object:
        """A value that is equal for runs that fail in the same way, or None if this one passed."""


AnyRun = TypeVar("AnyRun", bound=Run)


def reduce(failed: AnyRun, follow: Callable[[Plan], AnyRun]) -> AnyRun:
    """Find a run with the same symptom that needs all of its choices, or the best so far in time.

    It tries to drop blocks of choices, first large ones and in the end single ones.
    """
    deadline = time.monotonic() + MAX_SECONDS
    tried: set[frozenset[str]] = set()
    size = len(failed.plan.choices())
    while size:
        # Start at the end, because dropping a late choice seldom changes the earlier ones.
        before = failed.plan.choices()
        for end in range(len(before), 0, -size):
            present = frozenset(failed.plan.choices())
            kept = present.difference(before[max(end - size, 0) : end])
            if time.monotonic() > deadline:
                return failed
            if kept != present and kept not in tried:
                tried.add(kept)
                run = follow(failed.plan.only(kept))
                if run.symptom == failed.symptom:
                    failed = run
        if size > 1 or failed.plan.choices() == before:
            size //= 2
    return failed


@dataclass(frozen=True)
class Diagnosis:
    choices: tuple[str, ...]
    drivers: tuple[str, ...]
    """If the failure needs a breach of the specification, these drivers commit that breach."""
    rules: tuple[str, ...]

    def __str__(self) -> str:
        if not self.choices:
            return "fails under the default semantics and order"
        said = list(self.choices[:MAX_CHOICES_SHOWN])
        if len(self.choices) > MAX_CHOICES_SHOWN:
            said.append(f"{len(self.choices) - MAX_CHOICES_SHOWN} more choices are made")
        text = "fails when " + ",\n  and ".join(said)
        if self.drivers:
            text += f"\n  That is a quirk of {', '.join(self.drivers)}."
            text += f" By the specification, {'; '.join(self.rules)}."
        return text


def diagnose(plan: Plan, words: Mapping[str, str], stage: str, call: str) -> Diagnosis:
    """Say what a plan does. `words` has a description for the key of each of its decisions.

    `stage` is that of the last build that called back, and `call` is the function that began it.
    """
    semantics = plan.semantics()
    fields = {name: getattr(semantics, name) for name in plan.fields}
    choices = [
        field_words(name, value).replace("{stage}", stage).replace("{call}", call)
        for name, value in fields.items()
        # "any" only allows decisions, and those say more exactly what happened.
        if value != "any" or not plan.decisions
    ]
    choices += [words[key] for key in plan.decisions]
    broken = {name: rule for name, rule in violations(semantics).items() if name in fields}
    drivers = drivers_with({name: fields[name] for name in broken})
    return Diagnosis(tuple(dict.fromkeys(choices)), drivers, tuple(broken.values()))
