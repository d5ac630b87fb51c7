"""The memory that records name, needless waits, possible hazards and the figures beside them."""

import contextvars
import dataclasses
import json
import random
import sys
from pathlib import Path

import numpy as np
import pytest
from trace_support import named, this_line

import aiocl
from aiocl import TraceAccess, TraceEdge, TraceRecord
from aiocl._tools.trace import Trace, order
from aiocl._tools.trace.records import Snapshot

SOURCE = """
kernel void scale(global const int *in, global int *out, int by) { out[0] = in[0] * by; }
kernel void idle(void) {}
"""
COUNTER = "global int calls; kernel void count(void) { calls++; }"


@pytest.fixture(params=["interpreter", "driver"])
def device(request):
    if request.param == "interpreter":
        return aiocl.devices()[0]
    return aiocl.devices()[1] if aiocl.devices()[1:] else pytest.skip("no driver is installed")


@pytest.fixture
def ctx():
    with aiocl.open_context(trace=True) as context:
        yield context


def buffers(ctx, names):
    return [ctx.create_buffer(256, np.int32, label=name) for name in names]


def queues(ctx, count):
    return [ctx.create_queue() for _ in range(count)]


def titles(pairs):
    return [(earlier.title, later.title) for earlier, later in pairs]


def memory(trace, title):
    record = named(trace, title)
    return [[(a.name, a.start, a.end) for a in used] for used in (record.reads, record.writes)]


def needless_pair(ctx):
    """Two fills of different buffers, of which the second waits for the first."""
    (x, y), (one, two) = buffers(ctx, "xy"), queues(ctx, 2)
    first = one.enqueue_fill(x, 1, label="first")
    return x, first, two.enqueue_fill(y, 2, wait_for=[first], label="second")


# What records name


def test_records_name_the_memory_that_they_read_and_write(device, tmp_path):
    with aiocl.open_context(device, trace=True) as ctx:
        scale = aiocl.block_on(ctx.build_program(SOURCE)).create_kernel("scale")
        (x, y), queue, array = buffers(ctx, "xy"), ctx.create_queue(), np.zeros(8, np.int32)
        line, plain = this_line(), ctx.create_buffer(4, np.int32)
        queue.enqueue_write(x, array[2:4], 16, label="write")
        queue.enqueue_write(x, array[6::-2], label="strided")
        queue.enqueue_kernel(scale, 1, args=[x, y, 2], label="launch")
        queue.enqueue_kernel(scale, 1, args=[y, x.create_sub_buffer(512, 64), 2], label="part")
        queue.enqueue_fill(plain, 1, label="fill")
        queue.enqueue_unmap(queue.map(y, aiocl.MapFlags.READ, 8, 8, label="map"))
        queue.enqueue_marker(label="marker")
        queue.enqueue_function(int, label="function")
    trace, host, whole_x, whole_y = (
        ctx.trace,
        "host array 1",
        ("x", 0, 1024),
        ("y", 0, 1024),
    )
    assert memory(trace, "write") == [[(host, 8, 16)], [("x", 16, 24)]]
    assert memory(trace, "strided") == [[(host, 0, 28)], [("x", 0, 16)]]
    assert memory(trace, "launch") == [[whole_x, whole_y], [whole_y]]
    assert memory(trace, "part") == [[whole_y, ("x", 512, 576)], [("x", 512, 576)]]
    assert memory(trace, "fill") == [[], [(f"buffer made at {Path(__file__).name}:{line}", 0, 16)]]
    assert memory(trace, "map") == [[("y", 8, 16)], []]
    assert memory(trace, "marker") == [[], []]
    assert named(trace, "function").reads is named(trace, "function").writes is None
    assert named(trace, "write").reads[0].address == array[2:].ctypes.data

    trace.save(tmp_path / "run.json")
    assert aiocl.Trace.load(tmp_path / "run.json").records == trace.records
    events = json.loads((tmp_path / "run.json").read_text())["traceEvents"]
    shown = next(event["args"]["memory"] for event in events if event["name"] == "launch")
    assert shown == ["reads x, bytes 0 to 1023", "writes y, bytes 0 to 1023"]


