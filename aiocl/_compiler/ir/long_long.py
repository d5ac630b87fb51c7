"""Turns 128-bit integers into pairs of 64-bit ones.

OpenCL C reserves `long long`, and Clang makes it 128 bits wide. So every literal such as
`6364136223846793005ULL` brings i128 arithmetic, which the interpreter lacks. Each such operation
becomes a call of a function in library/long_long.cl. This runs before the optimiser, which then
drops the high halves that nothing reads.
"""

from collections.abc import Callable

from aiocl._compiler.ir import types
from aiocl._compiler.ir.editing import Edit, set_contents
from aiocl._compiler.ir.metadata import Place, place_of
from aiocl._compiler.ir.module import Function, Module, Parameter
from aiocl._compiler.ir.reader import Body, may_hold, may_mention, read_contents, read_module
from aiocl._compiler.ir.types import Kind, Type
from aiocl._compiler.ir.values import (
    NO_ATTACHMENTS,
    Aggregate,
    Attachments,
    Attributes,
    Expression,
    Global,
    Instruction,
    Local,
    Number,
    Operation,
    Value,
)

_I32, _I64, _I128 = (types.integer(bits) for bits in (32, 64, 128))
_PAIR = types.vector(_I64, 2)
"""The low half, then the high one."""
_ARITHMETIC = ("add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr")


def split_long_longs(module: Module) -> None:
    retyper = _Retyper()
    module.structs = {name: retyper.type(type_) for name, type_ in module.structs.items()}
    for variable in module.variables():
        if may_hold(variable, _I128):
            contents = read_contents(variable)
            initialiser = contents.initialiser and retyper.value(contents.initialiser)
            type_ = retyper.type(contents.type)
            set_contents(variable, contents._replace(type=type_, initialiser=initialiser))
    for function in module.functions():
        function.result = retyper.type(function.result)
        function.parameters = [
            Parameter(retyper.type(type_), retyper.attributes(attributes), name)
            for type_, attributes, name in function.parameters
        ]
        with Edit(function) as edit:
            for position, instruction in edit.body.involving(_I128):
                edit.replace(position, *_Splitter(function, edit, retyper).split(instruction))


def may_have_long_longs(text: str) -> bool:
    """A quick test of a module's text, which is never wrong if it says no."""
    return may_mention(text, _I128)


def first_long_long(module: Module) -> Place | None:
    """Where the module first computes with 128 bits, if it does."""
    for function in module.functions():
        for position, (_, operation, attachments) in Body(function).involving(_I128):
            used = (operation.type, *(operand.type for operand in operation.operands))
            if _I128 in used and "dbg" in attachments:
                return place_of(function, position)
    return None


def has_wide_products(text: str, checkpoint: Callable[[], None]) -> bool:
    """Whether the optimiser has made a 128-bit product, as it does of a hand-written `mul_hi`."""
    return may_have_long_longs(text) and any(
        operation.opcode == "mul"
        and "nuw" in operation.flags
        and operation.operands[0].type is _I128
        for function in read_module(text, checkpoint=checkpoint).functions()
        for _, (_, operation, _) in Body(function).involving(_I128)
    )


class _Retyper:
    """Puts the pair in the place of i128, in types and in constants."""

    def __init__(self) -> None:
        self._structs: dict[str, Type] = {}

    def type(self, type_: Type) -> Type:
        if type_.kind is Kind.STRUCT:
            if type_.name in self._structs:
                return self._structs[type_.name]
            new = types.struct(list(map(self.type, type_.fields)), type_.is_packed, type_.name)
            return self._structs.setdefault(type_.name, new) if type_.name else new
        if type_.element and type_.kind is Kind.ARRAY:
            return types.array(self.type(type_.element), type_.count)
        if type_.element and type_.kind is Kind.FUNCTION:
            parameters = list(map(self.type, type_.fields))
            return types.variadic_function(self.type(type_.element), parameters)
        return _PAIR if type_ is _I128 else type_

    def attributes(self, attributes: Attributes) -> Attributes:
        return {
            name: self.type(argument) if isinstance(argument, Type) else argument
            for name, argument in attributes.items()
        }

    def value(self, value: Value) -> Value:
        type_ = self.type(value.type)
        if isinstance(value, Number) and value.type is _I128:
            high, low = divmod(value.bits, 1 << 64)
            return Aggregate(_PAIR, (Number(_I64, low), Number(_I64, high)))
        if isinstance(value, Aggregate):
            return Aggregate(type_, tuple(map(self.value, value.members)))
        if isinstance(value, Expression):
            if _is_wide(value.operation):  # no constant expression can carry between the halves
                cast = Operation("bitcast", (value,), _PAIR)
                return Expression(_PAIR, cast) if value.type is _I128 else value
            return Expression(type_, self.operation(value.operation))
        return value._replace(type=type_)

    def operation(self, operation: Operation) -> Operation:
        attributes = tuple(map(self.attributes, operation.argument_attributes))
        changed = operation.with_values(self.value)
        return changed._replace(type=self.type(operation.type), argument_attributes=attributes)


