"""Reads bytecode into blocks of steps, and finds which registers are alive where.

A set of registers is an integer with a bit for each. A register is *alive* at a place if a lane
that is there may still need its value.
"""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from aiocl._compiler.lowering import Bytecode
from aiocl._core.bytecode import ATOMICS, INSTRUCTIONS, OPERATION_SHIFT, VECTOR, Mode, Storage

ACCESSES = ("load", "store", "atomic")
_WITHOUT_RESULT = ("store", "branch", "trap")
_ENDS_A_BLOCK = ("branch", "jump", "loop", "poll", "barrier", "leave", "trap")
_NAME = re.compile(r"(.*?)(\d*)(?:_([vs]+))?")


class Step(NamedTuple):
    """An instruction. `add32_vs` has the operation `add`, the number 32 and the form `vs`."""

    place: int
    operation: str
    number: int
    form: str
    operands: tuple[int, ...]
    kinds: str

    @property
    def is_access(self) -> bool:
        return self.operation in ACCESSES

    @property
    def is_survey_of_longs(self) -> bool:
        """Its result is only for the interpreter. Any other survey also copies its operand."""
        return self.operation == "survey" and self.number == 64

    @property
    def result(self) -> int | None:
        has_one = self.kinds[:1] in ("s", "S", "v", "V")
        return (
            self.operands[0] if has_one and not self.operation.startswith(_WITHOUT_RESULT) else None
        )

    @property
    def inputs(self) -> list[int]:
        first = self.result is not None and self.operation != "atomic"
        registers = [self.operands[at] for at, kind in enumerate(self.kinds) if kind not in "it"]
        if self.is_access and Address.of(self).mode & Mode.WIDE:
            del registers[1]  # It is only the interpreter's survey of the index.
        return registers[first:]

    @property
    def atomic(self) -> str:
        return ATOMICS[Address.of(self).mode >> OPERATION_SHIFT]

    @property
    def targets(self) -> list[int]:
        return [self.operands[at] for at, kind in enumerate(self.kinds) if kind == "t"]


class Address(NamedTuple):
    """The operands of an access, after its value. instructions.py explains them."""

    narrow_index: int
    bias: int
    base: int
    region: int
    scale: int
    displacement: int
    constant: int
    mode: int

    @classmethod
    def of(cls, access: Step) -> "Address":
        return cls(*access.operands[1:9])

    @property
    def lanes_index(self) -> int:
        """The register that may differ between lanes."""
        return self.bias if self.mode & Mode.WIDE else self.narrow_index


class Loop(NamedTuple):
    start: int
    end: int
    """The place of its jump back."""

    def holds(self, place: int) -> bool:
        return self.start <= place <= self.end


def fuel_for(steps: Iterable[Step], width: int) -> int:
    """Rough nanoseconds for one slab. A math function counts high, since some operands are slow."""
    costs = (128 * (width + 2) if step.operation == "math" else max(width, 8) for step in steps)
    return 1 + sum(costs) // 32


def _read(code: Bytecode) -> Iterator[Step]:
    for place, (opcode, *operands) in enumerate(code.instructions()):
        name, kinds = INSTRUCTIONS[opcode]
        parts = _NAME.fullmatch(name)
        assert parts is not None
        number, form = int(parts[2] or 0), parts[3] or ""
        yield Step(place, parts[1], number, form, tuple(operands[: len(kinds)]), kinds)


class Kernel:
    def __init__(self, code: Bytecode, checkpoint: Callable[[], None]) -> None:
        self.code, self.checkpoint = code, checkpoint
        self.steps = list(_read(code))
        self.constants = array("Q", code.constants)
        self.prologue, self.body = self.steps[code.prologue : code.entry], self.steps[code.entry :]
        self.bits = {
            step.operands[0]: 64 if step.kinds[0].isupper() else 32
            for step in (*self.prologue, *self.body)
            if step.result is not None
        }
        """The width of each register that is written."""
        loops = (
            Loop(step.operands[0], step.place) for step in self.body if step.operation == "loop"
        )
        self.loops = sorted(loops, key=lambda loop: (loop.start, -loop.end))
        self.blocks = self._cut_into_blocks()
        self.alive = self._find_alive()

    def trap_of(self, step: Step) -> Step | None:
        """If this branch is a check, the trap that it guards. Lanes that pass it go straight on."""
        first = min(step.targets, default=self.code.entry)
        return self.steps[first] if first < self.code.prologue else None

    def ends_its_block(self, step: Step) -> bool:
        return step.operation.startswith(_ENDS_A_BLOCK) and self.trap_of(step) is None

    def successors(self, start: int) -> list[int]:
        last = self.blocks[start][-1]
        if last.operation == "barrier" or not self.ends_its_block(last):
            return [last.place + 1]
        return last.targets

    def loops_around(self, place: int) -> list[Loop]:
        """The outermost comes first."""
        return [loop for loop in self.loops if loop.holds(place)]

    def constant(self, register: int) -> int | None:
        return self.constants[register] if register < len(self.constants) else None

    def region_of(self, access: Step) -> int | None:
        """Its number, if it is the same whenever the access runs."""
        number = self.constant(Address.of(access).region)
        return number if number is not None and number < len(self.code.regions) else None

    def is_global(self, access: Step) -> bool:
        """Whether it may be to memory that other work-groups share."""
        region = self.region_of(access)
        return region is None or self.code.regions[region].storage < Storage.LOCAL

    def alive_at(self, starts: Iterable[int]) -> int:
        return reduce(or_, (self.alive[start] for start in starts), 0)

    def set_of(self, *registers: int | None) -> int:
        found = 0
        for register in registers:
            if register is not None:
                found |= 1 << (
                    register - VECTOR + self.code.scalars if register >= VECTOR else register
                )
        return found

    def members(self, registers: int) -> Iterator[int]:
        while registers:
            bit = (registers & -registers).bit_length() - 1
            yield bit if bit < self.code.scalars else bit - self.code.scalars + VECTOR
            registers &= registers - 1

    def written_by(self, steps: list[Step]) -> int:
        return self.set_of(*{step.result for step in steps})

    def alive_before(self, step: Step, alive_after: int) -> int:
        trap = self.trap_of(step)
        inputs = self.set_of(*step.inputs, *(trap.inputs if trap else ()))
        return alive_after & ~self.set_of(step.result) | inputs

    def _cut_into_blocks(self) -> dict[int, list[Step]]:
        starts = {self.code.entry}
        for step in filter(self.ends_its_block, self.body):
            starts.update(step.targets, [step.place + 1])
        blocks: dict[int, list[Step]] = {}
        for step in self.body:
            if step.place in starts:
                block = blocks[step.place] = []
            block.append(step)
        return blocks

    def _find_alive(self) -> dict[int, int]:
        alive, needed, written = dict.fromkeys(self.blocks, 0), {}, {}
        for start, block in self.blocks.items():
            needed[start], written[start] = 0, self.written_by(block)
            for step in reversed(block):
                needed[start] = self.alive_before(step, needed[start])
            self.checkpoint()
        before = None
        while before != alive:
            before = alive.copy()
            for start in reversed(self.blocks):
                alive[start] = needed[start]
                for successor in self.successors(start):
                    alive[start] |= alive[successor] & ~written[start]
            self.checkpoint()
        return alive
