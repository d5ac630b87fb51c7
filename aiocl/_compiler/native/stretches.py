"""Lets code for one work-item run many turns of a simple loop with no check between them.

Take `for (k = first; k < end; k++) out[k] = 2 * x[k]`. Its counter and its addresses move by a
constant in each turn. So one dry run of a turn tells how many will pass before the loop ends, an
index wraps around, or an access leaves its region. Those turns form a *stretch*: a copy of the loop
without those tests, which Clang can vectorise. The loop itself then does the rest, and any fault.
"""

from collections.abc import Callable, Iterator

from aiocl._compiler.lowering import signed
from aiocl._compiler.native.addresses import Site
from aiocl._compiler.native.operations import Operations
from aiocl._compiler.native.registers import Registers
from aiocl._compiler.native.steps import Address, Kernel, Loop, Step, fuel_for
from aiocl._core.bytecode import Mode

_COPIES = ("copy", "blend", "splat", "survey")
_SHORTEST = 8
_LARGEST_STEP = 1 << 24


def _path_of(kernel: Kernel, loop: Loop) -> list[tuple[Step, bool]] | None:
    """The steps of a turn, each with whether its test holds, if there is only one way round."""
    returning = {start for start, block in kernel.blocks.items() if block[-1].place == loop.end}
    for start in reversed([start for start in kernel.blocks if loop.holds(start)]):
        if any(one in returning and one > start for one in kernel.successors(start)):
            returning.add(start)
    path, start = [], loop.start
    while True:
        *steps, last = kernel.blocks[start]
        onward = [one for one in kernel.successors(start) if one in returning]
        # Within a block, a branch is a check, and the way round is its next step.
        path += [(step, step.targets[:1] == [step.place + 1]) for step in steps]
        path.append((last, last.targets[:1] == onward))
        if last.place == loop.end:
            return path
        if len(onward) != 1 or last.operation == "barrier":
            return None
        start = onward[0]