def _is_wide(operation: Operation) -> bool:
    """Whether a constant expression computes with i128, itself or in one of its operands."""
    return (operation.type is _I128 and operation.opcode != "getelementptr") or any(
        operand.type is _I128 or (isinstance(operand, Expression) and _is_wide(operand.operation))
        for operand in operation.operands
    )


class _Splitter:
    """Makes the instructions on pairs of halves that replace one 128-bit instruction."""

    def __init__(self, function: Function, edit: Edit, retyper: _Retyper) -> None:
        self._function, self._edit, self._retyper = function, edit, retyper
        self._steps: list[Instruction] = []
        self._location: Attachments = NO_ATTACHMENTS

    def split(self, instruction: Instruction) -> list[Instruction]:
        result, operation, attachments = instruction
        if "dbg" in attachments:
            self._location = {"dbg": attachments["dbg"]}
        operation = operation.with_values(self._computed_at_entry)
        if last := self._last_step(operation):
            return [*self._steps, Instruction(result, last, self._location)]
        return [Instruction(result, self._retyper.operation(operation), attachments)]

    def _computed_at_entry(self, value: Value) -> Value:
        """Turn a wide constant expression into instructions, where even a phi can use them."""
        if not (isinstance(value, Expression) and _is_wide(value.operation)):
            return value
        name, edit = self._edit.new_name(), self._edit
        splitter = _Splitter(self._function, edit, self._retyper)
        steps = splitter.split(Instruction(name, value.operation))
        edit.insert_before(edit.body.first_position(), *steps)
        return Local(value.type, name)

    def _step(self, type_: Type, operation: Operation) -> Local:
        result = Local(type_, self._edit.new_name())
        self._steps.append(Instruction(result.name, operation, self._location))
        return result

    def _last_step(self, operation: Operation) -> Operation | None:
        """Return the operation that gives the result, or None if only its types need to change."""
        if not operation.operands:
            return None
        opcode, first, target = operation.opcode, operation.operands[0], operation.type
        if first.type is _I128:
            return self._from_pair(operation)
        if target is not _I128:
            return None
        if opcode in ("fptoui", "fptosi"):
            return self._call(_PAIR, f"{opcode}_{first.type.name}", first)
        if opcode in ("zext", "sext", "ptrtoint"):
            if first.type is not _I64:
                first = self._step(_I64, Operation(opcode, (first,), _I64))
            return self._call(_PAIR, "sext" if opcode == "sext" else "zext", first)
        return None

    def _from_pair(self, operation: Operation) -> Operation | None:
        opcode, target = operation.opcode, operation.type
        operands = tuple(map(self._retyper.value, operation.operands))
        low_half = Operation("extractelement", (operands[0], Number(_I64, 0)))
        if opcode in _ARITHMETIC:
            return self._call(_PAIR, opcode, *operands)
        if opcode in ("and", "or", "xor"):
            return Operation(opcode, operands)
        if opcode == "icmp":
            predicate = operation.flags[-1]
            order = self._call(_I32, "scmp" if predicate[0] == "s" else "ucmp", *operands)
            against_zero = self._step(_I32, order), Number(_I32, 0)
            return Operation(opcode, against_zero, flags=(predicate.replace("u", "s"),))
        if opcode in ("uitofp", "sitofp"):
            return self._call(target, f"{opcode}_{target.name}", *operands)
        if opcode in ("trunc", "inttoptr"):
            if target is _I64:
                return low_half
            return Operation(opcode, (self._step(_I64, low_half),), target)
        if opcode == "switch":
            cases = (
                Number(_I64, case.bits % (1 << 64)) if isinstance(case, Number) else case
                for case in operation.operands[1:]
            )
            return Operation(opcode, (self._step(_I64, low_half), *cases))
        return None

    def _call(self, result: Type, name: str, *arguments: Value) -> Operation:
        parameters = [Parameter(argument.type, {}) for argument in arguments]
        callee = self._function.module.declare(f"__aiocl_i128_{name}", result, parameters)
        callee.qualifiers = ["spir_func"]
        operands = Global(types.pointer(0), callee.name), *arguments
        return Operation("call", operands, result, ("spir_func",))
