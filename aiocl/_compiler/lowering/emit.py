"""Writes scheduled nodes out as bytecode: traps first, then the prologue, then the blocks."""

from array import array
from collections import Counter, defaultdict
from itertools import accumulate
from typing import NamedTuple

from aiocl._compiler import ir
from aiocl._compiler.lowering.code import Bytecode, RegionSpec
from aiocl._compiler.lowering.costs import estimate_costs
from aiocl._compiler.lowering.frames import Frames
from aiocl._compiler.lowering.graph import Block, Function, Loop, Node, Region, Subject
from aiocl._compiler.lowering.keeping import Keeping
from aiocl._compiler.lowering.members import find_runs
from aiocl._compiler.lowering.registers import Registers
from aiocl._compiler.lowering.symbols import Point
from aiocl._core.bytecode import EXTENTS, MAX_OPERANDS, OPCODES, VECTOR

_HIGHEST_COST = 1 << 24


class _Line(NamedTuple):
    name: str
    operands: "list[int | _Label]"
    source: str
    subject: Subject | None = None


class _Label:
    """A mark in a list of instructions. `place_labels` gives it the index of the next one."""

    def __init__(self) -> None:
        self.index = 0


def _form(nodes: list[Node]) -> str:
    """How an instruction's name spells its operands: `v` for a vector, `s` for a scalar."""
    return "".join("v" if node.varying else "s" for node in nodes)


def _vectors(nodes: list[Node]) -> int:
    return sum(node.varying << position for position, node in enumerate(nodes))


def _only_leaves(block: Block) -> bool:
    return not (block.nodes or block.successors or block.trap)


def _stream_bytes(function: Function) -> int:
    scales = {
        node.args[3]: node.imm.immediates[0]
        for node in function.nodes()
        if node.op in ("load", "store") and node.varying
    }
    return sum(scales.values())


def _region_spec(region: Region, frames: Frames) -> RegionSpec:
    return RegionSpec(
        *(region.storage, region.name, region.size, region.writable, region.unit or 4),
        *(region.reference, region.element, region.pattern, region.align),
        frames.number(region.line),
    )


def emit(function: Function, prologue: Block, places: ir.Places, keeping: Keeping) -> Bytecode:
    scopes = keeping.scopes if keeping.is_wanted else None
    frames = Frames(places, function.name, function.line, scopes)
    return _Emitter(function, prologue, frames).run(keeping)


