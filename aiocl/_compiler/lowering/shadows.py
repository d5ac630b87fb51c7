"""Follows the unspecified values of a checked kernel, and reports those that matter.

Each value that may be unspecified gets a `Shadow`, which further nodes compute alongside it. A
store gives the shadow to the watch, and a load takes it back. An `alert` comes before each use that
a value must be specified for. In

    float sum;  sum += x[i];  out[j] = sum;

the sum's shadow names the variable, and goes into memory with it. The index `j` would get an alert,
if it came from memory itself.

A branch that only chooses between values, as `a > b ? a : b` does, is no such use. Like a select,
it makes those values unspecified, and the kernel may still discard them.
"""

from collections import defaultdict
from itertools import accumulate

from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.graph import (
    ACROSS_LANES,
    EFFECTS,
    MASK,
    Block,
    Function,
    Node,
    Subject,
    Unspecified,
)
from aiocl._compiler.lowering.lifetimes import is_mark
from aiocl._compiler.lowering.loops import find_post_dominators
from aiocl._compiler.lowering.shadow_rules import Rules, Shadow
from aiocl._compiler.lowering.ssa import construct_ssa
from aiocl._compiler.lowering.undefined import alert
from aiocl._core.bytecode import FIRM, MOST_ORIGINS, ORIGIN_SHIFT, Alert, Cause, Mode, Storage
from aiocl._model import Scrutiny


def add_shadows(function: Function) -> None:
    _Shadows(function).run()
    function.apply_replacements()
    construct_ssa(function)
    function.remove_dead_nodes()


def _find_choices(function: Function) -> dict[Block, Block]:
    """The branches that do nothing but compute, each with the block in which its ways meet."""
    blocks, joins = function.blocks, find_post_dominators(function)
    acting = list(accumulate(map(_acts, blocks)))
    return {
        block: blocks[join]
        for block, join in zip(blocks, joins, strict=False)
        if block.condition and join < len(blocks) and acting[join - 1] == acting[block.index]
    }


def _acts(block: Block) -> bool:
    has_effect = any(n.op in EFFECTS and n.op != "alert" and not is_mark(n) for n in block.nodes)
    has_effect |= any(node.op in ACROSS_LANES for node in block.nodes)
    return has_effect or not block.successors or block.successors[0].index <= block.index


