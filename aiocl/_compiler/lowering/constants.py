"""Constants and the addresses of variables as nodes of the graph, and variables' first contents."""

from aiocl._compiler import ir
from aiocl._compiler.lowering.builder import Builder, container
from aiocl._compiler.lowering.code import Formula, Variable
from aiocl._compiler.lowering.computations import COMPUTATIONS, Scalars, require_supported
from aiocl._compiler.lowering.errors import LoweringError, UnsupportedIR
from aiocl._compiler.lowering.graph import Block, Function, Node, Region
from aiocl._core.bytecode import Storage, tagged_start

LOCAL_SPACE = 3


class ProgramVariables:
    """The variables of a module, which in IR include those that a kernel declares `local`.

    Most of the others exist once. But a constant may hold the address of a local variable, as Clang
    makes one of `local int *both[] = {a, b}`. That address differs from kernel to kernel, so each
    kernel gets its own copy of such a constant.
    """

    def __init__(self, module: ir.Module) -> None:
        # An appending variable, such as `llvm.used`, is a list for the linker and not data.
        self.symbols = {v.name: v for v in module.variables() if v.linkage != "appending"}
        self.laid_out: dict[int, Variable] = {}
        self._numbers: dict[tuple[str, str], int] = {}
        self.per_kernel = self._find_per_kernel()
        shared = Constants(self, Builder(Function("", "", module.checkpoint), Block()))
        for name, variable in self.symbols.items():
            if name not in self.per_kernel:
                shared.lay_out(variable)

    def _find_per_kernel(self) -> set[str]:
        users: dict[str, list[str]] = {}
        for variable in self.symbols.values():
            for name in variable.uses:
                users.setdefault(name, []).append(variable.name)
        pending = [name for name, variable in self.symbols.items() if variable.space == LOCAL_SPACE]
        found = set(pending)
        while pending:
            new = set(users.get(pending.pop(), ())) - found
            found |= new
            pending += new
        return found

    def number(self, name: str, kernel: str) -> int:
        key = name, kernel if name in self.per_kernel else ""
        return self._numbers.setdefault(key, len(self._numbers))


class Constants:
    """Makes the nodes for one kernel's constants. `builder` must append to its entry block."""

    def __init__(self, variables: ProgramVariables, builder: Builder) -> None:
        self._variables, self._b = variables, builder
        self._addresses: dict[str, Node] = {}

    def scalars(self, value: ir.Value) -> Scalars:
        b, type_ = self._b, require_supported(value.type)
        if isinstance(value, ir.Number):
            return [b.constant(container(type_.bits), value.bits)]
        if isinstance(value, ir.Global):
            return [self._address(value.name)]
        if isinstance(value, ir.Blank):
            if value.is_undefined:
                return [b.function.undefined[container(bits)] for _, bits in type_.leaves]
            return [b.constant(container(bits), 0) for _, bits in type_.leaves]
        if isinstance(value, ir.String):
            return [b.constant(32, byte) for byte in value.data]
        if isinstance(value, ir.Aggregate):
            return [node for member in value.members for node in self.scalars(member)]
        if isinstance(value, ir.Expression):
            operation = value.operation
            operands = map(self.scalars, operation.operands)
            return COMPUTATIONS[operation.opcode](b, operation, *operands)
        raise UnsupportedIR("the address of a label is not supported")

    def _address(self, name: str) -> Node:
        variable = self._variables.symbols.get(name)
        if variable is None:  # a function: a block holds its address, and never uses it
            return self._b.constant(64, 0)
        if name not in self._addresses:
            region = Region(Storage.LOCAL, _source_name(name))
            self._addresses[name] = self._b.make("address", 64, [], region)
            if variable.space == LOCAL_SPACE:
                region.size = ir.read_type(variable).size
            else:
                region.storage, region.size = Storage.VARIABLE, ir.read_type(variable).size
                region.writable = variable.is_writable
                region.reference = self._variables.number(name, self._b.function.name)
                if name in self._variables.per_kernel:
                    self.lay_out(variable)
        return self._addresses[name]

    def lay_out(self, variable: ir.Variable) -> None:
        """Work out the bytes that a variable starts with."""
        kernel = self._b.function.name
        if kernel and variable.is_writable:
            raise LoweringError(
                f"'{_source_name(variable.name)}' is shared by all work-groups, so it cannot start"
                " with the address of a local variable"
            )
        number = self._variables.number(variable.name, kernel)
        type_, initialiser, align, *_ = ir.read_contents(variable)
        data = bytearray()
        computed: list[tuple[int, int, Formula]] = []
        if initialiser is not None:
            self._store(initialiser, 0, data, computed)
        self._variables.laid_out[number] = Variable(
            variable.name,
            type_.size,
            align or type_.align,
            variable.is_writable,
            bytes(data),
            tuple(computed),
        )

    def _store(
        self, value: ir.Value, at: int, data: bytearray, computed: list[tuple[int, int, Formula]]
    ) -> None:
        type_ = value.type
        if isinstance(value, ir.Number):
            data += bytes(at - len(data)) + value.bits.to_bytes((type_.bits + 7) // 8, "little")
        elif isinstance(value, ir.String):
            data += bytes(at - len(data)) + value.data
        elif isinstance(value, ir.Aggregate):
            self._b.function.checkpoint()
            for index, member in enumerate(value.members):
                self._store(member, at + type_.member(index)[0], data, computed)
        elif not isinstance(value, ir.Blank):
            for (offset, bits), node in zip(type_.leaves, self.scalars(value), strict=True):
                computed.append((at + offset, (bits + 7) // 8, self._formula(node)))

    def _formula(self, node: Node) -> Formula:
        if node.op == "const":
            return "const", node.bits, node.imm
        if node.op != "address":
            return node.op, node.bits, *map(self._formula, node.args)
        if node.imm.storage == Storage.LOCAL:
            return "const", 64, tagged_start(self._b.function.region_number(node.imm))
        return "address", 64, node.imm.reference


def _source_name(name: str) -> str:
    """Clang calls a function's variable FUNCTION.NAME, and LLVM adds a number if that is taken."""
    words = [word for word in name.split(".") if word and not word.isdigit()]
    return words[-1] if words else name
