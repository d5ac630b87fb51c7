"""Writes loads, stores and atomics, each with its check of the bounds.

An access tries up to three ways: a block of memory, if its indices seem evenly spaced; a gather or
scatter; and the interpreter's `serve`, which also finds every fault. memory.h has the parts.

A *run* is one access, or several to neighbouring members, which then share their check.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from aiocl._compiler.native.addresses import Site, region_declaration
from aiocl._compiler.native.registers import Registers
from aiocl._compiler.native.spacings import Spacing
from aiocl._compiler.native.steps import Address, Kernel, Step

_LONGEST_STRIDE = 4
"""In values. Further apart, reading all that lies between them is slower than a gather."""
_FENCE = '__asm__ volatile("" ::: "memory");'


class _Way(NamedTuple):
    test: str
    action: str

    def __str__(self) -> str:
        return f"if (LIKELY({self.test})) {{ {self.action} }} else "


def runs_in(steps: list[Step]) -> Iterator[list[Step]]:
    """Each step by itself, but for the runs. The bytecode marks only those of vectors."""
    run: list[Step] = []
    remaining = iter(steps)
    for step in remaining:
        if run and not _continues(run, step):
            yield run
            run = []
        run += (
            islice(remaining, step.operands[0]) if step.operation.endswith("_members") else [step]
        )
    if run:
        yield run


def _continues(run: list[Step], step: Step) -> bool:
    kinds = {(one.operation, one.number, one.form) for one in (step, run[0])}
    if not step.is_access or step.form != "s" or len(kinds) > 1:
        return False
    first = Address.of(run[0])
    following = first._replace(displacement=first.displacement + len(run) * step.number)
    return Address.of(step) == following and run[-1].result not in step.inputs


class Accesses:
    """The names of the table's functions that it calls go into `used`."""

    def __init__(
        self,
        kernel: Kernel,
        registers: Registers,
        spacings: dict[int, Spacing | None],
        used: set[str],
    ) -> None:
        self._kernel, self._registers, self._width = kernel, registers, registers.width
        self._spacings, self._used = spacings, used
        self._regions: set[int] = set()
        self._is_ragged = registers.is_ragged

    def declarations(self) -> list[str]:
        return [region_declaration(self._kernel, number) for number in sorted(self._regions)]

    def statement(self, steps: list[Step], exit_: str, others_wait: bool) -> str:
        """`exit_` is the number in the labels that a fault leads to."""
        run = [Site(self._kernel, self._registers, step) for step in steps]
        first = run[0]
        if len(run) > 1 and not self._moves_together(run):
            return "\n".join(self.statement([step], exit_, others_wait) for step in steps)
        if first.region is not None:
            self._regions.add(first.region)
        if first.step.operation == "atomic":
            return self._atomic(first, exit_)
        if first.region is not None and not first.is_wide and not _beyond(run):
            otherwise = first.refused(exit_)
        else:
            otherwise = "COLD " + "".join(site.served(exit_) for site in run)
        if first.may_be_private:
            own = [Site(self._kernel, self._registers, step, as_private=True) for step in steps]
            if len(own) == 1 or self._moves_together(own):
                otherwise = self._attempts(own, others_wait, otherwise)
        text = f"{{ {_with_loaded(run, self._attempts(run, others_wait, otherwise))} }}"
        return f"{_FENCE}{text}{_FENCE}" if first.is_ordered else text

    def _attempts(self, run: list[Site], others_wait: bool, otherwise: str) -> str:
        ways = self._wide_ways(run, others_wait) if run[0].is_wide else [_single_way(run)]
        return f"{{ {run[0].preamble()} {''.join(map(str, ways))} {{ {otherwise} }} }}"

    def _moves_together(self, run: list[Site]) -> bool:
        first, stride = run[0], self._stride(run[0])
        overlap = stride is not None and abs(stride) < len(run)
        return not first.is_ordered and not (first.is_wide and (overlap or first.unit))

    def _stride(self, site: Site) -> int | None:
        """The likely number of values from one lane's to the next one's."""
        if (spacing := self._spacings[site.step.place]) is None:
            return None
        stride, rest = divmod(spacing.step * site.address.scale, site.size)
        return None if rest else stride

    def _wide_ways(self, run: list[Site], others_wait: bool) -> list[_Way]:
        first, spacing, stride = run[0], self._spacings[run[0].step.place], self._stride(run[0])
        if spacing is None or stride is None:
            return [_scattered(run)]
        span = self._span_if_even(run, spacing.step, "first", str(self._width - 1))
        if first.unit:
            ways = self._private_row(first, span, others_wait) if stride == 0 else []
        elif stride == 0:
            value = f"(vu{8 * first.size})AT(u{8 * first.size}, place(span, at))"
            ways = [_Way(f"fits({span}, at, {first.size})", first.move(value))] * first.is_load
        elif stride == 1:
            ways = self._side_by_side(first, span, spacing.step, others_wait)
        elif abs(stride) <= _LONGEST_STRIDE and (first.is_load or stride == len(run)):
            ways = [self._strided(run, span, stride)]
        else:
            ways = []
        needs_all_lanes = not first.is_load and len(run) > 1
        is_enough = ways and spacing.is_sure and not (needs_all_lanes and others_wait)
        return ways if is_enough else [*ways, _scattered(run)]

    def _span_if_even(self, run: list[Site], step: int, start: str, further_lanes: str) -> str:
        """The span, or an empty one unless the indices follow by `step` and do not wrap around."""
        test = self._registers.is_even(run[0].address.lanes_index, step)
        if (step or _beyond(run)) and not run[0].has_small_indices:
            test += f" & stays({start}, {step} * ({further_lanes}) + {_beyond(run)})"
        return f"only_if({test}, span)"

    def _side_by_side(self, site: Site, span: str, step: int, others_wait: bool) -> list[_Way]:
        size, type_ = site.size, f"u{8 * site.size}"
        test = f"{'active == ALL && ' * (not site.is_load)}fits({span}, at, {size * self._width})"
        whole = _Way(test, site.move(f"AT(v{type_}, place(span, at))"))
        # Otherwise inactive lanes are out of bounds only at the ends of a buffer, which is rare.
        if site.is_load and not self._is_ragged and (site.is_shared or not others_wait):
            return [whole]
        start, further = f"(__typeof__(first))(first + {step} * LOW)", "HIGH - LOW"
        at = f"at = base + (u64){start} * {site.address.scale}"
        span = self._span_if_even([site], step, start, further)
        test = f"({at}, fits({span}, at, ({further} + 1) * {size}))"
        row = f"place(span, at - LOW * {size})"
        if site.is_load:
            return [whole, _Way(test, site.move(f"load_some_{type_}({row}, active)"))]
        return [whole, _Way(test, f"store_some({row}, {site.stored()}, active);")]

    def _strided(self, run: list[Site], span: str, stride: int) -> _Way:
        """Moves all the values in between as one long vector."""
        size, lanes = run[0].size, range(self._width)
        count, before = abs(stride) * self._width, max(0, -stride) * lanes[-1]
        start, type_ = f"at - {before * size}", f"LONG(u{8 * size}, {count})"
        test, block = f"fits({span}, {start}, {count * size})", f"AT({type_}, place(span, {start}))"
        if run[0].is_load:
            moves = (
                site.move(_shuffled("block", "block", (before + stride * x + at for x in lanes)))
                for at, site in enumerate(run)
            )
            return _Way(test, f"{type_} block = {block}; {''.join(moves)}")
        parts = [site.stored() for site in (*run, run[0], run[0])]
        low, high = (_shuffled(parts[at], parts[at + 1], range(2 * self._width)) for at in (0, 2))
        order = (member * self._width + lane for lane in lanes for member in range(stride))
        return _Way(f"active == ALL && {test}", f"{block} = {_shuffled(low, high, order)};")

    def _private_row(self, site: Site, span: str, others_wait: bool) -> list[_Way]:
        if site.unit != site.size:
            return []
        row = f"AT(vu{8 * site.size}, place(span, span.start) + (at - span.start) * WIDTH)"
        test = f"fits({span}, at, {site.size}) && at % {site.size} == 0"
        if site.is_load or not others_wait:
            return [_Way(test, site.move(row))]
        return [_Way(test, f"{row} = blended(active, {site.stored()}, {row});")]

    def _atomic(self, site: Site, exit_: str) -> str:
        step, size, type_ = site.step, site.size, f"u{8 * site.size}"
        self._used.add(name := f"atomic_{step.atomic}{8 * size}")
        if site.is_wide:
            data = "(u64)place(span, span.start)"
            is_aligned = f"!(bits_of(((u32){data} + offsets) % {size}) & active)"
            way = _Way(
                f"{_located([site])} && {is_aligned}", f"places = {data} + TO(vu64, offsets);"
            )
        else:
            way = _Way(
                f"fits(span, at, {size}) && at % {size} == 0", "places = (u64)place(span, at);"
            )
        values = self._registers[step.operands[0]]
        expected = self._registers.read(step.operands[9], f"v{type_}")
        macro = "UPDATE_SHARED" if site.is_shared else "UPDATE_OWN"
        update = f"{macro}({type_}, lane_{name}, {int(step.atomic == 'add')}, {values}, {expected})"
        return f"{{ {site.preamble()} vu64 places; {way} {{ {site.served(exit_)} }} {update} }}"