class _Emitter:
    def __init__(self, function: Function, prologue: Block, frames: Frames) -> None:
        self.function, self.prologue, self.frames = function, prologue, frames
        self.points: dict[Point, int] = {}
        # The slots follow the last vector register, which is not known until the end.
        self.slots: dict[int, _Label] = defaultdict(_Label)
        self.registers = Registers(function, prologue)
        # The interpreter always runs the earliest instruction at which lanes wait. So traps come
        # first, and a lane that reaches one faults at once.
        self.traps: list[_Line | _Label] = []
        self.lines: list[_Line | _Label] = []
        self.labels: dict[Block, _Label] = defaultdict(_Label)
        self.copies: dict[Block, list[tuple[Node, Node]]] = defaultdict(list)
        self.source = function.line
        self.costs = estimate_costs(function)
        for block in function.blocks:
            for phi in block.phis:
                for arg, source in zip(phi.args, phi.sources, strict=True):
                    if self.registers[arg] != self.registers[phi]:
                        self.copies[source].append((phi, arg))

    def add(self, name: str, *operands: "int | _Label", about: Subject | None = None) -> None:
        self.lines.append(_Line(name, list(operands), self.source, about))

    def run(self, keeping: Keeping) -> Bytecode:
        function, frames, start = self.function, self.frames, _Label()
        self.lines.append(start)
        for node in self.prologue.nodes:
            self.node(node)
        self.add("leave")
        self.blocks()
        lines = self.place_labels()
        registers = accumulate((size // 4 for size in keeping.slot_sizes), initial=0)
        for slot, register in enumerate(registers):
            self.slots[slot].index = VECTOR + self.registers.vectors + register
        locations = _locations(lines, frames)
        regions = tuple(_region_spec(region, frames) for region in function.regions)
        origins = tuple(
            (int(cause), name, max(frames.number(line), 0))
            for cause, name, line in function.origins
        )
        return Bytecode(
            words=_assemble(lines),
            prologue=start.index,
            entry=self.labels[function.blocks[0]].index,
            constants=array("Q", self.registers.constants).tobytes(),
            scalars=self.registers.scalars + 1,
            vectors=self.registers.vectors,
            fixed_cost=sum(cost.fixed for cost in self.costs.values()),
            cost=sum(cost.per_chunk for cost in self.costs.values()),
            stream_bytes=_stream_bytes(function),
            has_loops=any(block.loop.parent for block in function.blocks),
            lanes_compete=any(b.loop.divergent and b.loop.competes for b in function.blocks),
            regions=regions,
            parameters=tuple(
                (offset, size, -1 if region is None else function.regions[region])
                for offset, size, region in function.parameters
            ),
            argument_bytes=function.argument_bytes,
            flushes_denormals=function.flushes_denormals,
            uses_sub_groups=function.uses_sub_groups,
            frames=frames.table(),
            locations=locations,
            subjects={at: one.subject[1:] for at, one in enumerate(lines) if one.subject},
            origins=origins,
            symbols=keeping.symbols(function.regions, tuple(self.points)),
        )

    def blocks(self) -> None:
        destination: dict[Block, Block] = {}
        for block in reversed(self.function.blocks):
            is_empty = len(block.successors) == 1 and not (block.nodes or self.copies[block])
            skipped = is_empty and 0 < block.index < block.successors[0].index
            destination[block] = destination[block.successors[0]] if skipped else block
        kept = [block for block in self.function.blocks if destination[block] is block]
        arrivals = Counter(
            destination[successor]
            for block in kept
            for successor in block.successors
            if successor.index > block.index
        )
        for block, following in zip(kept, [*kept[1:], None], strict=True):
            self.function.checkpoint()
            self.lines.append(self.labels[block])
            members = {run[0]: len(run) for run in find_runs(block.nodes)}
            for node in block.nodes:
                if node in members:
                    self.source = node.line or self.source
                    self.add(f"{node.op}_members", members[node], node.imm.size)
                self.node(node)
            self.source = block.line or self.source
            self.copy_to_phis(block)
            targets = [destination[successor] for successor in block.successors]
            if block.condition is not None:
                test = block.condition
                self.branch(test.imm, test.args, *(self.labels[target] for target in targets))
            elif block.trap:
                self.add("trap", 0, 0, block.trap.kind, about=block.trap)
            elif not targets or _only_leaves(targets[0]):
                self.add("leave")
            elif block.successors[0].index <= block.index:
                self.jump_back(block.loop, self.labels[targets[0]])
            # Even the next block needs a jump if other lanes may wait there, to pick them up.
            elif targets[0] is not following or arrivals[targets[0]] > 1:
                self.add("jump", self.labels[targets[0]])

    def jump_back(self, loop: Loop, header: _Label) -> None:
        cost = self.costs[loop]
        fixed = min(cost.fixed + cost.last_turns, _HIGHEST_COST)
        per_chunk = min(cost.per_chunk, _HIGHEST_COST)
        self.add("poll" if loop.polls else "loop", header, fixed, per_chunk)

    def branch(self, test: str, args: list[Node], *targets: _Label) -> None:
        name = f"branch_{test}{args[0].bits}_{_form(args)}"
        self.add(name, *(self.registers[arg] for arg in args), *targets)

    def copy_to_phis(self, block: Block) -> None:
        """Copy the values for the phis that follow `block`.

        The copies must act as if they were made all at once. So each waits until no other needs the
        old value of its target, and a spare register breaks any cycle.
        """
        registers = self.registers
        pending = {registers[phi]: (phi, arg, registers[arg]) for phi, arg in self.copies[block]}
        readers = Counter(source for _, _, source in pending.values())
        ready = [target for target in pending if not readers[target]]
        while pending:
            if not ready:
                target, (phi, _, _) = next(iter(pending.items()))
                spare = registers.spare(phi)
                self.add(f"copy{phi.bits}_{_form([phi])}", spare, target)
                for key, (other, arg, source) in pending.items():
                    pending[key] = other, arg, spare if source == target else source
                ready.append(target)
            target = ready.pop()
            phi, arg, source = pending.pop(target)
            if phi.varying and (phi.block is not phi.block.loop.header or phi.block.index == 0):
                self.add(f"blend{phi.bits}_{_form([arg])}", target, source)
            else:
                self.copy(phi, arg, target, source)
            readers[source] -= 1
            if not readers[source] and source in pending:
                ready.append(source)

    def copy(self, value: Node, arg: Node, target: int, source: int) -> None:
        spreads_out = value.varying and not arg.varying
        name = f"splat{value.bits}" if spreads_out else f"copy{value.bits}_{_form([arg])}"
        self.add(name, target, source)

    def node(self, node: Node) -> None:
        op, self.source = node.op, node.line or self.source
        args = [self.registers[arg] for arg in node.args]
        result = self.registers[node] if node.bits else 0
        if op in ("load", "store"):
            name = f"{op}{node.imm.size}_{_form([node])}"
            self.add(name, args[4] if op == "store" else result, *args[:4], *node.imm.immediates)
        elif op == "atomic":
            self.add(f"copy{node.bits}_v", result, args[4])
            self.add(f"atomic{node.imm.size}", result, *args[:4], *node.imm.immediates, args[-1])
        elif op == "check":
            self.check(node)
        elif op in ("barrier", "sub_group_barrier", "sub_group_part", "fence"):
            self.add(op)
        elif op == "combine":
            name, extent = f"{op}_{node.imm.operation}{node.imm.width}", node.imm.extent
            self.add(name, result, *args, node.args[1].varying, EXTENTS.index(extent))
        elif op == "note":
            self.add(op, node.imm, _vectors(node.args), result, *args)
        elif op == "alert":
            name, value = f"alert_{_form(node.args[:1])}", node.args[1]
            self.add(name, args[0], node.imm.kind, args[1], value.varying, about=node.imm)
        elif op == "keep":
            self.add(f"blend{node.args[0].bits}_{_form(node.args)}", self.slots[node.imm[0]], *args)
        elif op == "kept":
            self.add(f"copy{node.bits}_v", result, self.slots[node.imm])
        elif op == "tap":
            point = node.imm._replace(frame=max(self.frames.number(self.source), 0))
            number = self.points.setdefault(point, len(self.points))
            self.add(
                op, *args, number, point.kind, point.size, _vectors(node.args), point.continues
            )
        elif op == "give_shadow":
            self.add(f"{op}_{_form(node.args)}", *args)
        elif op == "take_shadow":
            self.add(f"{op}_{_form([node])}", result)
        elif not args:
            self.add(op, result, *node.imm or ())
        elif op == "every":
            self.add(op, result, *args)
        elif op in ("splat", "survey", "exchange"):
            self.add(f"{op}{node.args[0].bits}", result, *args)
        elif op == "space":
            self.add(f"space_{_form([node])}", result, *args)
        elif op == "math":
            self.add(f"math{node.bits}_{_form([node])}", result, *args, node.imm)
        else:
            self.add(f"{op}{node.args[-1].bits}_{_form(node.args)}", result, *args)

    def check(self, node: Node) -> None:
        """A branch to a trap. For an array's bounds check, the trap reports the index."""
        (why, test, fails_if), trap, passed = node.imm, _Label(), _Label()
        if len(node.args) == 3:
            needed, every = _Label(), self.registers[node.args[2]]
            self.add("branch_eq32_ss", every, self.registers.constants[0], needed, passed)
            self.lines.append(needed)
        self.branch(test, node.args[:2], *((trap, passed) if fails_if else (passed, trap)))
        self.lines.append(passed)
        # The optimiser may have changed the test so far that neither side is the index any more.
        index, bound = node.args[fails_if], node.args[not fails_if]
        is_index = test == "ult" and bound.op == "const" and bound.imm + fails_if == why.length
        # The index's size in bytes: negative if it is in a scalar register, and 0 if there is none.
        width = is_index * index.bits // (8 if index.varying else -8)
        operands: list[int | _Label] = [self.registers[index], width, why.kind]
        self.traps += [trap, _Line("trap", operands, self.source, why)]

    def place_labels(self) -> list[_Line]:
        lines: list[_Line] = []
        for item in (*self.traps, *self.lines):
            if isinstance(item, _Label):
                item.index = len(lines)
            else:
                lines.append(item)
        return lines


def _assemble(lines: list[_Line]) -> bytes:
    words = array("i")
    for name, operands, _, _ in lines:
        words.append(OPCODES[name])
        words.extend([x.index if isinstance(x, _Label) else x for x in operands])
        words.extend([0] * (MAX_OPERANDS - len(operands)))
    return words.tobytes()


def _locations(lines: list[_Line], frames: Frames) -> tuple[tuple[int, int], ...]:
    locations = [(0, 0)]
    for index, line in enumerate(lines):
        if (frame := frames.number(line.source)) not in (-1, locations[-1][1]):
            locations.append((index, frame))
    return tuple(locations)
