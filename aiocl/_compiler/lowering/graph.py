"""A kernel as a graph of scalar operations in SSA form, which the passes share.

A `Function` has `Block`s, which have `Node`s. A node is both an operation and the value that it
makes, so its arguments are other nodes. Constants are nodes that belong to no block.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiocl._compiler.lowering.code import Grouping, PrintArgument
from aiocl._core.bytecode import Cause, Storage
from aiocl._model import Scrutiny

MASK = {0: 0, 32: (1 << 32) - 1, 64: (1 << 64) - 1}
EFFECTS = frozenset(
    {"store", "atomic", "barrier", "fence", "check", "note", "alert", "give_shadow"}
    | {"sub_group_barrier", "sub_group_part"}
)
ACROSS_LANES = frozenset({"exchange", "combine"})
"""The operations whose result depends on the other active lanes of the sub-group."""
OBSERVERS = frozenset({"keep", "tap", "declare"})
"""The operations that only tell a tool something. They must not change what the checks find."""
PINNED = EFFECTS | ACROSS_LANES | OBSERVERS
PINNED |= {"load", "take_shadow", "phi", "alias", "kept"}
"""The operations that must stay in their block. Any other node is *pure*: a function of its
arguments alone, which may be moved, or merged with an equal one.
"""


class Node:
    """One value of 32 or 64 bits, or an effect, which has 0 `bits`.

    `op` is an operation of the instruction table without its width, or one of the few that only the
    passes use. `imm` is whatever else the operation needs, such as a constant's value. `line` is
    the IR's reference to a source line. A pass replaces a node by setting its `forward`.
    """

    __slots__ = (
        *("args", "bits", "block", "forward", "imm", "limit", "line", "op", "order", "sources"),
        *("uses", "varying"),
    )
    block: "Block"
    sources: list["Block"]
    """Of a phi: the block at whose end each argument is copied."""
    limit: int
    """An upper bound on the value, taken as unsigned. `rebuild` sets it."""
    order: float
    """Its position in the source's order, which the scheduler keeps where it can."""
    uses: int

    def __init__(
        self, op: str, bits: int, args: list["Node"], imm: Any = None, line: str = ""
    ) -> None:
        self.op = op
        self.bits = bits
        self.args = args
        self.imm = imm
        self.line = line
        self.varying = False
        self.forward: Node | None = None


def resolved(node: Node) -> Node:
    """What `node` has been replaced by, or `node` itself."""
    final = node
    while final.forward is not None:
        final = final.forward
    while node.forward is not None:
        node.forward, node = final, node.forward
    return final


def signed(value: int, bits: int) -> int:
    """The low `bits` of `value`, read as a two's complement number."""
    return (value & ((1 << bits) - 1)) - (value >> (bits - 1) & 1) * (1 << bits)


class Access(NamedTuple):
    """The `imm` of a load, store or atomic, whose arguments are the address, then the values."""

    size: int
    space: int
    """At first LLVM's address space. Once `provenance` has found the regions, it is 0 if the access
    may be to private memory, 3 if it may be to local memory, and otherwise 1.
    """
    volatile: bool = False
    atomic: bool = False
    operation: str = ""
    is_checked: bool = False
    """Whether the checks must see it even if nothing uses its value. Only they need the rest."""
    align: int = 1
    """What the source promises of the address."""
    type: int = 0
    """An index into `ACCESS_TYPES`."""
    mode: int = 0
    """Those flags of `Mode` that are for the checks."""
    is_float: bool = False
    """Only the tools for debugging need this and the rest."""
    is_implicit: bool = False
    """Whether it only zeroes a new variable."""
    continues: bool = False
    """Whether it is a later piece of a store in the source."""

    @property
    def is_kept(self) -> bool:
        return self.volatile or self.is_checked

    def at(self, offset: int) -> "Access":
        """The same for one part of a value. The first part answers for the alignment of all."""
        return self._replace(align=1) if offset and self.align > 1 else self


class Subject(NamedTuple):
    """What a trap or an alert is about."""

    kind: int
    """A `FaultKind` or an `Alert`."""
    name: str = ""
    """Of the variable, if there is one."""
    length: int = 0
    """Of the array, if it is known."""


class Unspecified(NamedTuple):
    """The `imm` of an `unspecified` node, which is a zero that the kernel must not rely on.

    If the node has an argument, that holds only in the lanes where the argument is 1.
    """

    cause: Cause
    bits: int
    """A mask of the bits that are unspecified."""
    name: str = ""
    is_firm: bool = True
    """False if those bits may be padding."""


class Combining(NamedTuple):
    """The `imm` of a `combine`, whose arguments are the values and the size of a cluster."""

    operation: str
    width: int
    extent: str
    """One of `EXTENTS`."""


class Loop:
    """A natural loop with one way in and one way back. The function itself is the outermost."""

    preheader: "Block"
    latch: "Block"

    def __init__(self, header: "Block", parent: "Loop | None" = None) -> None:
        self.header = header
        self.parent = parent
        self.exits: list[Block] = []
        """Blocks of the loop that do nothing but jump out of it."""
        self.divergent = False
        """Whether lanes may leave it in different turns."""
        self.polls = False
        """Whether it reads what another work-item may be about to write."""
        self.competes = False
        """Whether it polls with an atomic in which only one lane at a time may succeed."""

    def contains(self, block: "Block") -> bool:
        return self.parent is None or self.header.index <= block.index <= self.latch.index


