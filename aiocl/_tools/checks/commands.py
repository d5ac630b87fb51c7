"""Checks the memory that each command uses against all that could run at the same time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aiocl._core.machine import Watch
from aiocl._devices.interpreter import InterpretedLaunch
from aiocl._model import (
    Allocation,
    CommandType,
    Finding,
    FindingKind,
    KernelFault,
    Launch,
    Map,
    MemFlags,
    Site,
    Storage,
    Transfer,
    Unmap,
    WeakTable,
    accesses,
)
from aiocl._scheduler import Command
from aiocl._tools.checks import messages, ranges
from aiocl._tools.checks.history import Conflict
from aiocl._tools.checks.launches import WatchedLaunch
from aiocl._tools.checks.mappings import Mapped, Mappings
from aiocl._tools.checks.memories import Memories, Memory, Use
from aiocl._tools.checks.steps import Step, Steps
from aiocl._tools.order import Strength
from aiocl._tools.view import ContextView

# The edges that count as order. Without the assumed ones, a program that signals by its own means
# would get false alarms.
_STRENGTHS = (Strength.CERTAIN, Strength.ASSUMED)

Cause = tuple[Site, Site]
"""A command's site and a buffer's. A hazard there explains a read of unwritten memory."""


@dataclass(slots=True)
class _Work:
    """What is known of a command that uses memory, from its enqueue until it ends."""

    # These are the uses that its arguments allow, and once it has ended, those that it made.
    uses: Sequence[Use]
    launch: WatchedLaunch | None = None
    mapped: Mapped | None = None
    lost_svm: bool = False


class CommandChecks:
    def __init__(
        self, view: ContextView, report: Callable[[Finding, Cause | None], None], strict: bool
    ) -> None:
        self._steps = Steps(view, _STRENGTHS, self._ended)
        self._report = report
        self._find_svm = view.find_svm
        self._strict = strict
        self._exact = False
        self._memories = Memories()
        self._mappings = Mappings(self._memories)
        self._work: dict[Command, _Work] = {}
        self._variables: WeakTable[object, dict[int, Memory]] = WeakTable()

    def added(self, command: Command) -> None:
        operation = command.operation
        if isinstance(operation, Map | Unmap) and _is_fine_grained(operation.mapping.storage):
            return
        uses = [self._memories.use(access) for access in accesses(operation)]
        if not uses and not isinstance(operation, Launch):
            return
        work = self._work[command] = _Work(uses)
        self._steps.expect(command)
        direct = len(uses) - len(operation.reachable if isinstance(operation, Launch) else ())
        for number, (memory, _, _) in reversed(list(enumerate(uses))):
            if memory.is_freed and number < direct:
                self._lose_svm(command, memory)
            elif memory.is_svm:
                memory.needed_by[command] = number < direct
        if isinstance(operation, Map):
            work.mapped = self._mappings.map_added(command, operation.mapping)
        elif isinstance(operation, Unmap):
            work.mapped = self._mappings.unmap_added(command, operation.mapping)
            finding = work.mapped and self._mappings.host_write(work.mapped, operation.mapping)
            if finding and not self._is_being_written(uses[0].memory):
                self._report(finding, None)

    def watch_for(self, command: Command) -> Watch:
        work, self._exact = self._work[command], True
        work.launch = WatchedLaunch(command, work.uses, self._strict)
        return work.launch.watch

    def _ended(self, step: Step) -> None:
        if (work := self._work.get(step.command)) is not None:
            self._note_accesses(step.command, work)
            del self._work[step.command]
            self._find_conflicts(step, work)

    def _note_accesses(self, command: Command, work: _Work) -> None:
        """Replace the uses that the command declared by those that it made."""
        for use in work.uses:
            use.memory.needed_by.pop(command, None)
        operation, launch, work.launch = command.operation, work.launch, None
        if launch is not None and (ran := InterpretedLaunch.of(command)) is not None:
            self._launch_ended(command, work, launch, ran)
        elif command.failure is not None:
            work.uses = ()
        elif isinstance(operation, Transfer):
            self._copied(command, operation, *work.uses)
        else:
            _mark_written(work.uses)
            if isinstance(operation, Map) and work.mapped is not None:
                self._mappings.map_completed(work.mapped, operation.mapping)

    def _find_conflicts(self, step: Step, work: _Work) -> None:
        frees = step.command.type is CommandType.SVM_FREE
        uses = [use for use in work.uses if use.ranges and (frees or not use.memory.is_freed)]
        if uses:
            self._steps.give_position(step)
        # A pair that conflicts through both a read and a write is reported only once.
        told: set[tuple[object, Memory]] = set()
        for use in sorted(uses, key=lambda use: not use.writes):
            for conflict in use.memory.history.conflicts(use.ranges, use.writes, step.clock):
                if (conflict.step, use.memory) not in told:
                    told.add((conflict.step, use.memory))
                    self._conflict(step, work, use, conflict)
            if work.mapped is None and not frees:
                for mapper in self._mappings.intruded_on(step, use):
                    if (mapper, use.memory) not in told:
                        told.add((mapper, use.memory))
                        self._report(messages.used_while_mapped(step.command, use, mapper), None)
        for use in uses:
            use.memory.history.add(use.ranges, use.writes, step, self._steps.horizon)
        if work.mapped is not None and work.mapped.unmap is step.command:
            self._mappings.unmap_ended(work.mapped)
        elif work.mapped is not None and uses:
            self._mappings.map_took_effect(work.mapped, step)

    def freed(self, allocation: Allocation, free: Command | None) -> None:
        if (memory := self._memories.forget(allocation)) is None:
            return
        self._mappings.forget(memory)
        if allocation.freed_at is None:
            return
        for command, directly in memory.needed_by.items():
            if command is not free and (free is None or directly or command.serial < free.serial):
                self._lose_svm(command, memory)
        # An enqueued free counts as a write, so its conflicts are found when it ends.
        if free is None:
            whole = ranges.between(0, allocation.size)
            conflicts = memory.history.conflicts(whole, True, self._steps.now())
            for step in dict.fromkeys(conflict.step for conflict in conflicts):
                self._lose_svm(step.command, memory)

    def _is_being_written(self, memory: Memory) -> bool:
        return any(
            use.memory is memory and use.writes
            for command, work in self._work.items()
            if command.state.is_working
            for use in work.uses
        )

    def _lose_svm(self, command: Command, memory: Memory) -> None:
        assert memory.allocation is not None
        assert memory.allocation.freed_at is not None
        if command in self._work:
            self._work[command].lost_svm = True
        self._report(messages.freed_too_soon(command, memory, memory.allocation.freed_at), None)

    def _launch_ended(
        self, command: Command, work: _Work, launch: WatchedLaunch, ran: InterpretedLaunch
    ) -> None:
        for finding, memory in launch.findings(ran):
            unwritten = finding.kind == FindingKind.UNINITIALIZED_READ
            self._report(finding, _cause(command, memory) if unwritten else None)
        if command.failure is not None or launch.watch.incomplete:
            # What the launch would have written is unknown, so count all that it may write as
            # written. Otherwise every later read of that memory would be reported too.
            _mark_written(work.uses)
        operation: Launch = command.operation
        variables = self._variables.setdefault(operation.artifact, {})
        work.uses = list(launch.uses(ran, variables))
        _mark_written(work.uses)
        if isinstance(fault := command.error(), KernelFault):
            self._faulted(command, work, fault, ran)

    def _faulted(
        self, command: Command, work: _Work, fault: KernelFault, ran: InterpretedLaunch
    ) -> None:
        if ran.wrote_to_read_only_memory():
            lines = (line.strip() for line in str(fault).splitlines())
            site = (fault.file, fault.line)
            self._report(
                messages.about(FindingKind.READ_ONLY_WRITE, lines, [site], [command]), None
            )
        storage = None if work.lost_svm else self._find_svm(fault.address)
        if storage is not None and storage.allocation.freed_at is not None:
            self._lose_svm(command, Memory(storage.allocation, storage.allocation))

    def _copied(self, command: Command, transfer: Transfer, source: Use, target: Use) -> None:
        """Mark what a copy wrote, and report it if none of its source had been written.

        Copying memory that is only partly written is no bug. The bytes that were unwritten in the
        source are then left unmarked in the target, unless the copy is rectangular.
        """
        written, written_in_source = target.ranges, source.memory.written
        if written_in_source is not None and source.ranges:
            if not (found := written_in_source.among(source.ranges)):
                finding = messages.copied_unwritten(command, source.memory, source.ranges)
                self._report(finding, _cause(command, source.memory))
            elif transfer.region[1:] == (1, 1):
                distance = ranges.bounds(target.ranges)[0] - ranges.bounds(source.ranges)[0]
                written = ranges.shifted(found, distance)
        target.memory.mark_written(written)

    def _conflict(self, step: Step, work: _Work, use: Use, conflict: Conflict) -> None:
        command, other, memory = step.command, conflict.step.command, use.memory
        if command.type is CommandType.SVM_FREE and memory.is_freed:
            self._lose_svm(other, memory)
        # A command that ran between a map and its unmap has already been reported for that.
        elif not (work.mapped and work.mapped.spans(conflict.step)):
            finding = messages.hazard(
                (command, use.writes),
                (other, conflict.writes),
                memory,
                conflict.shared,
                self._exact,
            )
            self._report(finding, _cause(other, memory))


def _is_fine_grained(storage: Storage) -> bool:
    return bool(storage.allocation.flags & MemFlags.SVM_FINE_GRAIN_BUFFER)


def _mark_written(uses: Sequence[Use]) -> None:
    for use in uses:
        if use.writes and use.ranges:
            use.memory.mark_written(use.ranges)


def _cause(command: Command, memory: Memory | None) -> Cause | None:
    return (command.site, memory.allocation.site) if memory and memory.allocation else None
