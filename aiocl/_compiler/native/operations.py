"""Writes the instructions that touch no memory, mostly as calls of the table's own functions."""

from aiocl._compiler.native.registers import Registers
from aiocl._compiler.native.steps import Kernel, Step
from aiocl._core.bytecode import OPERATIONS, VECTOR

_KEEP_NARROW = ("umin", "umax", "smin", "smax")


class Operations:
    """The names of the table's functions that it calls go into `used`."""

    def __init__(self, kernel: Kernel, registers: Registers, used: set[str]) -> None:
        self._kernel, self._registers, self._used = kernel, registers, used
        self._narrow: dict[int, int] = {}

    def statement(self, step: Step, others_need_result: bool) -> str:
        """`others_need_result` says whether lanes that wait elsewhere still use that register."""
        if step.operation == "fence":
            return "__atomic_thread_fence(__ATOMIC_SEQ_CST);"
        assert step.result is not None
        name, value = self._registers[step.result], self._of_narrow(step) or self._value(step)
        if step.operation == "blend" and others_need_result:
            value = f"blended(active, {value}, {name})"
        return f"{name} = {value};"

    def note_width(self, step: Step) -> None:
        """Follows which registers hold bytes or shorts. Call it after each step of a block."""
        if step.result is not None:
            bits = 8 * step.number if step.operation == "load" else self._narrow_bits(step)
            self._narrow[step.result] = bits

    def forget_widths(self) -> None:
        self._narrow.clear()

    def _narrow_bits(self, step: Step) -> int:
        if step.operation in _KEEP_NARROW and step.number == 32 and step.form == "vv":
            return max(self._narrow.get(one, 32) for one in step.inputs)
        return 32

    def _of_narrow(self, step: Step) -> str:
        """Clang finds by itself that most arithmetic on bytes can stay in bytes, but not this."""
        if (bits := self._narrow_bits(step)) >= 32:
            return ""
        a, b = (f"TO(vu{bits}, {self._registers.read(one, 'vu32')})" for one in step.inputs)
        return f"TO(vu32, __builtin_elementwise_{step.operation[1:]}({a}, {b}))"

    def test(self, branch: Step) -> str:
        """For a vector, it is a bit for each lane."""
        name = f"{branch.operation.removeprefix('branch_')}{branch.number}"
        call = self._call(name, branch.operands[:2], "v" in branch.form)
        return f"bits_of({call})" if "v" in branch.form else call

    def _value(self, step: Step) -> str:
        result, *operands = step.operands
        read, type_ = self._registers.read, self._registers.type_of(result)
        if step.operation == "every" or step.is_survey_of_longs:  # Native code does without both.
            return "0"
        if step.operation in ("blend", "splat", "copy", "survey"):
            return read(operands[0], type_)
        if step.operation == "geometry":
            return f"f->geometry[{operands[0]}]"
        if step.operation == "space":
            return f"space_of(f, {read(operands[0], type_[:-2] + '64')})"
        if step.operation == "math":
            a, b = (read(one, type_.replace("u", "f")) for one in operands[:2])
            return f"AS({type_}, math(f, {operands[2]}, active, {a}, {b}))"
        name = f"{step.operation}{step.number}"
        call = self._call(name, tuple(operands), result >= VECTOR)
        return call if OPERATIONS[name].result[0] == "u" else f"AS({type_}, {call})"

    def _call(self, name: str, operands: tuple[int, ...], varies: bool) -> str:
        self._used.add(name)
        pairs = zip(operands, OPERATIONS[name].operands, strict=True)
        given = (self._registers.read(one, "v" * varies + type_) for one, type_ in pairs)
        return f"lane_{name}({', '.join(given)})"
