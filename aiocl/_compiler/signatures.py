"""Read kernel signatures out of a compiled module."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any

from aiocl._compiler import ir
from aiocl._compiler.errors import BuildFailure
from aiocl._model import (
    POINTER,
    DeclaredParameter,
    IRAddressSpace,
    KernelSignature,
    Layout,
    ParameterKind,
)

POINTER_BYTES = 8
MAX_FIELDS = 16_384
"""Of a struct parameter. A short source can double them with each level of nested structs."""
_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long"}
_CODES = {
    **{name: f"i{bits // 8}" for bits, name in _INTEGERS.items()},
    **{f"u{name}": f"u{bits // 8}" for bits, name in _INTEGERS.items()},
    **{"half": "f2", "float": "f4", "double": "f8"},
}
_BASE_TYPE = re.compile(r"(\w+)(?: __attribute__\(\(ext_vector_type\((\d+)\)\)\))?\*?")
_HANDLES = {"spirv.Image": ParameterKind.IMAGE, "spirv.Sampler": ParameterKind.SAMPLER}
_ENCODINGS = {"DW_ATE_float": "f", "DW_ATE_signed": "i", "DW_ATE_signed_char": "i"}


def needs_type_information(module: ir.Module) -> bool:
    """Whether `read_signature` needs a module that was compiled with type information."""
    parameters = (parameter for kernel in module.kernels() for parameter in kernel.parameters)
    return any(ir.type_in_memory(parameter.attributes) for parameter in parameters) or any(
        _may_point_to_enum(module, base_type)
        for kernel in module.kernels()
        for base_type in _attached(kernel, "kernel_arg_base_type").texts
    )


def _may_point_to_enum(module: ir.Module, base_type: str) -> bool:
    """An enum that has no tag goes by its typedef's name, just as such a struct does."""
    if not (found := re.fullmatch(r"(enum [^*\[]+|\w+)\*", base_type)):
        return False
    is_record = any(f"{kind}.{found[1]}" in module.structs for kind in ("struct", "union"))
    return not is_record and found[1] not in (*_CODES, "void", "bool", "_Bool")


def _declared_type(kernel: ir.Function, position: int) -> ir.DebugRecord:
    function_type = ir.DebugRecord(kernel.module, kernel.attachments["dbg"]).record("type")
    # The list starts with the type of the result.
    return _underlying(function_type.items("types").record(position + 1))


def read_signature(kernel: ir.Function, allows_non_uniform_groups: bool) -> KernelSignature:
    sizes = {
        name: _attached(kernel, name).numbers
        for name in ("reqd_work_group_size", "work_group_size_hint")
        if name in kernel.attachments
    }
    attributes = [f"{name}({x},{y},{z})" for name, (x, y, z) in sizes.items()]
    if "vec_type_hint" in kernel.attachments:
        attributes.append(f"vec_type_hint({_hinted_type(_attached(kernel, 'vec_type_hint'))})")
    required = sizes.get("reqd_work_group_size")
    return KernelSignature(
        kernel.name,
        tuple(_parameters(kernel)),
        " ".join(attributes),
        (required[0], required[1], required[2]) if required else None,
        allows_non_uniform_groups,
        *ir.place_of(kernel),
    )


def _attached(kernel: ir.Function, purpose: str) -> ir.MetadataList:
    return ir.MetadataList(kernel.module, kernel.attachments[purpose])


def _element_name(type_: ir.Type) -> str:
    """What OpenCL C calls a scalar or a vector's component. IR's integers count as signed."""
    scalar = type_.element or type_
    return _INTEGERS.get(scalar.bits, "") if scalar.kind is ir.Kind.INTEGER else scalar.name


def _hinted_type(hint: ir.MetadataList) -> str:
    type_, [is_signed] = hint.values[0].type, hint.numbers
    unsigned = not type_.is_float and not is_signed
    return f"{'u' * unsigned}{_element_name(type_)}{type_.count if type_.element else ''}"


