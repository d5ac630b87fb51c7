"""Follows unspecified values from command to command, and reports those that are results.

A kernel may leave garbage in a buffer, as long as nothing relies on it. So it is reported only if
the host reads those very bytes, or if no command ever reads the buffer again. In that last case the
buffer was the kernel's result, which the program has just not fetched.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from aiocl._model import Finding, FindingKind, Launch, MemFlags, ParameterKind
from aiocl._scheduler import Command
from aiocl._tools.checks import messages, ranges
from aiocl._tools.checks.contents import Clue, Leftover, Origin, Store, Unspecified
from aiocl._tools.checks.memories import Memory, Use
from aiocl._tools.checks.origins import describe_use

_WIDEST_PADDING = 127  # bytes, before a long16 in a struct
_HIDDEN = MemFlags.HOST_NO_ACCESS | MemFlags.HOST_WRITE_ONLY


class Results:
    def __init__(self, report: Callable[[Finding, Clue | None], None], strict: bool) -> None:
        self._report = report
        self._strict = strict
        self.reported: set[Origin] = set()
        """The origins that have a finding for some use, and so need none for the results."""
        self.has_seen_leftovers = False
        """Until a kernel leaves an unspecified value in memory, none can be a result."""
        # For each memory that a kernel has written: the last such launch, and its widest padding.
        self._writers: dict[Memory, tuple[Command, int]] = {}
        self._unread: dict[Memory, None] = {}

    def read(self, memory: Memory) -> None:
        self._unread.pop(memory, None)
        for leftover in memory.contents.leftovers.values():
            leftover.is_unread = False

    def kernel_wrote(self, command: Command, use: Use, unspecified: Unspecified) -> None:
        memory = use.memory
        memory.mark_written(use.ranges)
        for where, store in unspecified:
            if memory.allocation is not None and not memory.is_fine_grained:
                memory.contents.mark_unspecified(where, store)
                self.has_seen_leftovers |= store is not None
            elif store is not None and store.origin not in self.reported:
                # No command need come between this and the next read of such memory.
                self._report(_result(store, memory, where, None), store.origin.clue)
        if memory.allocation is not None:
            self._unread[memory] = None
            if self._strict:
                padding = 0 if memory.allocation.image else _widest_padding(command.operation)
                self._writers[memory] = command, padding

    def copied(self, command: Command, source: Use, target: Use) -> None:
        origin, memory = source.memory, target.memory
        is_specified = origin.contents.specified is None
        moves = () if is_specified else self._follow_unspecified(command, source, target)
        self.read(origin)
        memory.mark_written(target.ranges)
        for where, store in moves:
            memory.contents.mark_unspecified(where, store)
            self._unread[memory] = None

    def _follow_unspecified(self, command: Command, source: Use, target: Use) -> Unspecified:
        """Copying memory that is only partly specified is no bug, unless it goes to the host."""
        contents, read, written = source.memory.contents, source.ranges, target.ranges
        contents.notice_host_writes(read)
        moves: Unspecified = []
        if read and ranges.size(contents.unwritten(read)) == ranges.size(read):
            finding = messages.copied_unwritten(command, source.memory, read)
            self._report(finding, clue_of(command, source.memory))
        elif target.memory.allocation is None:
            self.host_read(command, source)
        elif contents.specified is not None:
            moves.append((contents.specified.lacks(read, written), None))
            for leftover in contents.leftovers.values():
                moves.append((leftover.bytes.among(read, written), leftover.store))
        return moves

    def host_read(self, command: Command, use: Use) -> None:
        for finding, clue in self._faults_in(use.memory, use.ranges, command):
            self._report(finding, clue)
        self.read(use.memory)

    def forget(self, memory: Memory) -> None:
        for finding, clue in self._unfetched(memory):
            self._report(finding, clue)
        self._unread.pop(memory, None)
        self._writers.pop(memory, None)

    def unfetched(self) -> Iterator[tuple[Finding, Clue | None]]:
        """The findings that are due if nothing more happens."""
        for memory in self._unread:
            yield from self._unfetched(memory)

    def unfetched_leftovers(self, memory: Memory) -> list[Leftover]:
        """Those that `unfetched` would report in this memory. This is quick, unlike their text."""
        return self._leftovers_in(memory, None) if self._is_result(memory) else []

    def _is_result(self, memory: Memory) -> bool:
        allocation = memory.allocation
        return memory in self._unread and allocation is not None and not allocation.flags & _HIDDEN

    def _unfetched(self, memory: Memory) -> Iterator[tuple[Finding, Clue | None]]:
        if self._is_result(memory):
            yield from self._faults_in(memory, _all_of(memory), None)

    def _leftovers_in(self, memory: Memory, reader: Command | None) -> list[Leftover]:
        return [
            leftover
            for origin, leftover in memory.contents.leftovers.items()
            if (reader or leftover.is_unread) and origin not in self.reported
        ]

    def _faults_in(
        self, memory: Memory, result: ranges.Ranges, reader: Command | None
    ) -> Iterator[tuple[Finding, Clue | None]]:
        for leftover in self._leftovers_in(memory, reader):
            if found := leftover.bytes.among(result):
                yield _result(leftover.store, memory, found, reader), leftover.store.origin.clue
        # Only a read can look for the host's own stores to SVM, which may be gone by the end.
        if memory in self._writers and (reader or not memory.is_svm):
            memory.contents.notice_host_writes(result)
            writer, padding = self._writers[memory]
            gaps = np.frombuffer(memory.contents.unwritten(result), np.int64).reshape(-1, 2)
            if found := gaps[gaps[:, 1] - gaps[:, 0] > padding].tobytes():
                yield _partial(writer, memory, found, reader), None


def clue_of(command: Command, memory: Memory | None) -> Clue | None:
    return (command.site, memory.allocation.site) if memory and memory.allocation else None


def left_in(memory: Memory, leftover: Leftover) -> Finding:
    """The finding for a leftover that nothing reads."""
    return _result(leftover.store, memory, leftover.bytes.among(_all_of(memory)), None)


def _all_of(memory: Memory) -> ranges.Ranges:
    assert memory.allocation is not None
    if image := memory.allocation.image:  # Nothing writes the gaps between its rows.
        return ranges.of_region(0, image.in_bytes(image.size), image.pitches)
    return ranges.between(0, memory.allocation.size)


def _widest_padding(launch: Launch) -> int:
    """The most bytes in a row that a kernel may leave unwritten in an element of its result."""
    pointers = [p for p in launch.signature.parameters if p.kind is ParameterKind.POINTER]
    gaps = (
        _WIDEST_PADDING if p.dtype is None else p.dtype.base.itemsize * (p.type_name[-2:] == "3*")
        for p in pointers
        if "const" not in p.qualifiers
    )
    return max(gaps, default=_WIDEST_PADDING)


def _where(found: ranges.Ranges, memory: Memory) -> str:
    return memory.describe(*ranges.bounds(found), ranges.size(found))


def _result(store: Store, memory: Memory, found: ranges.Ranges, reader: Command | None) -> Finding:
    command = store.command
    use = [
        f"kernel '{command.name}' leaves an unspecified value in {_where(found, memory)}",
        *store.quote,
    ]
    ending = messages.by_item(store.item, command)
    ending += f"; {reader} gives it to the host" if reader else ""
    users = [command, *filter(None, [reader])]
    finding = describe_use(store.origin, use, ending, [store.site], users)
    return messages.with_values(finding, store.frames(), store.item)


def _partial(
    writer: Command, memory: Memory, found: ranges.Ranges, reader: Command | None
) -> Finding:
    lines = [f"nothing has written {_where(found, memory)}, which holds the result of {writer}"]
    lines += [f"{reader} gives those bytes to the host"] if reader else []
    commands = [writer, *filter(None, [reader])]
    return messages.about(FindingKind.PARTIAL_RESULT, lines, [c.site for c in commands], commands)
