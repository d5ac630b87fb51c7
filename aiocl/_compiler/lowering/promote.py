"""Keeps private variables in registers when every access to them is at a fixed offset."""

from bisect import bisect_left
from collections import defaultdict
from itertools import pairwise

from aiocl._compiler.lowering.builder import Builder, container
from aiocl._compiler.lowering.folding import fold
from aiocl._compiler.lowering.graph import OBSERVERS, Function, Node, Region, resolved, signed
from aiocl._compiler.lowering.keeping import Keeping
from aiocl._compiler.lowering.lifetimes import Lifetimes, Piece, is_mark
from aiocl._compiler.lowering.ssa import construct_ssa
from aiocl._core.bytecode import Storage

# Each round goes over the whole kernel. A variable behind more pointers than this stays in memory.
_MOST_ROUNDS = 16


def promote_private_variables(function: Function, keeping: Keeping) -> None:
    # If a pointer variable holds the address of another variable, the accesses to the second only
    # become visible once the first is promoted. So this repeats.
    for _ in range(_MOST_ROUNDS):
        if not _promote_once(function, keeping):
            break
        function.remove_dead_nodes()
    for block in function.blocks if keeping.is_wanted else ():
        block.nodes = [node for node in block.nodes if node.op != "declare"]


def _fixed_places(function: Function) -> dict[Node, tuple[Region, int]]:
    """The pointers that are a private variable's address plus a constant, with that constant."""
    places: dict[Node, tuple[Region, int]] = {}
    for node in function.nodes():
        if node.op == "address":
            if node.imm.storage == Storage.PRIVATE:
                places[node] = node.imm, 0
        elif node.args and node.op != "phi":
            args = [resolved(arg) for arg in node.args]
            if (value := fold(node.op, node.bits, args)) is not None:
                node.forward = function.constant(node.bits, value)
            elif node.op == "offset" and args[0] in places and args[1].op == "const":
                region, start = places[args[0]]
                places[node] = region, start + signed(args[1].imm, 64)
    function.apply_replacements()
    return places


def _promote_once(function: Function, keeping: Keeping) -> bool:
    if not any(n.op == "address" and n.imm.storage == Storage.PRIVATE for n in function.nodes()):
        return False
    places = _fixed_places(function)
    cuts: dict[Region, set[int]] = defaultdict(set)
    types: dict[Region, int] = {}
    in_memory = set()
    for node in function.nodes():
        for position, arg in enumerate(node.args if node.op not in OBSERVERS else ()):
            if arg in places and node not in places:
                region, start = places[arg]
                if position == 0 and _is_sound_access(node, region, start, types):
                    cuts[region] |= {start, start + node.imm.size}
                elif is_mark(node):
                    cuts[region] |= {start, start + node.args[1].imm}
                else:
                    in_memory.add(region)
    borders = {region: sorted(at) for region, at in cuts.items() if region not in in_memory}
    if borders:
        _replace_accesses(function, places, borders, keeping)
    return bool(borders)


def _is_sound_access(node: Node, region: Region, start: int, types: dict[Region, int]) -> bool:
    """Any other access is left to memory, where a fault or the checks can report it."""
    if node.op not in ("load", "store"):
        return False
    access = node.imm
    is_punned = access.type and types.setdefault(region, access.type) != access.type
    is_misaligned = start % access.align or 0 < region.align < access.align
    return 0 <= start <= region.size - access.size and not (is_misaligned or is_punned)


def _replace_accesses(
    function: Function,
    places: dict[Node, tuple[Region, int]],
    borders: dict[Region, list[int]],
    keeping: Keeping,
) -> None:
    lifetimes = Lifetimes(function) if function.scrutiny else None
    loaded, stored = set[Piece](), set[Piece]()
    for node in function.nodes() if keeping.is_wanted else ():
        place = places.get(node.args[0]) if node.op in ("load", "store") else None
        if place and place[0] in borders:
            pieces = _pieces(*place, node.imm.size, borders[place[0]])
            (loaded if node.op == "load" else stored).update(pieces)
    for block in function.blocks:
        b, nodes, block.nodes = Builder(function, block), block.nodes, []
        for node in nodes:
            b.line = node.line
            if node.op == "declare" and node.imm in borders:
                for start, end in pairwise(borders[node.imm]):
                    if Piece(node.imm, start, end - start) in stored:
                        keeping.keep(b, node.imm, start, end - start, None)
                continue
            place = places.get(node.args[1]) if node.op == "tap" else None
            if place and place[0] in borders and place[0] not in keeping:
                continue  # It tells of a temporary value.
            uses_memory = node.op in ("load", "store") or is_mark(node)
            place = places.get(node.args[0]) if uses_memory else None
            if place is None or place[0] not in borders:
                block.nodes.append(node)
                continue
            region = place[0]
            size = node.args[1].imm if node.op == "note" else node.imm.size
            pieces = _pieces(*place, size, borders[region])
            if lifetimes and node.op == "note":
                lifetimes.apply_mark(b, node, region, [p for p in pieces if p in loaded])
                continue
            if lifetimes:
                lifetimes.check_access(b, region)
            _access_pieces(b, node, pieces, keeping)
    for pointer, (region, start) in places.items() if keeping.is_wanted else ():
        if region in borders:  # Only observers still use it.
            pointer.forward = function.constant(64, keeping.address_of(region) + start)
    construct_ssa(function, lifetimes.first_value if lifetimes else None)
    if lifetimes:
        lifetimes.finish()


def _pieces(region: Region, start: int, size: int, borders: list[int]) -> list[Piece]:
    """Accesses of different sizes may overlap, as in a union.

    So the memory is cut wherever any access starts or ends, and each piece between two such
    `borders` is a variable of its own.
    """
    inside = borders[bisect_left(borders, start) : bisect_left(borders, start + size) + 1]
    return [Piece(region, low, high - low) for low, high in pairwise(inside)]


def _access_pieces(b: Builder, node: Node, pieces: list[Piece], keeping: Keeping) -> None:
    """Replace a load or store by a `get` or `set` of each piece that it covers."""
    width, widths = 8 * node.imm.size, [8 * piece.size for piece in pieces]
    if node.op == "load":
        parts = [b.make("get", container(8 * piece.size), [], piece) for piece in pieces]
        node.forward = b.regroup(list(zip(parts, widths, strict=True)), [width])[0]
        return
    # The unused bits of a narrow value are zero, but its shadow may not know that.
    value = b.wrap(node.args[1], width) if b.function.scrutiny else node.args[1]
    for piece, part in zip(pieces, b.regroup([(value, width)], widths), strict=True):
        b.make("set", 0, [part], piece)
        if not node.imm.is_implicit:
            keeping.keep(b, *piece, part)
