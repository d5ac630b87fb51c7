"""Sets up the watch of one launch on the interpreter."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence

from aiocl._core.bytecode import FaultKind
from aiocl._core.shadow import KernelWatch, Watched
from aiocl._model import (
    Allocation,
    Launch,
    MemFlags,
    ParameterKind,
    Place,
    memory_bytes,
)
from aiocl._scheduler import Command
from aiocl._tools.checks.memories import Memory, Use
from aiocl._tools.checks.races import promise_of

# The most bytes that one launch may use to track its accesses: a quarter of the process's limit.
SHADOW_LIMIT = memory_bytes() // 4
# Tests set this, to compare the watch's quick paths with its rules.
LANE_BY_LANE = False


class WatchedLaunch:
    """Watches one launch.

    `declared` are the uses of memory that the kernel's arguments allow. The launch goes on after
    the faults that are `tolerated`.
    """

    def __init__(
        self,
        command: Command,
        declared: Sequence[Use],
        strict: bool,
        tolerated: Iterable[FaultKind],
    ) -> None:
        writable: dict[Memory, bool] = {}
        for use in declared:
            writable[use.memory] = writable.get(use.memory, False) or use.writes
        spans = [
            (_watched(memory, held, may_write, number), memory)
            for number, (memory, may_write) in enumerate(writable.items())
            if (held := memory.allocation) is not None and not memory.is_freed
        ]
        spans.sort(key=lambda span: span[0][:2])
        self.memories = [memory for _, memory in spans]
        self.earlier = [origin for memory in self.memories for origin in memory.contents.leftovers]
        self.limit = SHADOW_LIMIT
        self.watch = KernelWatch(
            [span for span, _ in spans],
            _write_only(command.operation),
            _exclusive(command.operation) if strict else b"",
            strict,
            sum(1 << kind for kind in tolerated),
            self.limit,
            LANE_BY_LANE,
        )


def _watched(memory: Memory, allocation: Allocation, may_write: bool, number: int) -> Watched:
    contents = memory.contents
    earlier = [leftover.bytes for leftover in contents.leftovers.values()]
    return Watched(
        allocation.address,
        allocation.size,
        allocation.address + allocation.shift,
        may_write,
        number,
        contents.specified,
        earlier,
        contents.poisoned,
    )


def _exclusive(launch: Launch) -> bytes:
    """Which regions are arguments that make a `promise_of`. Arguments have the first regions."""
    in_registers = (ParameterKind.SCALAR, ParameterKind.VECTOR, ParameterKind.SAMPLER)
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