def test_arrays_are_known_by_identity_but_conflict_by_address(ctx):
    (x, y), (one, two), block = buffers(ctx, "xy"), queues(ctx, 2), bytearray(16)
    first = one.enqueue_read(x, np.frombuffer(block, np.int32))
    second = two.enqueue_read(y, np.frombuffer(block, np.int32), wait_for=[first])
    (earlier,), (later,) = (ctx.trace.record(event).writes for event in (first, second))
    assert earlier.address == later.address
    assert earlier.memory != later.memory
    assert ctx.trace.needless_waits() == []


# Needless waits


def test_only_the_edge_that_guards_nothing_is_needless(device, tmp_path):
    with aiocl.open_context(device, trace=tmp_path / "run.html") as ctx:
        x, first, second = needless_pair(ctx)
        # With the other edge in place this one is implied, but only one of the two may go.
        aiocl.block_on(second.queue.read(x, wait_for=[first], label="reader"))
    assert ctx.trace.needless_waits() == [(ctx.trace.record(first), ctx.trace.record(second))]
    assert aiocl.Trace.load(tmp_path / "run.html").needless_waits() == ctx.trace.needless_waits()


def test_an_edge_guards_what_comes_before_and_after_its_ends(ctx):
    (x, y, z), (one, two) = buffers(ctx, "xyz"), queues(ctx, 2)
    one.enqueue_fill(x, 1)
    two.enqueue_fill(z, 1, wait_for=[one.enqueue_fill(y, 1, label="a")], label="b")
    assert titles(ctx.trace.needless_waits()) == [("a", "b")]
    two.enqueue_fill(x, 2)
    assert ctx.trace.needless_waits() == []


def test_an_edge_guards_a_host_array_that_a_wait_hands_back(ctx):
    (x, y), (one, two) = buffers(ctx, "xy"), queues(ctx, 2)
    read = one.enqueue_read(x, np.empty(4, np.int32), label="read")
    fill = two.enqueue_fill(y, 1, wait_for=[read], label="fill")
    aiocl.block_on(read)
    aiocl.block_on(fill)
    assert titles(ctx.trace.needless_waits()) == [("read", "fill")]
    read = one.enqueue_read(x, np.empty(4, np.int32))
    aiocl.block_on(two.enqueue_fill(y, 1, wait_for=[read]))
    assert titles(ctx.trace.needless_waits()) == [("read", "fill")]


def test_the_end_of_a_scope_is_a_wait(ctx):
    (x, y), queue = buffers(ctx, "xy"), ctx.create_queue()
    read = queue.enqueue_read(x, np.empty(4, np.int32))
    with ctx.scope() as scope:
        scope.create_queue().enqueue_fill(y, 1, wait_for=[read])
    assert ctx.trace.needless_waits() == []


@pytest.mark.parametrize(("start", "is_needless"), [(512, True), (384, False)])
def test_sub_buffers_conflict_where_they_overlap(ctx, start, is_needless):
    (x,), (one, two) = buffers(ctx, "x"), queues(ctx, 2)
    first = one.enqueue_fill(x.create_sub_buffer(0, 512), 1)
    two.enqueue_fill(x.create_sub_buffer(start, 512), 2, wait_for=[first])
    assert len(ctx.trace.needless_waits()) == is_needless


def test_a_map_keeps_its_whole_buffer_and_its_array_until_the_unmap(device):
    with aiocl.open_context(device, trace=True) as ctx:
        (x, y), (one, two, three) = buffers(ctx, "xy"), queues(ctx, 3)
        mapped = one.map(x, aiocl.MapFlags.READ, 0, 16)
        aiocl.block_on(mapped.event)
        sent = two.enqueue_write(y, mapped.array)
        three.enqueue_fill(x, 1, 512, wait_for=[one.enqueue_unmap(mapped, wait_for=[sent])])
    assert ctx.trace.needless_waits() == []


