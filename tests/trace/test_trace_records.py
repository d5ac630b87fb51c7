"""What a trace records, and its limits."""

import gc
import itertools
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
import trio
from trace_support import SOURCE, eventful_trace, kernels, named, reasons, this_line

import aiocl


async def test_tracing_is_off_by_default():
    async with aiocl.open_context() as ctx:
        assert ctx.trace is None
        assert not ctx._scheduler.observers.members


def test_a_plain_trace_loads_no_other_tool():
    script = "import aiocl, sys\nwith aiocl.open_context(trace=True) as c: c.trace.summary()"
    modules = subprocess.check_output([sys.executable, "-c", f"{script}\nprint(*sys.modules)"])
    assert b"aiocl._tools.trace" in modules.split()
    assert not {b"aiocl._tools.checks", b"aiocl._tools.line_profile"} & set(modules.split())


@pytest.mark.parametrize("check", [False, True])
async def test_a_command_has_its_times_place_and_label(check):
    async with aiocl.open_context(trace=True, check=check) as ctx:
        bump, _, x = await kernels(ctx)
        queue = ctx.create_queue(label="main")
        line, events = this_line() + 2, []
        for number in range(3):
            events.append(queue.enqueue_kernel(bump, (4,), (2,), args=[x], label=f"n{number}"))
        await queue.finish()
    for number, event in enumerate(events):
        record = ctx.trace.record(event)
        assert (record.kind, record.name, record.label) == ("command", "bump", f"n{number}")
        assert (record.file, record.line, record.queue) == (__file__, line, "main")
        assert (record.queued, record.submitted, record.started, record.ended) == event.profile
        assert (record.status, record.error) == (aiocl.Status.COMPLETE, None)
        assert record.detail == "global size 4, local size 2"
        assert record.worker == "calling thread" or record.worker.startswith("worker")
    assert reasons(ctx.trace, "n2") == {"n1": "queue order"}


async def test_records_name_their_scopes(tmp_path):
    async with aiocl.open_context(trace=tmp_path / "run.json") as ctx:
        ctx.create_queue().enqueue_marker(label="outside")
        async with ctx.scope(label="request 7") as outer, outer.scope() as inner:
            await outer.build_program(SOURCE, label="build")
            gate, queue = inner.create_user_event("gate"), inner.create_queue()
            buffer = inner.create_buffer(4, np.int32)
            for label in ("first", "quick"):
                queue.enqueue_fill(buffer, 1, label=label)
            held = queue.enqueue_marker(wait_for=[gate], label="held")
            assert ctx.trace.record(held).scope == "request 7 / scope 2"
            held.add_callback(lambda event, status: None)
            gate.complete()
            await queue.finish()
    trace = aiocl.Trace.load(tmp_path / "run.json")
    assert (named(trace, "outside").scope, named(trace, "build").scope) == (None, "request 7")
    titles = {record.title for record in trace.records if record.scope == "request 7 / scope 2"}
    assert titles >= {"gate", "first", "quick", "held", "<lambda>", "finish"}
    assert str(named(trace, "held")).endswith(", in `request 7 / scope 2`)")
    assert "request 7 / scope 2" in trace.summary().partition("Running time by scope")[2]


async def test_a_large_command_names_its_worker():
    async with aiocl.open_context(trace=True, workers=1) as ctx:
        buffer = ctx.create_buffer(1 << 22, np.int32)
        event = ctx.create_queue().enqueue_fill(buffer, 7)
    record = ctx.trace.record(event)
    assert (record.worker, record.detail) == ("worker 0", "16,777,216 bytes")


async def test_compiles_links_and_their_callbacks_are_recorded():
    def on_linked(program):
        pass

    async with aiocl.open_context(trace=True) as ctx:
        unit = await ctx.compile_program(SOURCE)
        await ctx.link_program([unit], notify=on_linked)
        with pytest.raises(aiocl.BuildError):
            await ctx.build_program("kernel void k() { nonsense; }", label="bad")
    compiled, linked = named(ctx.trace, "compile <source>"), named(ctx.trace, "link")
    assert compiled.kind == linked.kind == "build"
    assert ctx.trace.happens_before(compiled, linked)
    assert reasons(ctx.trace, "on_linked")["link"] == "callback"
    assert named(ctx.trace, "bad").status == aiocl.ErrorCode.BUILD_PROGRAM_FAILURE
    assert "nonsense" in named(ctx.trace, "bad").error


async def test_each_edge_has_its_reason():
    async with aiocl.open_context(trace=True) as ctx:
        queue, loose = ctx.create_queue(), ctx.create_queue(out_of_order=True)
        gate = ctx.create_user_event("gate")
        a = queue.enqueue_marker(label="a")
        queue.enqueue_marker(label="b", wait_for=[gate])
        loose.enqueue_marker(label="c", wait_for=[a])
        loose.enqueue_barrier(label="fence")
        loose.enqueue_marker(label="d", wait_for=[a])

        def opener(event, status):
            gate.complete()
            ctx.create_queue().enqueue_marker(label="e")

        a.add_callback(opener)
        await queue.finish()
        ctx.create_queue().enqueue_marker(label="f")
    titles = ("b", "fence", "d", "opener", "gate", "e", "finish", "f")
    assert {title: reasons(ctx.trace, title, ["certain"]) for title in titles} == {
        "b": {"a": "queue order", "gate": "wait list"},
        "fence": {"c": "barrier"},
        "d": {"a": "wait list", "fence": "barrier"},
        "opener": {"a": "callback"},
        "gate": {"opener": "set by a callback"},
        "e": {"opener": "made by a callback"},
        "finish": {"b": "host wait"},
        "f": {"finish": "host wait"},
    }
    assumed = {title: reasons(ctx.trace, title, ["assumed", "none"]) for title in titles}
    assert assumed == {title: {} for title in titles} | {"finish": {"opener": "callback start"}}


