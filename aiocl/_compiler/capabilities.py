"""Refuses code that uses an optional part of the language which the device lacks.

Clang refuses such a source. But a binary or an object may have been compiled for another device,
so a link looks at the IR itself. That needs nothing stored, and so works for old binaries too.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from aiocl._compiler import ir, sub_groups
from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.resolution import source_name
from aiocl._compiler.unit import Unit
from aiocl._model import Target

Uses = Callable[[ir.Module], Iterator[tuple[ir.Symbol, int | None]]]
"""Finds the symbols that use something, each with an instruction's position if there is one."""


class Capability(NamedTuple):
    name: str
    """The extension or feature that a device must list."""
    words: str
    uses: Uses


def _values_of(sought: ir.Type) -> Uses:
    """Finds the values of a type, or of its vectors. A pointer to one is no such value."""

    def uses(module: ir.Module) -> Iterator[tuple[ir.Symbol, int | None]]:
        for function in module.functions():
            for position, (_, operation, _) in ir.Body(function).involving(sought):
                types = [operand.type for operand in operation.operands]
                types += [operation.type] * (operation.opcode != "getelementptr")
                if any((type_.element or type_) == sought for type_ in types):
                    yield function, position

    return uses


def _calls_of(pattern: str, parameters: str = "") -> Uses:
    """Finds the calls of the built-in functions whose names match.

    `parameters` must match the start of their mangled list of parameters.
    """

    def uses(module: ir.Module) -> Iterator[tuple[ir.Symbol, int | None]]:
        called = [
            function.name
            for function in module.functions()
            # Built-ins are overloadable, unlike a program's own stand-in for a missing one.
            if not function.is_defined and function.name.startswith("_Z")
            if re.fullmatch(pattern, name := source_name(function.name))
            if re.match(parameters, function.name.partition(name)[2])
        ]
        for function in module.functions():
            yield from (
                (function, function.uses[name][0]) for name in called if name in function.uses
            )

    return uses


CAPABILITIES = (
    Capability("cl_khr_fp16", "half arithmetic", _values_of(ir.HALF)),
    Capability("cl_khr_fp64", "doubles", _values_of(ir.DOUBLE)),
    Capability(
        "cl_khr_extended_bit_ops",
        "bit fields",
        _calls_of(r"bitfield_(insert|extract_\w+)|bit_reverse"),
    ),
    Capability(
        "cl_khr_integer_dot_product", "integer dot products", _calls_of(r"dot_(acc_sat|4x8)\w*")
    ),
    *(
        Capability(
            name,
            "sub-groups" if name == sub_groups.FEATURE else "this function",
            _calls_of(pattern),
        )
        for name, pattern in sub_groups.FUNCTIONS.items()
    ),
    Capability(
        "cl_khr_subgroup_extended_types",
        "sub-group functions of narrow integers and vectors",
        _calls_of(sub_groups.TYPED_FUNCTIONS, sub_groups.EXTENDED_TYPES),
    ),
)


def refuse_missing(units: Sequence[Unit], target: Target, checkpoint: Callable[[], None]) -> None:
    """Raise BuildFailure, with the first use of each capability that `target` lacks."""
    missing = [capability for capability in CAPABILITIES if not target.has(capability.name)]
    errors: dict[str, str] = {}
    for unit in units if missing else ():
        module = ir.read_module(unit.ir, unit.name, checkpoint)
        for name, words, uses in missing:
            if name not in errors and (use := next(uses(module), None)):
                place = ir.place_of(*use)
                errors[name] = (
                    f"{place if place.line else ir.place_of(use[0])}: error: "
                    f"this device does not support {words} ({name})"
                )
    if errors:
        raise BuildFailure("\n".join(errors.values()))
