"""Keeps copies of the variables that live in registers, for reports and the prompt to show.

A register is reused once its value is dead, and one variable has many registers. So each piece of
a variable also has a *slot*, and each assignment is followed by a `keep` that copies the value
there. Nothing that the kernel computes depends on a slot.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

from aiocl._compiler import ir
from aiocl._compiler.lowering.builder import Builder, container
from aiocl._compiler.lowering.graph import PINNED, Block, Function, Node, Region
from aiocl._compiler.lowering.scopes import Scopes
from aiocl._compiler.lowering.source_types import SourceTypes
from aiocl._compiler.lowering.symbols import Point, SourceVariable, Symbols
from aiocl._core.bytecode import FIRST_KEPT, UNSET, tagged_start

_NAMELESS = (1 << 22) - 1  # the position of any variable that the source has no name for
_CANNOT_STOP = frozenset({"keep", "kept", "alias", "give_shadow", "take_shadow", "fence"})


@dataclass
class _Declared:
    number: int
    description: str
    """The reference to its name and type. Each inlined copy of a function has the same."""
    location: str
    pieces: dict[tuple[int, int], int] = field(default_factory=dict)
    """The slot of each piece that is assigned, by its offset and size."""
    targets: set[Region] = field(default_factory=set)


class Keeping:
    """The variables of one kernel. A `keep` has its slot and its variable's region as `imm`."""

    def __init__(self, module: ir.Module, places: ir.Places, is_wanted: bool) -> None:
        self._module, self._places = module, places
        self.is_wanted = is_wanted
        self.scopes = Scopes(module, places)
        self._declared: dict[Region, _Declared] = {}
        self._slots: dict[Hashable, int] = {}
        self.slot_sizes = bytearray()

    def declare(self, region: Region, description: str, location: str = "") -> None:
        """A variable outside private memory has no location."""
        if self.is_wanted and region not in self._declared:
            self._declared[region] = _Declared(len(self._declared), description, location)

    def __contains__(self, region: Region) -> bool:
        return region in self._declared

    def slot(self, key: Hashable, bits: int) -> int:
        if key not in self._slots:
            self._slots[key] = len(self._slots)
            self.slot_sizes.append(bits // 8)
        return self._slots[key]

    def address_of(self, region: Region) -> int:
        """What stands for the address of a variable that has moved into registers."""
        declared = self._declared.get(region)
        return tagged_start(FIRST_KEPT + (declared.number if declared else _NAMELESS))

    def keep(self, b: Builder, region: Region, start: int, size: int, value: Node | None) -> None:
        """With no `value`, mark the piece as unset."""
        if (declared := self._declared.get(region)) is None:
            return
        # A work-item is in only one call of a function at a time, so all share their slots.
        bits = container(8 * size)
        slot = declared.pieces[start, size] = self.slot((declared.description, start, size), bits)
        value = value or b.constant(bits, UNSET << 32 | UNSET)
        b.block.add(Node("keep", 0, [value], (slot, region), b.line))

    def may_point_into(self, region: Region, targets: frozenset[Region]) -> None:
        if region in self._declared:
            self._declared[region].targets |= targets

    def drop_unseen(self, function: Function) -> None:
        """Remove each `keep` whose value no fault, finding or tap could show."""
        visible = self._visible_slots()
        unknown = -1  # every bit

        def seen_from(location: str) -> int:
            scope = self.scopes.number(location)
            while len(visible) <= scope:
                outer = self.scopes.outer[len(visible)]
                visible.append(visible[outer] if outer >= 0 else 0)
            return visible[scope] if scope >= 0 else unknown

        needed = dict.fromkeys(function.blocks, 0)

        def sweep(block: Block) -> list[Node]:
            slots, kept = seen_from(block.line) if block.trap else 0, []
            for successor in block.successors:
                slots |= needed[successor]
            for node in reversed(block.nodes):
                if node.op == "keep" and node.imm[1] is not None:
                    if not slots >> node.imm[0] & 1:
                        continue
                    slots &= ~(1 << node.imm[0])
                elif node.op == "kept":
                    slots |= 1 << node.imm
                elif node.op in PINNED and node.op not in _CANNOT_STOP:
                    slots |= seen_from(node.line)
                kept.append(node)
            needed[block] = slots
            return kept[::-1]

        before = None
        while before != needed:
            function.checkpoint()
            before = needed.copy()
            remaining = {block: sweep(block) for block in reversed(function.blocks)}
        for block, nodes in remaining.items():
            block.nodes = nodes

    def _visible_slots(self) -> list[int]:
        """For each scope, a bit for each slot that a report from there may show."""
        scopes = {
            region: self.scopes.number(one.location) for region, one in self._declared.items()
        }
        visible = [0] * len(self.scopes.outer)
        for region, scope in scopes.items():
            for slot in self._declared[region].pieces.values() if scope >= 0 else ():
                visible[scope] |= 1 << slot
        for scope, outer in enumerate(self.scopes.outer):
            visible[scope] |= visible[outer] if outer >= 0 else 0
        return visible

    def symbols(self, regions: dict[Region, int], points: tuple[Point, ...]) -> Symbols:
        types = SourceTypes(self._module)
        variables = tuple(self._variable(region, regions, types) for region in self._declared)
        scopes = tuple(self.scopes.parents)
        return Symbols(types.table(), variables, scopes, bytes(self.slot_sizes), points)

    def _variable(
        self, region: Region, regions: dict[Region, int], types: SourceTypes
    ) -> SourceVariable:
        declared = self._declared[region]
        record, function = ir.DebugRecord(self._module, declared.description), ""
        if not declared.location:
            record = record.record("var")
            function = self._places.function_of(record.record("scope")) if "scope" in record else ""
        targets = [regions.get(target, -1) for target in declared.targets]
        return SourceVariable(
            record.text("name") if "name" in record else "",
            types.number(record.reference("type")),
            self.scopes.number(declared.location),
            0 if "arg" in record else record.number("line"),
            function,
            regions.get(region, -1),
            tuple(sorted((*piece, slot) for piece, slot in declared.pieces.items())),
            targets[0] if len(targets) == 1 else -1,
        )
