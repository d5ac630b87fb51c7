"""Chooses how many lanes a slab of wide code has.

Several SIMD registers for each value hide the latency of an operation, and share the cost of the
checks and branches. That pays even when they do not all fit in the processor.
"""

from functools import cache
from math import prod

from aiocl._compiler.native.request import Triple
from aiocl._compiler.native.spacings import guess_spacings, pattern_spacing
from aiocl._compiler.native.steps import Address, Kernel

_NARROWEST, _WIDEST = 8, 32
_MOST_WORK = 20_000
"""Instructions times lanes. Clang's time grows with that, and long code has the least to gain."""
_FAR_BYTES = 64


def best_width(kernel: Kernel, box: Triple, group: Triple) -> int:
    patterns = [step for step in kernel.prologue if step.operation == "pattern"]
    width = _NARROWEST if _walks_along_rows(kernel, box, group) else _WIDEST

    def is_even(width: int) -> bool:
        spacings = (pattern_spacing(one, box, group, width) for one in patterns)
        return all(spacing and spacing.is_sure for spacing in spacings)

    while width > _NARROWEST and (len(kernel.body) * width > _MOST_WORK or width >= 2 * prod(box)):
        width //= 2
    # A slab should lie in one row. If none can, the accesses are gathers at any width.
    return next((one for one in (32, 16, 8) if one <= width and is_even(one)), min(width, 16))


def _walks_along_rows(kernel: Kernel, box: Triple, group: Triple) -> bool:
    """Whether some loop has each lane read memory of its own, far from the next lane's.

    The rows often share a set of the first-level cache, which holds only about eight lines.
    """
    spacings = guess_spacings(kernel, box, group, _NARROWEST)
    written_in = cache(lambda loop: kernel.written_by(kernel.steps[loop.start : loop.end]))
    for step in (step for step in kernel.body if step.operation == "load" and step.form == "v"):
        loops, address, spacing = (
            kernel.loops_around(step.place),
            Address.of(step),
            spacings[step.place],
        )
        if loops and (spacing is None or abs(spacing.step) * address.scale >= _FAR_BYTES):
            changing = written_in(loops[-1])
            if not changing & kernel.set_of(address.lanes_index) and kernel.is_global(step):
                return True
    return False
