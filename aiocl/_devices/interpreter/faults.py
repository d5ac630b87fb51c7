"""Puts a launch's fault into words."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from aiocl import _compiler as compiler
from aiocl._core.bytecode import FaultKind, ImageDetails
from aiocl._devices.interpreter.listing import Listing
from aiocl._devices.interpreter.values import LaunchValues
from aiocl._model import (
    Argument,
    DeclaredParameter,
    KernelFault,
    Launch,
    ParameterKind,
    Place,
    Storage,
    describe_frames,
    format_site,
    format_stack,
    stack_of,
)
from aiocl._scheduler import Command

NEAR_BYTES = 128
FindSVM = Callable[[int], Storage | None]
_MEETINGS = {
    FaultKind.BARRIER: ("a barrier", "a group"),
    FaultKind.SUB_GROUP: ("a sub-group function", "a sub-group"),
}


class Fault(NamedTuple):
    kind: FaultKind
    description: str
    frame: int
    global_id: tuple[int, int, int]
    address: int
    detail: str
    """A last line for the message, or nothing."""


def _bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count} bytes"


def _elements(count: int) -> str:
    return "1 element" if count == 1 else f"{count} elements"


def kernel_fault(
    command: Command,
    fields: Mapping[str, Any],
    listing: Listing,
    values: LaunchValues,
    find_svm: FindSVM,
) -> KernelFault:
    """`fields` are those that `Launch.fault` gives."""
    launch: Launch = command.operation
    fault = read_fault(fields, listing, launch.signature.parameters, launch.arguments)
    frames = values.frames(fault.frame, fields["values"])
    lines = [
        f"kernel '{command.name}' {fault.description}{_about_svm(launch, fault, find_svm)}",
        *listing.quote(fault.frame),
        f"work-item {fault.global_id}, enqueued at {command.place}",
        *filter(None, [fault.detail, _way_through_libraries(command)]),
        *describe_frames(frames, fault.global_id),
    ]
    error = KernelFault("\n  ".join(lines))
    error.kernel, (error.file, error.line) = command.name, listing.site(fault.frame)
    error.global_id, error.address, error.frames = fault.global_id, fault.address, frames
    return error


def _way_through_libraries(command: Command) -> str:
    stack = stack_of(command.site)
    return format_stack(stack) if stack.library_frames else ""


def read_fault(
    fields: Mapping[str, Any],
    listing: Listing,
    parameters: Sequence[DeclaredParameter],
    arguments: Sequence[Argument],
) -> Fault:
    kind, frame = FaultKind(fields["kind"]), listing.code.frame_of(fields["instruction"])
    address, size, detail = fields["address"], fields["size"], ""
    is_access = kind <= FaultKind.MISALIGNED
    if kind == FaultKind.OUT_OF_BOUNDS and (text := _outside_image(fields, listing, arguments)):
        is_access = False  # The address only says which coordinate it was.
    elif is_access:
        text = _bad_access(kind, fields, listing)
        detail = _element(fields, listing, parameters) if kind == FaultKind.OUT_OF_BOUNDS else ""
    elif kind == FaultKind.ARRAY_INDEX:
        name, length = listing.code.subjects[fields["instruction"]]
        array = f"'{listing.as_written(name, frame)}'" if name else "it"
        text = "indexed an array out of bounds"
        text += f", at {compiler.signed(address, 64)}" if size and length else ""
        text += f": {array} has {_elements(length)}" if length else f": {array}" if name else ""
    elif kind in _MEETINGS:
        function, group = _MEETINGS[kind]
        text = f"reached {function} with only {size} of {group}'s {address} work-items"
        detail = f"that one {'reached' if size * 2 < address else 'did not reach'} it"
    elif kind == FaultKind.UNREACHABLE:
        text = "reached code whose behaviour is undefined, or a trap"
    else:
        text = "could not get the private and local memory for a work-group"
    x, y, z = fields["global_id"]
    return Fault(kind, text, frame, (x, y, z), address * is_access, detail)


def _outside_image(
    fields: Mapping[str, Any], listing: Listing, arguments: Sequence[Argument]
) -> str:
    if (image := listing.image_of(fields["region"], arguments)) is None:
        return ""
    _, axis, index = ImageDetails.unpack(fields["address"] - fields["start"])
    name = listing.region_name(fields["region"])
    return f"wrote outside the image {name} ({image}), at {image.type.axes[axis]} = {index}"


def _bad_access(kind: FaultKind, fields: Mapping[str, Any], listing: Listing) -> str:
    address, size, start, extent = (fields[key] for key in ("address", "size", "start", "extent"))
    named = 0 <= fields["region"] < len(listing.code.regions)
    name = listing.region_name(fields["region"]) if named else "the memory that its pointer is in"
    access = f"{'wrote' if fields['write'] else 'read'} {_bytes(size)}"
    offset = compiler.signed(address - start, 64)
    if kind == FaultKind.OUT_OF_BOUNDS and not extent:
        return f"{access} through {name}, which points to no memory that the launch may use"
    if kind == FaultKind.OUT_OF_BOUNDS:
        side = "before the start" if offset < 0 else "past the end"
        where = "" if offset == extent else f", at offset {offset}"
        return f"{access} {side} of {name} ({_bytes(extent)}){where}"
    if kind == FaultKind.NULL:
        return f"{access} through a null pointer" + (f" ({name})" if named and not start else "")
    if kind == FaultKind.STRAY:
        return f"{access} at {address:#x}, outside all the memory that the launch may use"
    if kind == FaultKind.READ_ONLY:
        return f"{access} to {name}, which is read-only"
    return f"used an atomic of {_bytes(size)} at offset {offset} of {name}, which is misaligned"


def _element(
    fields: Mapping[str, Any], listing: Listing, parameters: Sequence[DeclaredParameter]
) -> str:
    code, region = listing.code, fields["region"]
    if not (0 <= region < len(code.regions) and fields["extent"]):
        return ""
    size = code.regions[region].element
    for parameter, (_, _, number) in zip(parameters, code.parameters, strict=False):
        is_pointer = number == region and parameter.kind is not ParameterKind.STRUCT
        if is_pointer and parameter.dtype is not None:
            size = parameter.dtype.itemsize
    if not size:
        return ""
    index, length = (
        compiler.signed(fields["address"] - fields["start"], 64) // size,
        fields["extent"] // size,
    )
    return f"the index is {index}, and {listing.region_name(region)} has {_elements(length)}"


def _about_svm(launch: Launch, fault: Fault, find_svm: FindSVM) -> str:
    given = [value.storage for value in launch.arguments if isinstance(value, Place)]
    given += launch.reachable
    storage = find_svm(fault.address)
    for candidate in filter(None, given):  # `find_svm` forgets what was freed long ago.
        if 0 <= fault.address - candidate.allocation.address < candidate.allocation.size:
            storage = candidate
    if storage is None:
        return _just_past(fault.address, given) if fault.kind == FaultKind.STRAY else ""
    allocation = storage.allocation
    if allocation.freed_at is not None:
        return f": that is in {allocation}, already freed at {format_site(allocation.freed_at)}"
    if storage in given:
        return ""
    return (
        f": that is in {allocation}, which is neither an argument nor in the kernel's set of"
        " SVM pointers (see set_svm_pointers, or clSetKernelExecInfo)"
    )


def _just_past(address: int, given: Sequence[Storage | None]) -> str:
    """A pointer from a struct has no name, so name the allocation that it has run off."""
    for storage in filter(None, given):
        allocation = storage.allocation
        if 0 <= address - allocation.address - allocation.size < NEAR_BYTES:
            return f": that is just past the end of {allocation}"
    return ""
