"""Assigns registers by a linear scan over the blocks in their final order.

A *place* is a position in that order. Lanes that wait always do so at a later place than the one
that is running. So a value that some waiting lane needs also counts as alive at the running place,
and keeps its register. That is why an instruction may overwrite every lane of its result, whether
the lane is active or not.
"""

import heapq
from dataclasses import dataclass

from aiocl._compiler.lowering.divergence import is_capture
from aiocl._compiler.lowering.graph import ACROSS_LANES, Block, Function, Node
from aiocl._core.bytecode import VECTOR

_FOREVER = 1 << 60
# These write some lanes of their result before they have read all lanes of their operands, so the
# two must not share a register.
_WRITE_EARLY = ACROSS_LANES | {"load", "atomic"}


@dataclass(eq=False)
class _Web:
    """Values that share a register, one after another, so that a phi needs no copy."""

    start: int
    busy_until: int
    """The last place at which one of its values is needed."""
    reserved_until: int
    """The last place at which the register is needed or written. No other web has it until then."""
    latest: Node


class Registers:
    def __init__(self, function: Function, prologue: Block) -> None:
        self.constants = {0: 0}
        self.scalars = self.vectors = 0
        self._numbers: dict[Node, int] = {}
        self._spares: dict[tuple[bool, int], int] = {}
        self._starts: dict[Block, int] = {}
        self._ends: dict[Block, int] = {}
        self._defined: dict[Node, int] = {}
        self._last_use: dict[Node, int] = {}
        self._prologue = prologue
        blocks = [prologue, *function.blocks]
        self._number_places(blocks)
        for block in blocks:
            function.checkpoint()
            self._record_uses(block)
        self.scalars = len(self.constants)
        self._scan(self._coalesce(blocks))

    def __getitem__(self, node: Node) -> int:
        return self.constants[node.imm] if node.op == "const" else self._numbers[node]

    def spare(self, like: Node) -> int:
        """A register for breaking a cycle of copies."""
        kind = like.varying, like.bits
        if kind not in self._spares:
            self._spares[kind] = self._fresh(*kind)
        return self._spares[kind]

    def _fresh(self, varying: bool, bits: int) -> int:
        if not varying:
            self.scalars += 1
            return self.scalars - 1
        self.vectors += bits // 32
        return VECTOR + self.vectors - bits // 32

    def _number_places(self, blocks: list[Block]) -> None:
        place = 0
        for block in blocks:
            self._starts[block] = place
            for node in block.nodes:
                place += 2
                self._defined[node] = place
            self._ends[block] = place + 2
            place += 4

    def _use(self, node: Node, block: Block, place: int) -> None:
        if node.op == "const":
            self.constants.setdefault(node.imm, len(self.constants))
            return
        if node.block is self._prologue and block is not self._prologue:
            place = _FOREVER
        # A value from outside a loop is needed again in every turn, so it lives to the loop's end.
        loop = block.loop
        while place != _FOREVER and loop.parent is not None and not loop.contains(node.block):
            place, loop = self._ends[loop.latch] + 1, loop.parent
        if place > self._last_use.get(node, 0):
            self._last_use[node] = place

    def _record_uses(self, block: Block) -> None:
        for phi in block.phis:
            first = _FOREVER
            for arg, source in zip(phi.args, phi.sources, strict=True):
                self._use(arg, source, self._ends[source])
                first = min(first, self._ends[source])
                # Lanes that have left a loop keep their value while the others go round again.
                loop = source.loop
                while loop.parent is not None and not loop.contains(block):
                    if loop.divergent:
                        first = min(first, self._starts[loop.header])
                    loop = loop.parent
            self._defined[phi] = first
        for node in block.nodes:
            place = self._defined[node] + (node.op in _WRITE_EARLY)
            for arg in node.args:
                self._use(arg, block, place)
        for arg in block.condition.args if block.condition else ():
            self._use(arg, block, self._ends[block])

    def _coalesce(self, blocks: list[Block]) -> dict[Node, _Web]:
        webs: dict[Node, _Web] = {}
        feeds: dict[Node, Node] = {}  # a value for the next turn, and the phi that takes it
        for block in blocks:
            is_header = block is block.loop.header and block.loop.parent is not None
            for node in (*block.phis, *block.nodes):
                if not node.bits:
                    continue
                start = self._defined[node]
                end = written = max(start + 1, self._last_use.get(node, 0))
                web = None
                if node.op == "phi":
                    written = max(self._ends[source] for source in node.sources) + 1
                    web = self._web_of_input(node, webs, is_header)
                    if is_header:
                        feeds[node.args[node.sources.index(block.loop.latch)]] = node
                    else:
                        end = max(end, written)
                phi = feeds.get(node)
                if web is None and phi is not None and phi in webs and phi.varying == node.varying:
                    same_loop = block.loop is phi.block.loop
                    same_loop &= not (is_header and node.op == "phi")
                    if same_loop and webs[phi].busy_until <= start:
                        web = webs[phi]
                web = webs[node] = web or _Web(start, end, written, node)
                web.busy_until, web.latest = max(web.busy_until, end), node
                web.reserved_until = max(web.reserved_until, written, end)
        return webs

    def _web_of_input(self, phi: Node, webs: dict[Node, _Web], is_header: bool) -> _Web | None:
        if is_capture(phi):
            return None
        start = self._defined[phi]
        # Where branches join, the phi's other inputs are written only in the lanes that took their
        # branch. So an input may share the phi's register even if it is still alive then: the lanes
        # that need it are different ones.
        free_by = self._starts[phi.block] if phi.varying and not is_header else start
        candidates = [
            webs[arg]
            for arg in phi.args
            if arg in webs
            and arg.varying == phi.varying
            and webs[arg].latest is arg
            and self._defined[arg] < start
            and webs[arg].busy_until <= free_by
            and arg.block.loop.contains(phi.block)
        ]
        return min(candidates, key=lambda web: web.start, default=None)

    def _scan(self, webs: dict[Node, _Web]) -> None:
        free: dict[tuple[bool, int], list[int]] = {}
        taken: list[tuple[int, int, tuple[bool, int]]] = []
        numbers: dict[_Web, int] = {}
        for web in sorted(dict.fromkeys(webs.values()), key=lambda web: web.start):
            while taken and taken[0][0] <= web.start:
                _, number, kind = heapq.heappop(taken)
                free.setdefault(kind, []).append(number)
            kind = web.latest.varying, web.latest.bits
            numbers[web] = free[kind].pop() if free.get(kind) else self._fresh(*kind)
            heapq.heappush(taken, (web.reserved_until, numbers[web], kind))
        self._numbers = {node: numbers[web] for node, web in webs.items()}
