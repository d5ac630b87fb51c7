"""The calls that inlining leaves: intrinsics, the library's primitives, and printf."""

import re
from functools import reduce

from aiocl._compiler.ir import DECLARED, END_TURN, ENDED, KEEP, RESULT_DECLARED, Places, Type
from aiocl._compiler.lowering import intrinsics
from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.code import Grouping
from aiocl._compiler.lowering.errors import UnsupportedIR
from aiocl._compiler.lowering.graph import (
    MASK,
    Access,
    Combining,
    Node,
    Region,
    Subject,
    Unspecified,
)
from aiocl._compiler.lowering.notes import add_note
from aiocl._compiler.lowering.undefined import alert, unspecified_if
from aiocl._core.bytecode import (
    FAR_BIT,
    MAX_LANES,
    PRINT_CAPACITY,
    Alert,
    Cause,
    FaultKind,
    Mode,
    Note,
    Storage,
)

Argument = tuple[Type, list[Node]]

_TYPE_SUFFIX = re.compile(r"(\.(v\d+)?[ifp]\d+)+$")
HINTS = tuple(
    f"llvm.{name}"
    for name in (
        *("lifetime", "assume", "dbg", "experimental.noalias"),
        *("prefetch", "sideeffect", "invariant"),
    )
)
"""How the names start of the intrinsics that only inform the optimiser."""
_QUERIES = {
    "global_id": Grouping.UNSEEN,
    "global_size": Grouping.UNSEEN,
    "global_offset": Grouping.UNSEEN,
    "num_groups": Grouping.UNSEEN,
    "enqueued_local_size": Grouping.UNSEEN,
    "local_id": Grouping.SHAPE,
    "local_size": Grouping.SHAPE,
    "group_id": Grouping.IDENTITY,
}
_MOST_PIECES_UNROLLED = 64
_GENERIC_SPACE = 4


