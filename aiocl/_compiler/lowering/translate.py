"""Turns a kernel's instructions into the graph, with vectors and structs split into scalars."""

from collections import defaultdict
from collections.abc import Callable

from aiocl._compiler import ir
from aiocl._compiler.lowering.builder import Builder, container
from aiocl._compiler.lowering.calls import HINTS, Argument, Calls
from aiocl._compiler.lowering.cfg import reverse_postorder
from aiocl._compiler.lowering.computations import COMPUTATIONS, Scalars, require_supported
from aiocl._compiler.lowering.constants import Constants
from aiocl._compiler.lowering.errors import UnsupportedIR
from aiocl._compiler.lowering.graph import EFFECTS, Access, Block, Function, Node, Subject
from aiocl._compiler.lowering.keeping import Keeping
from aiocl._compiler.lowering.parameters import read_parameters
from aiocl._compiler.lowering.regions import find_named_members, region_of
from aiocl._compiler.lowering.taps import MARKS, tap_mark, tap_result, tap_stores
from aiocl._compiler.lowering.undefined import Types, mark_undefined
from aiocl._core.bytecode import ATOMICS, FaultKind, Storage
from aiocl._model import Form, Taps


class KernelIR:
    """A kernel in its module. Each variant of its bytecode translates it afresh."""

    def __init__(
        self,
        kernel: ir.Function,
        variables: dict[ir.Variable, int],
        places: ir.Places,
        form: Form,
    ) -> None:
        self.function, self.variables, self.places = kernel, variables, places
        self.form = form
        self.body = ir.Body(kernel, most_remembered=4096)  # a second variant then parses nothing
        self.blocks = self.body.blocks()

    def successors(self, label: str) -> list[str]:
        operands = self.body[self.blocks[label][-1]].operation.operands
        return [_name(operand) for operand in operands if operand.type is ir.LABEL]


def translate(kernel: KernelIR, keeping: Keeping) -> Function:
    return _Translator(kernel, keeping).run()