class Block:
    """A basic block.

    It ends in a jump if it has one successor, in a branch on `condition` if it has two, and in a
    trap or a return if it has none.
    """

    loop: Loop
    dominator: "Block"
    far_dominator: "Block"
    """A dominator further up, so that a climb of the tree of dominators takes few steps."""

    def __init__(self, line: str = "") -> None:
        self.phis: list[Node] = []
        self.nodes: list[Node] = []
        self.condition: Node | None = None
        self.successors: list[Block] = []
        self.predecessors: list[Block] = []
        self.trap: Subject | None = None
        self.line = line
        self.index = -1
        self.depth = 0

    def add(self, node: Node) -> Node:
        node.block = self
        self.nodes.append(node)
        return node

    def add_phi(self, bits: int, args: list[Node], sources: list["Block"]) -> Node:
        phi = Node("phi", bits, args, None, self.line)
        phi.block, phi.sources = self, sources
        self.phis.append(phi)
        return phi


@dataclass(eq=False)
class Region:
    """A range of memory against which accesses are checked: an argument, or a variable."""

    storage: Storage
    name: str
    size: int = 0
    writable: bool = True
    reference: int = 0
    """For a variable, its number. For a buffer, its offset in the block of arguments."""
    unit: int = 0
    """For private memory, the widest access to it. Lanes are interleaved in pieces of this size."""
    element: int = 0
    """For an array, the size of its innermost elements."""
    pattern: bytes = b""
    """In a checked kernel, a `Byte` for each byte of an element. Empty if all are members."""
    align: int = 0
    """The most alignment that an access may assume of its start, or 0 for any."""
    line: str = ""
    """In a checked kernel, where a private variable is declared, if that is known."""


@dataclass
class Function:
    name: str
    line: str
    checkpoint: Callable[[], None]
    scrutiny: Scrutiny = Scrutiny.PLAIN
    blocks: list[Block] = field(default_factory=list)
    parameters: list[tuple[int, int, Region | None]] = field(default_factory=list)
    argument_bytes: int = 0
    descriptions: dict[Region, int] = field(default_factory=dict)
    """For each image, where in the block of arguments its `ImageDescription` is."""
    prints: list[tuple[PrintArgument, ...]] = field(default_factory=list)
    grouping: Grouping = Grouping.UNSEEN
    cooperates: bool = False
    """Whether a group's work-items may wait for each other, or share local memory."""
    splits_groups: bool = False
    uses_sub_groups: bool = False
    flushes_denormals: bool = False
    named_members: set[tuple[str, int]] = field(default_factory=set)
    """The members of structs that a checked kernel uses by their names."""
    regions: dict[Region, int] = field(default_factory=dict)
    origins: dict[tuple[Cause, str, str], int] = field(default_factory=dict)
    """The number of each source of unspecified values, by its cause, name and line."""
    undefined: dict[int, Node] = field(
        default_factory=lambda: {bits: Node("const", bits, [], 0) for bits in (32, 64)}
    )
    """By width, the value of LLVM's `undef` and `poison`: a zero that need not be stored."""
    _constants: dict[tuple[int, int], Node] = field(default_factory=dict)

    def constant(self, bits: int, value: int) -> Node:
        key = bits, value & MASK[bits]
        node = self._constants.get(key)
        if node is None:
            node = self._constants[key] = Node("const", bits, [], key[1])
        return node

    def region_number(self, region: Region) -> int:
        return self.regions.setdefault(region, len(self.regions))

    def nodes(self) -> Iterator[Node]:
        for block in self.blocks:
            self.checkpoint()
            yield from block.phis
            yield from block.nodes

    def apply_replacements(self) -> None:
        """Drop the nodes that have a `forward`, and point their users to it."""
        for block in self.blocks:
            block.phis = [phi for phi in block.phis if phi.forward is None]
            block.nodes = [node for node in block.nodes if node.forward is None]
            if block.condition is not None:
                block.condition = resolved(block.condition)
        for node in self.nodes():
            for arg in node.args:
                if arg.forward is not None:
                    node.args = [resolved(arg) for arg in node.args]
                    break

    def conditions(self) -> list[Node]:
        return [block.condition for block in self.blocks if block.condition is not None]

    def needed_nodes(self) -> set[Node]:
        """Those that would be alive without the observers."""
        return with_sources([*self.conditions(), *filter(_acts, self.nodes())])

    def remove_dead_nodes(self) -> None:
        live = with_sources([*self.conditions(), *filter(has_effect, self.nodes())])
        for block in self.blocks:
            block.phis = [phi for phi in block.phis if phi in live]
            block.nodes = [node for node in block.nodes if node in live]


def with_sources(values: Iterable[Node]) -> set[Node]:
    """The values, and all that they are computed from."""
    pending = list(values)
    found = set(pending)
    while pending:
        for arg in pending.pop().args:
            if arg not in found:
                found.add(arg)
                pending.append(arg)
    return found


def is_atomic_read(node: Node) -> bool:
    return node.op == "atomic" or (node.op == "load" and node.imm.atomic)


def has_effect(node: Node) -> bool:
    return node.op in OBSERVERS or _acts(node)


def _acts(node: Node) -> bool:
    return node.op in EFFECTS or (node.op == "load" and node.imm.is_kept)
