"""Works out the bytes that a program's variables start with.

An initialiser may depend on the addresses of variables, which are known only when the program is
loaded. So `lay_out_variables` keeps each such part as a formula, and `initial_bytes` evaluates it.
"""

from collections.abc import Iterator, Sequence

from aiocl._compiler import ir
from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.code import Formula, Variable
from aiocl._compiler.lowering.constants import Constants
from aiocl._compiler.lowering.errors import UnsupportedIR
from aiocl._compiler.lowering.folding import fold
from aiocl._compiler.lowering.graph import Block, Function, Node
from aiocl._core.bytecode import Storage

_MOST_ZEROS_STORED = 64


def lay_out_variables(module: ir.Module, numbers: dict[ir.Variable, int]) -> Iterator[Variable]:
    # The nodes only serve to make formulas, so they go into a function that is thrown away.
    constants = Constants(module, numbers, Builder(Function("", "", module.checkpoint), Block()))

    for variable in numbers:
        type_, initialiser, align, *_ = ir.read_contents(variable)
        known: list[tuple[int, bytearray]] = []
        computed: list[tuple[int, int, Formula]] = []
        for at, part in _parts(initialiser, 0, module) if initialiser else ():
            if isinstance(part, bytes):
                _add_bytes(known, at, part)
                continue
            for (offset, bits), node in zip(part.type.leaves, constants.scalars(part), strict=True):
                computed.append((at + offset, (bits + 7) // 8, _formula(node)))
        yield Variable(
            variable.name,
            type_.size,
            align or type_.align,
            variable.is_writable,
            tuple((at, bytes(data)) for at, data in known),
            tuple(computed),
        )


def _add_bytes(stretches: list[tuple[int, bytearray]], at: int, part: bytes) -> None:
    """Extend the last stretch, or start another if many zeros lie between."""
    if not stretches or at - stretches[-1][0] - len(stretches[-1][1]) > _MOST_ZEROS_STORED:
        stretches.append((at, bytearray()))
    start, data = stretches[-1]
    data += bytes(at - start - len(data)) + part


def _parts(value: ir.Value, at: int, module: ir.Module) -> Iterator[tuple[int, bytes | ir.Value]]:
    """Each part of a constant that is not blank, with its offset: as bytes, if those are known."""
    if isinstance(value, ir.Number):
        yield at, value.bits.to_bytes((value.type.bits + 7) // 8, "little")
    elif isinstance(value, ir.String):
        yield at, value.data
    elif isinstance(value, ir.Aggregate):
        module.checkpoint()
        for index, member in enumerate(value.members):
            yield from _parts(member, at + value.type.member(index)[0], module)
    elif not isinstance(value, ir.Blank):
        yield at, value


def _formula(node: Node) -> Formula:
    if node.op == "const":
        return "const", node.bits, node.imm
    if node.op != "address":
        return node.op, node.bits, *map(_formula, node.args)
    if node.imm.storage == Storage.LOCAL:  # Clang refuses this in the source
        raise UnsupportedIR("a variable cannot start with the address of local memory")
    return "address", 64, node.imm.reference


def initial_bytes(variable: Variable, addresses: Sequence[int]) -> Iterator[tuple[int, bytes]]:
    """The offsets and bytes to write, in this order, into zeroed memory for `variable`."""
    yield from variable.known
    for offset, size, formula in variable.computed:
        yield offset, _evaluate(formula, addresses).imm.to_bytes(size, "little")


def _evaluate(formula: Formula, addresses: Sequence[int]) -> Node:
    op, bits, *operands = formula
    if op in ("const", "address"):
        return Node("const", bits, [], operands[0] if op == "const" else addresses[operands[0]])
    args = [_evaluate(operand, addresses) for operand in operands]
    if op == "select":
        return args[1] if args[0].imm else args[2]
    return Node("const", bits, [], fold(op, bits, args))
