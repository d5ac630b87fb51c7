"""Evaluates an expression of C for many work-items at once, without changing anything."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from pycparser import c_ast, c_generator, c_parser

from aiocl._compiler import Frame, SourceType, TypeKind
from aiocl._devices.interpreter import UNSET_TEXT, Part
from aiocl._model import KernelVariable
from aiocl._tools.debug.arithmetic import (
    FUNCTIONS,
    SCALARS,
    Array,
    binary,
    converted,
    integer_constant,
)
from aiocl._tools.debug.elements import NO_NAMES, NotFound, inside
from aiocl._tools.debug.group import NO_MEMORY, QUERIES, Group
from aiocl._tools.debug.searches import some_of

Expression = Any
"""A node of pycparser's tree."""
_TYPEDEFS = "typedef int uchar, ushort, uint, ulong, size_t, half, bool;"
_CODES: dict[int, str] = {TypeKind.SIGNED: "i", TypeKind.FLOAT: "f"}
_KINDS = {"i": TypeKind.SIGNED, "u": TypeKind.UNSIGNED, "f": TypeKind.FLOAT}
_MODIFIERS = ("const", "volatile", "signed", "unsigned", "int")
_LONGEST, _MOST_BYTES_SHOWN = 1000, 1 << 16


def parse(text: str) -> Expression:
    if not text or len(text) > _LONGEST or re.search(r"[;{}#]", text):
        raise NotFound("give one expression, such as in[i] * 2")
    try:
        unit = c_parser.CParser().parse(f"{_TYPEDEFS} int value = ({text});")
    except (c_parser.ParseError, RecursionError):
        raise NotFound(f"cannot read the expression {text}") from None
    return unit.ext[-1].init


def _spelled(node: Expression) -> str:
    return str(c_generator.CGenerator().visit(node))


class Operand(NamedTuple):
    """For each work-item: a value, or else the address of one."""

    type: int
    numbers: Array
    is_place: bool = False
    variable: int = -1


