"""Writes a phase as a C function, which runs it for one slab after another.

`active` has a bit for each lane that runs, and `wait12` for each that waits at the instruction 12.
As in the interpreter, the earliest place that has lanes runs next. Each block has these labels:

    wake12    no lane is active: take those that wait here, or try the next place
    enter12   the active lanes have come from earlier code
    run12     they may also have jumped back, or be going on after a pause
    again12   they have jumped back in an innermost loop, after any stretch of it
"""

from collections.abc import Iterator

from aiocl._compiler.native.accesses import Accesses, runs_in
from aiocl._compiler.native.operations import Operations
from aiocl._compiler.native.phases import LEFT, Phase, Places
from aiocl._compiler.native.registers import Registers, Slab
from aiocl._compiler.native.spacings import Spacing
from aiocl._compiler.native.steps import Loop, Step, fuel_for
from aiocl._compiler.native.stretches import Stretch


class PhaseWriter:
    def __init__(
        self, phase: Phase, slab: Slab, spacings: dict[int, Spacing | None], used: set[str]
    ) -> None:
        self._phase, self._kernel, self._width = phase, phase.kernel, slab.width
        in_circles = (one for one in phase.steps if any(c.holds(one.place) for c in phase.circles))
        looped = self._kernel.set_of(*{register for step in in_circles for register in step.inputs})
        self._registers = Registers(slab, self._kernel.written_by(phase.steps), looped)
        self._operations = Operations(self._kernel, self._registers, used)
        self._accesses = Accesses(self._kernel, self._registers, spacings, used)
        self._waiting = phase.waiting if slab.width > 1 else dict.fromkeys(phase.blocks, Places())
        self._waited_at = Places().union(*self._waiting.values()) - {LEFT}
        self._loops = [loop for loop in self._kernel.loops if any(map(loop.holds, phase.blocks))]
        self._starts = sorted({loop.start for loop in self._loops if loop.start in phase.blocks})
        self._cost = fuel_for(phase.steps, slab.width)
        self._exits: set[tuple[Loop, ...]] = set()
        self._woken: set[int] = set(self._waited_at)

    def lines(self) -> list[str]:
        start, registers = self._phase.start, self._registers
        blocks = {place: list(self._block(place)) for place in self._phase.blocks}
        pauses = [line for place in self._starts for line in self._pause_and_resume(place)]
        body = []
        for place, lines in blocks.items():
            body += [*self._wake(place), *lines]
        return [
            f"PHASE(phase{start}) {{",
            *self._accesses.declarations(),
            "FOR_EACH_SLAB {",
            *registers.declarations(),
            *(f"u32 wait{place} = 0;" for place in sorted(self._woken)),
            *(f"i64 turn{loop.end} = 0;" for loop in self._loops),
            *self._routes(None),
            *registers.restores(self._kernel.alive[start]),
            f"goto enter{start};",
            *body,
            *pauses,
            *(line for loops in sorted(self._exits) for line in self._exit(loops)),
            "done:;",
            "}",
            "RETURN(NATIVE_DONE);",
            "}",
        ]

    # Blocks

    def _block(self, start: int) -> Iterator[str]:
        kernel, block, waiting = self._kernel, self._phase.blocks[start], self._waiting[start]
        kernel.checkpoint()
        yield f"enter{start}:;"
        yield from (f"turn{loop.end} = 0;" for loop in self._loops if loop.start == start)
        yield f"run{start}:;"
        if any(loop.start == start for loop in self._phase.circles):
            yield from self._routes(start)
        if not waiting:
            yield "active = whole;"
        if self._width == 1 and (loop := self._innermost_circle(start)):
            stretch = Stretch(kernel, self._registers, self._operations, loop)
            yield from stretch.lines(lambda step: self._statement([step], waiting))
        yield f"again{start}:;"
        self._operations.forget_widths()
        for run in runs_in(block[:-1] if kernel.ends_its_block(block[-1]) else block):
            yield self._statement(run, waiting)
            for member in run if self._width > 1 else ():
                self._operations.note_width(member)
        yield from self._end(start, block[-1], waiting)

    def _statement(self, run: list[Step], waiting: Places) -> str:
        step, others = run[0], waiting - {LEFT}
        if step.is_access:
            return self._accesses.statement(run, self._exit_at(step), bool(others))
        if trap := self._kernel.trap_of(step):
            return self._check(step, trap)
        is_shared = step.operation == "blend" and (
            self._kernel.alive_at(others) & self._kernel.set_of(step.result)
        )
        return self._operations.statement(step, bool(is_shared))

    def _end(self, start: int, last: Step, waiting: Places) -> Iterator[str]:
        targets = self._kernel.successors(start)
        if last.operation == "barrier":
            yield from self._registers.saves(self._kernel.alive[last.place + 1])
            yield f"fuel -= {self._cost};"
            if self._phase.waiting[start]:
                yield self._event("NATIVE_ARRIVED", last)
            else:
                yield f"f->next_phase = {last.place + 1}; goto done;"
        elif last.operation == "trap":
            yield self._trap(last, last)
        elif last.operation == "loop":
            yield from self._jump_back(Loop(targets[0], last.place), waiting)
        elif not targets:
            yield self._wake_first(waiting)
        elif len(targets) == 1 or targets[0] == targets[1]:
            yield self._go(targets[0], waiting)
        elif "v" not in last.form or self._width == 1:
            yes, no = (self._go(target, waiting) for target in targets)
            yield f"if ({self._operations.test(last)}) {{ {yes} }} {no}"
        else:
            early, late = sorted(targets)
            lanes = f"active & {'~' * (late == targets[1])}{self._operations.test(last)}"
            yield f"{{ u32 late = {lanes}; active ^= late; {self._park(late, 'late', waiting)} }}"
            waiting |= {late}
            yield f"if (active) {{ {self._go(early, waiting)} }} {self._wake_first(waiting)}"

    # From block to block

    def _park(self, place: int, lanes: str, waiting: Places) -> str:
        self._woken.add(place)
        return f"wait{place} {'|' * (place in waiting)}= {lanes};"

    def _go(self, target: int, waiting: Places) -> str:
        """Take the active lanes forward, unless others wait at an earlier place."""
        if min(waiting, default=LEFT) < target:
            return self._park(target, "active", waiting) + self._wake_first(waiting | {target})
        join = f"active |= wait{target};" if target in waiting else ""
        return f"{join}{self._clear(target, waiting | {target})} goto enter{target};"

    def _wake_first(self, waiting: Places) -> str:
        if (first := min(waiting, default=LEFT)) == LEFT:
            return "goto done;"
        return f"{self._clear(first, waiting)} goto wake{first};"

    def _wake(self, place: int) -> list[str]:
        if place not in self._woken:
            return []
        others = self._waiting[place]
        skip = f"if (!wait{place}) {{ {self._wake_first(others)} }}" if others else ""
        return [f"wake{place}: {skip} active = wait{place};"]

    def _clear(self, target: int, occupied: Places) -> str:
        """Zero what `target` expects of lanes that cannot exist on this path.

        For the masks that is needed. For the registers, it shows Clang that the old value is dead.
        """
        absent = self._waiting[target] - occupied - {LEFT}
        stale = self._kernel.alive_at(absent) & ~self._kernel.alive_at(occupied - {LEFT})
        names = [
            self._registers[one] for one in self._kernel.members(stale & self._registers.written)
        ]
        return "".join(
            f"{name} = 0;" for name in (*(f"wait{one}" for one in sorted(absent)), *names)
        )

    # Loops

    def _jump_back(self, loop: Loop, waiting: Places) -> Iterator[str]:
        yield f"turn{loop.end}++;"
        yield from (
            f"turn{one.end} = 0;"
            for one in self._loops
            if one.start == loop.start and one.end < loop.end
        )
        yield self._clear(loop.start, waiting | {loop.start})
        if loop in self._phase.circles:
            cost = fuel_for(self._kernel.steps[loop.start : loop.end], self._width)
            yield f"if (UNLIKELY((fuel -= {cost}) < 0)) goto pause{loop.start};"
        label = "again" if loop == self._innermost_circle(loop.start) else "run"
        yield f"goto {label}{loop.start};"

    def _innermost_circle(self, start: int) -> Loop | None:
        """The loop that starts there, if it can go round and has no other inside it."""
        loop = min((one for one in self._phase.circles if one.start == start), default=None)
        inside = (one for one in self._loops if loop and one != loop and loop.holds(one.end))
        return None if any(inside) else loop

    def _circle_around(self, start: int) -> Loop | None:
        """The outermost of the loops that have the nearest other start around this one."""
        around = [one for one in self._phase.circles if one.holds(start) and one.start != start]
        return min(around, key=lambda loop: (-loop.start, -loop.end), default=None)

    def _routes(self, outer: int | None) -> Iterator[str]:
        """Lead a slab that has paused back to its loop, by way of the start of each loop around it.

        A direct jump would give those loops a second entry, and Clang would not optimise them.
        """
        for start in self._starts:
            around = self._circle_around(start)
            if (around and around.start) == outer:
                ends = (loop.end for loop in self._phase.circles if loop.start == start)
                yield f"if (RESUMES_IN({start}, {max(ends, default=start)})) goto resume{start};"

    def _pause_and_resume(self, start: int) -> Iterator[str]:
        kernel, registers, around = self._kernel, self._registers, self._circle_around(start)
        waiting = sorted(self._waiting[start] - {LEFT})
        needed = kernel.alive_at([start, *waiting])
        if any(loop.start == start for loop in self._phase.circles):
            yield f"pause{start}: f->resume = {start};"
            yield from registers.saves(needed)
            yield from (f"f->waiting[{place}] = wait{place};" for place in waiting)
            yield self._event("NATIVE_PAUSED", kernel.steps[start])
        # The interpreter may hand over a work-item that waits, even to code that has no masks.
        elsewhere = sorted(self._phase.waiting[start] - {LEFT})
        needed |= kernel.alive_at(elsewhere)
        if around is not None:  # The rest is restored already, and stays the same in that loop.
            needed &= kernel.written_by(kernel.steps[around.start : around.end])
        yield f"resume{start}: active = f->active;"
        yield from registers.restores(needed)
        yield from (f"wait{place} = f->waiting[{place}];" for place in waiting)
        for depth, loop in enumerate(kernel.loops_around(start)):
            if around is None or not loop.holds(around.start):
                yield f"turn{loop.end} = f->moment.turns[{depth}];"
        wake = "".join(f"if (f->waiting[{place}]) goto enter{place};" for place in elsewhere)
        wake = self._wake_first(self._waiting[start]) if waiting else wake
        wake = f"if (!active) {{ {wake} }}"
        yield f"if (f->resume == {start}) {{ f->resume = 0; {wake} }} goto run{start};"

    # Returning to the interpreter

    def _check(self, branch: Step, trap: Step) -> str:
        fails_if, test = branch.targets[0] == trap.place, self._operations.test(branch)
        trapped = self._trap(branch, trap)
        if "v" in branch.form and self._width > 1:
            failing = f"active & {'~' * (not fails_if)}{test}"
            return f"{{ u32 bad = {failing}; if (UNLIKELY(bad)) {{ active = bad; {trapped} }} }}"
        return f"if (UNLIKELY({'!' * (not fails_if)}{test})) {{ {trapped} }}"

    def _trap(self, step: Step, trap: Step) -> str:
        register, size, _ = trap.operands
        index = (
            self._registers.read(register, f"{'v' * (size > 0)}i{8 * abs(size)}") if size else "0"
        )
        index = f"LANE({index}, __builtin_ctz(active))" if size > 0 else index
        return (
            f"f->trap = {trap.place}; f->values[0] = {index}; {self._event('NATIVE_TRAPPED', step)}"
        )

    def _exit_at(self, step: Step) -> str:
        """All the ways out of one loop share their code."""
        loops = tuple(self._kernel.loops_around(step.place))
        self._exits.add(loops)
        return _name_of(loops)

    def _event(self, event: str, step: Step) -> str:
        note = f"f->moment.places[{len(self._kernel.loops_around(step.place))}] = {step.place};"
        return f"{note} event = {event}; goto exit{self._exit_at(step)};"

    def _exit(self, loops: tuple[Loop, ...]) -> Iterator[str]:
        name = _name_of(loops)
        yield f"refused{name}: refuse(f, bad_site, lane, active, bad_region, bad_address);"
        yield f"faulted{name}: event = NATIVE_FAULTED;"  # `serve` has noted the instruction.
        yield f"exit{name}: f->moment.depth = {len(loops)};"
        for depth, loop in enumerate(loops):
            yield f"f->moment.places[{depth}] = {loop.start};"
            yield f"f->moment.turns[{depth}] = turn{loop.end};"
        yield "f->active = active; RETURN(event);"


def _name_of(loops: tuple[Loop, ...]) -> str:
    return str(loops[-1].end if loops else 0)
