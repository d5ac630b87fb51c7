"""Turns Clang's record of each variable's declaration into a call of `VARIABLE`, or drops it.

A unit that was compiled with the names of its variables has a line like this for each:

    #dbg_declare(ptr %sum, !61, !DIExpression(), !114)

That is no instruction, so the rewrites could not keep it in its place. The call that replaces it
takes the variable's address, and has its description as an attachment.
"""

import re

from aiocl._compiler.ir import types
from aiocl._compiler.ir.module import Function, Module, Parameter
from aiocl._compiler.ir.names import KERNEL_BODY_PREFIX
from aiocl._compiler.ir.reader import find_uses

VARIABLE = "__aiocl_variable"
DESCRIPTION = "aiocl.variable"
"""The attachment that refers to the variable's name and type."""
_RECORD = "    #dbg_"
_DECLARATION = re.compile(rf"{_RECORD}declare\((ptr %.+), (!\d+), !DIExpression\(.*\), (!\d+)\)")


def mark_variables(module: Module, is_wanted: bool) -> None:
    """No other rewrite may come before this one."""
    for function in module.functions():
        module.checkpoint()
        if not any(line.startswith(_RECORD) for line in function.unread_body):
            continue
        lines = []
        for line in function.unread_body:
            if not line.startswith(_RECORD):
                lines.append(line)
            elif is_wanted and is_written(function) and (found := _DECLARATION.fullmatch(line)):
                address, variable, place = found.groups()
                attachments = f"!dbg {place}, !{DESCRIPTION} {variable}"
                lines.append(f"  call void @{VARIABLE}({address}), {attachments}")
        function.unread_body = lines
        find_uses(function)
        if VARIABLE in function.uses:
            module.declare(VARIABLE, types.VOID, [Parameter(types.pointer(0), {})])


def is_written(function: Function) -> bool:
    """Whether it has code of the program's. A kernel only passes its arguments on to a twin."""
    return (
        "dbg" in function.attachments
        and function.is_defined
        and not (function.is_kernel and KERNEL_BODY_PREFIX + function.name in function.uses)
    )
