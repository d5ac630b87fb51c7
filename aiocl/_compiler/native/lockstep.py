"""Finds the kernels whose results could show that their lanes no longer all run in step."""

from collections import defaultdict
from collections.abc import Iterator

from aiocl._compiler.native.phases import Phase
from aiocl._compiler.native.steps import Address, Kernel, Step
from aiocl._core.bytecode import Mode, Storage

_IN_ANY_ORDER = ("add", "sub", "and", "or", "xor", "min", "max", "umin", "umax")
_ONLY_IN_STEP = ("poll", "exchange", "combine", "sub_group")
_Family = tuple[str, int]
"""An operation and a size. Atomics of one family give the same results in any order."""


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
    by_region: dict[int | None, dict[Step, _Family | None]] = defaultdict(dict)
    for step, family in _atomics(phase):  # Two buffers may be the same memory.
        region = None if phase.kernel.is_global(step) else phase.kernel.region_of(step)
        by_region[region][step] = family
    anywhere = {
        step: family
        for step, family in by_region[None].items()
        if phase.kernel.region_of(step) is None
    }
    groups = (own | anywhere for own in by_region.values())
    return [step for group in groups if not _commute(group, phase) for step in group]


def _commute(families: dict[Step, _Family | None], phase: Phase) -> bool:
    if None not in families.values():
        return len(set(families.values())) < 2
    # One instruction that runs once takes its lanes in order on both tiers.
    step, *others = families
    return not others and not any(loop.holds(step.place) for loop in phase.circles)


def _atomics(phase: Phase) -> Iterator[tuple[Step, _Family | None]]:
    kernel = phase.kernel
    for start, block in phase.blocks.items():
        if not any(map(_is_atomic, block)):
            continue
        alive = kernel.alive_at(kernel.successors(start))
        for step in reversed(block):
            if _is_atomic(step):
                yield step, _family_of(step, is_used=bool(alive & kernel.set_of(step.result)))
            alive = kernel.alive_before(step, alive)


def _is_atomic(step: Step) -> bool:
    return step.operation == "atomic" or (
        step.is_access and Address.of(step).mode & Mode.ATOMIC != 0
    )


def _family_of(step: Step, is_used: bool) -> _Family | None:
    if step.operation == "load":
        return "load", 0
    if step.operation == "store" or is_used or step.atomic not in _IN_ANY_ORDER:
        return None
    return step.atomic.replace("sub", "add"), step.number