def _parameters(kernel: ir.Function) -> Iterator[DeclaredParameter]:
    columns = [
        _attached(kernel, f"kernel_arg_{column}").texts
        for column in ("name", "type", "base_type", "type_qual", "access_qual")
    ]
    spaces = map(IRAddressSpace, _attached(kernel, "kernel_arg_addr_space").numbers)
    rows = zip(kernel.parameters, spaces, *columns, strict=True)
    for position, (parameter, space, name, type_name, base_type, words, access) in enumerate(rows):
        qualifiers = tuple(words.split())
        if (kind := _HANDLES.get(parameter.type.name)) and parameter.type.kind is ir.Kind.HANDLE:
            declared = DeclaredParameter(
                name, type_name, kind, space, qualifiers, POINTER_BYTES, None
            )
            is_image = kind is ParameterKind.IMAGE
            yield replace(declared, access=access, image_type=base_type) if is_image else declared
            continue
        base = _BASE_TYPE.fullmatch(base_type)
        layout: Layout | None
        width = 1
        if space is not IRAddressSpace.PRIVATE:
            kind = ParameterKind.LOCAL if space is IRAddressSpace.LOCAL else ParameterKind.POINTER
            size, layout = POINTER_BYTES, None
            if (base := _BASE_TYPE.fullmatch(_plain_pointer(base_type))) and base[1] in _CODES:
                layout = _vector(_CODES[base[1]], int(base[2] or 1))
            elif _may_point_to_enum(kernel.module, base_type):
                pointee = _underlying(_declared_type(kernel, position).record("baseType"))
                layout = _layout(pointee, lambda: None) if "encoding" in pointee else None
        elif ir.type_in_memory(parameter.attributes):
            kind = ParameterKind.STRUCT
            record = _record(_declared_type(kernel, position), _field_counter(kernel, name))
            size, layout = record["size"], record
        else:
            element, width = _element_name(parameter.type), parameter.type.count
            if element not in _CODES:
                raise BuildFailure(
                    f"{ir.place_of(kernel)}: error: '{type_name}' cannot be the type of the kernel "
                    f"parameter '{name}'"
                )
            kind = ParameterKind.SCALAR if width == 1 else ParameterKind.VECTOR
            code = _CODES[base[1] if base and base[1] in _CODES else element]
            size, layout = int(code[1:]) * _padded(width), _vector(code, width)
        yield DeclaredParameter(name, type_name, kind, space, qualifiers, size, layout, width)


def _plain_pointer(base_type: str) -> str:
    """A pointer to arrays of numbers, or to atomic ones, as a pointer to the numbers."""
    return re.sub(r"_Atomic\((.*)\)|\[\d*\]", r"\1", base_type).replace("unsigned ", "u")


def _padded(width: int) -> int:
    return 4 if width == 3 else width


def _vector(code: str, width: int) -> Layout:
    return code if width == 1 else {"element": code, "count": _padded(width)}


def _underlying(node: ir.DebugRecord) -> ir.DebugRecord:
    """The record of a type, past its typedefs, qualifiers and enumerators."""
    derived = ("DW_TAG_pointer_type", "DW_TAG_array_type")
    while "baseType" in node and node.keyword("tag") not in derived:
        node = node.record("baseType")
    return node


def _field_counter(kernel: ir.Function, parameter: str) -> Callable[[], None]:
    numbers = count(1)

    def count_field() -> None:
        kernel.module.checkpoint()
        if next(numbers) > MAX_FIELDS:
            raise BuildFailure(
                f"{ir.place_of(kernel)}: error: with its nested structs, the kernel parameter "
                f"'{parameter}' exceeds the limit of {MAX_FIELDS} fields"
            )

    return count_field


def _layout(declared: ir.DebugRecord, count_field: Callable[[], None]) -> Layout:
    node = _underlying(declared)
    if "encoding" in node:
        size = node.number("size") // 8
        return f"{_ENCODINGS.get(node.keyword('encoding'), 'u') if size <= 8 else 'V'}{size}"
    if node.keyword("tag") == "DW_TAG_pointer_type":
        return POINTER
    if node.keyword("tag") != "DW_TAG_array_type":
        return _record(node, count_field)
    layout = _layout(node.record("baseType"), count_field)
    for subrange in reversed(node.items("elements").records()):
        length = max(subrange.number("count"), 0)
        is_vector = "DIFlagVector" in node.flags()
        layout = {"element": layout, "count": _padded(length) if is_vector else length}
    return layout


def _record(node: ir.DebugRecord, count_field: Callable[[], None]) -> dict[str, Any]:
    fields: list[list[Any]] = []
    for member in node.items("elements").records():
        count_field()
        offset = member.number("offset") // 8
        layout = _layout(member.record("baseType"), count_field)
        if "name" in member:
            fields.append([member.text("name"), offset, layout])
        elif isinstance(layout, dict):  # the fields of an anonymous struct or union count as ours
            fields += [[name, offset + inner, kind] for name, inner, kind in layout["fields"]]
    return {"fields": fields, "size": node.number("size") // 8}