class _Translator:
    def __init__(self, kernel: KernelIR, keeping: Keeping) -> None:
        self.kernel, self.keeping, source = kernel, keeping, kernel.function
        line = source.attachments.get("dbg", "")
        self.function = Function(source.name, line, source.module.checkpoint, kernel.form.scrutiny)
        self.function.flushes_denormals = ir.flushes_denormals(source)
        if kernel.form.scrutiny and source.module.structs:
            self.function.named_members = find_named_members(kernel.body)
        self.b = Builder(self.function, Block())
        self.function.blocks.append(self.b.block)
        self.constants = Constants(
            source.module, kernel.variables, Builder(self.function, self.b.block)
        )
        self.calls = Calls(self.b, kernel.places)
        self.types = Types(source.module)
        self.attachments: ir.Attachments = {}
        """Those of the instruction that is being translated."""
        self.values: dict[str, Scalars] = {}
        self._last_vector: tuple[Node, ir.Type, Scalars] | None = None
        self._undeclared = _variables_by_location(kernel)
        self.starts: dict[str, Block] = {}
        self.phis: list[tuple[Scalars, ir.Operation]] = []
        self.handlers: dict[str, Callable[[ir.Operation], Scalars | None]] = {
            **dict.fromkeys(("atomicrmw", "cmpxchg"), self._atomic),
            "load": self._load,
            "store": self._store,
            "call": self._call,
            "fence": self._fence,
            "phi": self._phi,
            "br": self._branch,
            "switch": self._switch,
            "ret": lambda operation: None,
            "unreachable": self._unreachable,
        }

    def run(self) -> Function:
        b, kernel = self.b, self.kernel
        b.line = self.function.line
        self.values = read_parameters(b, kernel.function)
        # In this order every value is made before it is used, except by a phi.
        labels = reverse_postorder(next(iter(kernel.blocks)), kernel.successors)
        self.starts = {label: Block() for label in labels}
        b.block.successors = [self.starts[labels[0]]]
        pieces: dict[str, list[Block]] = {}
        for label in labels:
            first = len(self.function.blocks)
            b.block = self.starts[label]
            self.function.blocks.append(b.block)
            for count, position in enumerate(kernel.blocks[label]):
                if not count % 256:
                    self.function.checkpoint()
                self._instruction(*kernel.body[position])
            pieces[label] = self.function.blocks[first:]
        self._complete_phis(pieces)
        if self.keeping.is_wanted:
            self._declare_shared_variables()
        if kernel.form.taps & Taps.STORES:
            tap_stores(self.function)
        return self.function

    def _declare_shared_variables(self) -> None:
        # A tool can ask about any variable of the program. The kernel need not name it, since it
        # may reach it through a pointer, or Clang may have put its value in its place.
        others = self.kernel.variables if self.kernel.form.taps & Taps.VARIABLES else ()
        for variable in dict.fromkeys([*self.constants.regions, *others]):
            if description := ir.read_attachments(variable).get("dbg"):
                region = self.constants.region(variable)
                self.keeping.declare(region, description)
                if region.storage is Storage.VARIABLE:
                    self.function.region_number(region)

    def _scalars(self, value: ir.Value) -> Scalars:
        return self.values[value.name] if type(value) is ir.Local else self.constants.scalars(value)

    def _instruction(self, name: str, operation: ir.Operation, attachments: ir.Attachments) -> None:
        b, opcode, location = self.b, operation.opcode, attachments.get("dbg")
        if location and location != b.line and self.kernel.places.find(location):
            b.line = location
        self.attachments = attachments
        for address in self._undeclared.pop(location, ()) if self._undeclared else ():
            # A report shows all the variables of its own line, so none may keep an old value.
            if (known := self.values.get(address)) and known[0].op == "address":
                b.make("declare", 0, [], known[0].imm)
        block, nodes, blocks = b.block, len(b.block.nodes), len(self.function.blocks)
        if compute := COMPUTATIONS.get(opcode):
            operands = list(map(self._scalars, operation.operands))
            self.values[name] = compute(b, operation, *operands)
            if self.function.scrutiny:
                self.values[name] = mark_undefined(b, operation, operands, self.values[name])
        elif opcode == "alloca":
            self.values[name] = self._alloca(name, operation)
        elif opcode not in self.handlers:
            raise UnsupportedIR(f"the instruction '{opcode}' is not supported")
        elif (result := self.handlers[opcode](operation)) is not None:
            self.values[name] = result
        if self.keeping.is_wanted and opcode in ("store", "call"):
            in_loop = [node for added in self.function.blocks[blocks:] for node in added.nodes]
            _describe_stores(block.nodes[nodes:], in_loop, "annotation" in attachments)

    def _phi(self, operation: ir.Operation) -> Scalars:
        self.b.block.line = self.b.line
        leaves = require_supported(operation.type).leaves
        phis = [self.b.block.add_phi(container(bits), [], []) for _, bits in leaves]
        if phis:
            self.phis.append((phis, operation))
        return phis

    def _complete_phis(self, pieces: dict[str, list[Block]]) -> None:
        """Fill in the arguments of the phis, once every block is translated.

        `pieces` has the blocks of the graph that each reachable block of the IR has become.
        """
        for phis, operation in self.phis:
            # A switch with several cases for one block has an equal edge for each.
            edges = zip(map(_name, operation.operands[1::2]), operation.operands[::2], strict=True)
            for label, value in dict(edges).items():
                nodes = self._scalars(value) if label in pieces else []
                for source in pieces.get(label, ()):
                    if phis[0].block in source.successors:
                        for phi, node in zip(phis, nodes, strict=True):
                            phi.args.append(node)
                            phi.sources.append(source)

    def _alloca(self, name: str, operation: ir.Operation) -> Scalars:
        variable = ir.variable_name(ir.Local(operation.type, name))
        region = region_of(
            Storage.PRIVATE, variable, operation.type, _align(operation), self.function
        )
        for [count] in map(self._scalars, operation.operands):
            if count.op != "const":
                raise UnsupportedIR("an array's length must be known when the program is built")
            region.size *= count.imm
        return [self.b.make("address", 64, [], region)]

    def _load(self, operation: ir.Operation) -> Scalars:
        b, type_ = self.b, require_supported(operation.type)
        [pointer], access = self._scalars(operation.operands[0]), self._access(operation, type_)
        loads = self._move_words(pointer, type_, [], access) if self._in_words(type_) else None
        loads = loads or [b.load(b.offset(pointer, at), n, access.at(at)) for at, n in type_.leaves]
        if type_.element and not access.volatile:
            self._last_vector = pointer, type_, loads
        return loads

    def _store(self, operation: ir.Operation) -> None:
        b, type_, undefined = self.b, operation.operands[0].type, self.function.undefined
        values, [pointer] = map(self._scalars, operation.operands)
        access, unchanged = self._access(operation, type_), self._still_at(pointer, type_)
        # A float3 is stored as a float4 whose last component is undefined. A checked kernel stores
        # a zero there, as a device may, so that this padding counts as specified from then on.
        is_checked = self.function.scrutiny
        if is_checked and type_.count == 4 and values[3] is undefined[values[3].bits]:
            values = [*values[:3], b.constant(values[3].bits, 0)]
        stores = [
            (at, bits, value)
            for (at, bits), value in zip(type_.leaves, values, strict=True)
            if (is_checked or value is not undefined[value.bits]) and unchanged.get(at) is not value
        ]
        if self._in_words(type_) and len(stores) == len(values):
            self._move_words(pointer, type_, values, access)
            return
        for at, bits, value in stores:
            b.store(b.offset(pointer, at), value, bits, access.at(at))
        if unchanged and is_checked:  # The source has no such read, but its alignment matters.
            for load in unchanged.values():
                load.imm = load.imm._replace(is_checked=False)
            if stores and stores[0][0]:
                b.load(pointer, type_.bits, access)
        if "seq_cst" in operation.suffix:
            self._fence(operation)

    def _access(self, operation: ir.Operation, type_: ir.Type) -> Access:
        """Describe a load or store of `type_`. The builder fills in each scalar's size."""
        if type_.element and type_.bits % 8:
            raise UnsupportedIR("vectors of single bits cannot be kept in memory")
        flags = operation.flags
        access = Access(
            0,
            operation.operands[-1].type.space,
            "volatile" in flags,
            "atomic" in flags,
            is_float=type_.is_float,
        )
        if not self.function.scrutiny:
            return access
        align = _align(operation)
        return access._replace(is_checked=True, align=align, type=self.types.of(self.attachments))

    def _in_words(self, type_: ir.Type) -> bool:
        # A checked kernel reads only the components that it uses, as the others may not be its own.
        return _fills_words(type_) and not self.function.scrutiny

    def _move_words(
        self, pointer: Node, type_: ir.Type, values: Scalars, access: Access
    ) -> Scalars | None:
        """Store `values`, or load if there are none, in words of 32 bits.

        A vector of bytes or shorts takes fewer accesses that way, and a uchar4 just one.
        """
        b, places = self.b, [self.b.offset(pointer, at) for at in range(0, type_.size, 4)]
        if not values:
            words = [(b.load(place, 32, access), 32) for place in places]
            return b.regroup(words, [type_.bits] * type_.count)
        joined = b.regroup([(value, type_.bits) for value in values], [32] * len(places))
        for place, word in zip(places, joined, strict=True):
            b.store(place, word, 32, access)
        return None

    def _still_at(self, pointer: Node, type_: ir.Type) -> dict[int, Node]:
        """The components just loaded from `pointer`, by offset, if memory still holds them.

        For `p->x = a` Clang loads the whole vector, changes one component and stores it all.
        Storing the others again would race with a work-item that writes one of them.
        """
        last, self._last_vector = self._last_vector, None
        if last is None or last[0] is not pointer or last[1].leaves != type_.leaves:
            return {}
        for node in reversed(self.b.block.nodes):
            if node is last[2][0]:
                return {at: load for (at, _), load in zip(type_.leaves, last[2], strict=True)}
            if node.op in EFFECTS:
                break
        return {}

    def _atomic(self, operation: ir.Operation) -> Scalars:
        name = "cmpxchg" if operation.opcode == "cmpxchg" else operation.flags[-1]
        space, type_ = operation.operands[0].type.space, operation.operands[1].type
        if name not in ATOMICS or type_.bits < 32:
            raise UnsupportedIR(f"the atomic '{name}' on {type_.bits} bits is not supported")
        pointer, *values = (nodes[0] for nodes in map(self._scalars, operation.operands))
        values.reverse()  # the interpreter's compare-and-swap takes the new value first
        access = Access(type_.size, space, atomic=True, operation=name)
        old = self.b.make("atomic", type_.bits, [pointer, *values], access)
        return [old, self.b.apply("eq", old, values[1])] if name == "cmpxchg" else [old]

    def _fence(self, operation: ir.Operation) -> None:
        self.b.make("fence", 0, [])

    def _call(self, operation: ir.Operation) -> Scalars:
        name, values = operation.callee, operation.operands[1:]
        if not name:
            raise UnsupportedIR("inline assembly and calls through pointers are not supported")
        if name.startswith(HINTS):
            return [self.b.constant(64, 0)]
        aligns = [
            int(str(attributes.get("align", 1)))
            for value, attributes in zip(values, operation.argument_attributes, strict=False)
            if value.type.kind is ir.Kind.POINTER
        ]
        args = [(value.type, self._scalars(value)) for value in values]
        if name in MARKS or name in (ir.RESULT, ir.VARIABLE):
            self._observe(name, args)
            return []
        result = require_supported(operation.type)
        if name in (ir.INDEX, "llvm.ubsantrap"):
            array = ir.array_of(self.kernel.function.module, self.attachments)
            return self.calls.check_index(*array, [nodes[0] for _, nodes in args])
        return self.calls.expand(name, result, args, min(aligns, default=1))

    def _observe(self, mark: str, args: list[Argument]) -> None:
        if mark in MARKS:
            tap_mark(self.b, mark, args)
        elif mark == ir.RESULT:
            operation = ir.operation_of(self.kernel.function.module, self.attachments)
            tap_result(self.b, self.keeping, operation, args)
        elif (address := args[0][1][0]).op == "address":
            self.keeping.declare(address.imm, self.attachments[ir.DESCRIPTION], self.b.line)

    def _unreachable(self, operation: ir.Operation) -> None:
        if not self.b.block.trap:
            self.b.block.trap, self.b.block.line = Subject(FaultKind.UNREACHABLE), self.b.line

    def _start_of(self, label: ir.Value) -> Block:
        return self.starts[_name(label)]

    def _branch(self, operation: ir.Operation) -> None:
        first, *labels = operation.operands
        if labels:
            self.b.branch(self._scalars(first)[0], *map(self._start_of, labels))
        else:
            self.b.block.line, self.b.block.successors = self.b.line, [self._start_of(first)]

    def _switch(self, operation: ir.Operation) -> None:
        numbers = [self._scalars(value)[0] for value in operation.operands[::2]]
        default, *targets = map(self._start_of, operation.operands[1::2])
        cases = [(number.imm, target) for number, target in zip(numbers[1:], targets, strict=True)]
        self._search(numbers[0], sorted(cases, key=lambda case: case[0]), default)

    def _search(self, value: Node, cases: list[tuple[int, Block]], default: Block) -> None:
        """Branch to the case that matches, by a binary search of the sorted `cases`."""
        b = self.b
        if len(cases) > 3:
            half, below, above = len(cases) // 2, b.new_block(), b.new_block()
            b.branch(b.apply("ult", value, cases[half][0]), below, above)
            for b.block, part in ((below, cases[:half]), (above, cases[half:])):
                self._search(value, part, default)
            return
        for constant, target in cases:
            rest = b.new_block()
            b.branch(b.apply("eq", value, constant), target, rest)
            b.block = rest
        b.block.successors = [default]


