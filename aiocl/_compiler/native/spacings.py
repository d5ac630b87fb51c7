"""Guesses how the indices of each access follow each other, from one lane of a slab to the next.

Native code tests a guess before it relies on it, so a wrong one only costs time.
"""

from typing import NamedTuple

from aiocl._compiler.lowering import signed
from aiocl._compiler.native.request import Triple
from aiocl._compiler.native.steps import Address, Kernel, Step
from aiocl._core.bytecode import OPERATIONS, PATTERNS, VECTOR, Storage


class Spacing(NamedTuple):
    step: int
    is_sure: bool
    """False if the kernel's data or sizes may often break it."""


_Known = dict[int, Spacing | None]
"""By register. None is for values that seem scattered."""
_UNIFORM = Spacing(0, True)
_KEEP_THE_VALUE = ("copy", "blend", "survey", "zext", "sext", "trunc")
_CHOOSE = ("select", "smin", "smax", "umin", "umax", "or", "xor")


def pattern_spacing(pattern: Step, box: Triple, group: Triple, width: int) -> Spacing | None:
    """That of a `pattern` instruction's values, in batches of this shape."""
    _, which, axis = pattern.operands
    run = (1, box[0], box[0] * box[1])[axis]
    values = [lane // run % box[axis] for lane in range(box[0] * box[1] * box[2])]
    if PATTERNS[which] != "lane":
        values = [divmod(value, group[axis])[PATTERNS[which] == "local_id"] for value in values]
    slabs = [values[at : at + width] for at in range(0, len(values), width)]
    for step in (0, 1):
        even = sum(all(x == slab[0] + step * at for at, x in enumerate(slab)) for slab in slabs)
        if 2 * even >= len(slabs):
            return Spacing(step, even == len(slabs))
    return None


def guess_spacings(
    kernel: Kernel, box: Triple, group: Triple, width: int
) -> dict[int, Spacing | None]:
    """By the place of each access."""
    guesser, known = _Guesser(kernel, width), _Known()
    for step in kernel.prologue:
        if step.operation == "pattern":
            known[step.operands[0]] = pattern_spacing(step, box, group, width)
        else:
            guesser.follow(step, known)
    at_start, changed = {kernel.code.entry: known}, {kernel.code.entry}
    while changed:
        kernel.checkpoint()
        changed.remove(start := min(changed))
        known = at_start[start].copy()
        for step in kernel.blocks[start]:
            guesser.follow(step, known)
        for successor in kernel.successors(start):
            before = at_start.get(successor)
            alive = (one for one in kernel.members(kernel.alive[successor]) if one in known)
            after = {
                one: _merged((before or known).get(one, known[one]), known[one]) for one in alive
            }
            if (after := (before or {}) | after) != before:
                at_start[successor] = after
                changed.add(successor)
    return guesser.accesses


def _merged(first: Spacing | None, second: Spacing | None) -> Spacing | None:
    if first is None or second is None or first.step != second.step:
        return None
    return Spacing(first.step, first.is_sure and second.is_sure)


class _Guesser:
    def __init__(self, kernel: Kernel, width: int) -> None:
        self._kernel, self._width = kernel, width
        self.accesses: dict[int, Spacing | None] = {}

    def follow(self, step: Step, known: _Known) -> None:
        given = [known.get(one) if one >= VECTOR else _UNIFORM for one in step.inputs]
        if step.is_access:
            index = Address.of(step).lanes_index
            self.accesses[step.place] = known.get(index) if index >= VECTOR else _UNIFORM
        if step.result is not None and step.result >= VECTOR:
            spacings = [one for one in given if one is not None]
            known[step.result] = self._result(step, spacings) if spacings == given else None

    def _result(self, step: Step, given: list[Spacing]) -> Spacing | None:
        operation, is_sure = step.operation, all(one.is_sure for one in given)
        steps = [one.step for one in given]
        if operation == "atomic":
            return None
        if operation == "load":
            region = self._kernel.region_of(step)
            is_own = region is None or self._kernel.code.regions[region].storage == Storage.PRIVATE
            return None if any(steps) else Spacing(0, is_sure and not is_own)
        if not any(steps) or operation in _KEEP_THE_VALUE:
            # Lanes that have come different ways may hold different values.
            return Spacing(steps[0], is_sure and operation != "blend")
        if operation in ("add", "sub"):
            return Spacing(steps[0] + steps[1] * (1 if operation == "add" else -1), is_sure)
        if operation.startswith(_CHOOSE):
            ways = {one for one in steps[-2:] if one} or {0}
            return Spacing(ways.pop(), False) if len(ways) == 1 else None
        known = OPERATIONS.get(f"{operation}{step.number}")
        if known is not None and known.expression.startswith("TRUTH"):
            return Spacing(0, False)
        if step.form != "vs":
            return None
        return self._with_scalar(step, steps[0], is_sure)

    def _with_scalar(self, step: Step, spacing: int, is_sure: bool) -> Spacing | None:
        operation, reach = step.operation, abs(spacing) * self._width
        constant = self._kernel.constant(step.operands[2])
        if constant is None:  # It is probably the length of a row, or a mask for one.
            return {"udiv": Spacing(0, False), "sdiv": Spacing(0, False)}.get(
                operation, Spacing(spacing, False) if operation == "and" else None
            )
        if operation in ("shl", "lshr", "ashr"):
            constant = 1 << constant % step.number
        if operation in ("mul", "shl"):
            return Spacing(spacing * signed(constant, step.number), is_sure)
        if operation in ("lshr", "ashr", "udiv", "sdiv") and constant:
            if spacing % constant == 0:
                return Spacing(spacing // constant, is_sure)
            return Spacing(0, False) if constant >= reach else None
        if operation == "and":
            changing = (1 << (reach - 1).bit_length()) - (spacing & -spacing)
            return {changing: Spacing(spacing, False), 0: Spacing(0, False)}.get(
                constant & changing
            )
        return None
