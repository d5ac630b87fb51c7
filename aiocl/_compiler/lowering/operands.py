"""Where an instruction's operands come from: names, constants, variables and parameters."""

from aiocl._compiler.lowering.builder import Builder, container
from aiocl._compiler.lowering.graph import Access, Node, Region
from aiocl._compiler.lowering.module import LOCAL_SPACE, KernelText, Module
from aiocl._compiler.lowering.syntax import Cursor, Scalar, number, plain_name
from aiocl._compiler.lowering.types import Type, pointer, round_up
from aiocl._core.bytecode import Storage

_CONSTANT_SPACE = 2


class Operands:
    def __init__(self, module: Module, cursor: Cursor, builder: Builder) -> None:
        self._module, self._cursor, self._b = module, cursor, builder
        self._at_entry = Builder(builder.function, builder.block)
        self.values: dict[str, list[Node]] = {}
        self.undefined = {bits: Node("const", bits, [], 0) for bits in (32, 64)}
        """Zeros, which a store may skip."""

    def is_undefined(self, node: Node) -> bool:
        return node is self.undefined[node.bits]

    def typed(self) -> tuple[Type, list[Node]]:
        type_ = self._cursor.type()
        return type_, self.value(type_)

    def value(self, type_: Type) -> list[Node]:
        cursor = self._cursor
        token = cursor.peek()
        if token[0] == "%":
            return self.values[cursor.next()]
        if token[0] in "-0123456789":
            return [self._b.constant(container(type_.bits), number(cursor.next(), type_))]
        if token in ("undef", "poison"):
            cursor.at += 1
            return [self.undefined[container(bits)] for _, bits in type_.leaves]
        if token == "<" and type_.element:
            cursor.at += 1
            nodes = [self.typed()[1][0] for _ in range(type_.count)]
            cursor.at += 1
            return nodes
        parts: dict[int, Scalar] = {}
        for start, _, part in cursor.constant(type_):
            if isinstance(part, bytes):
                parts.update({start + i: (byte, "") for i, byte in enumerate(part)})
            else:
                parts[start] = part
        return [self._scalar(parts.get(offset, (0, "")), bits) for offset, bits in type_.leaves]

    def _scalar(self, scalar: Scalar, bits: int) -> Node:
        value, name = scalar
        if not self._module.is_variable(name):  # a block holds a function's address, unused
            return self._b.constant(container(bits), value)
        if name not in self.values:
            self.values[name] = [self._at_entry.make("address", 64, [], self._variable(name))]
        return self._at_entry.offset(self.values[name][0], value)

    def _variable(self, name: str) -> Region:
        # Clang calls a variable in a kernel KERNEL.NAME.
        words = [word for word in plain_name(name).split(".") if word and not word.isdigit()]
        short = words[-1] if words else plain_name(name)
        if name in self._module.local_sizes:
            return Region(Storage.LOCAL, short, self._module.local_sizes[name])
        index = self._module.variable_numbers[name]
        variable = self._module.variables[index]
        return Region(Storage.VARIABLE, short, variable.size, variable.writable, index)

    def read_parameters(self, kernel: KernelText) -> None:
        cursor, function = self._cursor.start(kernel.header), self._b.function
        names = self._module.strings(kernel.header, "kernel_arg_name")
        cursor.at = next(i for i, token in enumerate(cursor.tokens) if token[0] == "@") + 2
        while not cursor.accept(")"):
            type_, start = cursor.type(), cursor.at
            cursor.skip_attributes()
            attributes, token = cursor.tokens[start : cursor.at], cursor.next()
            name = names[len(function.parameters)] if names else plain_name(token)
            region = None
            if "byval" in attributes:
                end, cursor.at = cursor.at, start + attributes.index("byval") + 2
                type_ = cursor.type()
                cursor.at = end
                region = Region(Storage.VALUE, name, type_.size, writable=False)
            elif type_ is pointer(LOCAL_SPACE):
                region = Region(Storage.LOCAL, name)
            elif type_ is pointer(type_.space):
                region = Region(Storage.BUFFER, name, writable=type_.space != _CONSTANT_SPACE)
            offset = round_up(function.argument_bytes, 128 if "byval" in attributes else 8)
            function.parameters.append((offset, type_.size, region))
            function.argument_bytes = offset + type_.size
            if region is None:
                self.values[token] = [
                    self._b.make("argument", container(bits), [], (offset + at, (bits + 7) // 8))
                    for at, bits in type_.leaves
                ]
                continue
            function.region_number(region)
            if region.storage == Storage.BUFFER:
                region.reference = offset
            address = self._b.make("address", 64, [], region)
            if region.storage == Storage.VALUE and "readonly" not in attributes:
                address = self._private_copy(address, region, type_.align)
            self.values[token] = [address]

    def _private_copy(self, original: Node, region: Region, align: int) -> Node:
        b, width = self._b, min(align, 8) * 8
        copy = b.make("address", 64, [], Region(Storage.PRIVATE, region.name, region.size))
        for at in range(0, region.size, width // 8):
            value = b.load(b.offset(original, at), width, Access(0, 0))
            b.store(b.offset(copy, at), value, width, Access(0, 0))
        return copy
