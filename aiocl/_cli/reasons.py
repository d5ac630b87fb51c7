"""Finds the few fields of a profile that change a program's outcome, by exploration's reduction."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Set
from typing import Any, NamedTuple

from aiocl._cli.differences import first_difference, lines_of, steady_form, unsteady_shapes
from aiocl._cli.invocation import Outcome
from aiocl._cli.repeating import ending
from aiocl._explore import Isolation, Plan, Record, field_meaning, isolate
from aiocl._model.profiles import DriverProfile, changed_fields, setting, violations

Fields = Mapping[str, Any]


class _Run(NamedTuple):
    plan: Plan
    record: Record
    symptom: object


class Reasons:
    """Explains profiles that differ from `reference`, the default profile's outcome.

    Several profiles often differ for one reason, so each run is kept and serves them all.
    """

    def __init__(
        self, run: Callable[[Fields], Outcome], reference: Outcome, unsteady: Set[str]
    ) -> None:
        self._run = run
        self._reference = reference
        self._unsteady = unsteady
        self._outcomes: defaultdict[frozenset[object], list[Outcome]] = defaultdict(list)

    def explain(self, profile: DriverProfile, outcome: Outcome) -> str:
        fields = changed_fields(profile.semantics)
        ends_otherwise = ending(outcome) != ending(self._reference)
        symptom = ending if ends_otherwise else self._symptom_in_output(fields, outcome)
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

    def _symptom_in_output(self, fields: Fields, outcome: Outcome) -> Callable[[Outcome], object]:
        """A function that is equal for the runs that print what this profile's run did."""
        expected = lines_of(self._reference)
        first, second = lines_of(outcome), lines_of(self._nth_run(fields, 0))
        unsteady = {*self._unsteady, *unsteady_shapes(first, second)}
        # If more than numbers varies under the profile, any difference in the output has to do.
        is_steady = steady_form(first, unsteady) == steady_form(second, unsteady)

        def symptom(run: Outcome) -> object:
            lines = lines_of(run)
            if not first_difference(expected, lines, self._unsteady):
                return None
            return ending(run), steady_form(lines, unsteady) if is_steady else None

        return symptom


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
