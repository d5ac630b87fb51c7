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
from aiocl._cli.hang_tool import HANG
from aiocl._cli.invocation import Invocation, Outcome
from aiocl._model import Error, FindingKind
from aiocl._run import LOSS, HostProcess, Unreleased, fail, report, say
from aiocl._run.common import CollectingTool

if TYPE_CHECKING:
    from aiocl._tools import ContextView
    from aiocl._tools.trace import JournalRecorder

_NOTE, _SNAPSHOT = "trace note", "trace"
# These are found outside any context, so no journal has them.
_OF_NO_CONTEXT = {FindingKind.LEAK, FindingKind.RELEASED_HANDLE, FindingKind.REFUSED_CALL}


class RecordTrace(CollectingTool):
    """Records all the contexts of a process in one journal, which survives a crash."""

    gives_way_to = frozenset({"trace"})

    def __init__(self, options: Mapping[str, Any], process: HostProcess) -> None:
        super().__init__(options, process)
        self._begin()
        os.register_at_fork(after_in_child=self._forked)

    def _forked(self) -> None:
        self._recorder.close()  # The parent goes on writing to those files.
        self._begin()

    def _begin(self) -> None:
        from aiocl._tools.trace import JournalRecorder

        folder, limit = Path(self.options["folder"]), self.options["limit"]
        self._recorder: JournalRecorder = JournalRecorder(limit, folder, _note_early_end)

    def context_opened(self, view: ContextView) -> None:
        recorder = self._recorder
        recorder.locate = self.process.call_site
        recorder.attach(view)
        self.collect_at_end(view, lambda: recorder.add_findings(view.findings()))

    def process_exiting(self, unreleased: Sequence[Unreleased]) -> None:
        # The ICD is about to cancel the unfinished work. The trace must not show that as failures.
        self._recorder.freeze()


def _note_early_end(error: OSError) -> None:
    fail(f"the trace is incomplete, because it could not be written: {error}")
    report(_NOTE, f"The recording ended early: {error}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trace", metavar="FILE", help="record the event graph, as .html, .json (Perfetto) or .dot"
    )
    parser.add_argument(
        "--trace-limit", type=int, metavar="N", help="keep the last N records (default: 100000)"
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    if arguments.trace is None:
        if arguments.trace_limit is not None:
            raise Error("--trace-limit needs --trace")
        return
    from aiocl._tools.trace import checked_limit, destination, read_journals, save

    path = destination(arguments.trace)
    limit = checked_limit(arguments.trace_limit, "--trace-limit")
    folder = invocation.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="aiocl-trace-"))

    def collect(outcome: Outcome) -> None:
        outcome.reports.append((_SNAPSHOT, read_journals(Path(folder), limit)))
        for journal in Path(folder).iterdir():  # The program may be run again.
            journal.unlink()

    def write(outcome: Outcome) -> None:
        (snapshot,) = outcome.reported(_SNAPSHOT)
        snapshot.notes = _notes(outcome)
        snapshot.findings += (one for one in findings_in(outcome) if one.kind in _OF_NO_CONTEXT)
        try:
            save(snapshot, path)
        except (Error, OSError) as error:
            outcome.fail(f"the trace was not saved: {error}")
        if not (snapshot.records or outcome.reported(_NOTE, LOSS)):
            say("the trace is empty: the program built and enqueued nothing through OpenCL")

    invocation.tools[RecordTrace] = {"folder": folder, "limit": limit}
    invocation.after_each.append(collect)
    invocation.conclusions.append(write)


def _notes(outcome: Outcome) -> list[str]:
    notes = outcome.reported(_NOTE, HANG)
    if outcome.returncode < 0:
        name = signal.strsignal(-outcome.returncode)
        notes.append(f"The program was ended by signal {-outcome.returncode} ({name}).")
    elif outcome.returncode:
        notes.append(f"The program exited with status {outcome.returncode}.")
    return notes
