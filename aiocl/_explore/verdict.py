"""Tests the explanation of a failure by repeating it, and says no more than the runs have shown."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic

from aiocl._explore.director import inside_key
from aiocl._explore.plan import Plan
from aiocl._explore.reduction import AnyRun, Count, Evidence, Run, reduce
from aiocl._explore.space import drivers_with, field_words
from aiocl._model import Stage
from aiocl._model.profiles import violations

REPEATS = 5
MAX_CHOICES_SHOWN = 6


@dataclass(frozen=True)
class Verdict(Generic[AnyRun]):
    run: AnyRun
    """The failing run that is to be shown and replayed."""
    is_confirmed: bool
    diagnosis: str
    """It begins with "fails"."""
    counts: str
    """The runs that the diagnosis rests on, in whole sentences."""
    choices: tuple[str, ...] = ()
    """What the failure needs. It is empty unless that is confirmed."""
    drivers: tuple[str, ...] = ()
    """If the failure needs a breach of the specification, these drivers commit that breach."""

    @property
    def invitation(self) -> str:
        """The words that go before the way to replay the run."""
        return "To repeat it" if self.is_confirmed else "To try that run again"


@dataclass(frozen=True)
class Isolation(Generic[AnyRun]):
    """A reduced run, and how often its failure came with and without its choices."""

    run: AnyRun
    repeats: Count
    default: Count
    without: dict[str, Count]
    """By the choice that was left out."""

    @property
    def doubt(self) -> str:
        """Why the counts do not bear the choices out, or "" if they do."""
        if self.default.failures and self.default.failures < self.default.runs:
            return "fails at times under the default semantics and order"
        if self.repeats.failures < self.repeats.runs:
            came_again = self.repeats.failures > 1
            return "fails at times" if came_again else "fails, but did not fail again"
        if any(count.failures for count in self.without.values()):
            return "fails at times without the choices that seemed to matter"
        if self.repeats.runs < 2 or not all(count.runs for count in self.without.values()):
            return "fails, but time ran out before the cause was confirmed"
        return ""


def investigate(
    found: AnyRun, follow: Callable[[Plan], AnyRun], default_passed: bool, build_call: str
) -> Verdict[AnyRun]:
    """`isolate` a failure, and put the result in words.

    `build_call` gives the function that begins a build, with `{stage}` or `{Stage}` in the place of
    its stage.
    """
    return _judge(isolate(found, follow, default_passed), build_call)


def tried_without_checks(
    verdict: Verdict[AnyRun], follow: Callable[[Plan], Run]
) -> Verdict[AnyRun]:
    """Do not blame the default semantics for a failure that the checks themselves bring about.

    They spoil the memory that is not the host's to read. `follow` makes a run without them.
    """
    plan = verdict.run.plan
    if not verdict.is_confirmed or plan.choices():
        return verdict
    if any(follow(plan).symptom == verdict.run.symptom for _ in range(REPEATS)):
        return verdict
    diagnosis = (
        "fails under the checks, and not without them\n  They give the host wrong data wherever"
        " a device may, as in the target of a read that it has not waited for."
    )
    counts = f"{verdict.counts.removesuffix('.')}, and in {Count(0, REPEATS)} without the checks."
    return replace(verdict, diagnosis=diagnosis, counts=counts)


def isolate(
    found: AnyRun, follow: Callable[[Plan], AnyRun], default_passed: bool
) -> Isolation[AnyRun]:
    """Reduce a failing run, and repeat what is left with and without each of its choices.

    `follow` makes a run.
    """
    evidence = Evidence(found, follow)
    if default_passed:
        evidence.note_pass(found.plan.only(()))
    evidence.run(found.plan)
    least = found
    if evidence.count(found.plan).failures > 1 or evidence.repeat(found.plan, REPEATS).failures > 1:
        least = reduce(found, evidence, 1)
        # A failure that came by chance may have made a needed choice look needless.
        evidence.restart_clock()
        if not evidence.always_fails(least.plan, REPEATS - 1):
            if evidence.always_fails(found.plan, REPEATS):
                least = reduce(found, evidence, REPEATS)
            evidence.restart_clock()
    least = _confirm(least, evidence)
    plan = least.plan
    without = {choice: evidence.count(plan.without([choice])) for choice in plan.choices()}
    return Isolation(least, evidence.count(plan), evidence.count(plan.only(())), without)


def _confirm(least: AnyRun, evidence: Evidence[AnyRun]) -> AnyRun:
    """Make the runs that a verdict needs, and drop any choice that they show to be needless."""
    plan = least.plan
    evidence.repeat(plan.only(()), REPEATS if plan.choices() else 2 * REPEATS)
    if evidence.always_fails(plan, REPEATS - 1):
        for choice in plan.choices():
            if fewer := evidence.always_fails(plan.without([choice]), REPEATS):
                return _confirm(fewer, evidence)
            evidence.repeat(plan.without([choice]), REPEATS)
    # The last run has the choices again, in case the program merely stopped failing meanwhile.
    if plan.choices():
        evidence.repeat(plan, max(REPEATS, evidence.count(plan).runs + 1))
    return least


def _judge(isolation: Isolation[AnyRun], build_call: str) -> Verdict[AnyRun]:
    run, repeats, without = isolation.run, isolation.repeats, isolation.without
    words = _words(run, build_call)
    choices = _telling(run.plan, words)
    if not isolation.doubt:
        return _confirmed(run, choices, repeats, min(without.values(), default=None))

    counts = [f"It failed in that way in {isolation.default} runs with no choice made"]
    if choices:
        counts.append(f"{repeats} in which {_listed(choices)}")
    if len(without) > 1:
        counts += [
            f"{count} without the choice that {words[choice]}"
            for choice, count in without.items()
            if count.failures
        ]
    diagnosis = f"{isolation.doubt}, so the cause is not known"
    return Verdict(run, False, diagnosis, ",\n  and in ".join(counts) + ".")


def _confirmed(
    run: AnyRun, choices: tuple[str, ...], repeats: Count, without: Count | None
) -> Verdict[AnyRun]:
    counts = f"It failed in {repeats} such runs"
    if without is None:
        return Verdict(run, True, "fails under the default semantics and order", f"{counts}.")
    counts += f", and in {without} without {'each' if len(choices) > 1 else 'that'} choice."
    diagnosis = f"fails when {_listed(choices)}"
    semantics, fields = run.plan.semantics(), run.plan.fields
    broken = {name: rule for name, rule in violations(semantics).items() if name in fields}
    if drivers := drivers_with({name: getattr(semantics, name) for name in broken}):
        diagnosis += f"\n  That is a quirk of {', '.join(drivers)}."
        diagnosis += f" By the specification, {'; '.join(broken.values())}."
    return Verdict(run, True, diagnosis, counts, choices, drivers)


def _words(run: Run, build_call: str) -> dict[str, str]:
    """A description of each of the run's choices."""
    semantics = run.plan.semantics()
    words = {name: field_words(name, getattr(semantics, name)) for name in run.plan.fields}
    words |= run.record.words
    early = {inside_key(stage): [stage.value] for stage in Stage}
    early["build_callback"] = run.record.notified_stages or [Stage.BUILD.value]
    for choice in early.keys() & words.keys():
        stages = early[choice]
        calls = [build_call.format(stage=stage, Stage=stage.title()) for stage in stages]
        words[choice] = words[choice].format(stage=" or ".join(stages), call="` or `".join(calls))
    return words


def _telling(plan: Plan, words: dict[str, str]) -> tuple[str, ...]:
    # "any" only allows decisions, and those say more exactly what happened.
    vague = [name for name, value in plan.fields.items() if value == "any" and plan.decisions]
    return tuple(dict.fromkeys(words[choice] for choice in plan.without(vague).choices()))


def _listed(choices: tuple[str, ...]) -> str:
    said = list(choices[:MAX_CHOICES_SHOWN])
    if len(choices) > MAX_CHOICES_SHOWN:
        said.append(f"{len(choices) - MAX_CHOICES_SHOWN} more choices are made")
    return ",\n  and ".join(said)
