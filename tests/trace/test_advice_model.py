"""The trace's advice on generated programs, against a model that compares every pair of records.

The model knows each command's bytes from how the test made it, and not from the trace. It takes the
edges from a second trace of the same run, which has no limit.
"""

import contextlib
import contextvars
import itertools
from typing import NamedTuple

import numpy as np
import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st

import aiocl
from aiocl._host import view_of
from aiocl._tools.trace import needless, start_trace
from aiocl._tools.trace.critical import CriticalPath

SOURCE = """
kernel void derive(global const int *in, global int *out) { out[0] = in[0]; }
kernel void idle(void) {}
"""
COUNTER = "global int calls; kernel void count(void) { calls++; }"
BLOCK = 128  # The model's unit of memory, and the alignment of a sub-buffer.
CERTAIN, ANY_ORDER = ("certain",), ("certain", "assumed")

ON_BUFFERS = ["fill", "fill", "fill", "copy", "kernel", "marker", "barrier", "wait", "finish"]
ON_THE_HOST = ["write", "read", "map", "svm fill", "indirect", "free", "variable"]
UNKNOWN = ["function", "callback", "gate", "query", "early callback", "cancel"]


class Step(NamedTuple):
    action: str
    queue: int
    first: int
    second: int
    waits: list[int]
    thread: int


def programs(actions, threads):
    index = st.integers(0, 11)
    waits = st.lists(st.integers(0, 3), min_size=1, max_size=2) | st.just([0]) | st.just([])
    actors = st.integers(0, threads - 1)
    step = st.builds(Step, st.sampled_from(actions), index, index, index, waits, actors)
    return st.lists(step, min_size=6, max_size=20)


def blocks(name, start, end):
    return {(name, block) for block in range(start, end)}


def ignore(*arguments):
    pass


