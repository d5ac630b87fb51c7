"""A trace in a few dozen lines of text."""

import itertools
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from aiocl._model import printable
from aiocl._scheduler import CommandKind
from aiocl._tools.trace.layout import tracks
from aiocl._tools.trace.questions import critical_path, waiting_for
from aiocl._tools.trace.records import Activity, Snapshot, TraceRecord
from aiocl._tools.wording import counted, duration, table

MAX_ROWS = 10


def summarise(snapshot: Snapshot) -> str:
    first, last = snapshot.span()
    kinds = Counter(record.kind for record in snapshot.records.values())
    counts = ", ".join(
        counted(kinds[kind], kind) for kind in (*CommandKind, *Activity) if kinds[kind]
    )
    headline = f"{counts} in {duration(last - first)}" if counts else "The trace is empty."
    sections = (_failures, _findings, _unfinished, _queues, _slowest, _critical)
    paragraphs = ["\n".join([headline, *snapshot.all_notes()])]
    paragraphs += filter(None, ("\n".join(section(snapshot)) for section in sections))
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
            busy = reached = 0
            for bar in track.bars:
                busy += max(0, bar.end - max(bar.start, reached))
                reached = max(reached, bar.end)
            rows.append((track.name, counted(len(track.bars), "command"), f"busy {duration(busy)}"))
    if rows:
        yield "Queues"
        yield from _limited(table(rows, "<><"))


def _slowest(snapshot: Snapshot) -> Iterator[str]:
    groups: dict[tuple[str, str], list[int]] = {}
    for record in snapshot.records.values():
        if record.duration and record.kind != Activity.WAIT:
            groups.setdefault((record.title, record.site), []).append(record.duration)
    rows = [
        (duration(sum(times)), f"{len(times):,}", duration(max(times)), *key)
        for key, times in sorted(groups.items(), key=lambda item: -sum(item[1]))
    ]
    if rows:
        yield "Running time"
        heading, *lines = table([("total", "count", "longest", "what", "where"), *rows], ">>><<")
        yield heading
        yield from _limited(lines)


def _critical(snapshot: Snapshot) -> Iterator[str]:
    if path := critical_path(snapshot.records):
        total = duration(sum(record.duration for record in path))
        yield f"Critical path: {total} in {counted(len(path), 'step')}"
        rows = []
        for (title, site), run in itertools.groupby(path, lambda step: (step.title, step.site)):
            times = [record.duration for record in run]
            repeats = f" x {len(times):,}" if len(times) > 1 else ""
            rows.append((duration(sum(times)), title + repeats, site))
        yield from _limited(table(rows, "><<"))
