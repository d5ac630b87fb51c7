"""Gives each parameter of a kernel its place in the block of arguments, and its nodes."""

from aiocl._compiler import ir
from aiocl._compiler.lowering.builder import Builder, container
from aiocl._compiler.lowering.computations import Scalars, require_supported
from aiocl._compiler.lowering.constants import LOCAL_SPACE
from aiocl._compiler.lowering.graph import Access, Node, Region
from aiocl._compiler.lowering.regions import DOUBTFUL
from aiocl._core.bytecode import Storage

_CONSTANT_SPACE = 2
_MOST_PIECES_UNROLLED = 1024


def read_parameters(b: Builder, kernel: ir.Function) -> dict[str, Scalars]:
    # The names in the IR may have been shortened, or numbered to tell them from Clang's own.
    names = ir.MetadataList(kernel.module, kernel.attachments["kernel_arg_name"]).texts
    return {
        parameter.name: _read_parameter(b, parameter, name)
        for parameter, name in zip(kernel.parameters, names, strict=True)
    }


def _read_parameter(b: Builder, parameter: ir.Parameter, name: str) -> Scalars:
    function, struct = b.function, ir.type_in_memory(parameter.attributes)
    type_, region = struct or require_supported(parameter.type), None
    if struct:
        region = Region(Storage.VALUE, name, type_.size, writable=False)
    elif type_.kind is ir.Kind.POINTER and type_.space == LOCAL_SPACE:
        region = Region(Storage.LOCAL, name, pattern=DOUBTFUL)
    elif type_.kind is ir.Kind.POINTER:
        region = Region(Storage.BUFFER, name, writable=type_.space != _CONSTANT_SPACE)
    offset = ir.round_up(function.argument_bytes, 128 if struct else 8)
    function.parameters.append((offset, type_.size, region))
    function.argument_bytes = offset + type_.size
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