async def test_failures_carry_their_errors():
    trace = await eventful_trace()
    fault, victim = named(trace, "overrun"), named(trace, "victim")
    assert "past the end" in fault.error
    assert fault.status < 0
    assert victim.started is None
    assert "did not run because kernel 'overrun'" in victim.error


async def test_reading_a_trace_observes_no_failure():
    async def program():
        async with aiocl.open_context(trace=True) as ctx:
            _, overrun, x = await kernels(ctx)
            event = ctx.create_queue().enqueue_kernel(overrun, (1,), args=[x])
            while ctx.trace.record(event).status >= 0:
                await trio.sleep(0.001)
            ctx.trace.summary()

    with pytest.raises(aiocl.KernelFault):
        await program()


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_block_that_fails_still_saves_its_trace(tmp_path, error):
    def program():
        with aiocl.open_context(trace=tmp_path / "run.json") as ctx:
            ctx.create_queue().enqueue_marker(wait_for=[ctx.create_user_event()], label="held")
            raise error

    with pytest.raises(error):
        program()
    assert "stopped" in named(aiocl.Trace.load(tmp_path / "run.json"), "held").error


async def test_a_callback_that_raises_is_a_failure(tmp_path):
    def broken(event, status):
        raise ValueError("oops")

    with pytest.raises(ValueError, match="oops"):
        async with aiocl.open_context(trace=tmp_path / "run.html") as ctx:
            ctx.create_queue().enqueue_marker().add_callback(broken)
    assert "oops" in named(aiocl.Trace.load(tmp_path / "run.html"), "broken").error


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"trace": "run.txt"}, "must end in .html, .json or .dot"),
        ({"trace": "nowhere/run.html"}, "there is no folder"),
        ({"trace": 3.5}, "trace must be True"),
        ({"trace": True, "trace_limit": 0}, "trace_limit must be from 1"),
    ],
)
def test_bad_arguments_are_refused_before_the_run(arguments, message):
    with pytest.raises(aiocl.Error, match=message):
        aiocl.open_context(**arguments)


async def test_the_oldest_records_are_dropped_but_not_the_unfinished():
    async with aiocl.open_context(trace=True, trace_limit=10) as ctx:
        gate, queue = ctx.create_user_event("gate"), ctx.create_queue()
        events = [queue.enqueue_marker(label=str(number)) for number in range(100)]
        titles = [record.title for record in ctx.trace.records]
        assert titles == ["gate", *map(str, range(90, 100))]
        assert ctx.trace.dropped == 90
        assert "90 records were dropped" in ctx.trace.summary()
        assert ctx.trace.happens_before(events[90], events[99])
        with pytest.raises(aiocl.Error, match="dropped"):
            ctx.trace.happens_before(events[0], events[99])
        gate.complete()


async def test_edges_count_against_the_limit():
    async with aiocl.open_context(trace=True, trace_limit=100) as ctx:
        queue = ctx.create_queue()
        many = [queue.enqueue_marker() for _ in range(200)]
        for _ in range(50):
            queue.enqueue_marker(wait_for=many)
    assert 0 < sum(len(record.edges) for record in ctx.trace.records) <= 1000


async def test_a_full_trace_keeps_no_more_objects():
    async with aiocl.open_context(trace=True, trace_limit=20) as ctx:
        loose, buffer = ctx.create_queue(out_of_order=True), ctx.create_buffer(4, np.int32)

        async def blocks_after(rounds):
            for _ in range(rounds):
                await loose.enqueue_fill(buffer, 1)
                ctx.create_queue().enqueue_marker().add_callback(lambda event, status: None)
            await loose.finish()
            gc.collect()
            return sys.getallocatedblocks()

        assert -await blocks_after(200) + await blocks_after(1500) < 700


async def test_a_trace_keeps_no_memory_alive():
    async with aiocl.open_context(trace=True) as ctx:
        array = np.zeros(4, np.int32)
        alive = weakref.ref(array)
        await ctx.create_queue().enqueue_write(ctx.create_buffer(4, np.int32), array)
        del array
        gc.collect()
        assert alive() is None


def test_threads_record_at_once():
    with aiocl.open_context(trace=True) as ctx:
        chains = [[] for _ in range(3)]

        def work(chain):
            queue = ctx.create_queue()
            chain.extend(queue.enqueue_marker() for _ in range(200))

        threads = [threading.Thread(target=work, args=(chain,)) for chain in chains]
        for thread in threads:
            thread.start()
        while any(thread.is_alive() for thread in threads):
            ctx.trace.critical_path()
    assert len(ctx.trace.records) == 600
    assert all(ctx.trace.happens_before(*pair) for pair in itertools.pairwise(chains[0]))
    assert not ctx.trace.happens_before(chains[0][0], chains[1][-1])
