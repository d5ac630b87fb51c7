"""How `-cl-denorms-are-zero` shows in IR, and what it takes of the built-ins."""

from collections.abc import Collection
from functools import partial

from aiocl._compiler.ir import types
from aiocl._compiler.ir.editing import Edit
from aiocl._compiler.ir.module import Function, Module, Parameter
from aiocl._compiler.ir.values import Global, Instruction, Local, Operation, Value

_FLUSHES = '"denormal-fp-math"="preserve-sign,preserve-sign"'


def flushes_denormals(function: Function) -> bool:
    groups = function.module.attribute_groups
    return any(_FLUSHES in groups.get(word, (word,)) for word in function.attributes)


def flush_denormals(module: Module) -> None:
    for function in module.functions():
        if function.is_defined:
            function.attributes.append(_FLUSHES)


def flush_arguments(module: Module, callees: Collection[str]) -> None:
    """Have a flushing kernel flush the floats that it passes to these functions.

    They take floats apart by their bits, or scale them up, which goes wrong for a denormal that the
    processor reads as zero. In other kernels the added intrinsic does nothing.
    """
    for function in module.functions():
        with Edit(function) as edit:
            for position in {at for name in callees for at in function.uses.get(name, ())}:
                call = edit.body[position]
                flush = partial(_flushed, module, edit, position)
                edit.replace(position, call._replace(operation=call.operation.with_values(flush)))


def _flushed(module: Module, edit: Edit, position: int, value: Value) -> Value:
    type_ = value.type
    if not type_.is_float:
        return value
    name = f"llvm.canonicalize.{f'v{type_.count}' if type_.element else ''}f{type_.bits}"
    module.declare(name, type_, [Parameter(type_, {})])
    flushed = Local(type_, edit.new_name())
    call = Operation("call", (Global(types.pointer(0), name), value), type_)
    edit.insert_before(position, Instruction(flushed.name, call))
    return flushed
