"""A program's bytecode and variables in memory, from which launches are made."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from aiocl import _compiler as compiler
from aiocl._compiler import Bytecode, Grouping, KernelCode, ProgramCode, Variant
from aiocl._core.blocks import Block
from aiocl._core.bytecode import CHUNK
from aiocl._core.launch import Launch, Routine, Tiers
from aiocl._core.machine import Listener, Watch
from aiocl._devices.interpreter.batches import Triple, plan_batches
from aiocl._devices.interpreter.memory import Pointer, Region
from aiocl._devices.interpreter.printed import PrintBuffer
from aiocl._devices.interpreter.tiering import HotKernel, NativeCompiler

# Variables lie this many bytes apart, so that an overrun through a stored pointer lands in none.
_GAP = 64
_MOST_PLANS = 256
_LEAST_WORK = 20_000  # For fewer work-items times instructions, the command itself costs more.
_Sizes = tuple[int, ...]
_Plan = tuple[Routine, tuple[Triple, Triple, Triple], "Details", bool, Tiers | None]


class Details(NamedTuple):
    """What is kept with a launch, to make sense of it once it runs."""

    code: Bytecode
    memory: object
    """The program's variables, which must outlive the launch."""
    variables: Sequence[Region]
    printed: PrintBuffer | None = None


class LoadedProgram:
    def __init__(
        self,
        code: ProgramCode,
        sub_group_size: int = 1,
        parts_sub_groups: bool = False,
        native: NativeCompiler | None = None,
    ) -> None:
        self.code = code
        self._sub_group_size, self._native = sub_group_size, native
        self._hot: dict[tuple[object, ...], HotKernel] = {}
        self._parted = {
            name
            for name, kernel in code.kernels.items()
            if parts_sub_groups and kernel.variants[Variant.GENERAL].uses_sub_groups
        }
        self._routines: dict[tuple[str, Variant, int], Routine] = {}
        self._plans: dict[tuple[str, _Sizes, _Sizes | None, bool], _Plan] = {}
        block = Block(sum(v.size + v.align + _GAP for v in code.variables))
        self._memory = memoryview(block)
        self.variables: list[Region] = []
        address = self._origin = block.address
        for variable in code.variables:
            address += -address % variable.align
            self.variables.append(Region(address, variable.size, variable.writable))
            address += variable.size + _GAP
        addresses = [region.address for region in self.variables]
        for variable, address in zip(code.variables, addresses, strict=True):
            memory = self._memory[address - self._origin :]
            for offset, data in compiler.initial_bytes(variable, addresses):
                memory[offset : offset + len(data)] = data

    def launch(
        self,
        kernel: str,
        offset: _Sizes,
        global_size: _Sizes,
        local_size: _Sizes | None,
        arguments: Sequence[bytes | Pointer | int],
        reachable: Sequence[Region] = (),
        group_seed: int = 0,
        watch: Watch | None = None,
        listener: Listener | None = None,
    ) -> Launch:
        """Arguments are a value's bytes, a pointer, or a size of local memory. The sizes are valid.

        A `group_seed` other than 0 shuffles the work-groups.
        """
        alone = group_seed != 0 or watch is not None or listener is not None
        key = kernel, global_size, local_size, alone
        routine, shape, details, prints, tiers = self._plans.get(key) or self._plan(*key)
        others = sorted([*reachable, *self.variables]) if reachable else self.variables
        launch = Launch(routine, shape, self._sub_group_size, offset, arguments, others)
        if prints:
            printed = PrintBuffer(self.code.kernels[kernel], self._string_at)
            launch.print_into(printed.region)
            details = details._replace(printed=printed)
        launch.details = details
        if tiers is not None and watch is None and listener is None:
            launch.use_tiers(tiers)
        if group_seed and 1 < launch.batch_count < 1 << 31:
            launch.shuffle(*_permutation(launch.batch_count, group_seed))
        if kernel in self._parted:
            launch.part_sub_groups()
        if watch is not None:
            launch.attach(watch)
        if listener is not None:
            launch.listen(listener)
        return launch

    def _plan(
        self,
        name: str,
        global_size: _Sizes,
        local_size: _Sizes | None,
        alone: bool,
    ) -> _Plan:
        kernel = self.code.kernels[name]
        variant, lanes, shape = plan_batches(kernel, global_size, local_size, alone)
        code = kernel.variants[variant]
        if (name, variant, lanes) not in self._routines:
            self._routines[name, variant, lanes] = Routine(code, lanes, self.variables)
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        routine = self._routines[name, variant, lanes]
        tiers = self._tiers_for(kernel, variant, shape)
        plan = (
            routine,
            shape,
            Details(code, self._memory, self.variables),
            bool(kernel.prints),
            tiers,
        )
        self._plans[name, global_size, local_size, alone] = plan
        return plan

    def _tiers_for(
        self, kernel: KernelCode, variant: Variant, shape: tuple[Triple, Triple, Triple]
    ) -> Tiers | None:
        code, (size, group, box) = kernel.variants[variant], shape
        may_be_long = code.has_loops or math.prod(size) * code.instruction_count >= _LEAST_WORK
        if self._native is None or not (may_be_long or self._native.is_forced):
            return None
        if kernel.grouping == Grouping.UNSEEN:  # Launches of many sizes can then share the code.
            group, box = (1, 1, 1), (min(box[0], CHUNK), 1, 1) if box[1:] == (1, 1) else box
        if (key := (kernel.name, variant, *map(_kind_of, (*box, *group)))) not in self._hot:
            self._hot[key] = self._native.watch(code, box, group)
        return self._hot[key].tiers

    def position(self, launch: Launch) -> tuple[str, int]:
        """A file and line that a running launch was at lately."""
        details: Details = launch.details
        return details.code.location(launch.position)

    def line_counts(self, launch: Launch) -> dict[tuple[str, int], int]:
        """Instructions run for each source line, counted once for each work-item."""
        details: Details = launch.details
        code = details.code
        totals: Counter[tuple[str, int]] = Counter()
        for index, count in enumerate(launch.counts):
            if count and not code.prologue <= index < code.entry:
                totals[code.location(index)] += count
        return dict(totals)

    def _string_at(self, address: int) -> bytes:
        for start, size, *_ in self.variables:
            if start <= address < start + size:
                data = self._memory[address - self._origin : start + size - self._origin]
                return data.tobytes().partition(b"\0")[0]
        return b""


def _kind_of(extent: int) -> tuple[int, int]:
    """Extents of one kind want the same native code, which is tuned for the first that is seen."""
    if extent <= 4:
        return 0, extent
    return max(4, math.gcd(extent, CHUNK)), (extent > 16) + (extent > 64)


def _permutation(count: int, seed: int) -> tuple[int, int]:
    """A step and a start that visit every number below `count`."""
    import random  # It is slow to load, and few launches are shuffled.

    generator = random.Random(seed)
    step = generator.randrange(1, count)
    while math.gcd(step, count) != 1:
        step = generator.randrange(1, count)
    return step, generator.randrange(count)
