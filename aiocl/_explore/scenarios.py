"""`explore` and `replay`, which run a scenario: an async function that takes a context."""

from __future__ import annotations

import concurrent.futures
import contextlib
import contextvars
import signal
import textwrap
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import trio

from aiocl._devices import driver_of
from aiocl._explore.director import Strategy
from aiocl._explore.plan import LOOPS, Loop, Plan
from aiocl._explore.search import Attempt, Search
from aiocl._explore.timeout import TrialTimeout
from aiocl._explore.trial import Scenario, Trial, summary
from aiocl._explore.trio_trial import TrioTrial
from aiocl._explore.verdict import investigate, tried_without_checks
from aiocl._host import interpreters
from aiocl._model import (
    CheckError,
    Checks,
    Device,
    Error,
    ErrorCode,
    Semantics,
    check_callable,
    invalid,
    natural,
)
from aiocl._scheduler import current_loop

Result = TypeVar("Result")
Devices = Device | Sequence[Device] | None

TIMEOUT = 20.0


@dataclass(frozen=True)
class Exploration:
    """A search that found no failure."""

    runs: int
    exhausted: bool
    """Whether it ended because no semantics or schedule was left to try."""


class ExplorationError(Error):
    """A run of a scenario failed. The scenario's own exception is the `__cause__`."""

    token: str = ""
    """Pass this to `replay` to repeat the run."""
    run: int = 0
    """The number of the first run that failed, counting from 1."""
    confirmed: bool = False
    """Whether the failure came in every repeat of that run, and in none without a choice of it."""
    choices: tuple[str, ...] = ()
    """What the failure needs, in words. It is empty unless `confirmed`."""
    drivers: tuple[str, ...] = ()
    """The profiles whose quirk it needs; empty if the run is one that the specification allows."""
    diagnosis: str = ""
    """The choices, the drivers and the counts of runs as one text, which begins with "fails"."""


def explore(
    scenario: Scenario,
    runs: int = 100,
    seed: int = 0,
    *,
    loop: Loop = "trio",
    quirks: bool = False,
    check: bool | Checks | None = None,
    pin: Mapping[str, Any] | None = None,
    device: Devices = None,
    timeout: float = TIMEOUT,
) -> Exploration:
    """Run `await scenario(ctx)` under up to `runs` legal semantics and schedules.

    Raises `ExplorationError` at the first that fails. `loop` is the event loop that the scenario is
    written for. `quirks` adds what real drivers do against the specification, and `check` is that
    of `open_context`. `pin` gives fields of `Semantics` a fixed value. A run fails if its context
    does nothing for `timeout` seconds.
    """
    if not natural(runs, "runs"):
        raise invalid("runs must be at least 1")
    if not isinstance(seed, int):
        raise invalid(f"a seed is a whole number, not {seed!r}")
    if loop not in LOOPS:
        raise invalid(f'loop must be "trio" or "asyncio", not {loop!r}')
    if not isinstance(check, bool | Checks | None):
        raise invalid(f"check must be True, False or an aiocl.Checks, not {check!r}")
    Semantics().replace(**(pin or {}))
    checks = Checks() if check is True else check or None
    search = Search(Plan(pinned=dict(pin or {}), check=checks, loop=loop), runs, seed, quirks)
    runner = _ScenarioRunner(scenario, device, timeout, refuses_checks=check is False)
    return runner.run(loop, lambda: runner.search(search))


def replay(
    scenario: Scenario, token: str, *, device: Devices = None, timeout: float = TIMEOUT
) -> None:
    """Repeat the run that `token` stands for, under its loop, and raise what the run raises."""
    plan = Plan.from_token(token)
    runner = _ScenarioRunner(scenario, device, timeout)
    trial = runner.run(plan.loop, lambda: runner.follow(plan))
    if trial.error is not None:
        raise trial.error


