"""Finds the values that can differ between the lanes that compute them. The rest are uniform.

A value varies if one of its arguments does. A phi also varies if lanes may have come to it by
different edges, even when each edge brings a uniform value. To see that, each block gets a *token*
that stands for a set of lanes: whenever the block runs, it runs with all of that set. Where edges
with different tokens meet, the lanes have come different ways.

Lanes may also leave a loop in different turns. A value that is used after such a loop is
*captured*: copied for each lane as it leaves, before later turns overwrite it.
"""

from collections import defaultdict

from aiocl._compiler.lowering.cfg import dominates
from aiocl._compiler.lowering.code import Variant
from aiocl._compiler.lowering.graph import ACROSS_LANES, Block, Function, Loop, Node
from aiocl._compiler.lowering.loops import find_post_dominators


def varies_by_itself(node: Node, variant: Variant) -> bool:
    if node.op == "query":
        name, axis = node.imm
        if name == "group_id":
            return variant == Variant.PACKED and axis == 0
        return name in ("global_id", "local_id") and (axis == 0 or variant != Variant.ROWS)
    if node.op in ("load", "store"):
        return bool(node.imm.space == 0)
    return node.op in ("atomic", "note", "kept") or node.op in ACROSS_LANES


def find_varying(function: Function, variant: Variant) -> None:
    _Analysis(function).run(variant)


class _Analysis:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.users: dict[Node, list[Node | Block]] = defaultdict(list)
        self.aliases: dict[tuple[Node, Block], Node] = {}
        self.changed = True
        for node in function.nodes():
            for arg in node.args:
                self.users[arg].append(node)
        for block in function.blocks:
            if block.condition is not None:
                self.users[block.condition].append(block)
        self.post_dominators = find_post_dominators(function)

    def run(self, variant: Variant) -> None:
        self.mark([node for node in self.function.nodes() if varies_by_itself(node, variant)])
        while self.changed:
            self.function.checkpoint()
            self.changed = False
            self.sweep()

    def mark(self, nodes: list[Node]) -> None:
        pending: list[Node | Block] = [*nodes]
        while pending:
            node = pending.pop()
            if isinstance(node, Block):
                self.changed = True
            elif not node.varying:
                node.varying = True
                pending += self.users[node]

    def sweep(self) -> None:
        entry = self.function.blocks[0]
        tokens: dict[Block, object] = {entry: entry}
        divergent_exits: set[Block] = set()
        for block in self.function.blocks[1:]:
            incoming = {
                (source, block)
                if source in divergent_exits or (source.condition and source.condition.varying)
                else tokens[source]
                for source in block.predecessors
                if source.index < block.index
            }
            if len(incoming) > 1 or not divergent_exits.isdisjoint(block.predecessors):
                self.mark(block.phis)
                origin = self.origin_of_all_lanes(block)
                tokens[block] = block if origin is None else tokens[origin]
            else:
                tokens[block] = incoming.pop()
            loop = block.loop
            ends_loop = loop.parent is not None and block is loop.latch
            if ends_loop and any(tokens[edge] != tokens[loop.header] for edge in loop.exits):
                divergent_exits.update(loop.exits)
                if not loop.divergent:
                    loop.divergent = True
                    self.capture_results(loop)

    def origin_of_all_lanes(self, join: Block) -> Block | None:
        """An earlier block whose lanes all come to `join`, so that the two can share a token."""
        origin = join.dominator
        while not origin.loop.contains(join):
            origin = origin.loop.preheader
        later = origin.index
        while later < join.index:
            later = self.post_dominators[later]
        return origin if later == join.index else None

    def capture_results(self, loop: Loop) -> None:
        """Capture each value of a loop that is used after it."""
        for block in self.function.blocks[loop.header.index : loop.latch.index + 1]:
            for node in (*block.phis, *block.nodes):
                capture = None
                for user in self.users[node].copy():
                    if self.is_used_outside(node, user, loop):
                        capture = capture or self.capture(node, loop)
                        self.use_capture(user, node, capture, loop)
                if capture is not None:
                    self.mark([capture])

    def is_used_outside(self, node: Node, user: Node | Block, loop: Loop) -> bool:
        if isinstance(user, Block):
            return user.condition is node and not loop.contains(user)
        sites = user.sources if user.op == "phi" else [user.block] * len(user.args)
        return any(
            a is node and not loop.contains(s) for a, s in zip(user.args, sites, strict=True)
        )

    def capture(self, node: Node, loop: Loop) -> Node:
        """Make the phi that is written on each exit of the loop. The preheader lists it."""
        edges = [edge for edge in loop.exits if dominates(node.block, edge)]
        # Copies on one edge happen at once, so one capture cannot read another's fresh value.
        fresh = dict(zip(node.sources, node.args, strict=True)) if is_capture(node) else {}
        capture = loop.preheader.add_phi(node.bits, [fresh.get(e, node) for e in edges], edges)
        capture.imm, capture.line = loop, node.line
        for arg in set(capture.args):
            self.users[arg].append(capture)
        return capture

    def use_capture(self, user: Node | Block, node: Node, capture: Node, loop: Loop) -> None:
        if isinstance(user, Node) and user.op == "phi":
            pairs = zip(user.args, user.sources, strict=True)
            user.args = [capture if a is node and not loop.contains(s) else a for a, s in pairs]
            self.users[capture].append(user)
            return
        # The capture is listed before the loop, so what is computed from it could be scheduled
        # before the loop or in it. An alias is pinned to the user's block, and prevents that.
        block = user if isinstance(user, Block) else user.block
        alias = self.aliases.get((capture, block))
        if alias is None:
            alias = self.aliases[capture, block] = Node(
                "alias", node.bits, [capture], None, node.line
            )
            alias.block = block
            block.nodes.insert(0, alias)
            self.users[capture].append(alias)
        self.users[alias].append(user)
        if isinstance(user, Block):
            user.condition = alias
        else:
            user.args = [alias if arg is node else arg for arg in user.args]


def is_capture(node: Node) -> bool:
    return node.op == "phi" and node.imm is not None
