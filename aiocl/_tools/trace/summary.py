"""A trace in a few dozen lines of text."""

import itertools
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from aiocl._model import printable
from aiocl._scheduler import CommandKind
from aiocl._tools.trace.advice import Advice
from aiocl._tools.trace.layout import tracks
from aiocl._tools.trace.questions import waiting_for
from aiocl._tools.trace.records import Activity, Snapshot, TraceRecord
from aiocl._tools.trace.timing import Total, busy_time, overlap_in_words, totals
from aiocl._tools.wording import counted, duration, table

MAX_ROWS = 10


def summarise(snapshot: Snapshot) -> str:
    first, last = snapshot.span()
    kinds = Counter(record.kind for record in snapshot.records.values())
    counts = ", ".join(
        counted(kinds[kind], kind) for kind in (*CommandKind, *Activity) if kinds[kind]
    )
    headline = f"{counts} in {duration(last - first)}" if counts else "The trace is empty."
    advice = Advice(snapshot)
    sections = (
        _failures(snapshot),
        _findings(snapshot),
        _possible_hazards(advice),
        _unfinished(snapshot),
        _queues(snapshot),
        *itertools.starmap(_running_time, totals(snapshot.records).items()),
        _critical(advice),
        _needless(advice),
        advice.notes,
    )
    paragraphs = ["\n".join([headline, *snapshot.all_notes()])]
    paragraphs += filter(None, map("\n".join, sections))
    return printable("\n\n".join(paragraphs), keep="\n")


def failures(snapshot: Snapshot) -> list[TraceRecord]:
    """What failed, the ones that ran before those that never did."""
    failed = [r for r in snapshot.records.values() if r.status < 0 and r.kind != Activity.WAIT]
    return sorted(failed, key=lambda record: (record.started is None, record.ended or 0))


def _limited(lines: Sequence[str]) -> Iterator[str]:
    yield from lines[:MAX_ROWS]
    if len(lines) > MAX_ROWS:
        yield f"  and {len(lines) - MAX_ROWS:,} more"


def _failures(snapshot: Snapshot) -> Iterator[str]:
    if failed := failures(snapshot):
        yield "Failures"
        texts = Counter(
            f"  {r} {r.state}\n{textwrap.indent(r.error or '', '    ')}" for r in failed
        )
        yield from _limited(
            [text.rstrip() + (f" ({n:,} times)" if n > 1 else "") for text, n in texts.items()]
        )


def _findings(snapshot: Snapshot) -> Iterator[str]:
    if snapshot.findings:
        yield "Findings"
        texts = map(str, snapshot.findings)
        yield from _limited([textwrap.indent(text, "  ") for text in texts])


def _possible_hazards(advice: Advice) -> Iterator[str]:
    if advice.hazards:
        yield "Possible hazards, judged by whole arguments (the checks can tell if they are real)"
        yield from _limited([textwrap.indent(one.message, "  ") for one in advice.hazards])


def _unfinished(snapshot: Snapshot) -> Iterator[str]:
    unfinished = [record for record in snapshot.records.values() if record.ended is None]
    awaited = {edge.source for record in unfinished for edge in record.edges}
    ends = [r for r in unfinished if r.id not in awaited or r.kind == Activity.CALLBACK]
    if ends:
        yield "Unfinished"
    for record in ends[:MAX_ROWS]:
        chain = waiting_for(record, snapshot.records.get)
        if not chain:
            yield f"  {record} is {record.state}"
            continue
        through = f", through {counted(len(chain) - 1, 'command')}" if len(chain) > 1 else ""
        yield f"  {record} waits on {chain[-1]}, which is {chain[-1].state}{through}"
    if len(ends) > MAX_ROWS:
        yield f"  and {len(ends) - MAX_ROWS:,} more"


def _queues(snapshot: Snapshot) -> Iterator[str]:
    rows = []
    for track in tracks(snapshot):
        if track.group == "Queues":
            busy = busy_time((bar.start, bar.end) for bar in track.bars)
            rows.append((track.name, counted(len(track.bars), "command"), f"busy {duration(busy)}"))
    if rows:
        yield "Queues"
        yield from _limited(table(rows, "<><"))
        if overlap := overlap_in_words(snapshot.records):
            yield f"  {overlap}"


def _running_time(heading: str, entries: list[Total]) -> Iterator[str]:
    yield heading
    rows = [
        (duration(one.time), f"{one.count:,}", duration(one.longest.duration), one.name, one.site)
        for one in entries
    ]
    columns = ("total", "count", "longest", "what", "where" if entries[0].site else "")
    first, *lines = table([columns, *rows], ">>><<")
    yield first
    yield from _limited(lines)


def _critical(advice: Advice) -> Iterator[str]:
    if path := advice.path.records():
        yield f"Critical path: {duration(advice.path.time)} in {counted(len(path), 'step')}"
        rows = []
        for (title, site), run in itertools.groupby(path, lambda step: (step.title, step.site)):
            times = [record.duration for record in run]
            repeats = f" x {len(times):,}" if len(times) > 1 else ""
            rows.append((duration(sum(times)), title + repeats, site))
        yield from _limited(table(rows, "><<"))


def _needless(advice: Advice) -> Iterator[str]:
    if advice.needless:
        yield "Needless waits"
        yield f"  {advice.verdict()}"
        rows = [
            (duration(best.saving), f"{1 + len(rest):,}", f"{best.later} waits for {best.earlier}")
            for best, *rest in advice.needless
        ]
        first, *lines = table([("saves", "count", "what"), *rows], ">><")
        yield first
        yield from _limited(lines)
