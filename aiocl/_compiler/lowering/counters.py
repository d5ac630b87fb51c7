"""The counters of a loop of one block, and how many turns it will take."""

from dataclasses import dataclass

from aiocl._compiler.lowering.algebra import INT32_MAX
from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.comparisons import opposite
from aiocl._compiler.lowering.folding import fold
from aiocl._compiler.lowering.graph import Block, Node, signed

_EXTENSIONS = ("sext", "zext")


@dataclass(frozen=True)
class Counter:
    """A phi that grows by the same `step` in each turn. `following` is its next value."""

    phi: Node
    following: Node
    step: Node


@dataclass(frozen=True)
class Limit:
    """The loop goes on while `test` holds between a counter and `bound`."""

    counter: Counter
    test: str
    bound: Node
    counts_up: bool
    is_ahead: bool
    """Whether the counter is tested after its step."""
    extension: str | None
    """`sext` or `zext`, if the counter is widened before it is compared."""


def is_invariant(node: Node, loop: Block) -> bool:
    return node.op == "const" or node.block is not loop


def next_value(phi: Node) -> Node:
    return phi.args[phi.sources.index(phi.block)]


def first_value(phi: Node) -> Node:
    """The value of a phi in the first turn. The loop must have only one way in."""
    return phi.args[1 - phi.sources.index(phi.block)]


def find_counters(loop: Block) -> dict[Node, Counter]:
    counters = {}
    for phi in loop.phis:
        following = next_value(phi)
        steps = [arg for arg in following.args if arg is not phi]
        if following.op in ("add", "offset") and len(steps) == 1 and is_invariant(steps[0], loop):
            counters[phi] = Counter(phi, following, steps[0])
    return counters


def extended_counter(phi: Node, counters: dict[Node, Counter]) -> Counter | None:
    """The counter of which `phi` is a wider copy.

    The optimiser makes such a copy of an `int` counter that is also used as a `size_t`.
    """
    following = next_value(phi)
    for counter in counters.values():
        if following.op in _EXTENSIONS and following.args[0] is counter.following:
            narrow = dict(zip(counter.phi.sources, counter.phi.args, strict=True))
            pairs = zip(phi.args, phi.sources, strict=True)
            if all(_extends(wide, narrow[source], following.op) for wide, source in pairs):
                return counter
    return None


def _extends(wide: Node, narrow: Node, extension: str) -> bool:
    if narrow.op == "const":
        return wide.op == "const" and wide.imm == fold(extension, 64, [narrow])
    return wide.op == extension and wide.args[0] is narrow


def find_limit(loop: Block, counters: dict[Node, Counter]) -> Limit | None:
    condition = loop.condition
    negated = opposite(condition.op, condition.args) if condition else None
    if condition is None or negated is None or condition.op.startswith("f"):
        return None
    test, (left, right) = (condition.op, condition.args) if loop.successors[0] is loop else negated
    value, bound = (left, right) if is_invariant(right, loop) else (right, left)
    narrow = value.args[0] if value.op in _EXTENSIONS else value
    for counter in counters.values():
        if narrow in (counter.phi, counter.following) and counter.step.op == "const":
            step = signed(counter.step.imm, counter.step.bits)
            fits = test == "ne" or (test != "eq" and (step > 0) == (value is left))
            if fits and 0 < abs(step) <= INT32_MAX and is_invariant(bound, loop):
                extension = None if narrow is value else value.op
                return Limit(counter, test, bound, step > 0, narrow is counter.following, extension)
    return None


def count_turns(b: Builder, limit: Limit) -> Node:
    """Make the nodes that compute a loop's number of turns, as a 32-bit value.

    The value is 0, for unknown, if the number does not fit, or if the counter would wrap around or
    step over its bound.
    """
    counter, bound = limit.counter, limit.bound
    step = signed(counter.step.imm, counter.step.bits)

    def extend(value: Node) -> Node:
        return b.make(limit.extension, 64, [value]) if limit.extension else value

    def in_order(value: Node) -> tuple[Node, Node]:
        return (value, bound) if limit.counts_up else (bound, value)

    start = b.apply("add", first_value(counter.phi), step * limit.is_ahead)
    low, high = in_order(extend(start))
    distance = b.apply("sub", high, low)
    # Turns after the first: one for each value from `start` on that passes the test.
    if limit.test.endswith("lt") and abs(step) > 1:
        distance = b.apply("add", distance, abs(step) - 1)
    further = distance if abs(step) == 1 else b.apply("udiv", distance, abs(step))
    further = b.apply("add", further, int(limit.test.endswith("le")))
    further = b.select(b.apply(limit.test, low, high), further, b.constant(bound.bits, 0))
    is_right = b.apply("ult", further, INT32_MAX // abs(step))
    if abs(step) > 1 or limit.extension or limit.test.endswith("le"):
        travelled = b.apply("mul", further, step)
        last = extend(b.apply("add", start, b.resize(travelled, bound.bits, start.bits)))
        stops = b.apply("xor", b.apply(limit.test, *in_order(last)), 1)
        is_unwrapped = b.apply("eq", last, b.apply("add", extend(start), travelled))
        is_right = b.apply("and", is_right, b.apply("and", stops, is_unwrapped))
    turns = b.apply("add", b.resize(further, bound.bits, 32), 1)
    return b.select(is_right, turns, b.constant(32, 0))