class Run:
    """Carries out steps, and notes the blocks of memory that each command reads and writes."""

    def __init__(self, ctx, program, counter):
        self.ctx, self.program, self.counter = ctx, program, counter
        self.queues = [ctx.create_queue(out_of_order=number == 3) for number in range(4)]
        self.events, self.gates, self.touched = [], [], []
        self.threads = [contextvars.Context() for _ in range(3)]

        def new(count):
            return ctx.create_buffer(count * BLOCK, np.uint8)

        parent, lent, other = new(3), np.zeros(2 * BLOCK, np.uint8), np.zeros(2 * BLOCK, np.uint8)
        self.buffers = [(new(1), blocks(name, 0, 1)) for name in "abc"]
        self.buffers += [
            (
                parent.create_sub_buffer(start * BLOCK, size * BLOCK),
                blocks("d", start, start + size),
            )
            for start, size in ((0, 2), (1, 2), (2, 1))
        ]
        self.lent = ctx.create_buffer(lent, copy=False), blocks("host lent", 0, 2)
        self.svm = [(ctx.svm_alloc(BLOCK, np.uint8), blocks(f"host SVM {n}", 0, 1)) for n in (0, 1)]
        self.arrays = [
            (other[:BLOCK], blocks("host other", 0, 1)),
            (other[BLOCK:], blocks("host other", 1, 2)),
            (np.frombuffer(memoryview(other), np.uint8)[BLOCK:], blocks("host other", 1, 2)),
            (lent[:BLOCK], blocks("host lent", 0, 1)),
            (self.svm[0][0].array, self.svm[0][1]),
        ]
        self.freed = set()

    async def take(self, step):
        queue = self.queues[step.queue % 4]
        waits = [self.events[-1 - back] for back in step.waits if back < len(self.events)]
        if step.action in ("wait", "finish", "query"):
            self.open_gates()
            coroutine = self.learn(step.action, queue, waits)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self.in_thread, step.thread, coroutine)
        else:
            self.threads[step.thread].run(self.enqueue, step, queue, waits)

    async def in_thread(self, number, coroutine):
        trio.lowlevel.current_task().context = self.threads[number]
        await trio.lowlevel.checkpoint()
        with contextlib.suppress(aiocl.Error):
            await coroutine

    async def learn(self, action, queue, events):
        if action == "finish":
            await queue.finish()
        for event in events if action == "wait" else ():
            await event
        for event in events if action == "query" else ():
            while event.status > 0:
                await trio.lowlevel.checkpoint()

    def open_gates(self):
        while self.gates:
            self.threads[0].run(self.gates.pop().complete)

    def note(self, event, reads=frozenset(), writes=frozenset()):
        self.events.append(event)
        self.touched.append((event, reads, writes))

    def enqueue(self, step, queue, waits):
        note, options = self.note, {"wait_for": waits}
        choices = self.buffers if step.action in ON_BUFFERS and step.second < 11 else None
        choices = choices or [*self.buffers, self.lent]
        one, ones = choices[-1 - step.first % len(choices)]
        other, others = self.buffers[step.second % 3]
        array, arrays = self.arrays[step.second % len(self.arrays)]
        svm, svms = self.svm[step.first % 2]
        start = {min(ones)}
        match step.action:
            case "fill":
                note(queue.enqueue_fill(one, 1, **options), writes=ones)
            case "copy" if one is not other:
                note(queue.enqueue_copy(other, one, BLOCK, **options), start, others)
            case "kernel":
                kernel, args = self.program.create_kernel("derive"), [other, one]
                note(queue.enqueue_kernel(kernel, 1, args=args, **options), others, ones)
            case "marker":
                note(queue.enqueue_marker(**options))
            case "barrier":
                note(queue.enqueue_barrier(**options))
            case "write" if one is not self.lent[0]:
                note(queue.enqueue_write(one, array, **options), arrays, start)
            case "read" if one is not self.lent[0]:
                note(queue.enqueue_read(one, array, **options), start, arrays)
            case "map":
                mapped = queue.map(one, aiocl.MapFlags.READ, **options)
                window = {("host window", len(self.events))}
                note(mapped.event, ones, window)
                unmapper = self.queues[step.second % 4]
                note(unmapper.enqueue_unmap(mapped, wait_for=[mapped.event]), ones, window)
            case "svm fill" if svm not in self.freed:
                note(queue.enqueue_svm_fill(svm, 1, **options), writes=svms)
            case "indirect" if svm not in self.freed:
                kernel = self.program.create_kernel("idle")
                kernel.set_svm_pointers([svm])
                note(queue.enqueue_kernel(kernel, 1, **options), writes=svms)
            case "free" if svm is self.svm[1][0] and svm not in self.freed:
                self.freed.add(svm)
                note(queue.enqueue_svm_free([svm], **options), writes=svms)
            case "variable":
                kernel = self.counter.create_kernel("count")
                note(queue.enqueue_kernel(kernel, 1, **options), writes=blocks("calls", 0, 1))
            case "function":
                self.events.append(queue.enqueue_function(ignore, **options))
            case "gate":
                self.gates.append(self.ctx.create_user_event())
                self.events.append(self.gates[-1])
            case "callback" if waits:
                waits[0].add_callback(ignore)
            case "early callback" if waits:
                waits[0].add_callback(ignore, aiocl.Status.RUNNING)
            case "cancel" if waits and waits[0].queue is not None:
                waits[0].cancel()


async def run(steps, limit):
    """The trace under test, and the model of the same run."""
    with contextlib.suppress(aiocl.CommandError):
        async with aiocl.open_context(trace=True, trace_limit=limit) as ctx:
            whole = start_trace(view_of(ctx), 1000)
            program = await ctx.build_program(SOURCE)
            counts = any(step.action == "variable" for step in steps)
            counter = await ctx.build_program(COUNTER, "-cl-std=CL2.0") if counts else None
            runner = Run(ctx, program, counter)
            for step in steps:
                await runner.take(step)
            runner.open_gates()
    touched = {whole.record(event).id: (set(r), set(w)) for event, r, w in runner.touched}
    return ctx.trace, Model(whole.records, touched)


