"""Gives each parameter of a kernel its place in the block of arguments, and its nodes."""

from aiocl._compiler import ir
from aiocl._compiler.lowering.builder import Builder, container
from aiocl._compiler.lowering.computations import Scalars, require_supported
from aiocl._compiler.lowering.constants import LOCAL_SPACE
from aiocl._compiler.lowering.graph import Access, Function, Node, Region
from aiocl._compiler.lowering.regions import DOUBTFUL
from aiocl._core.bytecode import IMAGE_FIELDS, Storage

_CONSTANT_SPACE = 2
_MOST_PIECES_UNROLLED = 1024


def read_parameters(b: Builder, kernel: ir.Function) -> dict[str, Scalars]:
    # The names in the IR may have been shortened, or numbered to tell them from Clang's own.
    names, accesses = (
        ir.MetadataList(kernel.module, kernel.attachments[f"kernel_arg_{column}"]).texts
        for column in ("name", "access_qual")
    )
    values = {
        parameter.name: _read_parameter(b, parameter, name, access)
        for parameter, name, access in zip(kernel.parameters, names, accesses, strict=True)
    }
    for image in b.function.descriptions:  # These are hidden parameters, after the declared ones.
        b.function.descriptions[image] = _add_slot(b.function, 4 * IMAGE_FIELDS, 8, None)
    return values


def _add_slot(function: Function, size: int, align: int, region: Region | None) -> int:
    offset = ir.round_up(function.argument_bytes, align)
    function.parameters.append((offset, size, region))
    function.argument_bytes = offset + size
    return offset


def _read_parameter(b: Builder, parameter: ir.Parameter, name: str, access: str) -> Scalars:
    function, struct = b.function, ir.type_in_memory(parameter.attributes)
    type_, region = struct or require_supported(parameter.type), None
    if struct:
        region = Region(Storage.VALUE, name, type_.size, writable=False)
    elif access != "none":
        region = Region(Storage.BUFFER, name, writable=access != "read_only")
        function.descriptions[region] = 0
    elif type_.kind is ir.Kind.POINTER and type_.space == LOCAL_SPACE:
        region = Region(Storage.LOCAL, name, pattern=DOUBTFUL)
    elif type_.kind is ir.Kind.POINTER:
        region = Region(Storage.BUFFER, name, writable=type_.space != _CONSTANT_SPACE)
    offset = _add_slot(function, type_.size, 128 if struct else 8, region)
    if region is None:
        return [
            b.make("argument", container(bits), [], (offset + at, (bits + 7) // 8))
            for at, bits in type_.leaves
        ]
    function.region_number(region)
    if region.storage == Storage.BUFFER:
        region.reference = offset
    address = b.make("address", 64, [], region)
    if struct and "readonly" not in parameter.attributes:
        address = _private_copy(b, address, region, type_.align)
    return [address]


def _private_copy(b: Builder, original: Node, region: Region, align: int) -> Node:
    """Copy a struct argument, so that a work-item's changes to it are not seen by the others."""
    unit = min(align, 8)
    copy = b.make("address", 64, [], Region(Storage.PRIVATE, region.name, region.size))

    def copy_piece(at: Node | int) -> None:
        value = b.load(b.offset(original, at), unit * 8, Access(0, 0))
        b.store(b.offset(copy, at), value, unit * 8, Access(0, 0))

    if (pieces := region.size // unit) > _MOST_PIECES_UNROLLED:
        b.repeat(b.constant(64, pieces), lambda number: copy_piece(b.apply("mul", number, unit)))
    else:
        for at in range(0, region.size, unit):
            copy_piece(at)
    return copy