class _Shadows:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.b = Builder(function, function.blocks[0])
        self.rules = Rules(self.b)
        self.regions = list(function.regions)
        self.choices = _find_choices(function)
        self.doubtful = self.find_doubtful()
        self.shadows: dict[Node, Shadow | None] = {}
        self.alerted: set[Node] = set()  # the origins that the present block has tested

    def find_doubtful(self) -> set[Node]:
        """The values that may be unspecified. A phi must know that before its arguments do."""
        users: dict[Node, list[Node]] = defaultdict(list)
        pending = list(self.function.undefined.values())
        for node in self.function.nodes():
            if node.op == "unspecified" or self.reads_shadow(node):
                pending.append(node)
            elif node.op not in ("load", "atomic", "note"):
                for arg in node.args:
                    users[arg].append(node)
        for block, join in self.choices.items():
            assert block.condition is not None
            users[block.condition] += join.phis
        found = set(pending)
        while pending:
            fresh = [user for user in users[pending.pop()] if user not in found]
            found.update(fresh)
            pending += fresh
        return found

    def storage_of(self, access: Node) -> Storage | None:
        number = access.args[-1]
        is_known = number.op == "const" and number.imm < len(self.regions)
        return self.regions[number.imm].storage if is_known else None

    def reads_shadow(self, node: Node) -> bool:
        if node.op not in ("load", "atomic") or node.imm.mode & Mode.UNUSED:
            return False
        storage = self.storage_of(node)
        if storage is Storage.VARIABLE:
            return bool(self.regions[node.args[-1].imm].writable)
        return storage not in (Storage.VALUE, Storage.PRINTED)

    def run(self) -> None:
        b = self.b
        tests: dict[Block, list[Node]] = {}
        for block, join in self.choices.items():
            if block.condition is not None and block.condition in self.doubtful:
                tests.setdefault(join, []).append(block.condition)
        resets = defaultdict(list)
        for join in tests:
            resets[join.dominator].append(join)
        phis = []
        for block in self.function.blocks:
            self.function.checkpoint()
            b.block, b.line, nodes, block.nodes = block, block.line, block.nodes, []
            self.alerted.clear()
            # A variable that is named after a join has the origin of any test that led there.
            choice = b.make("get", 32, [], block) if block in tests else None
            for phi in [phi for phi in block.phis if phi in self.doubtful]:
                origin, mask = (block.add_phi(bits, [], phi.sources) for bits in (32, phi.bits))
                phis.append((phi, origin, mask))
                shadow = Shadow(origin, mask)
                if choice and not self.is_search(phi, tests[block]):
                    shadow = self.rules.decided_by(choice, shadow, phi.bits)
                self.shadows[phi] = shadow
            for node in nodes:
                b.line = node.line
                self.follow(node)
            b.line = block.line
            for join in resets[block]:
                b.make("set", 0, [b.constant(32, 0)], join)
            self.branch(block)
        for phi, origin, mask in phis:
            origin.sources, mask.sources = phi.sources.copy(), phi.sources.copy()
            for arg, b.block in zip(phi.args, phi.sources, strict=True):
                b.line = b.block.line
                origin.args.append(self.rules.origin(self.of(arg)))
                mask.args.append(self.rules.mask(self.of(arg), phi.bits))

    def is_search(self, phi: Node, tests: list[Node]) -> bool:
        """Whether a flag in local memory picks either a position or the largest integer.

        In a segmented scan, work-items past the end of the data do that with unset flags.
        Their positions lie past the end too, and so are as good as none.
        """
        if self.function.scrutiny is Scrutiny.STRICT or len(tests) > 1 or len(phi.args) > 2:
            return False
        flag = tests[0]
        while flag.op in ("eq", "ne", "and", "xor") and flag.args[1].op == "const":
            flag = flag.args[0]
        nothing, position = sorted(phi.args, key=lambda arg: arg.op != "const")
        return (
            (flag.op == "load" and self.storage_of(flag) is Storage.LOCAL)
            and (nothing.op == "const" and nothing.imm == MASK[phi.bits] >> 1)
            and (position.op != "const" and position not in self.doubtful)
        )

    def of(self, value: Node) -> Shadow | None:
        if value is self.function.undefined.get(value.bits):
            return self.shadow_from(Unspecified(Cause.CONSTANT, MASK[value.bits]), self.b.line)
        return self.shadows.get(value)

    def shadow_from(self, about: Unspecified, line: str) -> Shadow | None:
        origins = self.function.origins
        number = origins.setdefault((about.cause, about.name, line), len(origins) + 1)
        origin = min(number, MOST_ORIGINS) | FIRM * about.is_firm
        return (
            Shadow(self.b.constant(32, origin << ORIGIN_SHIFT), about.bits) if about.bits else None
        )

    def require(self, value: Node, use: Alert) -> None:
        if (shadow := self.of(value)) and shadow.origin not in self.alerted:
            self.alerted.add(shadow.origin)
            alert(self.b, shadow.origin, Subject(use))

    def branch(self, block: Block) -> None:
        if block.condition is None:
            return
        if block not in self.choices:
            self.require(block.condition, Alert.BRANCH)
        elif shadow := self.of(block.condition):
            b, join = self.b, self.choices[block]
            b.make("set", 0, [b.apply("umax", b.make("get", 32, [], join), shadow.origin)], join)

    def follow(self, node: Node) -> None:
        """Append the node to the present block, among those that deal with its shadows."""
        b = self.b
        if node.op == "unspecified":
            node.forward = b.constant(node.bits, 0)
            shadow = self.shadow_from(node.imm, node.line)
            if shadow and node.args:
                origin = b.select(node.args[0], shadow.origin, b.constant(32, 0))
                shadow = shadow._replace(origin=origin)
            self.shadows[node] = shadow
        elif node.op in ("load", "store", "atomic"):
            self.access(node)
            return
        elif node.op == "check" or (node.op == "note" and not is_mark(node)):
            for arg in node.args:
                self.require(arg, Alert.BRANCH if node.op == "check" else Alert.CALL)
        b.block.add(node)
        is_computed = node.bits and node.op != "unspecified" and node in self.doubtful
        if is_computed and any(shadows := [self.of(arg) for arg in node.args]):
            self.shadows[node] = self.rules.result(node, shadows)

    def access(self, node: Node) -> None:
        b, (address, *values, _) = self.b, node.args
        self.require(address, Alert.ADDRESS)
        shadows = [shadow for value in values if (shadow := self.of(value))]
        if shadows and self.storage_of(node) is Storage.PRINTED:
            self.require(values[0], Alert.PRINT)
        elif shadows:
            shadow = (
                shadows[0] if node.op == "store" else Shadow(self.rules.merged(shadows), MASK[64])
            )
            b.block.add(Node("give_shadow", 0, [self.rules.for_memory(shadow)], None, node.line))
            node.imm = node.imm._replace(mode=node.imm.mode | Mode.HAS_SHADOW)
        b.block.add(node)
        if self.reads_shadow(node):
            taken = b.block.add(Node("take_shadow", 32, [node], None, node.line))
            self.shadows[node] = Shadow(taken, None)
