"""Reads and sets the attribute by which `-cl-denorms-are-zero` shows in IR."""

from aiocl._compiler.ir.module import Function, Module

_FLUSHES = '"denormal-fp-math"="preserve-sign,preserve-sign"'


def flushes_denormals(function: Function) -> bool:
    groups = function.module.attribute_groups
    return any(_FLUSHES in groups.get(word, (word,)) for word in function.attributes)


def flush_denormals(module: Module) -> None:
    for function in module.functions():
        if function.is_defined:
            function.attributes.append(_FLUSHES)
