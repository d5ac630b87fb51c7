"""Finds the region that each pointer came from, so that an access is checked against that one.

Every access gains a last argument: the region's number, or -1 for a pointer that was read from
memory or made from an integer, which may point into any region of the launch.
"""

from collections import defaultdict

from aiocl._compiler.lowering.code import Grouping
from aiocl._compiler.lowering.graph import Function, Node, Region
from aiocl._compiler.lowering.keeping import Keeping
from aiocl._core.bytecode import Mode, Storage

_UNKNOWN = Region(Storage.BUFFER, "")
_SHARED_SPACES = (1, 2, 3)
_LOCAL_SPACES = (3, 4)
_Origins = dict[Node, frozenset[Region]]


def _pointer_inputs(node: Node) -> list[Node]:
    if node.op == "offset":
        return node.args[:1]
    return node.args if node.op == "phi" else node.args[1:] if node.op == "select" else []


def attach_regions(function: Function, keeping: Keeping) -> None:
    accesses = [node for node in function.nodes() if node.op in ("load", "store", "atomic")]
    for node in function.nodes():
        if node.op == "address":
            function.region_number(node.imm)
    if any(region.storage == Storage.LOCAL for region in function.regions):
        function.grouping, function.cooperates = Grouping.IDENTITY, True
    keeps = [node for node in function.nodes() if node.op == "keep" and node.args[0].bits == 64]
    keeps = [keep for keep in keeps if keep.args[0].op != "const"]
    origins = _find_origins([keep.args[0] for keep in keeps])
    for keep in keeps:
        keeping.may_point_into(keep.imm[1], origins[keep.args[0]])
    origins = _find_origins([node.args[0] for node in accesses])
    numbers = _number_origins(function, origins)
    for node in accesses:
        regions, access = origins[node.args[0]], node.imm
        if function.scrutiny and not regions.isdisjoint(function.descriptions):
            access = access._replace(mode=access.mode | Mode.PIXEL)
        for region in regions:
            if region.storage == Storage.PRIVATE:
                region.unit = max(region.unit, access.size)
        if access.space not in _SHARED_SPACES and any(
            region is _UNKNOWN or region.storage == Storage.PRIVATE for region in regions
        ):
            node.imm = access._replace(space=0)
        elif access.space in _LOCAL_SPACES and any(
            region is _UNKNOWN or region.storage == Storage.LOCAL for region in regions
        ):
            node.imm = access._replace(space=3)
        else:
            node.imm = access._replace(space=1)
        node.args.append(numbers[node.args[0]])


def _find_origins(addresses: list[Node]) -> _Origins:
    origins: _Origins = {}
    users: dict[Node, list[Node]] = defaultdict(list)
    roots, pending = [], addresses.copy()
    while pending:
        node = pending.pop()
        if node in origins:
            continue
        origins[node] = frozenset()
        for source in _pointer_inputs(node):
            users[source].append(node)
            pending.append(source)
        is_null = node.op == "unspecified" or (node.op == "const" and not node.imm)
        if not _pointer_inputs(node) and not is_null:  # null has no origin
            origins[node] = frozenset({node.imm if node.op == "address" else _UNKNOWN})
            roots.append(node)
    while roots:
        node = roots.pop()
        for user in users[node]:
            if not origins[node] <= origins[user]:
                origins[user] |= origins[node]
                roots.append(user)
    return origins


def _number_origins(function: Function, origins: _Origins) -> dict[Node, Node]:
    """For each pointer, a node that holds the number of its region.

    Where a pointer has several origins, each phi or select that chooses between them is paired
    with another, which makes the same choice between their numbers.
    """
    numbers = {}
    for node, regions in origins.items():
        if len(regions) < 2:
            region = next(iter(regions), _UNKNOWN)
            numbers[node] = function.constant(32, function.regions.get(region, -1))
    paired_phis = []
    for block in function.blocks if len(numbers) < len(origins) else ():
        for phi in [phi for phi in block.phis if phi in origins and phi not in numbers]:
            numbers[phi] = block.add_phi(32, [], phi.sources.copy())
            paired_phis.append(phi)
        nodes, block.nodes = block.nodes, []
        for node in nodes:
            block.nodes.append(node)
            if node in origins and node not in numbers:
                inputs = [numbers[source] for source in _pointer_inputs(node)]
                if node.op == "select":
                    inputs = [
                        block.add(Node("select", 32, [node.args[0], *inputs], None, node.line))
                    ]
                numbers[node] = inputs[0]
    for phi in paired_phis:
        numbers[phi].args = [numbers[arg] for arg in phi.args]
    return numbers
