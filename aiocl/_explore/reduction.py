"""From a failing run to the few choices that matter, in words."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeVar

from aiocl._explore.plan import Plan
from aiocl._explore.space import drivers_with, field_words
from aiocl._model.profiles import violations

MAX_SECONDS = 60.0
MAX_SAID = 6


class Run(Protocol):
    @property
    def plan(self) -> Plan:
        """With the decisions that were really made."""

    @property
    def symptom(self) -> object:
        """Equal for runs that fail in the same way; None for one that passed."""


AnyRun = TypeVar("AnyRun", bound=Run)


def reduce(failed: AnyRun, follow: Callable[[Plan], AnyRun]) -> AnyRun:
    """A run with the same symptom, and no choice that it can do without, time allowing."""
    deadline = time.monotonic() + MAX_SECONDS
    tried: set[frozenset[str]] = set()
    size = len(failed.plan.choices())
    while size:
        # From the end: what comes late is the least likely to change what came before.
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
    """Those that break the specification in the way that the failure needs, if it needs that."""
    rules: tuple[str, ...]

    def __str__(self) -> str:
        if not self.choices:
            return "fails under the default semantics and order"
        said = list(self.choices[:MAX_SAID])
        if len(self.choices) > MAX_SAID:
            said.append(f"{len(self.choices) - MAX_SAID} more choices are made")
        text = "fails when " + ",\n  and ".join(said)
        if self.drivers:
            text += f"\n  That is a quirk of {', '.join(self.drivers)}."
            text += f" By the specification, {'; '.join(self.rules)}."
        return text


def diagnose(plan: Plan, words: Mapping[str, str], stage: str, call: str) -> Diagnosis:
    """`words` are the decisions'; `stage` and `call` are those of the last build to call back."""
    semantics = plan.semantics()
    fields = {name: getattr(semantics, name) for name in plan.fields}
    choices = [
        field_words(name, value).replace("{stage}", stage).replace("{call}", call)
        for name, value in fields.items()
        if value != "any" or not plan.decisions  # that only lets the decisions be made
    ]
    choices += [words[key] for key in plan.decisions]
    broken = {name: rule for name, rule in violations(semantics).items() if name in fields}
    drivers = drivers_with({name: fields[name] for name in broken})
    return Diagnosis(tuple(dict.fromkeys(choices)), drivers, tuple(broken.values()))
