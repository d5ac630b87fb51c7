"""Keeps private variables in registers when every access to them is at a fixed offset."""

from bisect import bisect_left
from collections import defaultdict
from itertools import pairwise

from aiocl._compiler.lowering.builder import Builder, container
from aiocl._compiler.lowering.folding import fold
from aiocl._compiler.lowering.graph import Function, Node, Region, resolved, signed
from aiocl._compiler.lowering.ssa import construct_ssa
from aiocl._core.bytecode import Storage

# Each round goes over the whole kernel. A variable behind more pointers than this stays in memory.
_MOST_ROUNDS = 16


def promote_private_variables(function: Function) -> None:
    # If a pointer variable holds the address of another variable, the accesses to the second only
    # become visible once the first is promoted. So this repeats.
    for _ in range(_MOST_ROUNDS):
        if not _promote_once(function):
            break
        construct_ssa(function)
        function.remove_dead_nodes()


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


def _promote_once(function: Function) -> bool:
    if not any(n.op == "address" and n.imm.storage == Storage.PRIVATE for n in function.nodes()):
        return False
    places = _fixed_places(function)
    cuts: dict[Region, set[int]] = defaultdict(set)
    in_memory = set()
    for node in function.nodes():
        for position, arg in enumerate(node.args):
            if arg in places and node not in places:
                region, start = places[arg]
                is_access = position == 0 and node.op in ("load", "store")
                if is_access and 0 <= start <= region.size - node.imm.size:
                    cuts[region] |= {start, start + node.imm.size}
                else:
                    in_memory.add(region)
    borders = {region: sorted(at) for region, at in cuts.items() if region not in in_memory}
    for block in function.blocks if borders else ():
        builder, nodes, block.nodes = Builder(function, block), block.nodes, []
        for node in nodes:
            place = places.get(node.args[0]) if node.op in ("load", "store") else None
            if place is None or place[0] not in borders:
                block.nodes.append(node)
            else:
                _access_pieces(builder, node, *place, borders[place[0]])
    return bool(borders)


def _access_pieces(b: Builder, node: Node, region: Region, start: int, borders: list[int]) -> None:
    """Replace a load or store by a `get` or `set` of each piece that it covers.

    Accesses of different sizes may overlap, as in a union. So the memory is cut wherever any access
    starts or ends, and each piece between two such `borders` is a variable of its own.
    """
    b.line, size = node.line, node.imm.size
    inside = borders[bisect_left(borders, start) : bisect_left(borders, start + size) + 1]
    pieces = [((region, low), (high - low) * 8) for low, high in pairwise(inside)]
    if node.op == "load":
        parts = [(b.make("get", container(width), [], name), width) for name, width in pieces]
        node.forward = b.regroup(parts, [size * 8])[0]
    else:
        values = b.regroup([(node.args[1], size * 8)], [width for _, width in pieces])
        for (name, _), value in zip(pieces, values, strict=True):
            b.make("set", 0, [value], name)
