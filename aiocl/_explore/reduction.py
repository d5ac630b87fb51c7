"""Cuts a failing run down to the few choices that matter."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Generic, NamedTuple, Protocol, TypeVar

from aiocl._explore.director import hold_key, inside_key
from aiocl._explore.plan import Plan
from aiocl._explore.record import Record

MAX_SECONDS = 60.0


class Run(Protocol):
    @property
    def plan(self) -> Plan:
        """The plan that repeats this run: it has the decisions that were really made."""

    @property
    def record(self) -> Record: ...

    @property
    def symptom(self) -> object:
        """A value that is equal for runs that fail in the same way, or None if this one passed."""


AnyRun = TypeVar("AnyRun", bound=Run)


class Count(NamedTuple):
    """How many runs of one plan showed the failure."""

    failures: int
    runs: int

    def __str__(self) -> str:
        return f"{self.failures} of {self.runs}"


class Evidence(Generic[AnyRun]):
    """Makes runs for the sake of one failure, and remembers for each plan how they ended."""

    def __init__(self, found: AnyRun, follow: Callable[[Plan], AnyRun]) -> None:
        self._symptom = found.symptom
        self._follow = follow
        self._failed: defaultdict[frozenset[str], list[bool]] = defaultdict(list)
        self._failing_runs: dict[frozenset[str], AnyRun] = {}
        self._add(found.plan, found)
        self.restart_clock()

    def restart_clock(self) -> None:
        self._deadline = time.monotonic() + MAX_SECONDS

    def has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def note_pass(self, plan: Plan) -> None:
        self._failed[_key(plan)].append(False)

    def count(self, plan: Plan) -> Count:
        failed = self._failed[_key(plan)]
        return Count(sum(failed), len(failed))

    def run(self, plan: Plan) -> None:
        self._add(plan, self._follow(plan))

    def repeat(self, plan: Plan, runs: int) -> Count:
        """Run a plan until it has had that many runs in all, or the time is up."""
        while self.count(plan).runs < runs and self.has_time():
            self.run(plan)
        return self.count(plan)

    def always_fails(self, plan: Plan, runs: int) -> AnyRun | None:
        """One of the plan's runs, if it has at least that many and all have failed."""
        failed = self._failed[_key(plan)]
        while all(failed) and len(failed) < runs and self.has_time():
            self.run(plan)
        return self._failing_runs[_key(plan)] if all(failed) and len(failed) >= runs else None

    def _add(self, plan: Plan, run: AnyRun) -> None:
        failed = run.symptom == self._symptom
        # A decision that never came up had no effect, so the run counts for both plans.
        for key in {_key(plan), _key(run.plan)}:
            self._failed[key].append(failed)
            if failed:
                self._failing_runs[key] = run


def _key(plan: Plan) -> frozenset[str]:
    """The plans for one failure never give a choice two values, so names tell them apart."""
    return frozenset(plan.choices())


def reduce(failed: AnyRun, evidence: Evidence[AnyRun], runs: int) -> AnyRun:
    """Find a run with the same symptom and the fewest, most exact choices, as time allows.

    A plan is taken to have the symptom once that many `runs` of it have all had it.
    """

    def failing(plan: Plan) -> AnyRun | None:
        return evidence.always_fails(plan, runs)

    failed = _narrow_stage(_drop_choices(failed, failing), failing)
    for holder in list(failed.record.held_along):
        failed = _move_hold(failed, holder, failing)
    return _drop_choices(failed, failing)


def _drop_choices(failed: AnyRun, failing: Callable[[Plan], AnyRun | None]) -> AnyRun:
    """Try to drop blocks of choices, first large ones and in the end single ones."""
    size = len(failed.plan.choices())
    while size:
        # Start at the end, because dropping a late choice seldom changes the earlier ones.
        before = failed.plan.choices()
        for end in range(len(before), 0, -size):
            fewer = failed.plan.without(before[max(end - size, 0) : end])
            if fewer != failed.plan:
                failed = failing(fewer) or failed
        if size > 1 or len(failed.plan.choices()) == len(before):
            size //= 2
    return failed


def _narrow_stage(failed: AnyRun, failing: Callable[[Plan], AnyRun | None]) -> AnyRun:
    """If compiles, links and builds all called back early, find out which of them matters."""
    stages = failed.record.notified_stages
    if "build_callback" not in failed.plan.fields or len(stages) < 2:
        return failed
    decisions = {inside_key(stage): 1 for stage in stages}
    return failing(failed.plan.without(["build_callback"]).with_decisions(decisions)) or failed


def _move_hold(failed: AnyRun, holder: str, failing: Callable[[Plan], AnyRun | None]) -> AnyRun:
    """A hold also delays what comes after its subject. Move it to the last whose delay is enough.

    Otherwise a late read would be blamed on some harmless command that was held before it.
    """
    holds = 0
    while hold_key(holder, holds) in failed.plan.decisions:
        holds += 1
    others = failed.plan.without(hold_key(holder, times) for times in range(holds))
    later = failed.record.held_along.get(holder, [])
    while later:
        middle = len(later) // 2
        moved = {hold_key(later[middle], times): 1 for times in range(holds)}
        if run := failing(others.with_decisions(moved)):
            failed, later = run, later[middle + 1 :]
        else:
            later = later[:middle]
    return failed
