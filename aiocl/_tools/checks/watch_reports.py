"""Turns what the watch saw of a launch into findings, and into uses of memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from aiocl._core import order
from aiocl._core.bytecode import FIRM, FROM_CODE, FROM_EARLIER, MOST_ORIGINS, FaultKind
from aiocl._core.shadow import Left, Problem, Report
from aiocl._devices.interpreter import InterpretedLaunch
from aiocl._model import (
    Finding,
    FindingKind,
    KernelFault,
    Storage,
    key_of,
)
from aiocl._tools.checks import origins
from aiocl._tools.checks.contents import Origin, Store, Unspecified
from aiocl._tools.checks.group_calls import CALL_PROBLEMS, describe_call
from aiocl._tools.checks.launches import WatchedLaunch
from aiocl._tools.checks.memories import Memory, Use
from aiocl._tools.checks.messages import about, by_item, with_values
from aiocl._tools.checks.misuse import describe_misuse
from aiocl._tools.checks.places import describe_place, is_local
from aiocl._tools.checks.races import PAIR_PROBLEMS, describe_pair
from aiocl._tools.checks.results import clue_of


class WatchReports:
    """What the watch has seen of a launch so far. Ask for its `uses` only once it has ended."""

    def __init__(self, launch: WatchedLaunch, ran: InterpretedLaunch) -> None:
        self._launch, self._ran = launch, ran
        self._by_number = launch.watch.reports()
        self._reports = sorted(
            self._by_number.values(), key=lambda r: (r["instruction"], r["earlier"], r["origin"])
        )
        races = [report for report in self._reports if report["problem"] == Problem.RACE]
        self._racing = {race[key] for race in races for key in ("instruction", "earlier")}

    def uses(self, variables: dict[int, Memory]) -> Iterator[tuple[Use, Use, Unspecified]]:
        """What it read and wrote of each memory. `variables` are its program's, by address."""
        for index, memory in enumerate(self._launch.memories):
            read, written, unspecified, atomics = self._launch.watch.footprint(index)
            stores = self._stores(unspecified)
            yield (
                order.Use(memory, read, False, atomics),
                order.Use(memory, written, True, atomics),
                stores,
            )
        for region, address, read, written, unspecified in self._launch.watch.variables():
            name = f"the program-scope variable {self._ran.listing.region_name(region)}"
            memory = variables.get(address) or variables.setdefault(address, Memory(name))
            stores = self._stores(unspecified)
            yield order.Use(memory, read, False), order.Use(memory, written, True), stores

    def faults(
        self, find_svm: Callable[[int], Storage | None]
    ) -> Iterator[tuple[FaultKind, KernelFault]]:
        """Those that the launch went on after."""
        seen = set()
        for report in self._reports:
            fault, site = report["fault"], self._ran.location(report["instruction"])
            if report["problem"] == Problem.FAULTED and (fault["kind"], site) not in seen:
                seen.add((fault["kind"], site))
                fault = fault | {"values": report["values"]}
                yield FaultKind(fault["kind"]), self._ran.describe_fault(fault, find_svm)

    def unspecified_uses(self) -> Iterator[tuple[Finding, Origin]]:
        """The first use of each origin's values."""
        ran, seen = self._ran, set()
        for report in self._reports:
            origin = self._origin(report["origin"]) if _is_use(report) else None
            if origin is not None and origin not in seen:
                seen.add(origin)
                deed, at = origins.USES[report["argument"]], report["instruction"]
                use = [f"kernel '{ran.command.name}' {deed} an unspecified value"]
                use += ran.quote(at)
                ending, site = by_item(report["item"], ran.command), ran.location(at)
                finding = origins.describe_use(origin, use, ending, [site], [ran.command])
                yield self._with_values(finding, report), origin

    def other_findings(self) -> Iterator[Finding]:
        seen = set()
        for report in self._reports:
            apart = report["problem"] in (Problem.UNWRITTEN, Problem.LEFT, Problem.FAULTED)
            finding = None if apart or _is_use(report) else self._describe(report)
            if finding and (key := key_of(finding)) not in seen:
                seen.add(key)
                yield self._with_values(finding, report)
        if self._launch.watch.incomplete:
            command = self._ran.command
            line = (
                f"{command} touches too much memory to be checked in full:"
                f" a launch may use {self._launch.limit >> 20} MiB to track it"
            )
            yield about(FindingKind.INCOMPLETE, [line], [command.site], [command])

    def _describe(self, report: Report) -> Finding:
        if report["problem"] in CALL_PROBLEMS:
            return describe_call(self._ran, report)
        describe = describe_pair if report["problem"] in PAIR_PROBLEMS else describe_misuse
        return describe(self._ran, report, describe_place(report, self._ran, self._memory(report)))

    def _with_values(self, finding: Finding, report: Report) -> Finding:
        frames = self._ran.frames(report["instruction"], report["values"])
        # A finding about two work-items must say whose values it shows.
        is_pair = report["problem"] in (*PAIR_PROBLEMS, Problem.ARGUMENTS_DIFFER)
        return with_values(finding, frames(), () if is_pair else report["item"])

    def _memory(self, report: Report) -> Memory | None:
        return self._launch.memories[report["span"]] if report["span"] >= 0 else None

    def _origin(self, code: int) -> Origin | None:
        """None if another finding explains the read: a race, or a divergent collective."""
        ran, number, source = self._ran, code & MOST_ORIGINS, code & ~FIRM & ~MOST_ORIGINS
        if number == MOST_ORIGINS:
            return origins.unknown_origin(ran.command)
        if source == FROM_CODE:
            return origins.origin_in_code(ran, number - 1)
        if source == FROM_EARLIER:
            return self._launch.earlier[number]
        read = self._by_number[number]
        is_scratch = is_local(read, ran) and not ran.listing.code.regions[read["region"]].name
        if read["instruction"] in self._racing or is_scratch:
            return None
        memory = self._memory(read)
        where, clue = describe_place(read, ran, memory), clue_of(ran.command, memory)
        return origins.origin_in_memory(ran, read["instruction"], read["region"], where, clue)

    def _stores(self, left: list[Left]) -> Unspecified:
        ran = self._ran
        found: Unspecified = []
        remarks = (report for report in self._reports if report["problem"] == Problem.LEFT)
        values = {remark["instruction"]: remark["values"] for remark in remarks}
        for code, where, at, item in sorted(left):
            if not code & FIRM:
                found.append((where, None))
            elif origin := self._origin(code):
                frames = ran.frames(at, values.get(at))
                store = Store(origin, ran.command, ran.location(at), ran.quote(at), item, frames)
                found.append((where, store))
        return found


def _is_use(report: Report) -> bool:
    return report["problem"] == Problem.ALERTED and report["argument"] in origins.USES
