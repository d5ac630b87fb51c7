"""Gives a meaning to what LLVM calls undefined behaviour and OpenCL C does not.

In OpenCL C a division by zero, or a float too large for its integer, only gives an unspecified
value. The optimiser would delete the code around them, or turn it into a trap. It may also do
anything on the way to a bare `unreachable`, even loop for ever, so each of those becomes a trap.
"""

from aiocl._compiler.ir import types
from aiocl._compiler.ir.editing import Edit
from aiocl._compiler.ir.module import Function, Module
from aiocl._compiler.ir.values import (
    Aggregate,
    Blank,
    Global,
    Instruction,
    Local,
    Number,
    Operation,
    Value,
)

_DIVISIONS = ("sdiv", "udiv", "srem", "urem")
_CONVERSIONS = ("fptosi", "fptoui")
_TRAPS = ("llvm.trap", "llvm.ubsantrap", "llvm.debugtrap")
_Steps = list[tuple[str, Operation]]
"""The result and the operation of each instruction that takes the place of one."""


def define_behaviour(module: Module) -> None:
    for function in module.functions():
        traps = {position for name in _TRAPS for position in function.uses.get(name, ())}
        with Edit(function) as edit:
            found = edit.body.with_opcodes(*_DIVISIONS, *_CONVERSIONS, "unreachable")
            for position, (result, operation, attachments) in found:
                if operation.opcode in _DIVISIONS:
                    steps = _safe_division(edit, result, operation)
                elif operation.opcode in _CONVERSIONS:
                    steps = _frozen(edit, result, operation, operation.type)
                else:
                    steps = [] if position - 1 in traps else [_trap(function), (result, operation)]
                if steps:
                    edit.replace(position, *(Instruction(*step, attachments) for step in steps))


def _trap(function: Function) -> tuple[str, Operation]:
    trap = function.module.declare("llvm.trap", types.VOID, ())
    return "", Operation("call", (Global(types.pointer(0), trap.name),))


def _frozen(edit: Edit, result: str, operation: Operation, type_: types.Type) -> _Steps:
    """Compute an operation and `freeze` its result.

    A result that LLVM calls *poison* makes all that uses it undefined. `freeze` turns it into some
    ordinary value.
    """
    raw = Local(type_, edit.new_name())
    return [(raw.name, operation), (result, Operation("freeze", (raw,)))]


def _safe_division(edit: Edit, result: str, operation: Operation) -> _Steps:
    """Divide by 1 in place of 0. The result is frozen, since `INT_MIN / -1` overflows."""
    dividend, divisor = operation.operands
    type_, truth = divisor.type, types.integer(1)
    if isinstance(divisor, Number) and 0 < divisor.bits < 1 << type_.bits - 1:
        return []
    one: Value = Number(type_.element or type_, 1)
    if type_.element:
        truth, one = types.vector(truth, type_.count), Aggregate(type_, (one,) * type_.count)
    is_zero, safe = Local(truth, edit.new_name()), Local(type_, edit.new_name())
    zero = Blank(type_, "zeroinitializer")
    return [
        (is_zero.name, Operation("icmp", (divisor, zero), flags=("eq",))),
        (safe.name, Operation("select", (is_zero, one, divisor))),
        *_frozen(edit, result, Operation(operation.opcode, (dividend, safe)), type_),
    ]
