"""Where a trace's time went: totals of running time, and the overlap of kernels and transfers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from aiocl._tools.trace.records import Activity, Records, TraceRecord, is_kernel, is_transfer
from aiocl._tools.wording import duration


@dataclass(frozen=True, slots=True)
class Total:
    name: str
    site: str
    """It is empty for a total that goes by name alone."""
    time: int
    count: int
    longest: TraceRecord


def totals(records: Records) -> dict[str, list[Total]]:
    """Each table of totals that has any rows, by its heading. The largest total comes first."""
    work = [one for one in records.values() if one.duration and one.kind != Activity.WAIT]
    kernels = [record for record in work if is_kernel(record)]
    scoped = [record for record in work if record.scope is not None]
    tables = {
        "Running time by kernel": _added_up(kernels, lambda record: (record.name, "")),
        "Running time by label": _added_up(work, lambda record: (record.title, record.site)),
        "Running time by scope": _added_up(scoped, lambda record: (record.scope or "", "")),
    }
    return {heading: rows for heading, rows in tables.items() if rows}


def _added_up(
    records: list[TraceRecord], key: Callable[[TraceRecord], tuple[str, str]]
) -> list[Total]:
    groups: dict[tuple[str, str], list[TraceRecord]] = {}
    for record in records:
        groups.setdefault(key(record), []).append(record)
    rows = [
        Total(*names, sum(r.duration for r in alike), len(alike), max(alike, key=_running_time))
        for names, alike in groups.items()
    ]
    return sorted(rows, key=lambda row: (-row.time, row.longest.id))


def _running_time(record: TraceRecord) -> int:
    return record.duration


def busy_time(spans: Iterable[tuple[int, int]]) -> int:
    """The time that lies between the start and the end of at least one span."""
    busy = reached = 0
    for start, end in sorted(spans):
        busy += max(0, end - max(start, reached))
        reached = max(reached, end)
    return busy


def overlap_in_words(records: Records) -> str | None:
    """For how long a transfer and a kernel ran at once. None unless the trace has both."""
    kernels = _spans(record for record in records.values() if is_kernel(record))
    transfers = _spans(record for record in records.values() if is_transfer(record))
    if not (kernels and transfers):
        return None
    computing, moving = busy_time(kernels), busy_time(transfers)
    both = computing + moving - busy_time(kernels + transfers)
    if not both:
        return (
            f"Transfers ({duration(moving)}) and kernels ({duration(computing)}) never overlapped."
        )
    return (
        f"Transfers and kernels overlapped for {duration(both)}: {both / moving:.0%} of the"
        f" transfers' {duration(moving)}, and {both / computing:.0%} of the kernels'"
        f" {duration(computing)}."
    )


def _spans(records: Iterable[TraceRecord]) -> list[tuple[int, int]]:
    return [(r.started, r.started + r.duration) for r in records if r.started and r.duration]
