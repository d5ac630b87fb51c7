"""Cuts a range of work-items into the boxes that run as one batch."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from aiocl._compiler import Grouping, KernelCode, Variant
from aiocl._core.bytecode import CHUNK, MAX_LANES
from aiocl._devices.interpreter.artifact import DEFAULT_GROUP
from aiocl._model import cpu_count

Triple = tuple[int, int, int]
_WORKING_BYTES = 32 << 10  # A batch's registers should fit in the first-level cache.
_ARRAY_BYTES = 256 << 10  # Its private arrays should fit in the second.
_SHORTEST_ROW = 64
_LARGEST_PACKED_GROUP = 16


class Batching(NamedTuple):
    variant: Variant
    lanes: int
    shape: tuple[Triple, Triple, Triple]
    """Global size, local size, and the box of a batch."""


def _triple(sizes: Sequence[int]) -> Triple:
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z


def _largest_divisor(number: int, most: int) -> int:
    return next(d for d in range(max(1, min(number, most)), 0, -1) if number % d == 0)


def _best_width(kernel: KernelCode, work_items: int) -> int:
    code = kernel.variants[Variant.GENERAL]
    width = 64 if code.lanes_compete else MAX_LANES
    while width > 128 and (code.vectors * 4 + code.stream_bytes) * width > _WORKING_BYTES:
        width //= 2
    while width > CHUNK and kernel.private_bytes * width > _ARRAY_BYTES:
        width //= 2
    # A few work-items with long loops should still reach every worker.
    while width > CHUNK and code.has_loops and work_items < width * 2 * cpu_count():
        width //= 2
    return width


def _fill_box(size: Triple, step: Triple, width: int) -> Triple:
    """The box of as many whole `step`s as fit in `width` lanes. It grows along x, then y and z."""
    box = list(step)
    for axis in range(3):
        needed = max(1, -(-size[axis] // step[axis]))
        most = max(1, min(needed, width // prod(box)))
        # Take equal shares, so that the last batch of a row is not nearly empty.
        count = -(-needed // -(-needed // most))
        if step[axis] == 1 and count < needed:
            count = min(most, -(-count // CHUNK) * CHUNK)
        box[axis] *= count
    return _triple(box)


def _part_of(group: Triple, width: int) -> Triple:
    """The box of fewest lanes that tiles a work-group and fills over half of `width`."""
    divisors = ([d for d in range(extent, 0, -1) if extent % d == 0] for extent in group)
    return _triple(min((box for box in product(*divisors) if prod(box) > width // 2), key=_lanes))


def _lanes(box: Sequence[int]) -> int:
    return -(-prod(box) // CHUNK) * CHUNK


def default_group(kernel: KernelCode, global_size: Sequence[int]) -> tuple[int, ...]:
    """The local size of a launch that leaves it to the interpreter."""
    most = min(max(_best_width(kernel, prod(global_size)), CHUNK), DEFAULT_GROUP)
    chosen: list[int] = []
    for extent in global_size:
        chosen.append(_largest_divisor(extent, most // prod(chosen)))
    return tuple(chosen)


def plan_batches(
    kernel: KernelCode,
    global_size: Sequence[int],
    local_size: Sequence[int] | None,
    alone: bool,
) -> Batching:
    """Choose the form of the bytecode, and the batches. With `alone`, each is one work-group."""
    size = _triple(global_size)
    width = _best_width(kernel, prod(size))
    group = _triple(local_size or default_group(kernel, global_size))
    variant, box = Variant.GENERAL, group
    if not alone:
        variant, box = _share_batches(kernel, size, group, width)
    if variant == Variant.GENERAL and Variant.ROWS in kernel.variants and box[1:] == (1, 1):
        variant = Variant.ROWS
    return Batching(variant, _lanes(box), (size, group, box))


def _share_batches(
    kernel: KernelCode, size: Triple, group: Triple, width: int
) -> tuple[Variant, Triple]:
    """The form and box for batches that span or split groups, as far as the kernel cannot tell."""
    is_even = all(extent % step == 0 for extent, step in zip(size, group, strict=True))
    if kernel.grouping == Grouping.UNSEEN:
        box = _fill_box(size, (1, 1, 1), width)
        in_rows = Variant.ROWS in kernel.variants and size[0] >= _SHORTEST_ROW
        return Variant.GENERAL, (box[0], 1, 1) if in_rows else box
    if kernel.splits_groups and prod(group) > width:
        return Variant.GENERAL, _part_of(group, width)
    if kernel.grouping == Grouping.SHAPE and is_even:
        return Variant.GENERAL, _fill_box(size, group, width)
    if Variant.PACKED in kernel.variants and is_even and prod(group) <= _LARGEST_PACKED_GROUP:
        count = min(size[0] // group[0], width // prod(group))
        if count >= 4:
            return Variant.PACKED, (group[0] * count, group[1], group[2])
    return Variant.GENERAL, group
