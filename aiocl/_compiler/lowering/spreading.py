"""Gives a counted loop a *twin*, in which each lane is one turn, and not one work-item.

That keeps the lanes busy when work-items have very different numbers of turns. It is possible if
the turns share nothing but running *totals*, which `fold` nodes then update in order. The
interpreter chooses between the loop and its twin each time it gets there.

The twin runs a fixed number of turns at a time, called a *strip*. Between `enter_strip` and
`leave_strip` the lanes no longer stand for work-items. So a vector from outside must first be
*expanded*, which gives each turn the value of its work-item. `fit_strips` adds that.
"""

from collections import Counter as Tally
from typing import NamedTuple

from aiocl._compiler.lowering import cfg, counters
from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.counters import Counter, Limit
from aiocl._compiler.lowering.dependences import regions_to_keep_apart
from aiocl._compiler.lowering.graph import MASK, PINNED, Block, Function, Node, has_effect
from aiocl._core.bytecode import COMMUTATIVE, FOLDS

_MOST_NODES = 80


class _Total(NamedTuple):
    phi: Node
    fold: str
    values: list[Node]


class _Candidate(NamedTuple):
    loop: Block
    counters: dict[Node, Counter]
    """The counter of each phi. A phi that is a wider copy of a counter has that counter."""
    limit: Limit
    totals: dict[Node, _Total]
    """Each total, by the node that updates it."""
    apart: list[tuple[int, int]]
    """The pairs of regions that must not overlap, for the twin to be used."""


def spread_loops(function: Function) -> None:
    found = [
        candidate
        for block in function.blocks
        if block in block.successors and (candidate := _examine(function, block))
    ]
    if not found:
        return
    outside = _uses_outside(function, {candidate.loop for candidate in found})
    results: dict[Node, Node] = {}
    for candidate in found:
        if outside[candidate.loop] <= candidate.totals.keys():
            results |= _add_twin(function, candidate)
    cfg.number_blocks(function)
    _use_results(function, results)


def _examine(function: Function, loop: Block) -> _Candidate | None:
    if len(loop.nodes) > _MOST_NODES or not all(map(_can_spread, loop.nodes)):
        return None
    plain = counters.find_counters(loop)
    limit = counters.find_limit(loop, plain)
    uses = Tally(arg for node in (*loop.phis, *loop.nodes) for arg in node.args)
    counted, totals = plain.copy(), {}
    for phi in loop.phis:
        update = counters.next_value(phi)
        if uses[phi] == uses[update] == 1 and update is not loop.condition:
            if total := _as_total(phi, update):
                totals[update] = total
                counted.pop(phi, None)
        elif phi not in plain and (narrow := counters.extended_counter(phi, plain)):
            counted[phi] = narrow
    if limit is None or len(counted) + len(totals) < len(loop.phis):
        return None
    apart = regions_to_keep_apart(function, loop, counted)
    if apart is None or not (totals or any(node.op == "store" for node in loop.nodes)):
        return None
    return _Candidate(loop, counted, limit, totals, apart)


def _can_spread(node: Node) -> bool:
    if node.op in ("load", "store"):
        access, region = node.imm, node.args[-1]
        return access.space != 0 and not (access.volatile or access.atomic) and region.op == "const"
    return node.op == "check" or node.op not in PINNED


def _as_total(phi: Node, update: Node) -> _Total | None:
    if update.op not in FOLDS or phi not in update.args or update.block is not phi.block:
        return None
    position = update.args.index(phi)
    values = [arg for arg in update.args if arg is not phi]
    if update.op == "mad":
        return _Total(phi, "mad" if position == 2 else "horner", values)
    return _Total(phi, update.op, values) if position == 0 or update.op in COMMUTATIVE else None


def _uses_outside(function: Function, loops: set[Block]) -> dict[Block, set[Node]]:
    used: dict[Block, set[Node]] = {loop: set() for loop in loops}
    for block in function.blocks:
        args = [arg for node in (*block.phis, *block.nodes) for arg in node.args]
        for arg in [*args, block.condition] if block.condition else args:
            if arg.op != "const" and arg.block in loops and arg.block is not block:
                used[arg.block].add(arg)
    return used