def _describe_stores(in_line: list[Node], in_loop: list[Node], is_implicit: bool) -> None:
    """These are the nodes of one instruction. A long copy has become a loop."""
    stores = [node for node in (*in_line, *in_loop) if node.op == "store"]
    for position, store in enumerate(stores, bool(in_loop)):
        if position or is_implicit:
            store.imm = store.imm._replace(is_implicit=is_implicit, continues=position > 0)


def _variables_by_location(kernel: KernelIR) -> dict[str | None, list[str]]:
    """The names of their addresses. Arguments are left out, since they are never unset."""
    found: dict[str | None, list[str]] = defaultdict(list)
    for position in kernel.function.uses.get(ir.VARIABLE, ()):
        _, operation, attachments = kernel.body[position]
        record = ir.DebugRecord(kernel.function.module, attachments[ir.DESCRIPTION])
        if "arg" not in record and isinstance(address := operation.operands[1], ir.Local):
            found[attachments["dbg"]].append(address.name)
    return found


def _name(label: ir.Value) -> str:
    assert isinstance(label, ir.Local)
    return label.name


def _align(operation: ir.Operation) -> int:
    return next((int(word[6:]) for word in operation.suffix if word.startswith("align ")), 1)


def _fills_words(type_: ir.Type) -> bool:
    return type_.bits in (8, 16) and type_.size * 8 == type_.count * type_.bits >= 32
