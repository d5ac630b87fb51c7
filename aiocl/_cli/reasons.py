"""Finds the few fields of a profile that change a program's outcome, by exploration's reduction."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from aiocl._cli.differences import Noise, lines_of, shape_of
from aiocl._cli.invocation import Outcome
from aiocl._cli.repeating import ending
from aiocl._cli.wait_reports import stalled_work
from aiocl._explore import Isolation, Plan, Record, field_meaning, isolate
from aiocl._model.profiles import DriverProfile, changed_fields, setting, violations

Fields = Mapping[str, Any]
_ERROR_CODE = re.compile(r"(?<!\w)-\d+")


class _Run(NamedTuple):
    plan: Plan
    record: Record
    symptom: object


class Reasons:
    """Explains profiles that differ from `reference`, the default profile's outcome.

    Several profiles often differ for one reason, so each run is kept and serves them all.
    """

    def __init__(self, run: Callable[[Fields], Outcome], reference: Outcome, noise: Noise) -> None:
        self._run = run
        self._reference = reference
        self._noise = noise
        self._outcomes: defaultdict[frozenset[object], list[Outcome]] = defaultdict(list)

    def explain(self, profile: DriverProfile, outcome: Outcome) -> str:
        fields = changed_fields(profile.semantics)
        ends_otherwise = ending(outcome) != ending(self._reference)
        symptom_like = self._symptom_in_ending if ends_otherwise else self._symptom_in_output
        symptom = symptom_like(outcome, self._nth_run(fields, 0))
        used: Counter[frozenset[object]] = Counter()

        def follow(plan: Plan) -> _Run:
            used[key := frozenset(plan.fields.items())] += 1
            return _Run(plan, Record(), symptom(self._nth_run(plan.fields, used[key] - 1)))

        found = _Run(Plan(fields), Record(), symptom(outcome))
        isolation = isolate(found, follow, default_passed=True)
        return _in_words(profile, isolation, "ended" if ends_otherwise else "printed")

    def _nth_run(self, fields: Fields, index: int) -> Outcome:
        outcomes = self._outcomes[frozenset(fields.items())]
        if index == len(outcomes):
            outcomes.append(self._run(fields))
        return outcomes[index]

    def _symptom_in_ending(self, outcome: Outcome, again: Outcome) -> Callable[[Outcome], object]:
        """A function that is equal for the runs that end as these two of a profile did.

        A program may hang or fail in several ways, each for another field. They are told apart by
        what was waiting, by how far the output got, and by its last line that the default lacks.
        """
        usual = set(map(_gist, self._steady(self._reference)))
        own = Noise([self._steady(outcome), self._steady(again)])

        def marks(run: Outcome) -> list[object]:
            lines = own.removed(self._steady(run))
            news = [line for line in lines if _gist(line) not in usual]
            work = sorted(stalled_work(run)) if run.timed_out else []
            return [work, list(map(shape_of, lines[-1:])), news[-1:]]

        steady = [
            first == second for first, second in zip(*map(marks, (outcome, again)), strict=True)
        ]
        return lambda run: (ending(run), list(itertools.compress(marks(run), steady)))

    def _symptom_in_output(self, outcome: Outcome, again: Outcome) -> Callable[[Outcome], object]:
        """A function that is equal for the runs that print what these two of a profile did."""
        expected = self._steady(self._reference)
        own = Noise([self._steady(outcome), self._steady(again)])

        def symptom(run: Outcome) -> object:
            if (lines := self._steady(run)) == expected:
                return None
            # If whole lines vary under the profile, any difference in the output has to do.
            return ending(run), own.removed(lines) if own.is_within_lines else None

        return symptom

    def _steady(self, run: Outcome) -> list[str]:
        return self._noise.removed(lines_of(run))


def _gist(line: str) -> object:
    """Most numbers, such as a device's limits, say nothing of a failure. An error code does."""
    return shape_of(line), *_ERROR_CODE.findall(line)


def _in_words(profile: DriverProfile, isolation: Isolation[_Run], verb: str) -> str:
    fields, broken = isolation.run.plan.fields, violations(profile.semantics)
    if isolation.default.failures:
        return (
            f"Why {profile.name} differs is not known: the program also {verb} that way"
            f" in {isolation.default} runs under the default profile."
        )
    if isolation.doubt:
        lines = [f"Why {profile.name} differs is not certain. The likeliest cause is:"]
    else:
        lines = [f"{profile.name} differs because of:"]
    for name, value in fields.items():
        meaning = field_meaning(name, value)
        lines.append(f"  {setting(name, value)}" + (f"  # {meaning}" if meaning else ""))
        if name in broken:
            lines.append(f"    That is a quirk. By the specification, {broken[name]}.")
    counts = f"  It {verb} that way in {isolation.repeats} runs with only"
    counts += " those fields" if len(fields) > 1 else " that field"
    if isolation.doubt and len(fields) > 1:
        others = [
            f"in {count} without {name}" for name, count in isolation.without.items() if count.runs
        ]
    else:
        without = min(isolation.without.values(), default=isolation.default)
        others = [f"in {without} without {'each' if len(fields) > 1 else 'it'}"]
    return "\n".join([*lines, ", and ".join([counts, *others]) + "."])
