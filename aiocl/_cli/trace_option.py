"""`aiocl run --trace`."""

from __future__ import annotations

import argparse
import os
import signal
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aiocl._cli.check_options import findings_in
from aiocl._cli.hang_options import HANG
from aiocl._cli.invocation import Launch, Outcome
from aiocl._icd.tools import FAILURE, Tool, report, say
from aiocl._model import Error, FindingKind

if TYPE_CHECKING:
    from aiocl._host import Context
    from aiocl._icd.handles import Handle
    from aiocl._tools.trace import JournalRecorder

_NOTE, _SNAPSHOT = "trace note", "trace"


class RecordTrace(Tool):
    """All the contexts of a process write to one journal."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._begin()
        os.register_at_fork(after_in_child=self._forked)

    def _forked(self) -> None:
        self._recorder.close()  # its files are the parent's
        self._begin()

    def _begin(self) -> None:
        from aiocl._tools.trace import JournalRecorder

        folder, limit = Path(self.options["folder"]), self.options["limit"]
        self._recorder: JournalRecorder = JournalRecorder(limit, folder, _note_early_end)
        self._contexts: set[Context] = set()

    def context_opened(self, context: Context) -> None:
        from aiocl._host import view_of
        from aiocl._icd.call_site import native_call_site, python_call_site
        from aiocl._icd.sessions import PROCESS

        view = view_of(context)
        self._recorder.locate = native_call_site if PROCESS.embedded else python_call_site
        view.locate_with(self._recorder.locate)
        view.observe(self._recorder)
        self._contexts.add(context)

    def context_closed(self, context: Context, error: Exception | None) -> None:
        from aiocl._host import view_of
        from aiocl._tools.trace import findings_of

        if context in self._contexts:
            self._contexts.discard(context)
            findings = findings_of(view_of(context))
            view_of(context).locked(lambda: self._recorder.add_findings(findings))

    def process_exiting(self, unreleased: Sequence[Handle]) -> None:
        # The driver is about to cancel what the program left unfinished, which is no failure.
        self._recorder.freeze()

    def process_exited(self) -> None:
        for context in list(self._contexts):
            self.context_closed(context, None)


def _note_early_end(error: OSError) -> None:
    report(_NOTE, f"The recording ended early: {error}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trace", metavar="FILE", help="record the event graph, as .html, .json (Perfetto) or .dot"
    )
    parser.add_argument(
        "--trace-limit", type=int, metavar="N", help="keep the last N records (default: 100000)"
    )


def prepare(arguments: argparse.Namespace, launch: Launch) -> None:
    if arguments.trace is None:
        if arguments.trace_limit is not None:
            raise Error("--trace-limit needs --trace")
        return
    from aiocl._tools.trace import as_traced, checked_limit, destination, read_journals, save

    path = destination(arguments.trace)
    limit = checked_limit(arguments.trace_limit, "--trace-limit")
    folder = launch.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="aiocl-trace-"))

    def collect(outcome: Outcome) -> None:
        outcome.reports.append((_SNAPSHOT, read_journals(Path(folder), limit)))
        for journal in Path(folder).iterdir():  # the program may be run again
            journal.unlink()

    def write(outcome: Outcome) -> None:
        (snapshot,) = outcome.reported(_SNAPSHOT)
        snapshot.notes = _notes(outcome)
        # A leak is the process's finding, and so in no context's journal.
        leaks = (found for found in findings_in(outcome) if found.kind == FindingKind.LEAK)
        snapshot.findings += map(as_traced, leaks)
        try:
            save(snapshot, path)
        except (Error, OSError) as error:
            say(f"the trace was not saved: {error}")
            outcome.reports.append((FAILURE, str(error)))
        if not snapshot.records:
            say("the trace is empty: the program built and enqueued nothing through OpenCL")

    launch.tools[RecordTrace] = {"folder": folder, "limit": limit}
    launch.after_each.append(collect)
    launch.conclusions.append(write)


def _notes(outcome: Outcome) -> list[str]:
    notes = outcome.reported(_NOTE, HANG)
    if outcome.returncode < 0:
        name = signal.strsignal(-outcome.returncode)
        notes.append(f"The program was ended by signal {-outcome.returncode} ({name}).")
    elif outcome.returncode:
        notes.append(f"The program exited with status {outcome.returncode}.")
    return notes