class Evaluator:
    """Evaluates in one frame. A work-item for which that fails gets a word in `problems`."""

    def __init__(self, group: Group, lanes: Array, frame: Frame) -> None:
        self._group, self._lanes, self._frame = group, lanes, frame
        self.values = copy.copy(group.inspection.values)
        self.values.types = self._types = list(self.values.types)
        self._counts = np.ones(len(lanes), bool)  # false on the side of `&&` that C would skip
        self.problems = np.full(len(lanes), "", object)

    def holds(self, node: Expression) -> Array:
        return np.asarray((self.numbers(node) != 0) & (self.problems == ""))

    def shown(self, node: Expression, most: int) -> list[KernelVariable]:
        return self._shown(self.evaluate(node), _spelled(node), most)

    def elements(self, whole: Expression, indices: Array, most: int) -> list[str]:
        """The text of one element for each lane."""
        return [one.text for one in self._shown(self._indexed(whole, indices), "", most)]

    def _shown(self, operand: Operand, name: str, most: int) -> list[KernelVariable]:
        size = self._types[operand.type].size
        if operand.is_place:
            rows = self._group.read(self._lanes, operand.numbers, min(size, _MOST_BYTES_SHOWN))
            self._fail((rows == NO_MEMORY).any(1), "<no such memory>")
        else:
            rows = np.ascontiguousarray(operand.numbers).view(np.uint8).reshape(-1, size)
        shown = []
        for problem, row in zip(self.problems, rows.tolist(), strict=True):
            if problem:
                shown.append(KernelVariable(name, self._types[operand.type].name, problem))
            elif operand.variable >= 0:
                shown.append(self.values.variable(operand.variable, row, most))
            else:
                shown.append(self.values.value_of(Part(name, operand.type, 0, size), row, most))
        return shown

    def numbers(self, node: Expression) -> Array:
        return self._loaded(self.evaluate(node), node).numbers

    def evaluate(self, node: Expression) -> Operand:
        handlers: dict[type, Callable[[Expression], Operand]] = {
            c_ast.ID: self._name,
            c_ast.Constant: self._constant,
            c_ast.ArrayRef: self._element,
            c_ast.StructRef: self._member,
            c_ast.UnaryOp: self._unary,
            c_ast.BinaryOp: self._binary,
            c_ast.TernaryOp: self._choice,
            c_ast.Cast: self._cast,
            c_ast.FuncCall: self._call,
        }
        if isinstance(node, c_ast.Assignment):
            raise NotFound("the prompt changes nothing; to compare, use ==")
        with np.errstate(all="ignore"):
            return handlers.get(type(node), _refuse)(node)

    # Values and types

    def _fail(self, where: Any, problem: str) -> None:
        self.problems[where & self._counts & (self.problems == "")] = problem

    def _add_type(self, type_: SourceType) -> int:
        self._types.append(type_)
        return len(self._types) - 1

    def _number(self, numbers: Any, code: Any = None) -> Operand:
        array = np.broadcast_to(np.asarray(numbers), self._lanes.shape)
        array = array.astype(code or ("i4" if array.dtype == bool else array.dtype))
        name = next(name for name, known in SCALARS.items() if array.dtype == known)
        return Operand(
            self._add_type(SourceType(name, _KINDS[array.dtype.kind], array.itemsize)), array
        )

    def _pointer(self, element: int, addresses: Array) -> Operand:
        name = f"{self._types[element].name} *"
        return Operand(self._add_type(SourceType(name, TypeKind.POINTER, 8, element)), addresses)

    def _loaded(self, operand: Operand, node: Expression) -> Operand:
        type_ = self._types[operand.type]
        if type_.kind == TypeKind.ARRAY:
            return self._pointer(type_.element, operand.numbers)
        if type_.kind > TypeKind.POINTER or type_.size not in (1, 2, 4, 8):
            raise NotFound(
                f"{_spelled(node)} has the type {type_.name}, and a number is needed there"
            )
        if not operand.is_place:
            return operand
        rows = self._group.read(self._lanes, operand.numbers, type_.size)
        self._fail((rows == NO_MEMORY).any(1), "<no such memory>")
        self._fail((rows < 0).any(1), UNSET_TEXT)
        code = f"{_CODES.get(type_.kind, 'u')}{type_.size}"
        return Operand(operand.type, rows.astype(np.uint8).view(code)[:, 0])

    def _moved(self, element: int, addresses: Array, count: Array) -> Array:
        if count.dtype.kind == "f":
            raise NotFound("an index must be an integer")
        steps = count.astype(np.int64) * self._types[element].size
        return np.add(addresses, steps.astype(np.uint64))

    def _only_where(self, test: Array, node: Expression) -> Operand:
        before, self._counts = self._counts, self._counts & test
        operand = self._loaded(self.evaluate(node), node)
        self._counts = before
        return operand

    # Each kind of expression

    def _name(self, node: Expression) -> Operand:
        visible = self.values.visible(self._frame, with_constants=True)
        if (number := visible.get(node.name)) is not None:
            part = self.values.variables[number].part
            return Operand(part.type, np.full(len(self._lanes), part.address, "u8"), True, number)
        constants = {"true": 1, "false": 0, "NULL": 0, "INFINITY": np.inf, "NAN": np.nan}
        constants |= {label: value for type_ in self._types for value, label in type_.labels}
        if node.name in constants:
            value = constants[node.name]
            is_real, is_wide = isinstance(value, float), abs(value) >= 1 << 31
            return self._number(value, "f4" if is_real else "i8" if is_wide else "i4")
        if not self.values.variables and self.values.arguments:
            raise NotFound(NO_NAMES)
        raise NotFound(f"there is no variable '{node.name}' here; there are {some_of(visible)}")

    def _constant(self, node: Expression) -> Operand:
        text = node.value.lower()
        if node.type in ("float", "double"):
            real = (float.fromhex if "x" in text else float)(text.removesuffix("f"))
            return self._number(real, SCALARS[node.type])
        if re.fullmatch(r"'([ -~]|\\([abfnrtv\\']|[0-3]?[0-7]{1,2}|x[\dA-Fa-f]{2}))'", node.value):
            # Python has the same escapes as C, and a `char` is signed.
            return self._number(np.frombuffer(ast.literal_eval(f"b{node.value}"), "i1"), "i4")
        return self._result(integer_constant(text), node)

    def _result(self, numbers: Array | None, node: Expression) -> Operand:
        return _refuse(node) if numbers is None else self._number(numbers)

    def _element(self, node: Expression) -> Operand:
        return self._indexed(node.name, self.numbers(node.subscript))

    def _indexed(self, node: Expression, index: Array) -> Operand:
        whole = self.evaluate(node)
        type_ = self._types[whole.type]
        if type_.element < 0:
            raise NotFound(f"{_spelled(node)} has the type {type_.name}, which has no elements")
        if type_.kind == TypeKind.POINTER:
            whole = self._loaded(whole, node)
        elif type_.length:
            self._fail((index < 0) | (index >= type_.length), "<no such element>")
        places = self._moved(type_.element, whole.numbers, index)
        if type_.kind == TypeKind.POINTER:  # Past the end of one buffer there may be another.
            self._fail(self._group.leaves_its_memory(whole.numbers, places), "<no such memory>")
        return Operand(type_.element, places, True)

    def _target(self, node: Expression) -> Operand:
        return self._indexed(node, np.zeros(len(self._lanes), int))

    def _member(self, node: Expression) -> Operand:
        whole = self._target(node.name) if node.type == "->" else self.evaluate(node.name)
        part = inside(self.values, Part(_spelled(node.name), whole.type, 0, 0), node.field.name)
        return Operand(part.type, whole.numbers + np.uint64(part.address), True)

    def _unary(self, node: Expression) -> Operand:
        if node.op == "*":
            return self._target(node.expr)
        if node.op == "&":
            whole = self.evaluate(node.expr)
            return self._pointer(whole.type, whole.numbers) if whole.is_place else _refuse(node)
        if node.op == "sizeof" and not isinstance(node.expr, c_ast.Typename):
            return self._number(self._types[self.evaluate(node.expr).type].size, "u8")
        if node.op not in ("!", "-", "+", "~"):
            return _refuse(node)
        [numbers] = converted(self.numbers(node.expr))
        if node.op == "~":
            return _refuse(node) if numbers.dtype.kind == "f" else self._number(~numbers)
        return self._number(
            numbers == 0 if node.op == "!" else -numbers if node.op == "-" else numbers
        )

    def _binary(self, node: Expression) -> Operand:
        op, left = node.op, self._loaded(self.evaluate(node.left), node.left)
        if op in ("&&", "||"):
            first = left.numbers != 0
            second = self._only_where(first if op == "&&" else ~first, node.right).numbers != 0
            return self._number(first & second if op == "&&" else first | second)
        right = self._loaded(self.evaluate(node.right), node.right)
        if op == "+" and self._types[right.type].kind == TypeKind.POINTER:
            left, right = right, left
        if (type_ := self._types[left.type]).kind == TypeKind.POINTER and op in "+-":
            if self._types[right.type].kind == TypeKind.POINTER:
                distance = (left.numbers - right.numbers).astype(np.int64)
                return self._number(distance // (self._types[type_.element].size or 1))
            count = right.numbers if op == "+" else -converted(right.numbers, np.array(0))[0]
            return Operand(left.type, self._moved(type_.element, left.numbers, count))
        if op in ("/", "%") and "f" not in (left.numbers.dtype.kind, right.numbers.dtype.kind):
            self._fail(right.numbers == 0, "<division by zero>")
        return self._result(binary(op, left.numbers, right.numbers), node)

    def _choice(self, node: Expression) -> Operand:
        test = self.numbers(node.cond) != 0
        sides = self._only_where(test, node.iftrue), self._only_where(~test, node.iffalse)
        numbers = np.where(test, *converted(*(side.numbers for side in sides)))
        pointers = [side for side in sides if self._types[side.type].kind == TypeKind.POINTER]
        return Operand(pointers[0].type, numbers) if pointers else self._number(numbers)

    def _cast(self, node: Expression) -> Operand:
        words = _spelled(node.to_type).split()
        name = " ".join(word for word in words if word not in _MODIFIERS) or "int"
        name = "u" * ("unsigned" in words) + name
        if name == "bool":
            return self._number(self.numbers(node.expr) != 0)
        if name not in SCALARS:
            raise NotFound(f"the prompt can cast only to bool, {some_of(SCALARS)}")
        return self._number(self.numbers(node.expr), SCALARS[name])

    def _call(self, node: Expression) -> Operand:
        name, given = (
            _spelled(node.name),
            list(map(self.numbers, node.args.exprs if node.args else [])),
        )
        if name in FUNCTIONS and len(given) == FUNCTIONS[name][0]:
            return self._result(FUNCTIONS[name][1](*given), node)
        axes = self._group.query(name.removeprefix("get_"), self._lanes)
        if axes is None or len(given) != (len(axes) > 1):
            known = some_of([*(f"get_{query}" for query in QUERIES), *FUNCTIONS])
            raise NotFound(f"cannot work out {_spelled(node)}; the prompt has {known}")
        if not given:
            return self._number(axes[0])
        self._fail((given[0] < 0) | (given[0] > 2), "<no such dimension>")
        return self._number(np.choose(given[0].astype(int), axes, mode="clip"), "u8")


def _refuse(node: Expression) -> Operand:
    raise NotFound(f"the prompt cannot work out {_spelled(node)}")
