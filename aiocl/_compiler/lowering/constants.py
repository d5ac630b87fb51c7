"""Constants, and the addresses of variables, as nodes of the graph."""

from aiocl._compiler import ir
from aiocl._compiler.lowering.builder import Builder, container
from aiocl._compiler.lowering.computations import COMPUTATIONS, Scalars, require_supported
from aiocl._compiler.lowering.errors import UnsupportedIR
from aiocl._compiler.lowering.graph import Node, Region
from aiocl._compiler.lowering.regions import region_of
from aiocl._core.bytecode import Storage
from aiocl._model import Scrutiny

LOCAL_SPACE = 3


def number_variables(module: ir.Module) -> dict[ir.Variable, int]:
    """Number the variables that exist once for the whole program.

    In IR, a kernel's `local` variables belong to the module too, but each work-group needs its own.
    An appending variable, such as `llvm.used`, is a list for the linker and not data.
    """
    shared = (v for v in module.variables() if v.space != LOCAL_SPACE and v.linkage != "appending")
    return {variable: number for number, variable in enumerate(shared)}


class Constants:
    """Makes the nodes for one kernel's constants. `builder` must append to its entry block."""

    def __init__(
        self, module: ir.Module, numbers: dict[ir.Variable, int], builder: Builder
    ) -> None:
        self.regions: dict[ir.Variable, Region] = {}
        self._module, self._numbers, self._b = module, numbers, builder
        self._addresses: dict[str, Node] = {}

    def scalars(self, value: ir.Value) -> Scalars:
        b, type_ = self._b, require_supported(value.type)
        if isinstance(value, ir.Number):
            return [b.constant(container(type_.bits), value.bits)]
        if isinstance(value, ir.Global):
            if value.name not in self._addresses:
                self._addresses[value.name] = self._address(value)
            return [self._addresses[value.name]]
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

    def _address(self, value: ir.Global) -> Node:
        symbol = self._module.symbols[value.name]
        if not isinstance(symbol, ir.Variable):
            # This is a function. Only an OpenCL C block (`^{...}`) holds a function's address, and
            # it never uses it, so 0 will do.
            return self._b.constant(64, 0)
        return self._b.make("address", 64, [], self.region(symbol))

    def region(self, symbol: ir.Variable) -> Region:
        if symbol in self.regions:
            return self.regions[symbol]
        storage = Storage.LOCAL if symbol.space == LOCAL_SPACE else Storage.VARIABLE
        type_ = ir.read_type(symbol)
        name = ir.variable_name(ir.Global(type_, symbol.name))
        align = (
            ir.read_contents(symbol).align if self._b.function.scrutiny is Scrutiny.STRICT else 0
        )
        region = region_of(storage, name, type_, align, self._b.function)
        if storage is Storage.VARIABLE:
            region.writable, region.reference = symbol.is_writable, self._numbers[symbol]
        self.regions[symbol] = region
        return region
