"""Puts into words a kernel's misuse of an image or a sampler."""

import struct

from aiocl._core.bytecode import ImageDetails, ImageProblem
from aiocl._core.shadow import Report
from aiocl._model import FindingKind, Launch, image_in

_TAKEN_FOR = {
    ImageProblem.AS_FLOATS: "floats",
    ImageProblem.AS_HALVES: "halves",
    ImageProblem.AS_SIGNED: "signed integers",
    ImageProblem.AS_UNSIGNED: "unsigned integers",
}
# For each, what the kernel does and what would be right.
_SAMPLINGS = {
    ImageProblem.BAD_SAMPLER: (
        "with a constant that is no sampler",
        "a sampler has one addressing mode and one filter, and no other bits",
    ),
    ImageProblem.INTEGER_COORDINATES: (
        "at integer coordinates, with a sampler that is only for floats",
        "such a sampler may not have CLK_NORMALIZED_COORDS_TRUE, CLK_FILTER_LINEAR or a mode that"
        " repeats: change it, or give floats, in which a pixel's centre is at 0.5",
    ),
    ImageProblem.REPEAT_UNNORMALIZED: (
        "with an addressing mode that repeats",
        "that needs normalized coordinates, and CLK_NORMALIZED_COORDS_TRUE",
    ),
    ImageProblem.INTEGERS_FILTERED: (
        "as integers, with a linear filter",
        "integers need CLK_FILTER_NEAREST; a normalized channel type can be filtered",
    ),
}


def misuse_of_image(launch: Launch, report: Report) -> tuple[str, str, str]:
    """The kind of the finding, what the kernel does, and advice."""
    position, axis, value = ImageDetails.unpack(report["value"])
    problem, layout = ImageProblem(report["origin"]), image_in(launch.arguments[position])
    assert layout is not None
    image, kind = (
        f"'{launch.signature.parameters[position].name}' ({layout})",
        FindingKind.IMAGE_MISUSE,
    )
    if problem in _TAKEN_FOR:
        suffix = layout.format.suffix
        advice = f"for this channel type, use read_image{suffix} and write_image{suffix}"
        return kind, f"takes the pixels of {image} as {_TAKEN_FOR[problem]}", advice
    if problem in _SAMPLINGS:
        return kind, f"reads {image} {_SAMPLINGS[problem][0]}", _SAMPLINGS[problem][1]
    if problem is ImageProblem.NOT_FINITE:
        [real] = struct.unpack("f", struct.pack("i", value))
        deed = f"reads {image} at {layout.type.axes[axis]} = {real}"
        return kind, deed, "no addressing mode gives that a pixel"
    lack = (
        "its sampler has no addressing mode"
        if problem is ImageProblem.OUTSIDE
        else "it has no sampler"
    )
    return (
        FindingKind.OUT_OF_BOUNDS,
        f"reads outside the image {image}, at {layout.type.axes[axis]} = {value}",
        f"{lack}, so devices differ on the value: use CLK_ADDRESS_CLAMP_TO_EDGE",
    )