class Model:
    def __init__(self, records, touched):
        self.records = {record.id: record for record in records if record.kind != "build"}
        self.touched = touched

    def share_bytes(self, a, b):
        (reads, writes), (other_reads, other_writes) = self.touched[a], self.touched[b]
        return bool(writes & (other_reads | other_writes) or other_writes & reads)

    def conflict(self, a, b):
        """Whether it could matter that `a` comes before `b`."""
        if any(id not in self.touched and self.records[id].kind != "wait" for id in (a, b)):
            return True
        if a not in self.touched:
            return False
        if b in self.touched:
            return self.share_bytes(a, b)
        return any(name.startswith("host") for name, _ in set.union(*self.touched[a]))

    def order(self, strengths, without=()):
        """Every pair of an earlier and a later record."""
        before = {}

        def all_before(id):
            if id not in before:
                before[id] = set()
                for edge in self.records[id].edges:
                    is_dropped = edge.reason == "wait list" and (edge.source, id) in without
                    if (
                        edge.strength in strengths
                        and edge.source in self.records
                        and not is_dropped
                    ):
                        before[id] |= {edge.source, *all_before(edge.source)}
            return before[id]

        return {(a, b) for b in self.records for a in all_before(b)}

    def wait_list_edges(self):
        edges = ((edge, id) for id in self.touched for edge in self.records[id].edges)
        return {(edge.source, id) for edge, id in edges if edge.reason == "wait list"}

    def hazards(self):
        order = self.order(ANY_ORDER)
        pairs = itertools.combinations(sorted(self.touched), 2)
        return {p for p in pairs if self.share_bytes(*p) and not {p, p[::-1]} & order}


def ids(pairs):
    return {(earlier.id, later.id) for earlier, later in pairs}


def assert_is_safe(advice, model):
    assert advice <= model.wait_list_edges()
    assert not [pair for pair in advice if model.conflict(*pair)]
    for strengths in (CERTAIN, ANY_ORDER):
        lost = model.order(strengths) - model.order(strengths, without=advice)
        assert not [pair for pair in lost if model.conflict(*pair)]


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    programs(ON_BUFFERS + ON_THE_HOST, threads=1)
    | programs(2 * ON_BUFFERS + ON_THE_HOST + UNKNOWN, threads=3),
    st.sampled_from([1000, 1000, 12]),
)
def test_dropping_all_needless_waits_keeps_every_conflict_in_order(steps, limit):
    trace, model = trio.run(run, steps, limit)
    assert_is_safe(ids(trace.needless_waits()), model)
    assert ids(trace.possible_hazards()) <= model.hazards()


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(programs(ON_BUFFERS, threads=1))
def test_advice_hazards_and_savings_miss_nothing_plain(steps):
    trace, model = trio.run(run, steps, 1000)
    advice, hazards, order = ids(trace.needless_waits()), model.hazards(), model.order(CERTAIN)
    assert_is_safe(advice, model)
    assert {later for _, later in ids(trace.possible_hazards())} == {later for _, later in hazards}

    guarded = [pair for pair in order if model.conflict(*pair)]
    order |= {(id, id) for id in model.records}
    for a, b in () if hazards else model.wait_list_edges() - advice:
        is_marker = model.touched[b] == (set(), set())
        assert is_marker or any((u, a) in order and (b, v) in order for u, v in guarded)

    edges, path = sorted(model.wait_list_edges()), CriticalPath(model.records)
    shorter = [CriticalPath(model.records, without=[edge]).time for edge in edges]
    assert path.savings(edges) == [path.time - time for time in shorter]


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(programs(ON_BUFFERS, threads=1), st.integers(0, 6))
def test_a_search_that_runs_out_of_steps_is_still_safe(steps, allowance):
    trace, model = trio.run(run, steps, 1000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(needless, "FIRST_STEPS", allowance)
        patch.setattr(needless, "STEPS_PER_EDGE", 0)
        assert_is_safe(ids(trace.needless_waits()), model)