class Stretch:
    """Writes the dry run and the stretch of one loop, if it is simple enough to have them."""

    def __init__(
        self, kernel: Kernel, registers: Registers, operations: Operations, loop: Loop
    ) -> None:
        self._kernel, self._registers, self._operations = kernel, registers, operations
        self._loop, self._path = loop, _path_of(kernel, loop) or []
        self._written = list(kernel.members(kernel.written_by([step for step, _ in self._path])))
        self._moves: dict[int, int | None] = dict.fromkeys(self._written) | self._counters()
        """For each register whose value is a linear function of the turn, its step."""
        self._pointers: dict[int, int] = {}
        """By the place of each access that needs no check, how far its address moves in a turn."""

    def _counters(self) -> dict[int, int]:
        """The registers to which a turn adds a constant."""
        sums: dict[int, tuple[int, int] | None] = {one: (one, 0) for one in self._written}
        for step, _ in self._path:
            if step.result is None:
                continue
            first = sums.get(step.operands[1])
            added = self._kernel.constant(step.operands[2]) if step.operation == "add" else None
            if first and added is not None:
                sums[step.result] = first[0], first[1] + signed(added, step.number)
            else:
                sums[step.result] = first if step.operation in _COPIES[:2] else None
        return {one: end[1] for one, end in sums.items() if end and end[0] == one}

    def lines(self, checked: Callable[[Step], str]) -> list[str]:
        """`checked` writes an instruction as the loop itself has it."""
        if not self._path or any(step.operation in ("atomic", "fence") for step, _ in self._path):
            return []
        dry_run: list[str] = []
        turn = []
        for step, holds in self._path:
            if step.operation.startswith("branch"):
                if limit := self._test_limit(step, holds):
                    dry_run.append(limit)
                elif self._kernel.trap_of(step):
                    turn.append(checked(step))
                else:
                    return []
            elif step.is_access:
                dry_run += self._access_limits(step)
                turn.append(self._unchecked(step) or checked(step))
                self._forget(step)
            elif step.result is not None:
                dry_run += self._follow(step)
                turn.append(checked(step))
        if not self._pointers:
            return []
        names = [self._registers[one] for one in self._written]
        cost = fuel_for((step for step, _ in self._path), 1) // 4 or 1  # Clang may vectorise it.
        return [
            f"{{ u64 turns = fuel > 0 ? fuel / {cost} : 0;",
            *(f"char *pointer{place};" for place in self._pointers),
            *(f"{{ __auto_type old = {name}; {{ __auto_type {name} = old;" for name in names),
            *dry_run,
            "}}" * len(names),
            f"if (turns >= {_SHORTEST}) {{ fuel -= turns * {cost};",
            f"for (i64 at_turn = 0; at_turn < turns; at_turn++, turn{self._loop.end}++) {{",
            *turn,
            "}}}",
        ]

    def _move_of(self, register: int) -> int | None:
        return self._moves.get(register, 0)

    def _forget(self, step: Step) -> None:
        if step.result is not None:
            self._moves[step.result] = None

    def _follow(self, step: Step) -> list[str]:
        """Works out how the result moves. Returns what the dry run must do for that."""
        assert step.result is not None
        given = [self._move_of(one) for one in step.inputs]
        moves = [one for one in given if one is not None]
        move = self._linear(step, moves) if moves == given and step.operation != "math" else None
        self._moves[step.result] = move if move is None or abs(move) <= _LARGEST_STEP else None
        if self._moves[step.result] is None:
            return []
        lines = [self._operations.statement(step, False)]
        if move and step.operation in ("sext", "zext"):
            type_ = "i32" if step.operation == "sext" else "u32"
            lines.insert(0, _no_wrap(self._registers.read(step.operands[1], type_), move))
        return lines

    def _linear(self, step: Step, moves: list[int]) -> int | None:
        if not any(moves):
            return 0
        if step.operation in (*_COPIES, "sext", "zext", "trunc"):
            return moves[0]
        if step.operation in ("add", "sub"):
            return moves[0] + (moves[1] if step.operation == "add" else -moves[1])
        factor = (
            self._kernel.constant(step.operands[2]) if step.operation in ("mul", "shl") else None
        )
        if factor is None:
            return None
        is_shift = step.operation == "shl"
        return moves[0] * (1 << factor % step.number if is_shift else signed(factor, step.number))

    def _test_limit(self, branch: Step, holds: bool) -> str:
        """Shortens the stretch to the turns in which the test has that outcome, if it can."""
        name, bits = branch.operation.removeprefix("branch_"), branch.number
        left, right = (self._move_of(one) for one in branch.operands[:2])
        if left is None or right is None:
            return ""
        now = f"if ({'!' * holds}{self._operations.test(branch)}) turns = 0;"
        top, sign = (1 << bits) - 1, (name == "slt") << bits - 1
        a, b = (
            f"({self._registers.read(one, f'u{bits}')} ^ {sign}u)" for one in branch.operands[:2]
        )
        if not (left or right):
            return now
        if name == "eq" and not holds and left != right:
            return now + _within(f"(u{bits})({a} - {b} - 1)", left - right, str(top - 1))
        if name not in ("ult", "slt") or (left and right):
            return ""
        moving, fixed = (a, b) if left else (b, a)
        if holds == bool(left):  # The moving value must stay at or below the fixed one.
            return now + _within(moving, left or right, f"{fixed} - {int(holds)}")
        least = f"({fixed} + {int(holds)})"
        return now + _within(f"{moving} - {least}", left or right, f"{top}u - {least}")

    def _access_limits(self, step: Step) -> Iterator[str]:
        site, address = Site(self._kernel, self._registers, step), Address.of(step)
        is_long = address.mode & Mode.WIDE
        parts = (address.base, address.bias, *(() if is_long else (address.narrow_index,)))
        moves = [move for one in parts if (move := self._move_of(one)) is not None]
        if len(moves) < len(parts) or site.region is None or site.is_ordered:
            return
        index = sum(moves[1:])
        self._pointers[step.place] = move = moves[0] + index * address.scale
        yield f"{{ {site.preamble()} pointer{step.place} = place(span, at);"
        if index and not is_long:
            yield _no_wrap(site.index(), index)
        yield f"if (!fits(span, at, {site.size})) turns = 0;"
        yield _within("at - span.start", move, f"span.size - {site.size}") + "}"

    def _unchecked(self, step: Step) -> str:
        if step.place not in self._pointers:
            return ""
        address = f"pointer{step.place} + at_turn * {self._pointers[step.place]}"
        site = Site(self._kernel, self._registers, step)
        text = site.move(f"AT(u{8 * site.size}, {address})")
        return f"{{ {site.declaration()} {text} {site.finish()} }}" if site.is_load else text


def _within(value: str, move: int, most: str) -> str:
    """Shortens the stretch to the turns in which the value stays between 0 and `most`."""
    room = f"(u64)({most}) - ({value})" if move > 0 else f"(u64)({value})"
    return f"turns = fewer(turns, ({room}) / {abs(move)});" if move else ""


def _no_wrap(index: str, move: int) -> str:
    return _within(f"from_least({index})", move, "0xFFFFFFFF")
