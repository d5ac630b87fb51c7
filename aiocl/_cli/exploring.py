"""Exploration and replay of a whole program, each run in a process of its own."""

import argparse
import functools
import itertools
import shlex
import sys
from collections.abc import Mapping
from typing import Any

from aiocl._cli.device_options import overruled_fields
from aiocl._cli.invocation import Invocation, Outcome
from aiocl._cli.repeating import Repeater, ending, other_options
from aiocl._cli.wait_reports import Patience, explain_hang, run_reporting_waits
from aiocl._explore import (
    Attempt,
    Plan,
    ProgramSearch,
    Record,
    ThreadDirector,
    Verdict,
    investigate,
    tried_without_checks,
)
from aiocl._run import Defaults, HostProcess, Tool, report, say
from aiocl._run.common import CheckProgram
from aiocl._tools import ContextView

_NOTE, _LENGTH = "note", "length"
_SHOWN_BYTES = 8192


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

    def process_exited(self) -> None:
        report(_LENGTH, len(self._director.asked))


class _Run:
    """What came of an attempt."""

    def __init__(self, attempt: Attempt, outcome: Outcome) -> None:
        self.outcome = outcome
        self.record = Record()
        for note in outcome.reported(_NOTE):
            self.record.add(*note)
        self.plan = attempt.plan.only(attempt.plan.fields).with_decisions(self.record.decisions)
        self.symptom = ending(outcome) if outcome.status else None


def _with_attempt(invocation: Invocation, attempt: Attempt) -> Invocation:
    options: dict[str, Any] = {
        "token": attempt.plan.token(),
        "strategy": [attempt.seed, attempt.length, attempt.holds_everything],
    }
    return invocation.with_tools({**invocation.tools, MakeAttempt: options})


def replay(arguments: argparse.Namespace, invocation: Invocation) -> int:
    invocation = _with_attempt(invocation, Attempt(Plan.from_token(arguments.replay)))
    outcome = run_reporting_waits(invocation, False, arguments.timeout, Patience())
    status = invocation.conclude(outcome)
    if not outcome.timed_out:
        return status
    say(f"the program hung:\n{explain_hang(outcome)}")
    return 1


def explore(arguments: argparse.Namespace, invocation: Invocation) -> int:
    """The other options show the reduced failing run or, if no run fails, the last one."""
    repeater = Repeater(arguments.timeout, ends_idle_waits=True)
    search = ProgramSearch(arguments.seed or 0, arguments.quirks, overruled_fields(arguments))

    def run(attempt: Attempt, program: Invocation = invocation) -> _Run:
        return _Run(attempt, repeater.run(_with_attempt(program, attempt)))

    def run_unchecked(plan: Plan) -> _Run:
        tools = {tool: how for tool, how in invocation.tools.items() if tool is not CheckProgram}
        return run(Attempt(plan), invocation.with_tools(tools))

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
            if CheckProgram in invocation.tools and found.outcome.returncode:
                verdict = tried_without_checks(verdict, run_unchecked)
            _show_output(verdict.run.outcome)
            invocation.conclude(verdict.run.outcome)
            _report(verdict, arguments)
            return 1
        search.learn(dict(found.outcome.reports).get(_LENGTH, 0), found.record.features)
    say(f"no failure in {arguments.explore} runs")
    return _with_attempt(invocation, attempt).conclude(found.outcome)


def _report(verdict: Verdict[_Run], arguments: argparse.Namespace) -> None:
    run = verdict.run
    say(f"the program {verdict.diagnosis}\n    {run.symptom}\n{verdict.counts}")
    if run.outcome.timed_out:
        say(f"when it hung:\n{explain_hang(run.outcome)}")
    options = other_options(arguments, "--explore", "--quirks", "--seed")
    words = [*options, "--replay", run.plan.token(), "--", *arguments.command]
    say(f"{verdict.invitation.lower()}: aiocl run {shlex.join(words)}")


def _show_output(outcome: Outcome) -> None:
    """Show the end of what the program wrote."""
    sys.stdout.buffer.write(outcome.output[-_SHOWN_BYTES:])
    sys.stdout.flush()
