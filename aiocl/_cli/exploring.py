"""Exploration and replay of a whole program, each run in a process of its own."""

import argparse
import dataclasses
import functools
import itertools
import math
import os
import shlex
import sys
import time
from collections.abc import Mapping
from typing import Any

from aiocl._cli.invocation import Invocation, Outcome
from aiocl._cli.repeating import Repeater, ending, other_options
from aiocl._explore import (
    Attempt,
    Plan,
    ProgramSearch,
    Record,
    ThreadDirector,
    Verdict,
    investigate,
)
from aiocl._run import Defaults, HostProcess, Tool, report, say
from aiocl._tools import ContextView, StallTimer

_NOTE, _LENGTH, _WAITING, _STUCK = "note", "length", "waiting", "stuck"
_SPARE_SECONDS = 2.0
_SHOWN_BYTES = 8192
_SECONDS_BETWEEN_EXPLANATIONS = 0.5


class MakeAttempt(Tool):
    """Directs the program's contexts through one `Attempt`.

    It reports each note at once, because the runs that matter may end in a crash or a hang.
    """

    gives_way_to = frozenset({"semantics", "seed"})

    def __init__(self, options: Mapping[str, Any], process: HostProcess) -> None:
        super().__init__(options, process)
        self._plan = Plan.from_token(options["token"])
        strategy = Attempt(self._plan, *options["strategy"]).strategy()
        self._director = ThreadDirector(strategy, Record(functools.partial(report, _NOTE)))

    def configure(self, defaults: Defaults) -> None:
        defaults.semantics = self._plan.semantics()

    def context_opened(self, view: ContextView) -> None:
        self._director.direct(view)
        _WaitReporter(view, self.options["patience"]).start()

    def process_exited(self) -> None:
        report(_LENGTH, len(self._director.asked))


class _WaitReporter:
    """Reports what an idle context waits for, so that the command can explain a run that it kills.

    It ends the process itself if the program has waited on the same thing for `patience` seconds.
    """

    def __init__(self, view: ContextView, patience: float | None) -> None:
        self._view = view
        self._explanation = ""
        self._explained_at = time.monotonic()
        seconds = math.inf if patience is None else patience
        self._timer = StallTimer(seconds, self._progress, self._give_up)

    def start(self) -> None:
        self._timer.start()

    def _progress(self) -> str | None:
        if self._view.is_closed:
            self._timer.stop()
            return None
        # An explanation holds the lock while it walks the graph and looks up source lines. To make
        # one at each look would slow the program, and disturb the order of the run.
        if time.monotonic() - self._explained_at >= _SECONDS_BETWEEN_EXPLANATIONS:
            explanation = self._view.explain("the program") if self._view.is_idle() else ""
            if explanation != self._explanation:
                report(_WAITING, explanation)
            self._explanation, self._explained_at = explanation, time.monotonic()
        return self._explanation if self._explanation and self._view.waits() else None

    def _give_up(self) -> None:
        report(_STUCK, None)
        os._exit(1)


class _Run:
    """What came of an attempt. `last` has the data of the last report of each kind."""

    def __init__(self, attempt: Attempt, outcome: Outcome) -> None:
        self.outcome = outcome
        self.last = dict(outcome.reports)
        self.record = Record()
        for note in outcome.reported(_NOTE):
            self.record.add(*note)
        self.plan = attempt.plan.only(attempt.plan.fields).with_decisions(self.record.decisions)
        outcome.timed_out |= _STUCK in self.last
        self.symptom = ending(outcome) if outcome.status else None


def _with_attempt(
    invocation: Invocation, attempt: Attempt, patience: float | None = None
) -> Invocation:
    options: dict[str, Any] = {
        "token": attempt.plan.token(),
        "strategy": [attempt.seed, attempt.length, attempt.holds_everything],
        "patience": patience,
    }
    return dataclasses.replace(invocation, tools={**invocation.tools, MakeAttempt: options})


def replay(arguments: argparse.Namespace, invocation: Invocation) -> int:
    attempt = Attempt(Plan.from_token(arguments.replay))
    invocation = _with_attempt(invocation, attempt)
    outcome = invocation.run(timeout=arguments.timeout)
    status = invocation.conclude(outcome)
    if not outcome.timed_out:
        return status
    say(f"the program hung\n{_Run(attempt, outcome).last.get(_WAITING, '')}".rstrip())
    return 1


def explore(arguments: argparse.Namespace, invocation: Invocation) -> int:
    """The other options show the reduced failing run or, if no run fails, the last one."""
    repeater = Repeater(arguments.timeout)
    search = ProgramSearch(arguments.seed or 0, arguments.quirks)

    def run(attempt: Attempt) -> _Run:
        # A program has hung if it waits on an idle context for longer than a whole good run took.
        good = repeater.first_seconds if arguments.timeout is None else None
        return _Run(
            attempt,
            repeater.run(_with_attempt(invocation, attempt, good and good + _SPARE_SECONDS)),
        )

    for number, attempt in enumerate(itertools.islice(search, arguments.explore), 1):
        found = run(attempt)
        if not found.outcome.reached_a_context(MakeAttempt):
            _show_output(found.outcome)
            status = invocation.conclude(found.outcome)
            reason = "opened no context"
            if found.outcome.opened_a_context:
                reason = "gives each context its own semantics or seed"
            say(f"nothing to explore: the program {reason} ({ending(found.outcome)})")
            return max(status, 1)
        if found.symptom is not None:
            say(f"run {number} failed ({found.symptom}); looking for the choices that matter")
            verdict = investigate(
                found, lambda plan: run(Attempt(plan)), number > 1, "cl{Stage}Program"
            )
            _show_output(verdict.run.outcome)
            invocation.conclude(verdict.run.outcome)
            _report(verdict, arguments)
            return 1
        search.learn(found.last.get(_LENGTH, 0), found.record.features)
    say(f"no failure in {arguments.explore} runs")
    return _with_attempt(invocation, attempt).conclude(found.outcome)


def _report(verdict: Verdict[_Run], arguments: argparse.Namespace) -> None:
    run = verdict.run
    say(f"the program {verdict.diagnosis}\n    {run.symptom}\n{verdict.counts}")
    if run.outcome.timed_out and run.last.get(_WAITING):
        say(run.last[_WAITING])
    options = other_options(arguments, "--explore", "--quirks", "--seed")
    words = [*options, "--replay", run.plan.token(), "--", *arguments.command]
    say(f"{verdict.invitation.lower()}: aiocl run {shlex.join(words)}")


def _show_output(outcome: Outcome) -> None:
    """Show the end of what the program wrote."""
    sys.stdout.buffer.write(outcome.output[-_SHOWN_BYTES:])
    sys.stdout.flush()