def test_kernels_conflict_through_variables_and_svm(device):
    with aiocl.open_context(device, trace=True) as ctx:
        counter, other = (aiocl.block_on(ctx.build_program(COUNTER, "-cl-std=CL2.0")) for _ in "ab")
        idle = aiocl.block_on(ctx.build_program(SOURCE)).create_kernel("idle")
        svm, events = ctx.svm_alloc(256, np.int32), []
        idle.set_svm_pointers([svm])
        for label, program in (("a", counter), ("b", counter), ("c", other)):
            kernel, queue = program.create_kernel("count"), ctx.create_queue()
            events = [queue.enqueue_kernel(kernel, 1, wait_for=events, label=label)]
        events = [ctx.create_queue().enqueue_kernel(idle, 1, wait_for=events, label="d")]
        in_place = ctx.create_buffer(svm.array[128:], copy=False)
        events = [ctx.create_queue().enqueue_fill(in_place, 1, wait_for=events, label="fill")]
        ctx.create_queue().enqueue_svm_free([svm], wait_for=events)
    assert titles(ctx.trace.needless_waits()) == [("b", "c"), ("c", "d")]
    assert [(a.start, a.end) for a in named(ctx.trace, "fill").writes] == [(512, 1024)]


@pytest.mark.parametrize(
    "follow",
    [
        lambda event: event.add_callback(lambda *_: None),
        lambda event: event.add_callback(lambda *_: None, aiocl.Status.RUNNING),
        lambda event: event.queue.enqueue_function(lambda: None),
        lambda event: (aiocl.block_on(event), event.context.create_user_event().complete()),
    ],
)
def test_code_that_the_trace_cannot_see_may_rely_on_any_edge_before_it(follow):
    with aiocl.open_context(trace=True) as ctx:
        follow(needless_pair(ctx)[2])
    assert ctx.trace.needless_waits() == []


def test_an_edge_that_passes_on_a_user_event_is_needed(ctx):
    (x, y), (one, two), gate = buffers(ctx, "xy"), queues(ctx, 2), ctx.create_user_event()
    two.enqueue_fill(y, 2, wait_for=[one.enqueue_fill(x, 1, wait_for=[gate])])
    gate.complete()
    assert ctx.trace.needless_waits() == []


def test_another_threads_lucky_wait_does_not_stand_in_for_an_edge(ctx):
    x, first, second = needless_pair(ctx)
    contextvars.Context().run(aiocl.block_on, first)
    second.queue.enqueue_fill(x, 3)
    assert ctx.trace.needless_waits() == []


def test_a_wait_that_another_thread_may_rely_on_keeps_what_it_covers(ctx):
    x, first, second = needless_pair(ctx)
    contextvars.Context().run(aiocl.block_on, second)
    contextvars.Context().run(aiocl.block_on, first)  # This one could as well have come too late.
    assert len(ctx.trace.needless_waits()) == 1
    ctx.create_queue().enqueue_fill(x, 3)
    assert ctx.trace.needless_waits() == []


def test_a_cancelled_command_keeps_the_edges_that_it_would_have_needed(ctx):
    x, _, second = needless_pair(ctx)
    gate = ctx.create_user_event()
    assert ctx.create_queue().enqueue_fill(x, 3, wait_for=[second, gate]).cancel()
    gate.complete()
    assert ctx.trace.needless_waits() == []


def test_a_marker_keeps_one_edge_if_with_none_it_would_wait_for_everything(ctx):
    _, first, second = needless_pair(ctx)
    loose = ctx.create_queue(out_of_order=True)
    loose.enqueue_fill(ctx.create_buffer(4, np.int32), 1)
    loose.enqueue_marker(wait_for=[first, second], label="marker")
    assert titles(ctx.trace.needless_waits()) == [("first", "second"), ("second", "marker")]


def test_dropped_records_may_have_touched_anything():
    with aiocl.open_context(trace=True, trace_limit=4) as ctx:
        (x, y, z), (one, two) = buffers(ctx, "xyz"), queues(ctx, 2)
        one.enqueue_fill(x, 1)
        one.enqueue_marker()
        two.enqueue_fill(z, 1, wait_for=[one.enqueue_fill(y, 1)])
        two.enqueue_fill(x, 2)
        assert (ctx.trace.dropped, ctx.trace.needless_waits()) == (1, [])
        needless_pair(ctx)
        assert titles(ctx.trace.needless_waits()) == [("first", "second")]
        gate = ctx.create_user_event()
        for _ in range(5):  # The newest of these are dropped, and could be anything.
            two.enqueue_marker(wait_for=[gate])
        assert ctx.trace.needless_waits() == []
        gate.complete()


@pytest.mark.parametrize("name", ["format_1.json", "format_1.html", "format_2.json"])
def test_a_trace_that_names_no_memory_gives_no_advice(name):
    trace = aiocl.Trace.load(Path(__file__).with_name(name))
    assert trace.needless_waits() == trace.possible_hazards() == []
    assert "this older trace does not name memory" in trace.summary()


