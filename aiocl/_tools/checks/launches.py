"""Watches one launch on the interpreter, and puts what the watch saw into words."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence

from aiocl._core.shadow import KernelWatch, Problem, Report
from aiocl._devices.interpreter import InterpretedLaunch
from aiocl._model import (
    Allocation,
    Finding,
    FindingKind,
    Launch,
    MemFlags,
    ParameterKind,
    Place,
    format_site,
    key_of,
    memory_bytes,
)
from aiocl._scheduler import Command
from aiocl._tools.checks.group_calls import CALL_PROBLEMS, describe_call
from aiocl._tools.checks.memories import Memory, Use
from aiocl._tools.checks.messages import about, quote
from aiocl._tools.checks.races import PAIR_PROBLEMS, describe_pair, promise_of

# The most bytes that one launch may use to track its accesses: a quarter of the process's limit.
SHADOW_LIMIT = memory_bytes() // 4


class WatchedLaunch:
    """Watches one launch. Call `uses` and `findings` only once the launch has ended.

    `declared` are the uses of memory that the kernel's arguments allow.
    """

    def __init__(self, command: Command, declared: Sequence[Use], strict: bool) -> None:
        self._command = command
        writable: dict[Memory, bool] = {}
        for use in declared:
            writable[use.memory] = writable.get(use.memory, False) or use.writes
        spans = [
            ((held.address, held.size, may_write, memory.written, number), memory)
            for number, (memory, may_write) in enumerate(writable.items())
            if (held := memory.allocation) is not None and not memory.is_freed
        ]
        spans.sort(key=lambda span: span[0][:2])
        self._memories = [memory for _, memory in spans]
        self.watch = KernelWatch(
            [span for span, _ in spans],
            _write_only(command.operation),
            _exclusive(command.operation) if strict else b"",
            strict,
            SHADOW_LIMIT,
        )

    def uses(self, ran: InterpretedLaunch, variables: dict[int, Memory]) -> Iterator[Use]:
        """The bytes that the kernel touched. `variables` are its program's, by address."""
        for index, memory in enumerate(self._memories):
            read, written, atomics = self.watch.footprint(index)
            assert memory.allocation is not None
            # Kernels that run at once may order themselves with atomics on such memory.
            if not (atomics and memory.allocation.flags & MemFlags.SVM_ATOMICS):
                yield from (Use(memory, read, False), Use(memory, written, True))
        for region, address, read, written in self.watch.variables():
            name = f"the program-scope variable '{ran.region_name(region)}'"
            memory = variables.get(address) or variables.setdefault(address, Memory(name))
            yield from (Use(memory, read, False), Use(memory, written, True))

    def findings(self, ran: InterpretedLaunch) -> Iterator[tuple[Finding, Memory | None]]:
        """Yield each finding, with the memory that it is about or None."""
        reports = sorted(self.watch.reports(), key=lambda r: (r["instruction"], r["earlier"]))
        races = [report for report in reports if report["problem"] == Problem.RACE]
        racing = {number for race in races for number in (race["instruction"], race["earlier"])}
        seen = set()
        for report in reports:
            if report["problem"] == Problem.UNWRITTEN and report["instruction"] in racing:
                # The read ran before a write that it races with, and the race is reported instead.
                continue
            memory = self._memories[report["span"]] if report["span"] >= 0 else None
            finding = self._describe(report, ran, memory)
            if (key := key_of(finding)) not in seen:
                seen.add(key)
                yield finding, memory
        if self.watch.incomplete:
            line = (
                f"{self._command} touches too much memory to be checked in full:"
                f" a launch may use {SHADOW_LIMIT >> 20} MiB to track it"
            )
            yield about(FindingKind.INCOMPLETE, [line], [self._command.site], [self._command]), None

    def _describe(self, report: Report, ran: InterpretedLaunch, memory: Memory | None) -> Finding:
        command, site = self._command, ran.location(report["instruction"])
        if report["problem"] in CALL_PROBLEMS:
            return describe_call(command, ran, report)
        where = _where(report, ran, memory)
        if report["problem"] in PAIR_PROBLEMS:
            return describe_pair(command, ran, report, where)
        enqueued = f"enqueued at {format_site(command.site)}"
        unwritten = report["problem"] == Problem.UNWRITTEN
        why = "which nothing has written" if unwritten else "which is WRITE_ONLY"
        lines = [
            f"kernel '{command.name}' reads {where}, {why}",
            quote(ran, report["instruction"]),
            f"work-item {tuple(report['item'])}, {enqueued}",
        ]
        kind = FindingKind.UNINITIALIZED_READ if unwritten else FindingKind.WRITE_ONLY_READ
        return about(kind, lines, [site], [command])


def _is_local(report: Report, ran: InterpretedLaunch) -> bool:
    return report["region"] >= 0 and ran.is_local(report["region"])


def _where(report: Report, ran: InterpretedLaunch, memory: Memory | None) -> str:
    if report["region"] < 0:
        return f"byte {report['offset']} of {memory.name if memory else 'global memory'}"
    place = f"byte {report['region_offset']} of '{ran.region_name(report['region'])}'"
    if _is_local(report, ran):
        return f"{place} in local memory"
    return f"{place}, in {memory.name}" if memory else place


def _exclusive(launch: Launch) -> bytes:
    """Which regions are `restrict` or `constant` arguments. Arguments have the first regions."""
    in_registers = (ParameterKind.SCALAR, ParameterKind.VECTOR)
    parameters = [p for p in launch.signature.parameters if p.kind not in in_registers]
    return bytes(bool(promise_of(parameter)) for parameter in parameters)


def _write_only(launch: Launch) -> bytes:
    """The regions that the kernel has only as WRITE_ONLY buffers."""
    given: list[Allocation] = [
        value.storage.allocation
        for value in launch.arguments
        if isinstance(value, Place) and value.storage is not None
    ]
    only = {(a.address, a.size) for a in given if a.flags & MemFlags.WRITE_ONLY}
    if only:
        only -= {(a.address, a.size) for a in given if not a.flags & MemFlags.WRITE_ONLY}
    return b"".join(struct.pack("QQ", *region) for region in only)
