"""Finds out the parameters of a driver's kernels, mostly from `clGetKernelArgInfo`.

For a parameter of a user's type, that gives the type's name but not its size. So the source is
built again with some empty kernels added, whose `reqd_work_group_size` attributes are computed from
`sizeof` and the like. The driver reports those sizes, and so reveals what the type is.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from aiocl._compiler import BuildFailure
from aiocl._devices.driver import second_opinion
from aiocl._devices.driver.api import DriverObject, loader, query
from aiocl._devices.driver.kernel import DriverKernel
from aiocl._devices.driver.sources import PADDING, SourceUnit
from aiocl._devices.driver.toolchain import Toolchain
from aiocl._model import (
    AccessQualifier,
    DeclaredParameter,
    IRAddressSpace,
    KernelSignature,
    Layout,
    ParameterKind,
    TypeQualifier,
)
from aiocl._model import AddressSpace as SpaceCode

_SCALARS = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_SCALARS |= {"long": "i8", "ulong": "u8", "float": "f4", "double": "f8", "half": "f2"}
_OPTIONAL = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}
_WIDTHS = (1, 2, 3, 4, 8, 16)
_NAMED_POINTER = re.compile(r"(?!void\*)(?:(?:struct|union|enum) )?\w+\*")
_IMAGE = re.compile(r"\bimage[123]d\w*_t\b")


class ValueType(NamedTuple):
    kind: ParameterKind
    size: int
    layout: Layout | None
    width: int = 1
    alignment: int = 1


def _built_in(code: str, width: int) -> ValueType:
    if width == 1:
        return ValueType(ParameterKind.SCALAR, int(code[1]), code, 1, int(code[1]))
    count = 4 if width == 3 else width
    layout = {"element": code, "count": count}
    size = int(code[1]) * count
    return ValueType(ParameterKind.VECTOR, size, layout, width, size)


BUILT_IN = {
    f"{name}{width if width > 1 else ''}": _built_in(code, width)
    for name, code in _SCALARS.items()
    for width in _WIDTHS
}


class Declared(NamedTuple):
    name: str
    type_name: str
    space: IRAddressSpace
    qualifiers: tuple[str, ...]
    access: str
    """Only an image has one."""


def declared_parameters(name: str, kernel: DriverKernel) -> list[Declared]:
    cl, handle = loader(), kernel.driver_object.value
    parameters = []
    for index in range(query(cl.clGetKernelInfo, "KERNEL_NUM_ARGS", handle)):
        own_name, type_name, space, bits, access = (
            query(cl.clGetKernelArgInfo, f"KERNEL_ARG_{what}", handle, index)
            for what in (
                "NAME",
                "TYPE_NAME",
                "ADDRESS_QUALIFIER",
                "TYPE_QUALIFIER",
                "ACCESS_QUALIFIER",
            )
        )
        if own_name == PADDING:
            continue
        if type_name == "queue_t":
            raise BuildFailure(f"error: kernel '{name}' takes {type_name}, which aiocl cannot pass")
        qualifiers = tuple(str(one.name).lower() for one in TypeQualifier if one & bits)
        space = IRAddressSpace[SpaceCode(space).name]
        access = "" if access == AccessQualifier.NONE else AccessQualifier(access).name.lower()
        parameters.append(Declared(own_name, type_name, space, qualifiers, access))
    return parameters


def declared_in(signature: KernelSignature) -> list[Declared]:
    """As `declared_parameters`, by Clang's account."""
    return [
        Declared(one.name, one.type_name, one.address_space, one.qualifiers, one.access)
        for one in signature.parameters
        if one.name != PADDING
    ]


def types_in(signature: KernelSignature, parameters: Iterable[Declared]) -> dict[str, ValueType]:
    """As `measure`, by Clang's account. `parameters` say what the driver calls each type."""
    names = {one.name: one.type_name for one in parameters}
    return {
        names[one.name]: ValueType(one.kind, one.size, one.layout, one.width, one.alignment)
        for one in signature.parameters
        if one.name in names and one.kind not in (ParameterKind.LOCAL, ParameterKind.IMAGE)
    }


def unknown_types(parameters: Iterable[Declared]) -> set[str]:
    """The users' types among the values, and with a `*`, among what buffers are taken as."""
    names = {
        one.type_name
        for one in parameters
        if not one.access
        if one.space is IRAddressSpace.PRIVATE
        or (one.space is not IRAddressSpace.LOCAL and _NAMED_POINTER.fullmatch(one.type_name))
    }
    return {name for name in names if _built_in_named(name) is None}


def _built_in_named(name: str) -> ValueType | None:
    """The built-in type of this name, or the one that a pointer points to, even in rows."""
    if name == "sampler_t":
        return ValueType(ParameterKind.SAMPLER, 8, None)
    plain = re.sub(r"__(?:global|constant|local) |const |volatile |\[\d*\]", "", name)
    return BUILT_IN.get(re.sub(r"(?:atomic_)?(\w+)\*", r"\1", plain.replace("unsigned ", "u")))


