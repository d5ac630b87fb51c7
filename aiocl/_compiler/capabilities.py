"""Refuses code that uses an optional part of the language which the device lacks.

Clang refuses most such sources. But a binary or an object may have been compiled for another
device, so a link looks at the IR itself. That needs nothing stored, so it works for old binaries.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from aiocl._compiler import ir, sub_groups
from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.resolution import source_name
from aiocl._compiler.unit import Unit
from aiocl._model import IMAGES, Target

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


def _handles_like(pattern: str) -> Uses:
    """Finds the values of opaque types, such as images, by the name and details of the type."""

    def is_sought(type_: ir.Type) -> bool:
        while type_.element is not None:
            type_ = type_.element
        is_handle = type_.kind is ir.Kind.HANDLE
        return is_handle and bool(re.match(rf"spirv\.({pattern})", type_.name + type_.details))

    def uses(module: ir.Module) -> Iterator[tuple[ir.Symbol, int | None]]:
        for function in (one for one in module.functions() if one.is_defined):
            if any(map(is_sought, (function.result, *(one.type for one in function.parameters)))):
                yield function, None
            for position, (_, operation, _) in ir.Body(function).involving(ir.Kind.HANDLE):
                if any(map(is_sought, (operation.type, *(one.type for one in operation.operands)))):
                    yield function, position

    return uses


# An image's details are its dimensions less one; whether it has depth, layers and samples; two
# that are always 0; and its access, which is 0 to read, 1 to write and 2 for both.
_IMAGES = (
    Capability(IMAGES, "images", _handles_like("Image")),
    Capability(IMAGES, "samplers", _handles_like("Sampler")),
    Capability("cl_khr_depth_images", "depth images", _handles_like(r"Image, void, \d, 1")),
    Capability("cl_khr_3d_image_writes", "3D writes", _handles_like("Image, void, 2.*[12]$")),
    Capability("__opencl_c_read_write_images", "read_write images", _handles_like("Image.*2$")),
)
_NEVER_OFFERED = (
    Capability("__opencl_c_pipes", "pipes", _handles_like("Pipe|ReserveId")),
    Capability("__opencl_c_device_enqueue", "device-side enqueue", _handles_like("Queue|DeviceE")),
    Capability(
        "cl_khr_gl_msaa_sharing", "multi-sample images", _handles_like(r"Image.*1(, \d){3}$")
    ),
)
CAPABILITIES = (
    *_IMAGES,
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
    modules = (ir.read_module(unit.ir, unit.name, checkpoint) for unit in units)
    _refuse(CAPABILITIES, modules, target)


def refuse_missing_types(module: ir.Module, target: Target) -> None:
    """For a source: before OpenCL C 3.0, Clang accepts the opaque types whatever the device."""
    if any(_handles_like("(?!Event)")(module)):
        _refuse((*_IMAGES, *_NEVER_OFFERED), [module], target)


def _refuse(asked: Sequence[Capability], modules: Iterable[ir.Module], target: Target) -> None:
    missing = [capability for capability in asked if not target.has(capability.name)]
    errors: dict[Capability, str] = {}
    for module in modules if missing else ():
        for capability in missing:
            if capability not in errors and (use := next(capability.uses(module), None)):
                place = ir.place_of(*use)
                errors[capability] = (
                    f"{place if place.line else ir.place_of(use[0])}: error: "
                    f"this device does not support {capability.words} ({capability.name})"
                )
    if errors:
        raise BuildFailure("\n".join(errors.values()))
