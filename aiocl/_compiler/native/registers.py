"""Spells the bytecode's registers in C.

In a phase that writes it, a register is a variable. Any other is read from memory where it is used,
which leaves the processor's registers to the values that change.
"""

from aiocl._compiler.native.steps import Kernel, Step
from aiocl._core.bytecode import VECTOR


class Slab:
    """Lays out what one slab keeps in memory: its vectors, and then its single values.

    Each slab has its own copy of the scalars that change. They could differ: Clang may move a load
    out of an `if`, to where it sees what an earlier slab has stored.

    `is_ragged` says whether the last slab of a batch is likely to have lanes to spare.
    """

    def __init__(self, kernel: Kernel, width: int, is_ragged: bool) -> None:
        self.kernel, self.width, self.is_ragged = kernel, width, is_ragged
        self.vector_bytes = self._single_values = 0
        self.homes: dict[int, str] = {}
        self.evenness: dict[tuple[int, int], str] = {}
        """For a register that the prologue fills, and a step: whether its values follow by that."""
        self.changing = kernel.written_by(kernel.body)
        self.splats = self._find_splats(kernel.prologue)

    def _find_splats(self, prologue: list[Step]) -> dict[int, int]:
        """The vectors that hold one constant for good, with the register of that constant."""
        found: dict[int, int] = {}
        for step in prologue:
            source = step.operands[1] if step.operation in ("splat", "survey") else -1
            source = found.get(source, source) if not step.is_survey_of_longs else -1
            found.pop(step.result or -1, None)
            if source >= 0 and self.kernel.constant(source) is not None:
                found[step.operands[0]] = source
        return {one: found[one] for one in found if not self.changing & self.kernel.set_of(one)}

    @property
    def lane_bytes(self) -> int:
        """Its size for each lane. A multiple of 4 keeps the next slab's vectors aligned."""
        return 4 * -(-(self.vector_bytes + 8 * self._single_values) // (4 * self.width))

    def _new_vector(self, bits: int) -> str:
        offset = self.vector_bytes
        self.vector_bytes += bits // 8 * self.width
        return f"AT(vu{bits}, slab + {offset})"

    def _new_single(self, bits: int) -> str:
        self._single_values += 1
        return f"AT(u{bits}, slab + VECTOR_BYTES + {8 * (self._single_values - 1)})"

    def home(self, register: int) -> str:
        if register not in self.homes:
            allocate = self._new_vector if register >= VECTOR else self._new_single
            self.homes[register] = allocate(self.kernel.bits[register])
        return self.homes[register]

    def has_home(self, register: int) -> bool:
        """The other registers are the same for all slabs and batches."""
        is_vector = register >= VECTOR and register not in self.splats
        return is_vector or bool(self.changing & self.kernel.set_of(register))

    def is_even(self, register: int, step: int) -> str:
        if (register, step) not in self.evenness:
            self.home(register)
            self.evenness[register, step] = self._new_single(32)
        return self.evenness[register, step]


class Registers:
    """Those of one phase. `written` is the set that it writes, and `looped` those that its loops
    read. Clang cannot move a load out of a loop that may fault first, so they are variables too.
    """

    def __init__(self, slab: Slab, written: int, looped: int) -> None:
        self._slab, self._kernel, self.width, self.written = slab, slab.kernel, slab.width, written
        self.is_ragged = slab.is_ragged
        self._names = {one: _name(one) for one in self._kernel.members(written)}
        unchanged = self._kernel.members(looped & ~written)
        self._loaded = list(filter(slab.has_home, unchanged))

    def declarations(self) -> list[str]:
        lines = [f"{self.type_of(one)} {name} = 0;" for one, name in self._names.items()]
        for one in self._loaded:
            lines.append(f"const {self.type_of(one)} {_name(one)} = {self._slab.home(one)};")
        return lines

    def type_of(self, register: int) -> str:
        return f"{'v' * (register >= VECTOR)}u{self._kernel.bits[register]}"

    def __getitem__(self, register: int) -> str:
        return self._names[register]

    def read(self, register: int, type_: str) -> str:
        """Its value as a type such as `u32` or `vf64`. A scalar goes to all lanes of a vector."""
        own, bits = type_.removeprefix("v"), type_[-2:]
        register = self._slab.splats.get(register, register)
        if register in self._names or register in self._loaded:
            text = _name(register)
        elif self._slab.has_home(register):
            text = self._slab.home(register)
        elif (constant := self._kernel.constant(register)) is not None:
            text = f"(u{bits}){constant:#x}"
        else:
            text = f"(u{bits})scalars[{register}]"
        if register >= VECTOR:
            return text if own[0] == "u" else f"AS(v{own}, {text})"
        text = text if own[0] == "u" else f"AS({own}, {text})"
        return text if own == type_ else f"({type_}){text}"

    def read_first(self, register: int, type_: str) -> str:
        is_scalar = self._slab.splats.get(register, register) < VECTOR
        text = self.read(register, type_)
        return text if is_scalar else f"LANE({text}, 0)"

    def is_even(self, register: int, step: int) -> str:
        """A test that each lane's value is `step` more than the one before."""
        if register in self._slab.splats:
            return str(int(step == 0))
        if self._slab.changing & self._kernel.set_of(register) or register in self._loaded:
            lanes = "whole" if self.is_ragged else "ALL"
            return f"is_even({self.read(register, self.type_of(register))}, {step}, {lanes})"
        return self._slab.is_even(register, step)

    def saves(self, registers: int) -> list[str]:
        return [f"{home} = {name};" for name, home in self._homes(registers)]

    def restores(self, registers: int) -> list[str]:
        return [f"{name} = {home};" for name, home in self._homes(registers)]

    def _homes(self, registers: int) -> list[tuple[str, str]]:
        members = self._kernel.members(registers & self.written)
        return [(self[one], self._slab.home(one)) for one in members]


def _name(register: int) -> str:
    return f"v{register - VECTOR}" if register >= VECTOR else f"s{register}"