# Possible hazards


def test_hazards_are_judged_by_whole_arguments_without_the_checks(device):
    with aiocl.open_context(device, trace=True) as ctx:
        scale = aiocl.block_on(ctx.build_program(SOURCE)).create_kernel("scale")
        (x, y, z), (one, two, three) = buffers(ctx, "xyz"), queues(ctx, 3)
        one.enqueue_kernel(scale, 1, args=[x, y, 2], label="a")
        two.enqueue_kernel(scale, 1, args=[x, z, 2], label="b")
        three.enqueue_fill(y, 0, 512, label="c")
    assert titles(ctx.trace.possible_hazards()) == [("a", "c")]
    section = ctx.trace.summary().split("\n\n")[1]
    assert section.startswith("Possible hazards, judged by whole arguments")
    assert "and nothing orders them\n    y, bytes " in section


@pytest.mark.parametrize(("column", "count"), [(16, 0), (12, 1)])
def test_rectangles_side_by_side_are_no_hazard(ctx, column, count):
    (x,), image = buffers(ctx, "x"), np.empty((4, 8), np.int32)
    for start in (0, column):
        rect = aiocl.Rect((start, 0, 0), row_pitch=32)
        ctx.create_queue().enqueue_copy_rect(image, x, (16, 4), target_rect=rect)
    assert len(ctx.trace.possible_hazards()) == count


def test_a_hazard_that_the_checks_found_is_not_also_called_possible():
    with pytest.raises(aiocl.CheckError), aiocl.open_context(trace=True, check=True) as ctx:
        ctx.create_queue().enqueue_fill(needless_pair(ctx)[0], 3)
    assert "hazard: " in ctx.trace.summary()
    assert "Possible" not in ctx.trace.summary()


# Figures and growth, on traces that are made up so that their times are exact


def made_up(id, name, started, ended, uses, waits_for=(), queue=None, label=None):
    """A kernel or, if it is named so, a transfer. It writes the memory or the range `uses`."""
    detail = "4 bytes" if name.endswith("_buffer") else "global size 1"
    number, start, end = uses if isinstance(uses, tuple) else (uses, 0, 4)
    written = (TraceAccess(number, f"memory {number}", start, end),)
    edges = tuple(e if isinstance(e, TraceEdge) else TraceEdge(e, "wait list") for e in waits_for)
    times = 1000, 1000, 1000 * (started + 1), 1000 * (ended + 1)
    place = "app.py", len(name), queue or f"queue {id}"
    return TraceRecord(
        id, "command", name, label, *place, 0, *times, None, detail, None, edges, (), written
    )


def trace_of(records):
    snapshot = Snapshot({record.id: record for record in records})
    return Trace(lambda: snapshot, snapshot.records.get)


def test_the_summary_gives_savings_overlap_and_totals():
    summary = trace_of(
        [
            made_up(1, "write_buffer", 0, 40, uses=1),
            made_up(2, "blur", 40, 100, uses=2, waits_for=[1], label="frame 0"),
            made_up(3, "read_buffer", 90, 110, uses=3),
            made_up(4, "blur", 0, 10, uses=4, label="frame 1"),
            made_up(5, "sum", 10, 80, uses=5, waits_for=[4]),
        ]
    ).summary()
    # Without the first edge, the other chain is the longest. Without both, `sum` alone is.
    assert summary.endswith(
        "Needless waits\n"
        "  2 wait-list edges guard no memory."
        " Dropping them all would take 30.0 us off the critical path.\n"
        "    saves  count  what\n"
        "  20.0 us      1  `frame 0` (app.py:4) waits for `write_buffer` (app.py:12)\n"
        "     0 ns      1  `sum` (app.py:3) waits for `frame 1` (app.py:4)"
    )
    overlap = (
        "overlapped for 50.0 us: 83% of the transfers' 60.0 us, and 50% of the kernels' 100 us"
    )
    assert overlap in summary
    by_kernel, by_label = summary.split("\n\n")[2:4]
    assert by_kernel.splitlines()[2].split() == ["70.0", "us", "2", "60.0", "us", "blur"]
    assert "60.0 us      1  60.0 us  frame 0" in by_label


