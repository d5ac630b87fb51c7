"""Runs a program with aiocl as its only OpenCL platform, and gathers the outcome."""

import contextlib
import ctypes
import math
import resource
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

from aiocl._icd import loader_environment, vendors_folder_for_a_run
from aiocl._model import current_test, printable
from aiocl._run import CAPTURED, FAILURE, OPENED, ReportReader, Tool, say, tool_environment

_FROM_KEYBOARD = {signal.SIGINT, signal.SIGQUIT}
_FORWARDED = {*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}
_PR_SET_PDEATHSIG = 1
_SI_KERNEL = 0x80

Tools = dict[type[Tool], dict[str, Any]]


# Every run waits for this module to load, and `dataclasses` would take longer than all the rest.
class Outcome:
    """How a program ended."""

    def __init__(
        self,
        returncode: int,
        reports: Iterable[tuple[str, Any]] = (),
        output: bytes = b"",
        timed_out: bool = False,
    ) -> None:
        self.returncode = returncode
        """Its exit status, or minus the signal that killed it."""
        self.reports = list(reports)
        """What the tools in its processes passed to `report`, as (kind, data)."""
        self.output = output
        """Its standard output and error, if they were captured."""
        self.timed_out = timed_out
        self.interrupted = False
        """Whether the command itself was sent a signal meanwhile. If so, it starts no more runs."""

    def reported(self, *kinds: str) -> list[Any]:
        return [data for kind, data in self.reports if kind in kinds]

    def fail(self, message: str) -> None:
        """As the tools' `fail`, for what the command itself finds wrong."""
        say(message)
        self.reports.append((FAILURE, message))

    @property
    def opened_a_context(self) -> bool:
        return bool(self.reported(OPENED))

    def reached_a_context(self, tool: type[Tool]) -> bool:
        """Whether the program opened a context that did not overrule the tool."""
        return any(tool.gives_way_to.isdisjoint(own) for own in self.reported(OPENED))

    @property
    def status(self) -> int:
        """The program's own status, or 1 if that is 0 but a tool reported a failure."""
        return self.returncode or int(bool(self.reported(FAILURE)))


class Invocation:
    """A program to run. The options of `aiocl run` edit this before it starts."""

    def __init__(self, command: list[str], tools: Tools | None = None) -> None:
        self.command = command
        self.tools = tools or {}
        """The tools to load into the program, each with options that JSON can hold."""
        self.environment: dict[str, str] = {}
        """Variables to set for it."""
        self.watchers: list[Callable[[list[tuple[str, Any]]], None]] = []
        """Called often with the newest reports, while a program runs with no `capture`."""
        self.after_each: list[Callable[[Outcome], None]] = []
        """Called in this process after every run, to add to its reports."""
        self.conclusions: list[Callable[[Outcome], None]] = []
        """Called once, to show and save what came of the run that matters. They may fail it."""
        self.runner: Callable[[Invocation], int] | None = None
        """If set, it is called instead of one `run` and `conclude`, and returns the status."""
        self.cleanup = contextlib.ExitStack()
        """Closed after the last run."""

    def with_tools(self, tools: Tools) -> "Invocation":
        """A copy that has these tools instead."""
        twin = Invocation(self.command)
        vars(twin).update(vars(self), tools=tools)
        return twin

    def run(self, capture: bool = False, timeout: float | None = None) -> Outcome:
        """With `capture`, the program has no input and its output is kept, not shown."""
        with (
            tempfile.NamedTemporaryFile(prefix="aiocl-") as reports,
            tempfile.TemporaryFile() as output,
            vendors_folder_for_a_run() as vendors,
        ):
            environment = loader_environment(vendors) | self.environment
            environment |= tool_environment(self.tools, Path(reports.name))
            reader, received = ReportReader(Path(reports.name)), list[tuple[str, Any]]()

            def watch() -> None:
                if self.watchers and not capture:
                    received.extend(newest := reader.read())
                    for watcher in self.watchers:
                        watcher(newest)

            kept = output if capture else None
            outcome = _supervise(self.command, environment, kept, timeout, watch)
            outcome.reports = received + reader.read()
            output.seek(0)
            outcome.output = output.read()
        for step in self.after_each:
            step(outcome)
        return outcome

    def conclude(self, outcome: Outcome) -> int:
        """Call the `conclusions`, and return the status, which is negative for a signal."""
        self.explain_overruling(outcome)
        _repeat_captured_failures(outcome)
        for step in self.conclusions:
            step(outcome)
        return outcome.status

    def explain_overruling(self, outcome: Outcome) -> None:
        """Say which options missed a context, so that their silence is not taken for a pass."""
        own = {name for names in outcome.reported(OPENED) for name in names}
        for name in sorted(own & {name for tool in self.tools for name in tool.gives_way_to}):
            say(f"the program opened a context with its own `{name}`, which overrules the options")


def _repeat_captured_failures(outcome: Outcome) -> None:
    """pytest hides what passing tests print, so the run would fail with no word of why."""
    for test, message in outcome.reported(CAPTURED):
        if outcome.returncode == 0 and test != current_test():
            say(f"{message}\n  in {printable(test)}")


def exit_like(status: int) -> int:
    """Return the status to exit with. If a signal killed the program, die of the same signal."""
    if status >= 0:
        return status
    number = -status
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Do not overwrite the program's core file.
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    return 128 + number


def _supervise(
    command: list[str],
    environment: dict[str, str],
    output: IO[bytes] | None,
    timeout: float | None,
    watch: Callable[[], None],
) -> Outcome:
    awaited = {*_FORWARDED, signal.SIGCHLD}
    prctl = ctypes.CDLL(None).prctl
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)

    def in_child() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    try:
        child = subprocess.Popen(
            command,
            env=environment,
            close_fds=False,
            preexec_fn=in_child,
            stdin=subprocess.DEVNULL if output else None,
            stdout=output,
            stderr=output,
        )
    except OSError as error:
        say(f"cannot run {command[0]}: {error.strerror}")
        return Outcome(127 if isinstance(error, FileNotFoundError) else 126)
    else:
        return _wait(child, awaited, timeout, watch)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _wait(
    child: "subprocess.Popen[bytes]",
    awaited: set[signal.Signals],
    timeout: float | None,
    watch: Callable[[], None],
) -> Outcome:
    outcome = Outcome(0)

    def forward(number: int, _frame: object = None) -> None:
        outcome.interrupted = True
        child.send_signal(number)

    # Signals are blocked only on this thread. Between two waits, one may go to a thread that some
    # library has started, so handlers are needed as well.
    handlers = {number: signal.signal(number, forward) for number in _FORWARDED}
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    while child.poll() is None:
        if time.monotonic() > deadline:
            outcome.timed_out = True
            child.kill()
        watch()
        received = signal.sigtimedwait(awaited, 0.1)
        if received is None or received.si_signo == signal.SIGCHLD:
            continue
        if received.si_code == _SI_KERNEL and received.si_signo in _FROM_KEYBOARD:
            outcome.interrupted = True  # The terminal has signalled the program too.
        else:
            forward(received.si_signo)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    outcome.returncode = child.returncode
    return outcome
