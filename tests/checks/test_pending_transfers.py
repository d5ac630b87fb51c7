"""The host's memory, while a transfer has it."""

import ctypes
import gc
import itertools
import mmap
import os
import threading
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
from check_support import found, kinds, marked

import aiocl
from aiocl import block_on
from aiocl._core.host import is_spoilt, spoil
from aiocl._core.ranges import between
from aiocl._host import view_of
from aiocl._tools.checks import Checker, host

LARGE = 1 << 16
SHARED = 7 << 20  # Two threads copy and compare this many bytes.


def sevens(ctx, count=LARGE):
    return ctx.create_queue(), ctx.create_buffer(np.full(count, 7, np.int32))


def test_an_early_use_is_wrong_and_is_named_by_its_line():
    out, seen = np.zeros(LARGE, np.int32), []

    def scenario(ctx):
        queue, x = sevens(ctx)
        event = queue.enqueue_read(x, out)  # read
        time.sleep(0.01)
        seen.append(out[LARGE // 2])  # use
        block_on(event)

    (finding,) = found(scenario)
    assert (finding.kind, marked(finding)) == ("pending-transfer", ["use", "read"])
    assert f"byte {2 * LARGE} of the target" in finding.message
    assert seen == [-678491]
    assert (out == 7).all()


def test_a_use_is_named_on_another_thread_and_without_the_gil():
    def scenario(ctx):
        queue, x = sevens(ctx)
        queue.enqueue_read(x, out := np.zeros(LARGE, np.int32))  # read

        def use():
            np.sort(out)  # use

        thread = threading.Thread(target=use)
        thread.start(), thread.join()

    (finding,) = found(scenario)
    assert marked(finding) == ["use", "read"]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_small_target_holds_nan_until_the_wait(dtype):
    def scenario(ctx):
        out = np.zeros(3, dtype)
        event = ctx.create_queue().enqueue_read(ctx.create_buffer([1, 2, 3], dtype), out)
        assert np.isnan(out).all()
        block_on(event)
        assert out.tolist() == [1, 2, 3]

    assert found(scenario) == []


def test_an_exception_gets_a_note_about_the_read():
    def scenario(ctx):
        queue, x = sevens(ctx, 4)
        queue.enqueue_read(x, out := np.zeros(4, np.int32))
        assert out[0] == 7

    with pytest.raises(AssertionError) as caught:
        found(scenario)
    assert "nothing ever waited for `read_buffer`" in caught.value.__notes__[0]


def test_a_write_to_a_small_target():
    def scenario(ctx):
        queue, x = sevens(ctx, 4)
        event = queue.enqueue_read(x, out := np.zeros(4, np.int32))  # read
        out[2] = 0
        block_on(event)

    (finding,) = found(scenario)
    assert marked(finding) == ["read"]
    assert "changed or freed the target" in finding.message


def test_an_array_over_memory_that_it_does_not_own_gets_no_data_once_that_has_changed():
    block = ctypes.create_string_buffer(64)
    out = np.ctypeslib.as_array((ctypes.c_int32 * 16).from_address(ctypes.addressof(block)))

    def scenario(ctx):
        queue, x = sevens(ctx, 16)
        event = queue.enqueue_read(x, out)
        block.raw = b"x" * 64  # This is what the next owner of a freed block would do.
        block_on(event)

    assert kinds(found(scenario)) == ["pending-transfer"]
    assert block.raw == b"x" * 64


def test_a_change_to_any_byte_of_garbage_is_seen():
    memory = np.zeros(48, np.uint8)
    for start, size in itertools.product(range(4), [1, 2, 3, 4, 5, 9, 40]):
        memory[:] = 0
        ranges = between(memory.ctypes.data + start, memory.ctypes.data + start + size)
        spoil(ranges)
        assert np.flatnonzero(memory).tolist() == list(range(start, start + size))
        assert is_spoilt(ranges)
        for at in range(start, start + size):
            memory[at] ^= 1
            assert not is_spoilt(ranges)
            memory[at] ^= 1


def test_a_buffer_made_from_a_pending_target():
    def scenario(ctx):
        queue, x = sevens(ctx, 4)
        queue.enqueue_read(x, out := np.zeros(4, np.int32))  # read
        ctx.create_buffer(out)  # use

    (finding,) = found(scenario)
    assert marked(finding) == ["use", "read"]


@pytest.mark.parametrize("step", [1, -2])
@pytest.mark.parametrize("is_held_back", [False, True])
def test_a_source_that_changes(step, is_held_back):
    def scenario(ctx):
        (queue, x), gate = sevens(ctx), ctx.create_user_event()
        source = np.arange(LARGE, dtype=np.int32)[::step]
        queue.enqueue_write(x, source, wait_for=[gate] * is_held_back)  # write
        source[5] = -1
        gate.complete()

    (finding,) = found(scenario)
    assert (finding.kind, marked(finding)) == ("pending-transfer", ["write"])


@pytest.mark.parametrize("at", [5, SHARED // 2, SHARED - 1])
def test_a_change_is_found_in_either_half_of_a_source_that_two_threads_compare(at):
    source = np.ones(SHARED, np.uint8)

    def scenario(ctx):
        queue, x = ctx.create_queue(), ctx.create_buffer(source.shape, np.uint8)
        event = queue.enqueue_write(x, source)
        source[at] = 2
        block_on(event)
        assert (block_on(queue.read(x)) == 1).all()

    (finding,) = found(scenario)
    assert f"byte {at};" in finding.message


@pytest.mark.parametrize("half", [0, 1])
def test_missing_memory_in_either_half_is_no_crash(half):
    size, pages = SHARED, mmap.mmap(-1, SHARED)
    start = np.frombuffer(pages, np.uint8).ctypes.data
    hole = ctypes.c_size_t(start + half * size // 2 + mmap.PAGESIZE)
    assert ctypes.CDLL(None).munmap(hole, mmap.PAGESIZE) == 0
    with pytest.raises(OSError, match="Bad address"):
        spoil(between(start, start + size))


@pytest.mark.parametrize("size", [3 << 20, SHARED], ids=["on this thread", "in the pool"])
def test_a_large_target_is_hidden_until_the_wait_wherever_it_is_filled(size):
    data = np.random.default_rng(0).integers(0, 256, size + 3, np.uint8)
    out = np.zeros_like(data)

    def scenario(ctx):
        queue, x = ctx.create_queue(), ctx.create_buffer(data.shape, np.uint8)
        queue.enqueue_write(x, data)
        event = queue.enqueue_read(x, out)  # read
        assert out[size // 2 :][:4].tobytes() != data[size // 2 :][:4].tobytes()  # use
        block_on(event)

    (finding,) = found(scenario)
    assert marked(finding) == ["use", "read"]
    assert (out == data).all()


def test_a_source_that_changes_before_a_read_takes_its_place():
    def scenario(ctx):
        (queue, x), array = sevens(ctx, 4), np.zeros(4, np.int32)
        queue.enqueue_write(x, array)  # write
        array[0] = 1
        queue.enqueue_read(x, array)

    assert [marked(finding) for finding in found(scenario)] == [["write"]]


def test_the_gaps_of_a_transfer_stay_the_hosts():
    def scenario(ctx):
        (queue, x), table = sevens(ctx), np.zeros((4, 8192), np.int32)
        rect = aiocl.Rect(row_pitch=4 * 8192)
        queue.enqueue_copy_rect(table, x, (4 * 4096, 4), target_rect=rect)
        queue.enqueue_write(x, table[:, 4096::2])
        table[:, 4097::2] = 1
        block_on(queue.finish())
        assert table.sum() == 4 * (7 * 4096 + 2048)

    assert found(scenario) == []


def test_a_wait_for_another_queue_is_not_enough():
    def scenario(ctx):
        (queue, x), out = sevens(ctx), np.zeros(LARGE, np.int32)
        queue.enqueue_read(x, out)
        block_on(ctx.create_queue().enqueue_marker())
        out.sum()

    assert kinds(found(scenario)) == ["pending-transfer"]


def test_a_target_stays_hidden_after_a_write_has_passed_it_on():
    def scenario(ctx):
        (queue, x), out = sevens(ctx), np.zeros(LARGE, np.int32)
        queue.enqueue_read(x, out)  # read
        queue.enqueue_write(x, out)
        out.sum()  # use

    assert [marked(finding) for finding in found(scenario)] == [["use", "read"]]


def by_polling(ctx, queue, event):
    while event.status != aiocl.Status.COMPLETE:
        time.sleep(0.001)


def by_a_callback(ctx, queue, event):
    done = threading.Event()
    event.add_callback(lambda *_: done.set())
    done.wait()


def by_another_thread(ctx, queue, event):
    thread = threading.Thread(target=block_on, args=[event])
    thread.start(), thread.join()


def by_a_dependent(ctx, queue, event):
    block_on(ctx.create_queue().enqueue_marker(wait_for=[event]))


def by_a_later_read(ctx, queue, event):
    block_on(queue.read(ctx.create_buffer([1])))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "learn", [by_polling, by_a_callback, by_another_thread, by_a_dependent, by_a_later_read]
)
def test_every_way_to_learn_of_the_end_gives_the_memory_back(learn, strict):
    def scenario(ctx):
        (queue, x), (source, out) = sevens(ctx), np.ones((2, LARGE), np.int32)
        queue.enqueue_write(x, source[:5])
        learn(ctx, queue, queue.enqueue_read(x, out))
        source[:] = 0
        assert out.sum() == 7 * LARGE - 5 * 6

    assert found(scenario, aiocl.Checks(strict=strict)) == []


def test_leaving_the_block_is_a_wait():
    out = np.zeros(LARGE, np.int32)
    assert found(lambda ctx: ctx.create_queue().enqueue_read(sevens(ctx)[1], out)) == []
    assert (out == 7).all()


def test_a_cancelled_read_leaves_its_target_as_it_was():
    def scenario(ctx):
        (queue, x), out = sevens(ctx), np.ones(LARGE, np.int32)
        queue.enqueue_read(x, out, wait_for=[ctx.create_user_event()]).cancel()
        assert (out == 1).all()

    assert found(scenario) == []


def test_an_early_use_is_named_in_a_target_that_is_read_into_again_and_again():
    out = np.zeros(4096, np.int32)

    def scenario(ctx):
        queue, x = sevens(ctx, out.size)
        for turn in range(6):
            event = queue.enqueue_read(x, out)  # read
            if turn == 4:
                assert out[2048] == -678491  # use
            block_on(event)
            assert (out == 7).all()

    (finding,) = found(scenario)
    assert marked(finding) == ["use", "read"]


def test_a_mapping_can_be_resized_after_many_reads_into_it():
    memory = mmap.mmap(-1, LARGE, flags=mmap.MAP_PRIVATE)

    def scenario(ctx):
        queue, x = sevens(ctx, 4096)
        for _ in range(4):
            block_on(queue.enqueue_read(x, np.frombuffer(memory, np.int32, 4096, 8192)))

    assert found(scenario) == []
    memory.resize(16 * LARGE)
    assert (np.frombuffer(memory, np.int32, 4096, 8192) == 7).all()


def test_reads_into_many_arrays_leave_the_heap_in_few_mappings():
    arrays = [np.zeros(4096, np.int32) for _ in range(1000)]

    def scenario(ctx):
        queue, x = sevens(ctx, 4096)
        for out in arrays:
            for _ in range(3):
                block_on(queue.enqueue_read(x, out))

    assert found(scenario) == []
    assert Path("/proc/self/maps").read_text().count("[heap]") < 600


def test_an_array_keeps_nothing_of_a_context_that_has_closed():
    out = np.zeros(LARGE, np.int32)

    def scenario(ctx):
        queue, x = sevens(ctx)
        block_on(queue.enqueue_read(x, out))
        assert weakref.getweakrefcount(out) > 0

    assert found(scenario) == []
    gc.collect()
    assert weakref.getweakrefcount(out) == 0


def test_system_calls_work_on_the_neighbours_of_a_target(tmp_path):
    def scenario(ctx):
        (queue, x), memory = sevens(ctx), np.ones(LARGE + 2, np.int32)
        queue.enqueue_read(x, memory[1:-1])
        with (tmp_path / "ends").open("wb", buffering=0) as file:
            assert os.writev(file.fileno(), [memory[:1], memory[-1:]]) == 8

    assert found(scenario) == []


@pytest.mark.parametrize(("strict", "expected"), [(False, []), (True, ["pending-transfer"])])
def test_a_callback_may_prepare_a_write_that_it_holds_back(strict, expected):
    def scenario(ctx):
        (queue, x), array, gate = sevens(ctx, 4), np.zeros(4, np.int32), ctx.create_user_event()
        read = queue.enqueue_read(x, array)
        queue.enqueue_write(x, array, wait_for=[gate])
        queue.enqueue_write(x, other := np.zeros(1, np.int32))

        def prepare(*_):
            array[:] += 1
            other[0] = 5
            gate.complete()

        read.add_callback(prepare)
        assert block_on(queue.read(x)).tolist() == [0 if strict else 5, 8, 8, 8]

    assert kinds(found(scenario, aiocl.Checks(strict=strict))) == expected


def test_a_suppressed_transfer_runs_as_it_does_without_the_checks():
    def scenario(ctx):
        (queue, x), out = sevens(ctx, 4), np.zeros(4, np.int32)
        queue.enqueue_read(x, out)
        assert (out == 7).all()

    assert found(scenario, aiocl.Checks(suppress="pending-transfer@test_pending_*.py")) == []


def test_copies_of_ended_transfers_stay_within_the_limit(monkeypatch):
    monkeypatch.setattr(host, "COPY_LIMIT", 16 * LARGE)

    def scenario(ctx):
        (queue, x), outs = sevens(ctx, LARGE // 4), np.zeros((40, LARGE // 4), np.int32)
        for out in outs:
            queue.enqueue_read(x, out)
        assert (outs[:20] == 7).all()

    assert found(scenario) == []


def test_a_transfer_past_the_limit_is_not_passed_in_silence(monkeypatch):
    monkeypatch.setattr(host, "COPY_LIMIT", LARGE)
    out = np.zeros(LARGE, np.int32)
    findings = found(lambda ctx: ctx.create_queue().enqueue_read(sevens(ctx)[1], out))
    assert kinds(findings) == ["incomplete"]
    assert (out == 7).all()


def test_a_callback_may_use_a_target_that_it_holds_the_next_read_back_from():
    out, seen = np.zeros(LARGE, np.int32), []

    def scenario(ctx):
        (queue, x), gate = sevens(ctx), ctx.create_user_event()
        first = queue.enqueue_read(x, out)
        queue.enqueue_fill(x, 8, wait_for=[gate])
        second = queue.enqueue_read(x, out)
        first.add_callback(lambda *_: (seen.append(out[LARGE // 2]), gate.complete()))
        block_on(second)

    assert found(scenario) == []
    assert (seen, out[0]) == ([7], 8)


@pytest.mark.parametrize("other", ["function", "callback"])
def test_unrelated_code_does_not_excuse_a_changed_source(other):
    def scenario(ctx):
        (queue, x), source = sevens(ctx, 4), np.full(4, 3, np.int32)
        gate, unrelated = ctx.create_user_event(), ctx.create_user_event()
        if other == "function":
            ctx.create_queue().enqueue_function(int, wait_for=[unrelated])
        queue.enqueue_write(x, source, wait_for=[gate])
        source[0] = 4
        ctx.create_queue().enqueue_marker().add_callback(lambda *_: unrelated.complete())
        block_on(unrelated)
        gate.complete()
        assert block_on(queue.read(x))[0] == 3

    assert kinds(found(scenario)) == ["pending-transfer"]


@pytest.mark.parametrize("is_ordered", [True, False])
def test_two_contexts_pass_an_array_on(is_ordered):
    array = np.zeros(LARGE, np.int32)

    def scenario(first):
        def inner(second):
            gate, y = second.create_user_event(), second.create_buffer(LARGE, np.int32)
            queue, x = sevens(first)
            read = queue.enqueue_read(x, array)
            write = second.create_queue().enqueue_write(y, array, wait_for=[gate])
            if is_ordered:
                block_on(read)
            gate.complete()
            assert (block_on(write.queue.read(y)) == 7).all()

        assert found(inner) == []

    assert kinds(found(scenario)) == ([] if is_ordered else ["pending-transfer"])


def test_a_transfer_looks_at_only_a_few_of_those_among_its_bytes():
    count, out = 600, np.zeros((4, 600), np.int32)

    def scenario(ctx):
        queue, x = sevens(ctx, out.size)
        transfers = view_of(ctx).observer(Checker)._commands.host.transfers
        for column in range(count):
            rect = aiocl.Rect((4 * column, 0, 0), 4 * count)
            queue.enqueue_copy_rect(out, x, (4, 4, 1), target_rect=rect, source_rect=rect)
            assert 0 < len(transfers.hidden.ranges) <= 64

    assert found(scenario) == []
    assert (out == 7).all()


@pytest.mark.parametrize("by_callback", [True, False])
def test_a_command_that_is_running_tells_of_the_end_of_those_before_it(by_callback):
    out, go_on = np.zeros(LARGE, np.int32), threading.Event()

    def scenario(ctx):
        queue, x = sevens(ctx)
        queue.enqueue_read(x, out)
        later, heard = queue.enqueue_function(go_on.wait), threading.Event()
        if by_callback:
            later.add_callback(lambda *_: heard.set(), aiocl.Status.RUNNING)
            heard.wait()
        while not by_callback and later.status != aiocl.Status.RUNNING:
            time.sleep(0.001)
        total = out.sum()
        go_on.set()
        assert total == 7 * LARGE

    assert found(scenario) == []


def test_unordered_transfers_through_a_bytearray_are_a_hazard():
    def scenario(ctx):
        (queue, x), (other, y), raw = sevens(ctx, 4), sevens(ctx, 4), bytearray(16)
        queue.enqueue_read(x, raw)
        other.enqueue_write(y, raw)

    assert "hazard" in kinds(found(scenario))
