"""Read kernel signatures out of a compiled module."""

import re
from collections.abc import Iterator
from typing import Any

from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.symbols import Module, Symbol, parameter_texts, unquote
from aiocl._model import (
    POINTER,
    DeclaredParameter,
    IRAddressSpace,
    KernelSignature,
    Layout,
    ParameterKind,
)

POINTER_BYTES = 8
_SCALARS = {"i8": "char", "i16": "short", "i32": "int", "i64": "long"}
_CODES = {
    **{name: f"i{int(ir[1:]) // 8}" for ir, name in _SCALARS.items()},
    **{f"u{name}": f"u{int(ir[1:]) // 8}" for ir, name in _SCALARS.items()},
    **{"half": "f2", "float": "f4", "double": "f8"},
}
_IR_TYPE = re.compile(r"(?:<(\d+) x )?(\w+)")
_BASE_TYPE = re.compile(r"(\w+)(?: __attribute__\(\(ext_vector_type\((\d+)\)\)\))?\*?")
_ENCODINGS = {"DW_ATE_float": "f", "DW_ATE_signed": "i", "DW_ATE_signed_char": "i"}


def defined_kernels(module: Module) -> list[Symbol]:
    return [symbol for symbol in module.symbols.values() if symbol.is_kernel and symbol.is_defined]


def takes_structs(module: Module) -> bool:
    """Whether `read_signature` needs a module that was compiled with type information."""
    return any(" byval(" in kernel.header for kernel in defined_kernels(module))


def read_signature(kernel: Symbol, allows_non_uniform_groups: bool) -> KernelSignature:
    module = kernel.module
    attached = module.attachments(kernel.index)
    sizes = {
        name: tuple(int(item.split()[1]) for item in module.items(attached[name]))
        for name in ("reqd_work_group_size", "work_group_size_hint")
        if name in attached
    }
    attributes = [f"{name}({x},{y},{z})" for name, (x, y, z) in sizes.items()]
    if "vec_type_hint" in attached:
        attributes.append(f"vec_type_hint({_hinted_type(module.items(attached['vec_type_hint']))})")
    required = sizes.get("reqd_work_group_size")
    return KernelSignature(
        unquote(kernel.name),
        tuple(_parameters(kernel, attached)),
        " ".join(attributes),
        (required[0], required[1], required[2]) if required else None,
        allows_non_uniform_groups,
        *kernel.place,
    )


def _ir_type(text: str) -> tuple[str, int]:
    """The signed OpenCL name of an IR type's element, and its width."""
    width, element = next(_IR_TYPE.finditer(text)).groups()
    return _SCALARS.get(element, element), int(width or 1)


def _hinted_type(hint: list[str]) -> str:
    element, width = _ir_type(hint[0])
    unsigned = element in _SCALARS.values() and hint[1] == "i32 0"
    return f"{'u' * unsigned}{element}{width if width > 1 else ''}"


def _parameters(kernel: Symbol, attached: dict[str, str]) -> Iterator[DeclaredParameter]:
    module = kernel.module
    columns = [
        [unquote(item) for item in module.items(attached[f"kernel_arg_{column}"])]
        for column in ("name", "type", "base_type", "type_qual", "addr_space")
    ]
    rows = zip(parameter_texts(kernel), *columns, strict=True)
    for position, (ir, name, type_name, base_type, qualifiers, space_number) in enumerate(rows):
        space = IRAddressSpace(int(space_number.split()[1]))
        base = _BASE_TYPE.fullmatch(base_type)
        layout: Layout | None
        width = 1
        if space is not IRAddressSpace.PRIVATE:
            kind = ParameterKind.LOCAL if space is IRAddressSpace.LOCAL else ParameterKind.POINTER
            size, layout = POINTER_BYTES, None
            if base and base[1] in _CODES:
                layout = _vector(_CODES[base[1]], int(base[2] or 1))
        elif " byval(" in ir:
            kind = ParameterKind.STRUCT
            types = module.fields(module.fields(attached["dbg"])["type"])["types"]
            record = _record(module, _underlying(module, module.items(types)[position + 1]))
            size, layout = record["size"], record
        else:
            element, width = _ir_type(ir)
            if element not in _CODES:
                raise BuildFailure(
                    f"{kernel.place}: error: '{type_name}' cannot be the type of the kernel "
                    f"parameter '{name}'"
                )
            kind = ParameterKind.SCALAR if width == 1 else ParameterKind.VECTOR
            code = _CODES[base[1] if base and base[1] in _CODES else element]
            size, layout = int(code[1:]) * _padded(width), _vector(code, width)
        yield DeclaredParameter(
            name, type_name, kind, space, tuple(qualifiers.split()), size, layout, width
        )


def _padded(width: int) -> int:
    return 4 if width == 3 else width


def _vector(code: str, width: int) -> Layout:
    return code if width == 1 else {"element": code, "count": _padded(width)}


def _underlying(module: Module, reference: str) -> dict[str, str]:
    """The debug node of a type, past its typedefs, qualifiers and enumerators."""
    node = module.fields(reference)
    while "baseType" in node and node["tag"] not in ("DW_TAG_pointer_type", "DW_TAG_array_type"):
        node = module.fields(node["baseType"])
    return node


def _layout(module: Module, reference: str) -> Layout:
    node = _underlying(module, reference)
    if "encoding" in node:
        size = int(node["size"]) // 8
        return f"{_ENCODINGS.get(node['encoding'], 'u') if size <= 8 else 'V'}{size}"
    if node["tag"] == "DW_TAG_pointer_type":
        return POINTER
    if node["tag"] != "DW_TAG_array_type":
        return _record(module, node)
    layout = _layout(module, node["baseType"])
    for subrange in reversed(module.items(node["elements"])):
        count = max(int(module.fields(subrange).get("count", 0)), 0)
        is_vector = "DIFlagVector" in node.get("flags", "")
        layout = {"element": layout, "count": _padded(count) if is_vector else count}
    return layout


def _record(module: Module, node: dict[str, str]) -> dict[str, Any]:
    fields: list[list[Any]] = []
    for member in map(module.fields, module.items(node["elements"])):
        offset, layout = int(member.get("offset", 0)) // 8, _layout(module, member["baseType"])
        if "name" in member:
            fields.append([unquote(member["name"]), offset, layout])
        elif isinstance(layout, dict):  # an anonymous struct or union lends us its fields
            fields += [[name, offset + inner, kind] for name, inner, kind in layout["fields"]]
    return {"fields": fields, "size": int(node.get("size", 0)) // 8}
