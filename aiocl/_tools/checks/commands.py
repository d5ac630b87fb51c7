"""Checks the memory that each command uses against all that could run at the same time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from aiocl._core import order
from aiocl._core.bytecode import FaultKind
from aiocl._core.order import Conflict
from aiocl._core.pool import TransferJob
from aiocl._devices.interpreter import InterpretedLaunch
from aiocl._model import (
    Allocation,
    AllocationKind,
    Checks,
    CommandType,
    Finding,
    KernelFault,
    Launch,
    Map,
    MapFlags,
    MemFlags,
    Storage,
    Suppressions,
    Transfer,
    Unmap,
    WeakTable,
    accesses,
)
from aiocl._scheduler import Call, CallKind, Command, Probes, Wait
from aiocl._tools.checks import messages, ranges
from aiocl._tools.checks.contents import Clue
from aiocl._tools.checks.host import HostChecks
from aiocl._tools.checks.launches import WatchedLaunch
from aiocl._tools.checks.mappings import Mapped, Mappings
from aiocl._tools.checks.memories import Memories, Memory, Use
from aiocl._tools.checks.misuse import FAULT_KINDS, describe_fault
from aiocl._tools.checks.results import Results, clue_of
from aiocl._tools.checks.steps import Follower, Step, Steps
from aiocl._tools.checks.sub_buffers import PartUse, SubBuffers, parts_used
from aiocl._tools.checks.watch_reports import WatchReports
from aiocl._tools.order import Edges
from aiocl._tools.view import ContextView


class _Work:
    """What is known of a command that uses memory, from its enqueue until it ends."""

    def __init__(self, uses: list[Use], has_svm: bool) -> None:
        # These are the uses that its arguments allow, and once it has ended, those that it made.
        self.uses = uses
        self.has_svm = has_svm
        self.mapped: Mapped | None = None
        self.lost_svm = False
        self.parts: Sequence[PartUse] = ()


class CommandChecks(Follower):
    def __init__(
        self, view: ContextView, report: Callable[[Finding, Clue | None], None], settings: Checks
    ) -> None:
        self._memories = Memories(keeps_arrays=view.interprets)
        self.host = HostChecks(view, self._memories, lambda found: report(found, None), settings)
        self._steps = Steps(view, settings.strict, self, self.host.learnt)
        self._timeline = self._steps.timeline
        self._sub_buffers = SubBuffers(self._timeline)
        self._report = report
        self._find_svm = view.find_svm
        self._locate = view.locate
        self._settings = settings
        self._is_strict = settings.strict
        self._rules = Suppressions(settings.suppress)
        self._exact = view.interprets
        self.results = Results(report, settings.strict)
        self._mappings = Mappings(self._memories, self.host)
        self._work: dict[Command, _Work] = {}
        self.running: dict[Command, WatchedLaunch] = {}
        self._variables: WeakTable[object, dict[int, Memory]] = WeakTable()
        self.on_change: Callable[[Iterable[Memory]], None] = lambda memories: None
        """Told of the memories that a command has used, once it has ended, and of freed ones."""
        view.observe(self)

    def allocated(self, storage: Storage) -> None:
        if self._exact:
            self.host.allocated(storage)
            if storage.allocation.kind is AllocationKind.SVM:
                self._memories.add_new_svm(storage.allocation)

    def released(self, storage: Storage) -> None:
        self.host.released(storage)

    def added(self, command: Command, edges: Edges) -> None:
        if command.queue is not None:
            self._expect(command)
        if self._exact:
            self.host.added(command, edges)

    def start_seen(self, command: Command) -> None:
        self._steps.start_seen(command)

    def waits_in(self, call: Call, wait: Wait) -> None:
        if wait.blocks_thread and call.kind is not CallKind.FUNCTION:
            self._report(messages.blocked_in_callback(wait, self._locate(), call), None)

    def _expect(self, command: Command) -> None:
        operation = command.operation
        uses, has_svm = self._memories.uses(operation), False
        if not uses and not isinstance(operation, Launch):
            return
        for use in uses:
            memory = use.memory
            has_svm |= memory.is_svm
        work = self._work[command] = _Work(uses, has_svm)
        self._timeline.expect(command.serial)
        if self._is_strict:
            work.parts = parts_used(self._memories, accesses(operation))
        if has_svm:
            self._need_svm(command, uses)
        if type(operation) is Map:
            work.mapped = self._mappings.map_added(command, operation.mapping)
        elif type(operation) is Unmap:
            work.mapped = self._mappings.unmap_added(command, operation.mapping)
            finding = work.mapped and self._mappings.host_write(work.mapped, operation.mapping)
            if finding and not self._is_being_written(uses[0].memory):
                self._report(finding, None)

    def _need_svm(self, command: Command, uses: Sequence[Use]) -> None:
        operation = command.operation
        direct = len(uses) - len(operation.reachable if isinstance(operation, Launch) else ())
        for number, use in reversed(list(enumerate(uses))):
            if use.memory.is_freed and number < direct:
                self._lose_svm(command, use.memory)
            elif use.memory.is_svm:
                use.memory.needed_by[command] = number < direct

    def transfer_starting(self, command: Command, job: TransferJob) -> None:
        self.host.starting(command, job)

    def launch_starting(self, command: Command, probes: Probes) -> None:
        work, settings = self._work[command], self._settings
        tolerated = [
            fault
            for fault, kind in FAULT_KINDS.items()
            if settings.keep_going or self._rules.cover(kind, [command.name])
        ]
        self.running[command] = WatchedLaunch(command, work.uses, self._is_strict, tolerated)
        probes.watch = self.running[command].watch

    def findings_of_running(self) -> Iterator[Finding]:
        for command, launch in self.running.items():
            if (ran := InterpretedLaunch.of(command)) is not None:
                seen = WatchReports(launch, ran)
                yield from seen.other_findings()
                yield from (finding for finding, _ in seen.unspecified_uses())
                yield from (describe_fault(command, *one) for one in seen.faults(self._find_svm))

    def ended(self, step: Step) -> None:
        command = step.command
        if (work := self._work.get(command)) is not None:
            self._note_accesses(command, work)
            del self._work[command]
            self._find_conflicts(step, work)
            if self.results.has_seen_leftovers:
                self.on_change([use.memory for use in work.uses])
        self.host.ended(command, work.uses if work and work.mapped is None else ())

    def _note_accesses(self, command: Command, work: _Work) -> None:
        """Replace the uses that the command declared by those that it made."""
        for use in work.uses if work.has_svm else ():
            use.memory.needed_by.pop(command, None)
        operation, launch = command.operation, self.running.pop(command, None)
        if launch is not None and (ran := InterpretedLaunch.of(command)) is not None:
            self._launch_ended(command, work, launch, ran)
        elif command.failure is not None:
            work.uses = []
        elif type(operation) is Transfer:
            source, target = work.uses
            self.results.copied(command, source, target)
        elif isinstance(operation, Map | Unmap):
            self._mapped(command, operation, work)
        else:
            _mark_written(work.uses)

    def _mapped(self, command: Command, operation: Map | Unmap, work: _Work) -> None:
        (use,) = work.uses
        if isinstance(operation, Map) and operation.mapping.flags & MapFlags.READ:
            self.results.host_read(command, use)
        if use.writes and use.ranges:
            use.memory.writes += 1
            use.memory.contents.hand_to_host(use.ranges)
        if isinstance(operation, Map) and work.mapped is not None:
            self._mappings.map_completed(work.mapped, operation.mapping)

    def _find_conflicts(self, step: Step, work: _Work) -> None:
        command, uses = step.command, work.uses
        frees = work.has_svm and command.type is CommandType.SVM_FREE
        if work.has_svm and not frees:
            uses = [use for use in uses if not use.memory.is_freed]
        assert command.queue is not None
        if conflicts := order.record_uses(self._timeline, step, command.queue.serial, uses):
            for use, conflict in conflicts.values():
                self._conflict(step, work, use, conflict)
        if work.mapped is None and self._mappings.has_any and not frees:
            self._find_intrusions(step, uses)
        if work.parts:
            self._find_conflicts_of_parts(step, work, uses, conflicts)
        if work.mapped is not None and work.mapped.unmap is command:
            self._mappings.unmap_ended(work.mapped)
        elif work.mapped is not None and [use for use in uses if use.ranges]:
            self._mappings.map_took_effect(work.mapped, step)

    def _find_intrusions(self, step: Step, uses: Sequence[Use]) -> None:
        """A map that forbids both a read and a write is reported only once, for the write."""
        told: set[tuple[Command, Memory]] = set()
        for use in sorted(uses, key=lambda use: not use.writes):
            for mapper in self._mappings.intruded_on(step, use) if use.ranges else ():
                if (mapper, use.memory) not in told:
                    told.add((mapper, use.memory))
                    self._report(messages.used_while_mapped(step.command, use, mapper), None)

    def _find_conflicts_of_parts(
        self, step: Step, work: _Work, uses: Sequence[Use], known: Iterable[tuple[Step, Memory]]
    ) -> None:
        told, made = set(known), [use for use in uses if use.ranges]
        for one, other in self._sub_buffers.conflicts(step, work.parts, made):
            is_explained = work.mapped is not None and work.mapped.spans(other.step)
            if (other.step, one.memory) not in told and not is_explained:
                told.add((other.step, one.memory))
                pair = (step.command, one.writes), (other.step.command, other.writes)
                self._report(messages.sub_buffer_hazard(*pair, one.memory), None)

    def freed(self, allocation: Allocation, free: Command | None) -> None:
        if (memory := self._memories.forget(allocation)) is None:
            return
        self._mappings.forget(memory)
        self.results.forget(memory)
        self.on_change([memory])
        self._sub_buffers.forget(memory)
        self.host.freed(memory)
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
        seen = WatchReports(launch, ran)
        for finding in seen.other_findings():
            self._report(finding, None)
        for finding, origin in seen.unspecified_uses():
            self.results.reported.add(origin)
            self._report(finding, origin.clue)
        for kind, fault in seen.faults(self._find_svm):
            self._report(describe_fault(command, kind, fault), None)
            self._check_for_freed_svm(command, work, fault)
        if isinstance(last := command.error(), KernelFault):
            if ran.fault is not None and ran.fault["kind"] == FaultKind.READ_ONLY:
                self._report(describe_fault(command, FaultKind.READ_ONLY, last), None)
            self._check_for_freed_svm(command, work, last)
        self._note_footprint(
            command, work, seen, command.failure is None and not launch.watch.incomplete
        )

    def _note_footprint(
        self, command: Command, work: _Work, seen: WatchReports, is_whole: bool
    ) -> None:
        if not is_whole:
            # What the launch would have written is unknown, so count all that it may write as
            # written. Otherwise every later read of that memory would be reported too.
            _mark_written(work.uses)
        operation: Launch = command.operation
        uses: list[Use] = []
        for read, written, unspecified in seen.uses(
            self._variables.setdefault(operation.artifact, {})
        ):
            if read.ranges:
                self.results.read(read.memory)
            if written.ranges:
                self.results.kernel_wrote(command, written, unspecified if is_whole else [])
            # Kernels that run at once may order themselves with atomics on such memory.
            flags = read.memory.allocation.flags if read.memory.allocation else 0
            if not (read.has_atomics and flags & MemFlags.SVM_ATOMICS):
                uses += read, written
        work.uses = uses

    def _check_for_freed_svm(self, command: Command, work: _Work, fault: KernelFault) -> None:
        storage = None if work.lost_svm else self._find_svm(fault.address)
        if storage is not None and storage.allocation.freed_at is not None:
            self._lose_svm(command, Memory(storage.allocation, storage.allocation))

    def _conflict(self, step: Step, work: _Work, use: Use, conflict: Conflict) -> None:
        command, other, memory = step.command, conflict.step.command, use.memory
        is_assumed = 0 < conflict.step.learnt_at < command.serial
        # The host's allocator may have handed the same address from one thread to another.
        if is_assumed and memory is self._memories.raw:
            return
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
                is_assumed and self._is_strict,
            )
            self._report(finding, clue_of(other, memory))


def _mark_written(uses: Sequence[Use]) -> None:
    for use in uses:
        if use.writes and use.ranges:
            use.memory.mark_written(use.ranges)