def measure(
    names: set[str],
    unit: SourceUnit,
    toolchain: Toolchain,
    make: Callable[[SourceUnit], DriverObject],
    asks_alignments: bool = True,
) -> dict[str, ValueType]:
    """The types that `names` stand for at the end of `unit`. `make` builds an extended unit.

    Each type takes three kernels. One tells which built-in type it is, if any, and two tell its
    size, as digits in base 255 so that every work-group size stays small. For a pointer, the result
    has the built-in type that it points to, if any, and the third kernel tells the alignment.
    """
    extensions = toolchain.device.extensions
    lacking = tuple(name for name, needed in _OPTIONAL.items() if needed not in extensions)
    known = [name for name in BUILT_IN if not name.startswith(lacking)]
    # A macro that is defined after the kernel could hide a type's name.
    words = sorted(name.removesuffix("*").split()[-1] for name in names)
    unhidden = unit.followed_by("\n".join(f"#undef {word}" for word in words))
    lines = [] if "half" in lacking else ["#pragma OPENCL EXTENSION cl_khr_fp16 : enable"]
    for number, name in enumerate(sorted(names)):
        which = "+".join(
            f"{place}*__builtin_types_compatible_p({name.removesuffix('*')},{other})"
            for place, other in enumerate(known, 1)
        )
        last = f"sizeof({name})/255"
        if name.endswith("*") and asks_alignments:  # Nothing needs more than `long16` does.
            last = f"(__alignof__({name[:-1]})-1)%128"
        for digit, value in enumerate((which, f"sizeof({name})%255", last)):
            lines.append(
                f"__kernel __attribute__((reqd_work_group_size(1+{value},1,1)))"
                f" void aiocl_type_{number}_{digit}(int aiocl_unused) {{}}"
            )
    try:
        program = make(unhidden.followed_by("\n".join(lines)))
    except BuildFailure:
        # A pointer can be passed without knowing its elements, so it must not fail the build.
        values = {name for name in names if not name.endswith("*")}
        if values == names:
            raise
        if asks_alignments:  # A struct that is only declared has none.
            return measure(names, unit, toolchain, make, asks_alignments=False)
        return measure(values, unit, toolchain, make) if values else {}
    types = {}
    for number, name in enumerate(sorted(names)):
        place, low, high = (
            _required_size(toolchain, DriverKernel(program, f"aiocl_type_{number}_{digit}"))[0] - 1
            for digit in range(3)
        )
        size = low + 255 * high
        opaque = ValueType(ParameterKind.STRUCT, size, {"fields": [], "size": size})
        if name.endswith("*"):
            opaque = ValueType(ParameterKind.POINTER, low, None, alignment=high + 1)
        types[name] = BUILT_IN[known[place - 1]] if place else opaque
    return _with_fields(types, unhidden, toolchain)


def _with_fields(
    types: dict[str, ValueType], unit: SourceUnit, toolchain: Toolchain
) -> dict[str, ValueType]:
    """Add structs' fields, which no driver reports, if Clang is installed and takes the source."""
    structs = [name for name, one in types.items() if one.kind is ParameterKind.STRUCT]
    if not structs:
        return types
    declared = ", ".join(f"{name} aiocl_{index}" for index, name in enumerate(structs))
    extended = unit.followed_by(f"__kernel void aiocl_structs({declared}) {{}}")
    if built := second_opinion.read(extended, toolchain):
        kernels = {kernel.name: kernel for kernel in built.units[0].kernels}
        for name, parameter in zip(structs, kernels["aiocl_structs"].parameters, strict=True):
            if parameter.size == types[name].size and parameter.layout is not None:
                types[name] = types[name]._replace(layout=parameter.layout)
    return types


def signature_of(
    name: str,
    kernel: DriverKernel,
    toolchain: Toolchain,
    parameters: Iterable[Declared],
    types: Mapping[str, ValueType],
    allows_non_uniform_groups: bool,
) -> KernelSignature:
    x, y, z = _required_size(toolchain, kernel)
    return KernelSignature(
        name,
        tuple(_parameter(one, types) for one in parameters),
        query(
            loader().clGetKernelInfo, "KERNEL_ATTRIBUTES", kernel.driver_object.value, default=""
        ),
        (x, y, z) if x else None,
        allows_non_uniform_groups,
        "",
        0,
    )


def _parameter(declared: Declared, types: Mapping[str, ValueType]) -> DeclaredParameter:
    name, type_name, space, qualifiers, access = declared
    if access:  # A typedef hides its type, which the driver is then left to check.
        image_type = found[0] if (found := _IMAGE.search(type_name)) else ""
        declaration = name, type_name, ParameterKind.IMAGE, IRAddressSpace.GLOBAL, qualifiers
        return DeclaredParameter(*declaration, 8, None, access=access, image_type=image_type)
    if space is IRAddressSpace.PRIVATE:
        kind, size, layout, width, _ = _built_in_named(type_name) or types[type_name]
        return DeclaredParameter(name, type_name, kind, space, qualifiers, size, layout, width)
    kind = ParameterKind.LOCAL if space is IRAddressSpace.LOCAL else ParameterKind.POINTER
    pointee = _built_in_named(type_name) or types.get(type_name) or ValueType(kind, 8, None)
    return DeclaredParameter(
        name, type_name, kind, space, qualifiers, 8, pointee.layout, alignment=pointee.alignment
    )


def _required_size(toolchain: Toolchain, kernel: DriverKernel) -> list[int]:
    ask, name = loader().clGetKernelWorkGroupInfo, "KERNEL_COMPILE_WORK_GROUP_SIZE"
    sizes: list[int] = query(ask, name, kernel.driver_object.value, toolchain.device_id)
    return sizes
