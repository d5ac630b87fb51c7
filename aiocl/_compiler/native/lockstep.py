"""Finds the kernels whose results could show that their lanes no longer all run in step."""

from collections.abc import Iterator

from aiocl._compiler.native.phases import Phase
from aiocl._compiler.native.steps import Address, Kernel, Step
from aiocl._core.bytecode import Mode, Storage

_IN_ANY_ORDER = ("add", "sub", "and", "or", "xor", "min", "max", "umin", "umax")
_ONLY_IN_STEP = ("poll", "exchange", "combine", "sub_group")


def needs_lockstep(kernel: Kernel) -> bool:
    """Whether its work-items may wait for each other or print, which they do in order."""
    return any(region.storage == Storage.PRINTED for region in kernel.code.regions) or any(
        step.operation.startswith(_ONLY_IN_STEP) or _reads_without_a_barrier(kernel, step)
        for step in kernel.body
    )


def _reads_without_a_barrier(kernel: Kernel, step: Step) -> bool:
    """Code for GPUs does that through a volatile pointer, and relies on lanes being in step."""
    is_volatile = step.operation == "load" and Address.of(step).mode & (Mode.VOLATILE | Mode.ATOMIC)
    return bool(is_volatile) and may_be_local(kernel, step)


def may_be_local(kernel: Kernel, access: Step) -> bool:
    region = kernel.region_of(access)
    regions = kernel.code.regions if region is None else [kernel.code.regions[region]]
    return any(one.storage == Storage.LOCAL for one in regions)


def reordered_atomics(phase: Phase) -> list[Step]:
    """The atomics whose order shows, if slabs that run one after another would change it."""
    found = list(_telling_atomics(phase))
    repeats = any(loop.holds(step.place) for step in found for loop in phase.circles)
    return found if len(found) > 1 or repeats else []


def _telling_atomics(phase: Phase) -> Iterator[Step]:
    kernel = phase.kernel
    for start, block in phase.blocks.items():
        if not any(step.operation == "atomic" for step in block):
            continue
        alive = kernel.alive_at(kernel.successors(start))
        for step in reversed(block):
            is_used = alive & kernel.set_of(step.result)
            if step.operation == "atomic" and (is_used or step.atomic not in _IN_ANY_ORDER):
                yield step
            alive = kernel.alive_before(step, alive)
