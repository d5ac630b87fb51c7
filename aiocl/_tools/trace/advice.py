"""What the summary and the page advise, grouped by the lines of the program that it concerns."""

from typing import NamedTuple

from aiocl._model import FindingKind
from aiocl._tools.trace.critical import CriticalPath
from aiocl._tools.trace.hazards import PossibleHazard, possible_hazards
from aiocl._tools.trace.needless import needless_edges
from aiocl._tools.trace.order import TooTangled
from aiocl._tools.trace.records import Snapshot, TraceRecord, is_kernel, is_transfer
from aiocl._tools.wording import counted, duration

MOST_UNGROUPED = 10  # Up to this many needless waits, each is shown with its own saving.


class NeedlessWait(NamedTuple):
    earlier: TraceRecord
    later: TraceRecord
    saving: int
    """The nanoseconds that dropping this one alone would take off the critical path."""


class HazardGroup(NamedTuple):
    message: str
    pairs: list[tuple[TraceRecord, TraceRecord]]


class Advice:
    def __init__(self, snapshot: Snapshot) -> None:
        self._records = records = snapshot.records
        self.notes: list[str] = []
        try:
            edges, hazards = needless_edges(snapshot), possible_hazards(snapshot)
        except TooTangled as error:
            edges, hazards = [], []
            self.notes.append(f"There is no advice, because {error}.")
        if any((is_kernel(r) or is_transfer(r)) and r.writes is None for r in records.values()):
            self.notes.append("There is no advice, because this older trace does not name memory.")
        self._edges = edges
        self.path = CriticalPath(records)
        waits = (
            NeedlessWait(records[earlier], records[later], saving)
            for (earlier, later), saving in zip(edges, self.path.savings(edges), strict=True)
        )
        groups: dict[object, list[NeedlessWait]] = {}
        is_apart = len(edges) <= MOST_UNGROUPED
        for wait in sorted(waits, key=lambda wait: -wait.saving):
            key = len(groups) if is_apart else _origin(wait.earlier, wait.later)
            groups.setdefault(key, []).append(wait)
        self.needless = list(groups.values())
        """The groups, and the waits within each, are in order of what they save."""
        self.hazards = _hazard_groups(snapshot, hazards)

    def verdict(self) -> str | None:
        """What dropping all the needless waits would gain, if there are any."""
        if not self._edges:
            return None
        saving = self.path.time - CriticalPath(self._records, set(self._edges)).time
        verb, them = ("guards", "it") if len(self._edges) == 1 else ("guard", "them all")
        gain = f"take {duration(saving)} off" if saving else "not shorten"
        return (
            f"{counted(len(self._edges), 'wait-list edge')} {verb} no memory."
            f" Dropping {them} would {gain} the critical path."
        )


def _origin(*records: TraceRecord) -> tuple[object, ...]:
    return tuple((record.name, record.file, record.line) for record in records)


def _hazard_groups(snapshot: Snapshot, hazards: list[PossibleHazard]) -> list[HazardGroup]:
    """The possible hazards, except between lines for which the checks have found a real one."""
    records = snapshot.records
    proven = {
        frozenset(_origin(*(records[id] for id in finding.record_ids if id in records)))
        for finding in snapshot.findings
        if finding.kind == FindingKind.HAZARD
    }
    groups: dict[object, list[PossibleHazard]] = {}
    for hazard in hazards:
        if (origin := frozenset(_origin(hazard.first, hazard.second))) not in proven:
            groups.setdefault(origin, []).append(hazard)
    return [
        HazardGroup(_message(alike), [(one.first, one.second) for one in alike])
        for alike in groups.values()
    ]


def _message(alike: list[PossibleHazard]) -> str:
    first, second, access = alike[0]
    writer, user = (second, first) if access in (second.writes or ()) else (first, second)
    more = f"\n  and {counted(len(alike) - 1, 'more pair')} from these lines" if alike[1:] else ""
    return f"{writer} may write memory that {user} uses, and nothing orders them\n  {access}{more}"
