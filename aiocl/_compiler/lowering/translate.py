"""Turns a kernel's instructions into the graph, with vectors and structs split into scalars."""

import re
from collections.abc import Callable

from aiocl._compiler.lowering import intrinsics, types
from aiocl._compiler.lowering.builder import Builder, container
from aiocl._compiler.lowering.calls import Calls
from aiocl._compiler.lowering.cfg import reverse_postorder
from aiocl._compiler.lowering.conversions import CASTS, compare, convert
from aiocl._compiler.lowering.errors import UnsupportedIR
from aiocl._compiler.lowering.graph import EFFECTS, Access, Block, Function, Node, Region
from aiocl._compiler.lowering.module import KernelText, Module
from aiocl._compiler.lowering.operands import Operands
from aiocl._compiler.lowering.syntax import plain_name
from aiocl._core.bytecode import ATOMICS, FaultKind, Storage

_INTEGER = ("add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "udiv", "sdiv")
_FLOAT = ("fadd", "fsub", "fmul", "fdiv", "frem")
_LABEL = re.compile(r'label (%"[^"]*"|%[-\w.$]+)')
_SUFFIX = re.compile(r"\..*")  # what inlining and copying add to a variable's name


def translate(module: Module, kernel: KernelText, checkpoint: Callable[[], None]) -> Function:
    return _Translator(module, kernel, checkpoint).run()


def _debug_location(line: str) -> str:
    start = line.rfind(" !dbg !")
    return line[start + 6 :].split(",", 1)[0].split(" ", 1)[0] if start >= 0 else ""


class _Translator:
    def __init__(self, module: Module, kernel: KernelText, checkpoint: Callable[[], None]) -> None:
        self.module, self.kernel = module, kernel
        self.function = Function(kernel.name, _debug_location(kernel.header), checkpoint)
        self.b = Builder(self.function, Block())
        self.function.blocks.append(self.b.block)
        self.cursor = module.cursor()
        self.operands = Operands(module, self.cursor, self.b)
        self.calls = Calls(self.b)
        self._last_vector: tuple[Node, types.Type, list[Node]] | None = None
        self.starts: dict[str, Block] = {}
        self.phis: list[tuple[list[Node], types.Type, list[str], int]] = []
        self.handlers: dict[str, Callable[[str], list[Node] | None]] = {
            **dict.fromkeys((*_INTEGER, "urem", "srem", *_FLOAT), self._binary),
            **dict.fromkeys(CASTS, self._cast),
            **dict.fromkeys(("icmp", "fcmp"), self._compare),
            **dict.fromkeys(("fneg", "freeze"), self._unary),
            **dict.fromkeys(("call", "tail", "notail", "musttail"), self._call),
            **dict.fromkeys(("extractelement", "insertelement"), self._element),
            **dict.fromkeys(("extractvalue", "insertvalue"), self._member),
            **dict.fromkeys(("load", "store"), self._load_or_store),
            **dict.fromkeys(("atomicrmw", "cmpxchg"), self._atomic),
            **dict.fromkeys(("ret", "unreachable"), self._end),
            "select": self._select,
            "shufflevector": self._shuffle,
            "getelementptr": self._element_pointer,
            "alloca": self._alloca,
            "fence": self._fence,
            "phi": self._phi,
            "br": self._branch,
            "switch": self._switch,
        }

    def run(self) -> Function:
        b, text = self.b, self.kernel.blocks
        b.line = self.function.line
        self.operands.read_parameters(self.kernel)
        labels = reverse_postorder(next(iter(text)), lambda label: _LABEL.findall(text[label][-1]))
        self.starts = {label: Block() for label in labels}
        b.block.successors = [self.starts[labels[0]]]
        pieces: dict[str, list[Block]] = {}
        for label in labels:
            first = len(self.function.blocks)
            b.block = self.starts[label]
            self.function.blocks.append(b.block)
            for count, line in enumerate(text[label]):
                if not count % 256:
                    self.function.checkpoint()
                self._instruction(line)
            pieces[label] = self.function.blocks[first:]
        self._complete_phis(pieces)
        return self.function

    def _instruction(self, line: str) -> None:
        cursor = self.cursor.start(line)
        location = _debug_location(line)
        if location and self.module.location(location):
            self.b.line = location
        name = cursor.tokens[0]
        cursor.at = 2 if name[0] == "%" else 0
        op = cursor.next()
        if op not in self.handlers:
            raise UnsupportedIR(f"the instruction '{op}' is not supported")
        result = self.handlers[op](op)
        if result is not None:
            self.operands.values[name] = result

    def _complete_phis(self, pieces: dict[str, list[Block]]) -> None:
        cursor, entry = self.cursor, next(iter(self.kernel.blocks))
        for phis, type_, cursor.tokens, cursor.at in self.phis:
            seen = set()
            while cursor.accept("["):
                nodes, label = self.operands.value(type_), cursor.next()
                cursor.at += 1
                label = label if label in self.kernel.blocks else entry  # it has no label
                if label in pieces and label not in seen:
                    seen.add(label)
                    for source in pieces[label]:
                        if phis[0].block in source.successors:
                            for phi, node in zip(phis, nodes, strict=True):
                                phi.args.append(node)
                                phi.sources.append(source)

    def _phi(self, op: str) -> list[Node]:
        self.cursor.skip_to_type()
        type_ = self.cursor.type()
        self.b.block.line = self.b.line
        phis = [self.b.block.add_phi(container(bits), [], []) for _, bits in type_.leaves]
        if phis:
            self.phis.append((phis, type_, self.cursor.tokens, self.cursor.at))
        return phis

    def _binary(self, op: str) -> list[Node]:
        b = self.b
        if "disjoint" in self.cursor.skip_to_type():
            op = "add"  # address analysis sees through a sum
        type_, left = self.operands.typed()
        pairs = zip(left, self.operands.value(type_), strict=True)
        if op not in _FLOAT:
            return [b.integer(op, type_.bits, x, y) for x, y in pairs]
        if type_.bits == 16:
            raise UnsupportedIR("arithmetic on half is not supported")
        if op == "frem":
            return [intrinsics.math("fmod", b, type_.bits, x, y) for x, y in pairs]
        return [b.apply(op, x, y) for x, y in pairs]

    def _unary(self, op: str) -> list[Node]:
        self.cursor.skip_to_type()
        type_, nodes = self.operands.typed()
        if op == "fneg" and type_.bits == 16:
            return [self.b.apply("xor", node, 0x8000) for node in nodes]
        return nodes if op == "freeze" else [self.b.apply(op, node) for node in nodes]

    def _cast(self, op: str) -> list[Node]:
        flags = self.cursor.skip_to_type()
        source, nodes = self.operands.typed()
        self.cursor.at += 1
        op = "sitofp" if op == "uitofp" and "nneg" in flags else op
        return convert(self.b, op, nodes, source, self.cursor.type())

    def _compare(self, op: str) -> list[Node]:
        predicate = self.cursor.skip_to_type()[-1]
        type_, left = self.operands.typed()
        pairs = zip(left, self.operands.value(type_), strict=True)
        return [compare(self.b, predicate, type_, x, y) for x, y in pairs]

    def _select(self, op: str) -> list[Node]:
        self.cursor.skip_to_type()
        (_, tests), (_, yes), (_, no) = (self.operands.typed() for _ in range(3))
        return [self.b.select(tests[i % len(tests)], yes[i], no[i]) for i in range(len(yes))]

    def _element(self, op: str) -> list[Node]:
        b, nodes = self.b, self.operands.typed()[1]
        new = self.operands.typed()[1][0] if op == "insertelement" else None
        index = self.operands.typed()[1][0]
        if new is not None:
            if index.op == "const":
                return [new if i == index.imm else old for i, old in enumerate(nodes)]
            return [b.select(b.apply("eq", index, i), new, old) for i, old in enumerate(nodes)]
        if index.op == "const":
            return [nodes[index.imm % len(nodes)]]
        result = nodes[0]
        for i, node in enumerate(nodes[1:], 1):
            result = b.select(b.apply("eq", index, i), node, result)
        return [result]

    def _shuffle(self, op: str) -> list[Node]:
        (_, first), (_, second), (_, mask) = (self.operands.typed() for _ in range(3))
        both, blank = first + second, self.operands.undefined[first[0].bits]
        return [blank if self.operands.is_undefined(i) else both[i.imm] for i in mask]

    def _member(self, op: str) -> list[Node]:
        type_, nodes = self.operands.typed()
        new = self.operands.typed()[1] if op == "insertvalue" else None
        start = 0
        while self.cursor.peek().isdigit():
            index = int(self.cursor.next())
            start += sum(len(type_.member(i)[1].leaves) for i in range(index))
            type_ = type_.member(index)[1]
        end = start + len(type_.leaves)
        return nodes[start:end] if new is None else nodes[:start] + new + nodes[end:]

    def _element_pointer(self, op: str) -> list[Node]:
        b = self.b
        self.cursor.skip_to_type()
        inner = types.array(self.cursor.type(), 0)
        pointer_type, pointers = self.operands.typed()
        pointer, fixed = pointers[0], 0
        while self.cursor.peek()[:1] not in ("", "!"):
            index_type, indices = self.operands.typed()
            if index_type.element or pointer_type.element:
                raise UnsupportedIR("vectors of pointers are not supported")
            index = b.resize(indices[0], index_type.bits, 64, is_signed=True)
            if index.op == "const":
                offset, inner = inner.member(index.imm)
                fixed += offset
            else:
                inner = inner.member(0)[1]
                pointer = b.offset(pointer, b.apply("mul", index, inner.size))
        return [b.offset(pointer, fixed % (1 << 64))]

    def _alloca(self, op: str) -> list[Node]:
        size = self.cursor.type().size
        if self.cursor.peek() in types.SIMPLE:
            count = self.operands.typed()[1][0]
            if count.op != "const":
                raise UnsupportedIR("an array's length must be known when the program is built")
            size *= count.imm
        name = _SUFFIX.sub("", plain_name(self.cursor.tokens[0]))
        return [self.b.make("address", 64, [], Region(Storage.PRIVATE, name, size))]

    def _load_or_store(self, op: str) -> list[Node] | None:
        b, flags = self.b, self.cursor.skip_to_type()
        type_, values = self.operands.typed() if op == "store" else (self.cursor.type(), [])
        pointer_type, [pointer] = self.operands.typed()
        access = Access(0, pointer_type.space, "volatile" in flags, "atomic" in flags)
        if type_.element and type_.bits % 8:
            raise UnsupportedIR("vectors of single bits cannot be kept in memory")
        fills_words = type_.bits in (8, 16) and type_.size * 8 == type_.count * type_.bits >= 32
        if op == "load":
            loads = self._move_words(pointer, type_, [], access) if fills_words else None
            loads = loads or [b.load(b.offset(pointer, at), n, access) for at, n in type_.leaves]
            if type_.element and not access.volatile:
                self._last_vector = pointer, type_, loads
            return loads
        unchanged = self._still_at(pointer, type_)
        stores = [
            (at, bits, value)
            for (at, bits), value in zip(type_.leaves, values, strict=True)
            # The fourth of a float3 is undefined.
            if not self.operands.is_undefined(value) and unchanged.get(at) is not value
        ]
        if fills_words and len(stores) == len(values):
            return self._move_words(pointer, type_, values, access)
        for at, bits, value in stores:
            b.store(b.offset(pointer, at), value, bits, access)
        if "seq_cst" in self.cursor.tokens:
            self._fence(op)
        return None

    def _move_words(
        self, pointer: Node, type_: types.Type, values: list[Node], access: Access
    ) -> list[Node] | None:
        """A vector of bytes or shorts takes fewer accesses as words, and a uchar4 just one."""
        b, places = self.b, [self.b.offset(pointer, at) for at in range(0, type_.size, 4)]
        if not values:
            words = [(b.load(place, 32, access), 32) for place in places]
            return b.regroup(words, [type_.bits] * type_.count)
        joined = b.regroup([(value, type_.bits) for value in values], [32] * len(places))
        for place, word in zip(places, joined, strict=True):
            b.store(place, word, 32, access)
        return None

    def _still_at(self, pointer: Node, type_: types.Type) -> dict[int, Node]:
        """The components just loaded from there: `p->x = a` loads and stores a whole vector."""
        last, self._last_vector = self._last_vector, None
        if last is None or last[0] is not pointer or last[1].leaves != type_.leaves:
            return {}
        for node in reversed(self.b.block.nodes):
            if node is last[2][0]:
                return {at: load for (at, _), load in zip(type_.leaves, last[2], strict=True)}
            if node.op in EFFECTS:
                break
        return {}

    def _atomic(self, op: str) -> list[Node]:
        words = self.cursor.skip_to_type()
        operation = op if op == "cmpxchg" else words[-1]
        (pointer_type, [pointer]), (type_, values) = self.operands.typed(), self.operands.typed()
        if operation not in ATOMICS or type_.bits < 32:
            raise UnsupportedIR(f"the atomic '{operation}' on {type_.bits} bits is not supported")
        if op == "cmpxchg":
            values = [self.operands.typed()[1][0], values[0]]
        access = Access(type_.size, pointer_type.space, atomic=True, operation=operation)
        old = self.b.make("atomic", type_.bits, [pointer, *values], access)
        return [old, self.b.apply("eq", old, values[1])] if op == "cmpxchg" else [old]

    def _fence(self, op: str) -> None:
        self.b.make("fence", 0, [])

    def _call(self, op: str) -> list[Node]:
        cursor = self.cursor
        cursor.skip_to_type()
        result = cursor.type()
        cursor.skip_brackets()
        name = cursor.next()
        if name[0] != "@":
            raise UnsupportedIR("inline assembly and calls through pointers are not supported")
        args, aligns = [], []
        cursor.at += 1
        while "noalias.scope" not in name and not cursor.accept(")"):
            type_, start = cursor.type(), cursor.at
            cursor.skip_attributes()
            if type_ is types.pointer(type_.space):
                words = cursor.tokens[start : cursor.at]
                aligns.append(int(words[words.index("align") + 1]) if "align" in words else 1)
            args.append((type_, self.operands.value(type_)))
        return self.calls.expand(plain_name(name), result, args, min(aligns, default=1))

    def _end(self, op: str) -> None:
        if op == "unreachable" and not self.b.block.trap:
            self.b.block.trap, self.b.block.line = FaultKind.UNREACHABLE, self.b.line

    def _label(self) -> Block:
        self.cursor.at += 1
        return self.starts[self.cursor.next()]

    def _branch(self, op: str) -> None:
        if self.cursor.peek() == "label":
            self.b.block.line, self.b.block.successors = self.b.line, [self._label()]
        else:
            self.b.branch(self.operands.typed()[1][0], self._label(), self._label())

    def _switch(self, op: str) -> None:
        value, default = self.operands.typed()[1][0], self._label()
        cases = []
        self.cursor.at += 1
        while not self.cursor.accept("]"):
            cases.append((self.operands.typed()[1][0].imm, self._label()))
        self._search(value, sorted(cases, key=lambda case: case[0]), default)

    def _search(self, value: Node, cases: list[tuple[int, Block]], default: Block) -> None:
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
