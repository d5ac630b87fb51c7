"""Maps that are open together: which of them clash, and what each one costs."""

import random
import sys

import numpy as np
import pytest
import trio
from check_support import found, kinds, zeros

import aiocl
from aiocl import MapFlags
from aiocl._core.ranges import AddressIndex, RangeIndex, between, overlap
from aiocl._host import mapped_address, unmap_address


def test_an_index_finds_exactly_the_ranges_that_overlap():
    chance, index, held = random.Random(1), RangeIndex(), []
    for _ in range(600):
        start = chance.randrange(64)
        end = start + chance.choice([1, 2, 3, 4, 5, 8, 9, 32])
        expected = [(low, high) for low, high in held if low < end and start < high]
        assert sorted(index.overlapping(start, end)) == sorted(expected)
        if len(held) > chance.randrange(40):
            index.remove(*held.pop(chance.randrange(len(held))))
        else:
            index.add(start, end)
            held.append((start, end))


def test_items_are_found_alike_among_few_and_among_many():
    chance, index, held = random.Random(1), AddressIndex(), {}
    for item in range(3000):
        start = chance.randrange(200)
        ranges = between(start, start + 3) + between(start + 8, start + 9)
        expected = [other for other, theirs in held.items() if overlap(ranges, theirs)]
        assert sorted(index.overlapping(ranges)) == expected
        assert index.has_any_of(ranges) == bool(expected)
        if held and chance.random() < (0.2 if item // 150 % 2 else 0.9):
            taken = chance.choice(list(held))
            assert index.take(taken) == held.pop(taken)
        else:
            index.add(item, held.setdefault(item, ranges))


def test_a_map_for_writing_is_refused_exactly_while_another_overlaps_it():
    chance, held = random.Random(2), {}
    with aiocl.open_context() as ctx:
        queue, buffer = ctx.create_queue(), ctx.create_buffer(bytes(64))
        for _ in range(300):
            start, size = chance.randrange(48), chance.randrange(1, 17)
            flags = chance.choice([MapFlags.READ, MapFlags.WRITE])
            written = set(range(start, start + size) if flags == MapFlags.WRITE else ())
            if any(written & other for other in held.values()):
                with pytest.raises(aiocl.Error, match="already mapped"):
                    queue.map(buffer, flags, start, size)
            else:
                held[queue.map(buffer, flags, start, size)] = written
            if len(held) > 6:
                queue.enqueue_unmap(mapped := chance.choice(list(held)))
                del held[mapped]
            assert buffer.map_count == len(held)


def test_a_command_is_reported_for_each_place_that_mapped_its_memory():
    def scenario(ctx):
        queue, buffer = ctx.create_queue(), zeros(ctx)
        maps = [queue.map(buffer, MapFlags.READ) for _ in range(20)]
        queue.map(buffer, MapFlags.READ)
        queue.enqueue_unmap(maps[0])
        queue.enqueue_fill(buffer, 1)

    assert kinds(found(scenario)) == ["mapped-buffer"] * 2


def pieces_of_a_buffer(ctx, queue, count):
    buffer = zeros(ctx, count)
    for mapped in [queue.map(buffer, offset=4 * i, size=4) for i in range(count)]:
        queue.enqueue_unmap(mapped)


def reads_that_c_unmaps_by_address(ctx, queue, count):
    buffer, copy = zeros(ctx, count), zeros(ctx, count)
    for mapped in [queue.map(buffer, MapFlags.READ, 4 * i, 4) for i in range(count)]:
        queue.enqueue_copy(copy, buffer)
        unmap_address(queue, buffer, mapped_address(mapped), None)


def pieces_of_svm(ctx, queue, count):
    shared = ctx.svm_alloc((count, 1), np.int32)
    for row in shared.array:
        queue.map(row)
    for row in shared.array:
        unmap_address(queue, None, row.ctypes.data, None)
        queue.enqueue_svm_fill(row, 1)


def allocations_that_are_freed_in_turn(ctx, queue, count):
    allocations = [ctx.svm_alloc(4) for _ in range(count)]
    for shared, mapped in [(shared, queue.map(shared)) for shared in allocations]:
        queue.enqueue_unmap(mapped)
        queue.enqueue_svm_free([shared])


def maps_behind_a_gate(ctx, queue, count):
    buffer, gate = zeros(ctx), ctx.create_user_event()
    for _ in range(count):
        queue.enqueue_unmap(queue.map(buffer, wait_for=[gate]))
        queue.enqueue_fill(buffer, 1)
    gate.complete()


def lines_run(scenario, count):
    """How many lines are run in the modules that keep track of maps."""
    lines = 0

    def trace(frame, event, _):
        nonlocal lines
        lines += 1
        return trace

    def enter(frame, event, _):
        module = frame.f_globals.get("__name__", "")
        tracks_maps = ("aiocl._host", "aiocl._tools.checks.mappings", "aiocl._model.range_index")
        return trace if module.startswith(tracks_maps) else None

    async def run():
        async with aiocl.open_context(check=True, trace=True) as ctx:
            scenario(ctx, ctx.create_queue(), count)

    outer = sys.gettrace()
    sys.settrace(enter)
    try:
        trio.run(run)
    finally:
        sys.settrace(outer)
    return lines


@pytest.mark.parametrize(
    "scenario",
    [
        pieces_of_a_buffer,
        reads_that_c_unmaps_by_address,
        pieces_of_svm,
        allocations_that_are_freed_in_turn,
        maps_behind_a_gate,
    ],
)
def test_a_map_costs_the_same_however_many_are_open(scenario):
    lines_run(scenario, 1)  # This loads the modules, whose lines would be counted too.
    assert lines_run(scenario, 200) < 1.2 * 10 * lines_run(scenario, 20)