class _ScenarioRunner:
    """Makes the trials of one scenario."""

    def __init__(
        self, scenario: Scenario, device: Devices, timeout: float, refuses_checks: bool = False
    ) -> None:
        check_callable(scenario, "scenario")
        if not (isinstance(timeout, int | float) and timeout > 0):
            raise invalid(f"timeout must be a number of seconds, not {timeout!r}")
        chosen: Any = interpreters() if device is None else device
        self._devices = list(chosen) if isinstance(chosen, list | tuple) else [chosen]
        if not all(isinstance(one, Device) and driver_of(one) is None for one in self._devices):
            raise Error("only the interpreter's devices can be explored", ErrorCode.INVALID_DEVICE)
        self._scenario = scenario
        self._timeout = TrialTimeout(timeout)
        self._refuses_checks = refuses_checks

    def run(self, loop: Loop, job: Callable[[], Result]) -> Result:
        if (callers_loop := current_loop()) is None:
            return self._run_here(job)
        with _raising_on_ctrl_c():
            # Each trial runs its own loop. Only trio can do that on a thread that runs asyncio.
            if loop == "asyncio" or trio.lowlevel.in_trio_run():
                return self._run_on_a_thread(job)
            with _hiding(callers_loop):
                return self._run_here(job)

    def _run_here(self, job: Callable[[], Result]) -> Result:
        with self._timeout.running():
            return job()

    def _run_on_a_thread(self, job: Callable[[], Result]) -> Result:
        variables = contextvars.copy_context()
        with concurrent.futures.ThreadPoolExecutor(1) as executor:
            try:
                return executor.submit(lambda: variables.run(self._run_here, job)).result()
            finally:
                self._timeout.abandon()

    def follow(self, plan: Plan) -> Trial:
        return self._trial(Attempt(plan))

    def _follow_unchecked(self, plan: Plan) -> Trial:
        return self._trial(Attempt(plan), may_check=False)

    def _trial(self, attempt: Attempt, may_check: bool = True) -> Trial:
        if self._timeout.is_abandoned:
            raise KeyboardInterrupt
        plan = attempt.plan
        trial = _trial_type(plan.loop)(plan, attempt.strategy(), self._timeout)
        check = plan.check if may_check and not self._refuses_checks else False
        trial.run(self._scenario, self._devices, check)
        return trial

    def search(self, search: Search) -> Exploration:
        runs = 0
        for runs, attempt in enumerate(search, 1):
            trial = self._trial(attempt)
            if trial.error is not None:
                raise self._report(trial, runs)
            search.learn(trial.director.asked, trial.record.features)
        return Exploration(runs, search.exhausted)

    def _report(self, found: Trial, run: int) -> ExplorationError:
        verdict = investigate(found, self.follow, run > 1, "start_{stage}_program")
        if found.plan.check is not None and not isinstance(found.error, CheckError):
            verdict = tried_without_checks(verdict, self._follow_unchecked)
        cause, token = verdict.run.error, verdict.run.plan.token()
        assert cause is not None
        lines = [
            f"{getattr(self._scenario, '__name__', 'the scenario')} {verdict.diagnosis}",
            textwrap.indent(summary(cause), "    "),
            verdict.counts,
            f'Found in run {run}. {verdict.invitation}: aiocl.replay(scenario, "{token}")',
        ]
        error = ExplorationError("\n".join(lines))
        error.token, error.run, error.confirmed = token, run, verdict.is_confirmed
        error.diagnosis = f"{verdict.diagnosis}\n{verdict.counts}"
        error.choices, error.drivers = verdict.choices, verdict.drivers
        error.__cause__ = cause
        return error


@contextlib.contextmanager
def _raising_on_ctrl_c() -> Iterator[None]:
    """The caller's loop may only make a note of Ctrl-C, which it cannot act on until we return."""
    with contextlib.ExitStack() as stack:
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and callable(before := signal.getsignal(signal.SIGINT)):
            stack.callback(signal.signal, signal.SIGINT, before)
            signal.signal(signal.SIGINT, signal.default_int_handler)
        yield


@contextlib.contextmanager
def _hiding(asyncio_loop: Any) -> Iterator[None]:
    """A scenario that uses asyncio by mistake must fail, and not put tasks on the caller's loop."""
    import asyncio  # Other programs need not load it.

    asyncio._set_running_loop(None)  # noqa: SLF001
    asyncio.set_event_loop(None)
    try:
        yield
    finally:
        asyncio.set_event_loop(asyncio_loop)
        asyncio._set_running_loop(asyncio_loop)  # noqa: SLF001


def _trial_type(loop: Loop) -> Callable[[Plan, Strategy, TrialTimeout], Trial]:
    if loop == "trio":
        return TrioTrial
    from aiocl._explore.asyncio_trial import AsyncioTrial  # Other programs need not load asyncio.

    return AsyncioTrial