class Calls:
    def __init__(self, builder: Builder, places: Places) -> None:
        self.b, self._places = builder, places
        self._scratch = Region(Storage.LOCAL, "", 8 * MAX_LANES + 64)
        self._printed = Region(Storage.PRINTED, "")
        self._parts_sub_groups = False

    def expand(self, name: str, result: Type, args: list[Argument], align: int) -> list[Node]:
        if name.startswith("llvm."):
            return self._intrinsic(_TYPE_SUFFIX.sub("", name[5:]), result, args, align)
        if name in (KEEP, END_TURN):
            return []
        if name in (DECLARED, RESULT_DECLARED, ENDED):
            return self._lifetime(name, *(nodes[0] for _, nodes in args))
        if name.startswith("__aiocl_"):
            return self._primitive(name.removeprefix("__aiocl_"), args)
        if name == "printf":
            return [self._printf(args)]
        raise UnsupportedIR(f"the call of '{name}' could not be inlined")

    def check_index(self, array: str, length: int, values: list[Node]) -> list[Node]:
        """Expand Clang's trap for a bad index, or what `ir.describe_indices` put in its place."""
        b = self.b
        if not values[1:]:
            b.block.trap, b.block.line = Subject(FaultKind.ARRAY_INDEX, array, length), b.line
            return []
        is_bad = b.apply("xor", values[0], 1)
        alert(b, is_bad, Subject(Alert.INDEX, array, length), values[1])
        return [b.apply("shl", b.resize(is_bad, 32, 64), FAR_BIT)]

    def _lifetime(self, mark: str, address: Node, size: Node) -> list[Node]:
        """The note's third argument is for `promote`: it is what the variable holds meanwhile."""
        b = self.b
        if mark == ENDED:
            return add_note(b, Note.ENDED, [address, size])
        about = Unspecified(Cause.UNSET, 0)
        if mark == RESULT_DECLARED:
            about = Unspecified(
                Cause.NO_RETURN, 0, self._places.call_of(b.line)[0] if b.line else ""
            )
        elif address.op == "address":
            about = about._replace(name=address.imm.name)
            address.imm.line = b.line
        unset = b.block.add(Node("unspecified", 64, [], about, b.line))
        return add_note(b, Note.DECLARED, [address, size, unset])

    def _intrinsic(self, name: str, result: Type, args: list[Argument], align: int) -> list[Node]:
        b = self.b
        if name in ("trap", "debugtrap"):
            b.block.trap, b.block.line = Subject(FaultKind.UNREACHABLE), b.line
            return []
        if name.startswith(("memcpy", "memmove", "memset")):
            self._move(name[:6], args, align)
            return []
        width = args[0][0].bits if args else 0
        count = len(args[0][1]) if args else 0
        rows = [[nodes[i % len(nodes)] for _, nodes in args] for i in range(count)]
        is_half = width == 16 and args[0][0].is_float
        expansions = intrinsics.ELEMENTWISE_ON_HALVES if is_half else intrinsics.ELEMENTWISE
        if expansion := expansions.get(name):
            return [expansion(b, width, *row) for row in rows]
        if name.endswith(".with.overflow"):
            pairs = [intrinsics.overflows(name[:4], b, width, *row) for row in rows]
            return [pair[half] for half in (0, 1) for pair in pairs]
        if name in ("scmp", "ucmp"):
            return [self._three_way(name[0] + "lt", width, result.bits, *row) for row in rows]
        if name.startswith("vector.reduce."):
            op, values = name.rpartition(".")[2], [node for _, nodes in args for node in nodes]
            return [reduce(lambda x, y: b.integer(op, width, x, y), values)]
        raise UnsupportedIR(f"the intrinsic 'llvm.{name}' is not supported")

    def _three_way(self, less: str, width: int, to: int, x: Node, y: Node) -> Node:
        b = self.b
        order = b.apply("sub", b.integer(less, width, y, x), b.integer(less, width, x, y))
        return b.resize(order, 32, to, is_signed=True)

    def _move(self, kind: str, args: list[Argument], align: int) -> None:
        """Expand `memcpy`, `memmove` or `memset`: unrolled if it is short, or else as a loop."""
        b = self.b
        (target_type, [target]), (source_type, [source]), (length_type, [length]) = args[:3]
        length = b.resize(length, length_type.bits, 64)
        unit = min(align, 8, length.imm & -length.imm or 1) if length.op == "const" else 1
        width = unit * 8
        filler = b.regroup([(source, 8)] * unit, [width])[0] if kind == "memset" else None

        def access(space: int, at: Node | int) -> Access:
            if not b.function.scrutiny:
                return Access(0, space)
            whole = Access(0, space, is_checked=True, mode=Mode.BLOCK)
            return whole if at else whole._replace(align=align, mode=Mode.BLOCK | Mode.FIRST)

        def read(at: Node | int) -> Node:
            return filler or b.load(b.offset(source, at), width, access(source_type.space, at))

        def write(at: Node | int, value: Node) -> None:
            b.store(b.offset(target, at), value, width, access(target_type.space, at))

        def move_piece(number: Node) -> None:
            at = b.apply("mul", number, unit)
            if kind == "memmov":
                from_end = b.apply("sub", b.apply("sub", length, unit), at)
                at = b.select(b.apply("ult", source, target), from_end, at)
            write(at, read(at))

        if length.op != "const" or length.imm > unit * _MOST_PIECES_UNROLLED:
            b.repeat(b.apply("lshr", length, unit.bit_length() - 1), move_piece)
        elif kind == "memmov":
            for at, value in [(at, read(at)) for at in range(0, length.imm, unit)]:
                write(at, value)
        else:
            for at in range(0, length.imm, unit):
                write(at, read(at))

    def _primitive(self, name: str, args: list[Argument]) -> list[Node]:
        b, values = self.b, [nodes[0] for _, nodes in args]
        if name in _QUERIES:
            b.function.grouping = max(b.function.grouping, _QUERIES[name])
            return [self._query(name, values[0])]
        if name == "work_dim":
            return [b.make("trunc", 32, [b.make("query", 64, [], (name, 0))])]
        if name == "barrier":
            b.function.grouping, b.function.cooperates = Grouping.IDENTITY, True
            b.make("barrier", 0, [])
            return []
        if name.startswith("sub_group_"):
            return self._sub_group(name.removeprefix("sub_group_"), values)
        if name == "is_constant":
            return [b.make(name, 32, values)]
        if name.startswith("note_"):
            return add_note(b, Note[name.removeprefix("note_").upper()], values)
        if name == "unspecified_if":
            return [unspecified_if(b, values[0], 64, Unspecified(Cause(values[1].imm), MASK[64]))]
        if name == "require_alignment":  # The checks see the address of an unused load too.
            b.load(values[0], 8, Access(0, _GENERIC_SPACE, is_checked=True, align=values[1].imm))
            return []
        if name == "image_pixels":
            return values
        if name == "image_field":
            return [b.make(name, 32, values[:1], values[1].imm)]
        if name == "image_alert":
            alert(b, values[0], Subject(Alert.IMAGE), values[1])
            return []
        if name == "scratch":
            return [b.make("address", 64, [], self._scratch)]
        if name not in intrinsics.PRIMITIVES:
            raise UnsupportedIR(f"'__aiocl_{name}' is not defined")
        return [intrinsics.PRIMITIVES[name](b, args[0][0].bits, *values)]

    def _sub_group(self, name: str, values: list[Node]) -> list[Node]:
        b, function = self.b, self.b.function
        function.grouping = Grouping.IDENTITY
        function.cooperates = function.uses_sub_groups = True
        if name == "size":
            return [b.make("trunc", 32, [b.make("query", 64, [], ("sub_group_size", 0))])]
        if name == "barrier":
            b.make("sub_group_barrier", 0, [])
            return []
        if name == "part":
            # They part at the start, or else all would have made their writes before any barrier.
            if not self._parts_sub_groups:
                function.blocks[0].add(Node("sub_group_part", 0, [], None, function.line))
            self._parts_sub_groups = True
            return []
        if name.startswith("exchange"):
            return [b.make("exchange", values[0].bits, values)]
        extent, _, operation = name.partition("_")
        how = Combining(operation[:-2], int(operation[-2:]), extent)
        return [b.make("combine", values[0].bits, values, how)]

    def _query(self, name: str, axis: Node) -> Node:
        b = self.b
        result = b.constant(64, int(not name.endswith(("_id", "_offset"))))
        for candidate in range(3):
            if axis.op != "const" or axis.imm == candidate:
                value = b.make("query", 64, [], (name, candidate))
                result = b.select(b.apply("eq", axis, candidate), value, result)
        return result

    def _printf(self, args: list[Argument]) -> Node:
        """Append the call's number and each component to the launch's buffer, 8 bytes apiece.

        The buffer's first word is the length used. Records past its capacity overwrite each
        other in the spare room after it.
        """
        b, calls = self.b, self.b.function.prints
        values = [b.constant(64, len(calls) + 1)]
        values += [b.resize(node, node.bits, 64) for _, nodes in args for node in nodes]
        calls.append(tuple((len(nodes), max(t.bits // 8, 1), t.is_float) for t, nodes in args))
        buffer, size = b.make("address", 64, [], self._printed), b.constant(64, 8 * len(values))
        start = b.make("atomic", 64, [buffer, size], Access(8, 1, atomic=True, operation="add"))
        record = b.offset(buffer, b.apply("umin", start, PRINT_CAPACITY))
        for index, value in enumerate(values):
            b.store(b.offset(record, 8 + 8 * index), value, 64, Access(8, 1))
        return b.spread_sign(b.apply("ule", b.constant(64, PRINT_CAPACITY), start), 1)