def _add_twin(function: Function, candidate: _Candidate) -> dict[Node, Node]:
    """Add a loop's twin, and the branch that chooses between the two.

    Return a map from each total's update to the phi that merges the results of the two versions.
    """
    loop = candidate.loop
    after = next(block for block in loop.successors if block is not loop)
    choice = cfg.redirect([block for block in loop.predecessors if block is not loop], loop)
    meeting = cfg.redirect([loop], after)
    after.predecessors = [meeting if block is loop else block for block in after.predecessors]
    start, twin = Block(loop.line), Block(loop.line)
    b = Builder(function, choice)
    b.line = loop.line
    turns = counters.count_turns(b, candidate.limit)
    for pair in candidate.apart:
        turns = b.select(b.make("apart", 32, [], pair), turns, b.constant(32, 0))
    # The totals are vectors if anything that the loop does differs between work-items.
    deciders = [loop.condition, *candidate.totals, *filter(has_effect, loop.nodes)]
    any_total = b.make("total", 32, [b.constant(32, 0)], deciders)
    b.branch(b.make("spread", 32, [turns], (loop, twin, any_total)), start, loop)

    b.block, start.successors = start, [twin]
    totals = {
        update: b.make("total", update.bits, [counters.first_value(total.phi)], deciders)
        for update, total in candidate.totals.items()
    }
    b.block = twin
    _copy_body(b, candidate, totals)
    b.branch(b.make("leave_strip", 32, []), twin, meeting)
    return {
        update: meeting.add_phi(update.bits, [update, total], [loop, twin])
        for update, total in totals.items()
    }


def _copy_body(b: Builder, candidate: _Candidate, totals: dict[Node, Node]) -> None:
    b.make("enter_strip", 0, [])
    turn = b.make("turn", 32, [b.constant(32, 0)])
    copies = {}
    for phi, counter in candidate.counters.items():
        travelled = b.apply("mul", b.resize(turn, 32, counter.phi.bits), counter.step)
        value = b.apply("add", counters.first_value(counter.phi), travelled)
        is_wider = phi is not counter.phi
        copies[phi] = b.make(counters.next_value(phi).op, 64, [value]) if is_wider else value
    for node in candidate.loop.nodes:
        b.line = node.line
        if total := candidate.totals.get(node):
            first, last = (copies.get(total.values[i], total.values[i]) for i in (0, -1))
            b.make("fold", 0, [totals[node], first, last], total.fold)
        else:
            args = [copies.get(arg, arg) for arg in node.args]
            copies[node] = b.make(node.op, node.bits, args, node.imm)


def _use_results(function: Function, results: dict[Node, Node]) -> None:
    for block in function.blocks:
        for node in (*block.phis, *block.nodes):
            node.args = [
                results[arg]
                if arg in results and arg.block is not block and results[arg] is not node
                else arg
                for arg in node.args
            ]
        if block.condition in results:
            block.condition = results[block.condition]


def fit_strips(function: Function) -> None:
    """Bring into each strip the values that it uses from outside.

    Only scheduling decides which values are computed outside, so this comes after it.
    """
    for block in function.blocks:
        if any(node.op == "enter_strip" for node in block.nodes):
            _Strip(block).fit()


class _Strip:
    def __init__(self, block: Block) -> None:
        self.block = block
        self.brought_in: dict[Node, Node] = {}

    def fit(self) -> None:
        nodes, self.block.nodes = self.block.nodes, []
        # A value that the source also computed before the loop is scheduled ahead of `enter_strip`,
        # but belongs after it.
        for node in sorted(nodes, key=lambda node: node.op != "enter_strip"):
            self.fuse_with_turn(node)
            if node.op == "survey" and node.args[0].op == "turn":
                # A `turn` node numbers the turns of the strip. The interpreter already knows its
                # range and spacing, so it needs no survey.
                self.brought_in[node] = node.args[0]
                continue
            if node.op == "fold":
                node.args[1:] = [self.in_lanes(arg, node) for arg in node.args[1:]]
            elif node.op != "turn":
                node.args = [self.in_lanes(arg, node) if arg.varying else arg for arg in node.args]
            self.block.add(node)
        used = {arg for node in self.block.nodes for arg in node.args}
        self.block.nodes = [node for node in self.block.nodes if node.op != "turn" or node in used]

    def fuse_with_turn(self, node: Node) -> None:
        """Fuse `start + turn` into one `turn` node that counts from `start` instead of from 0."""
        for turn, start in (node.args, node.args[::-1]) if node.op == "add" else ():
            counts_from_zero = turn.op == "turn" and turn.args[0].limit == 0
            if counts_from_zero and start.block is not self.block and start.op != "splat":
                node.op, node.args = "turn", [start]
                return

    def in_lanes(self, value: Node, user: Node) -> Node:
        """`value` as a vector that has an element for each turn of the strip."""
        if value.varying and value.block is self.block:
            return self.brought_in.get(value, value)
        if value not in self.brought_in:
            if not value.varying:
                op, source = "splat", value
            elif value.op == "splat":
                op, source = "splat", value.args[0]
            elif value.op == "survey":
                op, source = "survey", self.in_lanes(value.args[0], user)
            else:
                op, source = "expand", value
            node = self.brought_in[value] = Node(op, value.bits, [source], None, user.line)
            node.varying, node.limit = True, MASK[node.bits]
            self.block.add(node)
        return self.brought_in[value]