def test_the_summary_says_when_nothing_overlapped():
    records = [made_up(1, "write_buffer", 0, 4, uses=1), made_up(2, "k", 4, 10, 1, waits_for=[1])]
    assert (
        "Transfers (4.00 us) and kernels (6.00 us) never overlapped." in trace_of(records).summary()
    )


def test_the_summary_joins_many_needless_waits_of_one_line():
    records = [
        made_up(id, "k", id, id + 1, uses=id, waits_for=[id - 1] * (id > 1)) for id in range(1, 21)
    ]
    last_lines = trace_of(records).summary().splitlines()[-3:]
    assert "Dropping them all would take 19.0 us off" in last_lines[0]
    assert last_lines[2] == "  10.0 us     19  `k` (app.py:1) waits for `k` (app.py:1)"


def test_a_circle_of_edges_in_a_damaged_trace_gives_no_advice():
    a, b = made_up(1, "a", 0, 1, uses=1), made_up(2, "b", 1, 2, uses=2, waits_for=[1, 3])
    trace = trace_of([a, b, dataclasses.replace(b, id=3, edges=(TraceEdge(2, "wait list"),))])
    assert trace.needless_waits() == []
    assert "Needless" not in trace.summary()


def racers(count):
    """They all write one buffer, and wait for the same unrelated command."""
    yield made_up(1, "start", 0, 1, uses=1)
    yield from (made_up(id, "race", 1, 2, uses=2, waits_for=[1]) for id in range(2, count))


def slices(count):
    """One queue writes ever longer slices, and another needlessly waits for each."""
    for id in range(1, count):
        edges = [TraceEdge(id - 2, "queue order")] * (id > 2) + [id - 1] * (id % 2 == 0)
        yield made_up(id, "k", id, id + 1, (id % 2, id, 2 * id), edges, f"queue {id % 2}")


def bottleneck(count):
    """Many writes are each needed again at the far end of one long chain."""
    third = count // 3
    yield from (made_up(id, "early", 0, 1, uses=id) for id in range(1, third))
    for id in range(third, 2 * third):
        yield made_up(id, "link", 1, 2, id, range(1, third) if id == third else [id - 1])
    for id in range(1, third):
        yield made_up(2 * third + id, "late", 2, 3, uses=id, waits_for=[2 * third - 1])


def calls_made_by(function):
    count = 0

    def note(frame, event, argument):
        nonlocal count
        count += 1

    sys.setprofile(note)
    try:
        function()
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(("shape", "needless"), [(racers, 798), (slices, 399), (bottleneck, 0)])
def test_the_work_of_advice_grows_with_the_trace(shape, needless, monkeypatch):
    monkeypatch.setattr("aiocl._tools.trace.needless.FIRST_STEPS", 0)
    short, long = trace_of(shape(200)), trace_of(shape(800))
    assert len(long.needless_waits()) == needless
    assert calls_made_by(long.summary) < 5 * calls_made_by(short.summary)


def test_a_trace_with_edges_at_random_is_refused_before_it_takes_long(monkeypatch):
    monkeypatch.setattr(order, "FIRST_JOINS", 0)
    monkeypatch.setattr(order, "JOINS_PER_EDGE", 0.1)
    sources = random.Random(1).sample
    edges = {id: sources(range(1, id), min(2, id - 1)) for id in range(1, 500)}
    trace = trace_of(made_up(id, "k", 0, 1, id, earlier) for id, earlier in edges.items())
    with pytest.raises(aiocl.Error, match="too tangled"):
        trace.needless_waits()
    assert "There is no advice, because the trace's edges are too tangled" in trace.summary()


def test_a_read_only_buffer_is_only_read_whatever_the_parameter_says():
    source = "kernel void copy(global int *in, global int *out) { *out = *in; }"
    with aiocl.open_context(trace=True) as ctx:
        kernel = aiocl.block_on(ctx.build_program(source)).create_kernel("copy")
        shared, last = ctx.create_buffer([1], np.int32, flags=aiocl.MemFlags.READ_ONLY), []
        for _ in range(2):
            args = [shared, ctx.create_buffer(1, np.int32)]
            last = [ctx.create_queue().enqueue_kernel(kernel, 1, args=args, wait_for=last)]
    assert len(ctx.trace.needless_waits()) == 1
