"""What a link must know of a unit, with nothing of its code or its text."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from aiocl._compiler import ir
from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.ir import KERNEL_BODY_PREFIX
from aiocl._compiler.resolution import find_exports, shape_of, source_name
from aiocl._compiler.unit import Unit
from aiocl._model import KernelSignature, ParameterKind


class Interface(NamedTuple):
    """`defines` and `needs` have a digest of each external symbol's type, by its name."""

    defines: Mapping[str, str]
    needs: Mapping[str, str]
    kernels: Sequence[KernelSignature]


def interface_of(unit: Unit) -> Interface:
    module = ir.read_module(unit.ir, unit.name)
    used = {name for symbol in module.symbols.values() for name in symbol.uses}
    wanted = {
        name: one for name, one in module.symbols.items() if name in used and not one.is_defined
    }
    functions = {kernel.name: kernel for kernel in module.kernels()}
    return Interface(
        _types_of(find_exports([module])),
        _types_of(wanted),
        [_with_alignments(kernel, functions[kernel.name]) for kernel in unit.kernels],
    )


def check_interfaces(interfaces: Sequence[Interface]) -> None:
    """Raise BuildFailure if one needs a symbol that the others define only with other types."""
    defined: dict[str, set[str]] = {}
    for interface in interfaces:
        for name, digest in interface.defines.items():
            defined.setdefault(name, set()).add(digest)
    errors = {
        f"error: '{source_name(name)}' is declared with another type than it is defined with\n"
        for interface in interfaces
        for name, digest in interface.needs.items()
        if name in defined and digest not in defined[name]
    }
    if errors:
        raise BuildFailure("".join(sorted(errors)))


def _types_of(symbols: Mapping[str, ir.Symbol]) -> dict[str, str]:
    """A call of a kernel is one of its body, which therefore stands for it."""
    return {
        name.removeprefix(KERNEL_BODY_PREFIX): _digest(shape_of(symbol))
        for name, symbol in symbols.items()
        if not (symbol.is_kernel or name.startswith("llvm."))
    }


def _digest(shape: object) -> str:
    return hashlib.sha256(_spelled(shape).encode()).hexdigest()[:16]


def _spelled(shape: object) -> str:
    """Binaries store digests of this, so it must stay the same from one release to the next."""
    if isinstance(shape, ir.Type):
        # The name is left out, as a struct's differs from unit to unit.
        shape = shape.kind.name, shape.bits, shape.space, shape.count, shape.element, shape.fields
    return f"({','.join(map(_spelled, shape))})" if isinstance(shape, tuple) else str(shape)


def _with_alignments(kernel: KernelSignature, function: ir.Function) -> KernelSignature:
    parameters = []
    for declared, parameter in zip(kernel.parameters, function.parameters, strict=True):
        is_pointer = declared.kind is ParameterKind.POINTER
        alignment = int(str(parameter.attributes.get("align", 1))) if is_pointer else 1
        parameters.append(dataclasses.replace(declared, alignment=alignment))
    return dataclasses.replace(kernel, parameters=tuple(parameters), file="", line=0)
