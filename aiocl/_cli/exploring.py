"""Exploration and replay of a whole program, each run in a process of its own."""

import argparse
import dataclasses
import math
import os
import shlex
import sys
from collections.abc import Mapping
from typing import Any

from aiocl._cli.advice import opened_a_context
from aiocl._cli.invocation import Launch, Outcome
from aiocl._cli.repeating import Repeater, ending, other_options
from aiocl._explore import (
    Attempt,
    Director,
    Follow,
    Plan,
    Priorities,
    Sampler,
    Strategy,
    Threads,
    diagnose,
    reduce,
)
from aiocl._host import Context, view_of
from aiocl._icd.tools import Tool, report, say
from aiocl._scheduler import Call, CallKind, Observer
from aiocl._tools import ContextView, StallTimer

_DEPARTURE, _LENGTH, _STAGE, _WAITING = "departure", "length", "stage", "waiting"
_STUCK = "stuck"
_SPARE_PATIENCE = 2.0
_SHOWN_BYTES = 8192


class Direct(Tool):
    """Reports as it goes, since the runs that matter end in a crash or a hang."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._plan = plan = Plan.from_token(options["token"])
        strategy: Strategy = Follow(plan.decisions)
        if options["seed"] is not None:
            strategy = Priorities(options["seed"], options["length"])
        self._threads = Threads()
        self._director = Director(strategy, self._threads, lambda *it: report(_DEPARTURE, it))

    def configure(self, arguments: dict[str, Any]) -> None:
        arguments["semantics"] = self._plan.semantics()

    def context_opened(self, context: Context) -> None:
        view = view_of(context)
        self._director.direct(view)
        view.observe(self._threads)
        view.observe(_Stages())
        _watch(view, self.options["patience"])

    def process_exited(self) -> None:
        report(_LENGTH, len(self._director.asked))


class _Stages(Observer):
    def call_started(self, call: Call) -> None:
        if call.kind is CallKind.BUILD and call.command is not None:
            report(_STAGE, call.command.stage)


def _watch(view: ContextView, patience: float | None) -> None:
    """Say what an idle context waits for, and end the process if it is waited on for too long."""
    said = ""

    def progress() -> str | None:
        nonlocal said
        if view.is_closed:
            timer.stop()
            return None
        waiting = view.explain("the program") if view.is_idle() else ""
        if waiting != said:
            report(_WAITING, said := waiting)
        return waiting if waiting and view.waits() else None

    def give_up() -> None:
        report(_STUCK, None)
        os._exit(1)

    timer = StallTimer(math.inf if patience is None else patience, progress, give_up)
    timer.start()


class _Run:
    def __init__(self, attempt: Attempt, outcome: Outcome) -> None:
        self.outcome = outcome
        self.last = dict(outcome.reports)
        departures = [data for kind, data in outcome.reports if kind == _DEPARTURE]
        self.words = {key: words for key, _, words in departures}
        decisions = {key: answer for key, answer, _ in departures}
        self.plan = attempt.plan.only(attempt.plan.fields).with_decisions(decisions)
        outcome.timed_out |= _STUCK in self.last
        self.symptom = ending(outcome) if outcome.status else None


def _directed(launch: Launch, attempt: Attempt, patience: float | None = None) -> Launch:
    options: dict[str, Any] = {
        "token": attempt.plan.token(),
        "seed": attempt.seed,
        "length": attempt.length,
        "patience": patience,
    }
    return dataclasses.replace(launch, tools={**launch.tools, Direct: options})


def replay(arguments: argparse.Namespace, launch: Launch) -> int:
    attempt = Attempt(Plan.from_token(arguments.replay))
    outcome = _directed(launch, attempt).run(timeout=arguments.timeout)
    status = launch.conclude(outcome)
    if not outcome.timed_out:
        return status
    say(f"the program hung\n{_Run(attempt, outcome).last.get(_WAITING, '')}".rstrip())
    return 1


def explore(arguments: argparse.Namespace, launch: Launch) -> int:
    """Other options conclude from the failing run, once it is reduced, or else from the last."""
    repeater = Repeater(arguments.timeout)
    sampler = Sampler(Plan(), arguments.seed or 0, arguments.quirks, threads=True)
    first = [Attempt(Plan(fields)) for fields in ({}, *sampler.drivers)]

    def run(attempt: Attempt) -> _Run:
        # A wait that nothing in the context can end, for longer than a whole good run, is a hang.
        good = repeater.first_seconds if arguments.timeout is None else None
        return _Run(
            attempt, repeater.run(_directed(launch, attempt, good and good + _SPARE_PATIENCE))
        )

    for index in range(arguments.explore):
        found = run(first[index] if index < len(first) else sampler.draw())
        if not opened_a_context(found.outcome):
            _show_output(found.outcome)
            status = launch.conclude(found.outcome)
            say(f"nothing to explore: the program opened no context ({ending(found.outcome)})")
            return max(status, 1)
        if found.symptom is not None:
            say(f"run {index + 1} failed ({found.symptom}); looking for the choices that matter")
            repeats = not index or run(Attempt(found.plan)).symptom == found.symptom
            least = reduce(found, lambda plan: run(Attempt(plan))) if repeats else found
            _show_output(least.outcome)
            launch.conclude(least.outcome)
            _report(least, arguments, repeats)
            return 1
        sampler.length = max(sampler.length, found.last.get(_LENGTH, 0))
    say(f"no failure in {arguments.explore} runs")
    return launch.conclude(found.outcome)


def _report(run: _Run, arguments: argparse.Namespace, repeats: bool) -> None:
    stage = run.last.get(_STAGE, "build")
    diagnosis = diagnose(run.plan, run.words, stage, f"cl{stage.title()}Program")
    say(f"the program {diagnosis}\n    {run.symptom}")
    if run.outcome.timed_out and run.last.get(_WAITING):
        say(run.last[_WAITING])
    if not repeats:
        say("it did not fail again, so it also depends on the program's own threads")
    options = other_options(arguments, "--explore", "--quirks", "--seed")
    words = [*options, "--replay", run.plan.token(), "--", *arguments.command]
    say(f"to repeat it: aiocl run {shlex.join(words)}")


def _show_output(outcome: Outcome) -> None:
    """The end of what the program wrote."""
    sys.stdout.buffer.write(outcome.output[-_SHOWN_BYTES:])
    sys.stdout.flush()