def _with_loaded(run: list[Site], text: str) -> str:
    """Values are widened only once the ways have met, so that Clang may find it need not be."""
    if not run[0].is_load:
        return text
    return (
        "".join(site.declaration() for site in run) + text + "".join(site.finish() for site in run)
    )


def _beyond(run: list[Site]) -> int:
    """How much larger the index of the last member is than that of the first."""
    return run[-1].address.constant - run[0].address.constant


def _single_way(run: list[Site]) -> _Way:
    size, test = run[0].size, f"fits(span, at, {run[0].size * len(run)})"
    if _beyond(run):
        test += f" && stays({run[0].index()}, {_beyond(run)})"
    moves = (
        site.move(f"AT(u{8 * size}, place(span, at) + {size * at})") for at, site in enumerate(run)
    )
    return _Way(test, "".join(moves))


def _located(run: list[Site]) -> str:
    """A test that the active lanes are in bounds, which also sets their `offsets`."""
    first = run[0]
    numbers = f"{first.address.scale}, {first.size * len(run)}, {_beyond(run)}"
    test = f"locate(span, base, {first.index()}, {numbers}, active, &offsets)"
    return f"{test} && interleave({first.unit}, {first.size}, &offsets)" if first.unit else test


def _scattered(run: list[Site]) -> _Way:
    actions = []
    for at, site in enumerate(run):
        data = f"place(span, span.start) + {at * site.size}"
        if site.is_load:
            actions.append(site.move(f"gather{site.size}({data}, offsets)"))
        else:
            actions.append(f"scatter({data}, offsets, {site.stored()}, active);")
    return _Way(_located(run), "".join(actions))


def _shuffled(first: str, second: str, order: Iterable[int]) -> str:
    return f"__builtin_shufflevector({first}, {second}, {', '.join(map(str, order))})"
