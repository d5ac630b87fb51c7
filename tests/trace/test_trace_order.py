"""The questions that a trace answers."""

import asyncio
import pickle
import random
import threading
import time

import pytest
import trio
import trio.testing
from trace_support import kernels, named

import aiocl
from aiocl._tools.order import knowledge


@pytest.fixture
async def ctx():
    async with aiocl.open_context(trace=True) as context:
        yield context


def apart(ctx, **arguments):
    """A command on a queue of its own."""
    return ctx.create_queue().enqueue_marker(**arguments)


def order(ctx, first, second):
    if ctx.trace.happens_before(first, second, certain_only=True):
        return "certain"
    return "assumed" if ctx.trace.happens_before(first, second) else None


async def test_the_order_of_running_does_not_count(ctx):
    a, b = apart(ctx), apart(ctx)
    assert ctx.trace.record(a).ended <= ctx.trace.record(b).queued
    assert not ctx.trace.happens_before(a, b)
    assert not ctx.trace.happens_before(b, a)
    assert not ctx.trace.happens_before(a, a)


async def test_a_host_wait_orders_only_what_it_waited_for(ctx):
    bump, _, x = await kernels(ctx)
    queue = ctx.create_queue()
    a, other, early = apart(ctx), apart(ctx), queue.enqueue_kernel(bump, (4,), args=[x])
    await a
    late = queue.enqueue_kernel(bump, (4,), args=[x])
    assert ctx.trace.happens_before(a, late)
    assert not ctx.trace.happens_before(other, late)
    assert not ctx.trace.happens_before(a, early)


async def test_a_status_query_is_a_host_wait(ctx):
    a = apart(ctx)
    for _ in range(5):
        assert a.status == aiocl.Status.COMPLETE
    assert order(ctx, a, apart(ctx)) == "assumed"
    assert [record.name for record in ctx.trace.records].count("status query") == 1


async def test_a_cancelled_wait_orders_nothing(ctx):
    gate = ctx.create_user_event()
    a = apart(ctx, wait_for=[gate])
    with trio.move_on_after(0):
        await a
    gate.complete()
    assert not ctx.trace.happens_before(a, apart(ctx))


async def test_a_command_that_failed_early_orders_nothing_before_it(ctx):
    gate = ctx.create_user_event()
    a = apart(ctx, wait_for=[gate])
    b = apart(ctx, wait_for=[a])
    b.cancel()
    with pytest.raises(aiocl.CommandCancelled):
        await b
    c = apart(ctx)
    gate.complete()
    assert ctx.trace.happens_before(b, c)
    assert not ctx.trace.happens_before(a, c)


async def test_a_user_event_passes_on_what_the_host_knew_when_it_set_it(ctx):
    gate = ctx.create_user_event()
    b, a = apart(ctx, wait_for=[gate]), apart(ctx)
    await a
    assert not ctx.trace.happens_before(a, b)
    gate.complete()
    assert ctx.trace.happens_before(a, b)


@pytest.mark.parametrize("on", [aiocl.Status.COMPLETE, aiocl.Status.RUNNING])
async def test_only_a_callback_for_completion_orders(ctx, on):
    gate, a = ctx.create_user_event(), apart(ctx)
    b = apart(ctx, wait_for=[gate])
    a.add_callback(lambda event, status: gate.complete(), on=on)
    await b
    assert ctx.trace.happens_before(a, b) == (on == aiocl.Status.COMPLETE)


async def test_a_wait_in_a_callback_is_certain_only_for_that_callback(ctx):
    a, done, made = apart(ctx), trio.Event(), []

    async def callback(event, status):
        await a
        made.append(apart(ctx))
        done.set()

    apart(ctx).add_callback(callback)
    await done.wait()
    assert ctx.trace.happens_before(a, made[0], certain_only=True)
    assert not ctx.trace.happens_before(a, apart(ctx), certain_only=True)
    assert order(ctx, a, apart(ctx)) == "assumed"


async def test_a_host_function_has_not_ended_for_what_it_enqueues(ctx):
    a, made = apart(ctx), []
    function = ctx.create_queue().enqueue_function(lambda: made.append(apart(ctx)), wait_for=[a])
    await function
    assert ctx.trace.happens_before(a, made[0])
    assert not ctx.trace.happens_before(function, made[0])


async def test_what_follows_a_host_function_follows_its_waits(ctx):
    a, queue, gate = apart(ctx), ctx.create_queue(), ctx.create_user_event()
    function, after = queue.enqueue_function(a.wait, wait_for=[gate]), queue.enqueue_marker()
    gate.complete()
    await after
    assert (order(ctx, a, function), order(ctx, a, after)) == (None, "certain")


async def test_a_task_knows_what_its_parent_knew_when_it_was_started(ctx):
    early, late, own, made = apart(ctx), apart(ctx), apart(ctx), []
    go_on = trio.Event()

    async def child():
        await go_on.wait()
        await own
        made.append(apart(ctx))

    await early
    async with trio.open_nursery() as nursery:
        nursery.start_soon(child)
        await late
        go_on.set()
    assert [order(ctx, e, made[0]) for e in (early, late, own)] == ["certain", "assumed", "certain"]
    assert order(ctx, own, apart(ctx)) == "assumed"


def test_an_asyncio_task_does_too():
    async def main():
        async with aiocl.open_context(trace=True) as ctx:
            early, own = apart(ctx), apart(ctx)

            async def child():
                await own
                return apart(ctx)

            await early
            made = await asyncio.create_task(child())
            return order(ctx, early, made), order(ctx, own, made), order(ctx, own, apart(ctx))

    assert asyncio.run(main()) == ("certain", "certain", "assumed")


async def test_a_thread_that_is_used_again_starts_afresh(ctx):
    early, a = apart(ctx), apart(ctx)
    await early
    await trio.to_thread.run_sync(aiocl.block_on, a)
    made = await trio.to_thread.run_sync(apart, ctx)
    assert (order(ctx, early, made), order(ctx, a, made)) == ("certain", "assumed")


@pytest.mark.parametrize("out_of_order", [False, True])
async def test_a_finish_is_certain_of_its_queue_and_not_of_an_earlier_finisher(ctx, out_of_order):
    queue, made = ctx.create_queue(out_of_order=out_of_order), []
    member, private = queue.enqueue_marker(), apart(ctx)
    await private
    await queue.finish()

    def finish_too():
        aiocl.block_on(queue.finish())
        made.append(apart(ctx))

    (thread := threading.Thread(target=finish_too)).start()
    thread.join()
    assert (order(ctx, member, made[0]), order(ctx, private, made[0])) == ("certain", "assumed")
    assert order(ctx, private, apart(ctx)) == "certain"


@pytest.mark.parametrize("out_of_order", [False, True])
async def test_a_query_counts_for_a_command_that_another_thread_overtook(ctx, out_of_order):
    def overtake():
        """A wait list is read after its command has got a serial, and before that is added."""
        queue.enqueue_marker()
        aiocl.block_on(queue.finish())
        yield from ()

    queue = ctx.create_queue(out_of_order=out_of_order)
    queue.enqueue_marker()
    overtaken = queue.enqueue_marker(wait_for=overtake())
    assert order(ctx, overtaken, apart(ctx)) is None
    assert overtaken.status == aiocl.Status.COMPLETE
    assert order(ctx, overtaken, apart(ctx)) == "assumed"


async def test_a_queue_keeps_its_order_past_a_cancelled_command():
    semantics = aiocl.Semantics(failure_spreads="wait_list")
    async with aiocl.open_context(trace=True, semantics=semantics) as ctx:
        queue, gate, other = ctx.create_queue(), ctx.create_user_event(), ctx.create_user_event()
        first = queue.enqueue_marker(wait_for=[gate])
        cancelled, last = queue.enqueue_marker(wait_for=[other]), queue.enqueue_marker()
        cancelled.cancel()
        gate.complete()
        await last
        other.complete()
    assert (order(ctx, first, last), order(ctx, other, last)) == ("assumed", None)


async def test_a_build_comes_before_what_its_callback_does(ctx):
    made, done = [], trio.Event()
    ctx.create_program("kernel void k() {}").start_build(
        notify=lambda program: (made.append(apart(ctx)), done.set())
    )
    await done.wait()
    build = named(ctx.trace, "build <source>")
    assert (order(ctx, build, made[0]), order(ctx, build, apart(ctx))) == ("certain", "assumed")


@pytest.mark.parametrize("when", ["before_completion", "after_completion"])
async def test_an_svm_free_callback_follows_its_queue(when):
    semantics = aiocl.Semantics(svm_free_callback=when)
    async with aiocl.open_context(trace=True, semantics=semantics) as ctx:
        queue, made, done = ctx.create_queue(), [], trio.Event()
        a = queue.enqueue_marker()
        queue.enqueue_svm_free([], lambda pointers: (made.append(apart(ctx)), done.set()))
        await done.wait()
        assert (order(ctx, a, made[0]), order(ctx, a, apart(ctx))) == ("certain", "assumed")


def test_a_thread_keeps_nothing_of_contexts_that_have_closed():
    sizes = []
    for _ in range(5):
        with aiocl.open_context(trace=True, check=True) as ctx:
            aiocl.block_on(apart(ctx))
            sizes.append(len(knowledge.own_ends()))
    assert sizes[0] == sizes[-1]


async def test_an_edge_is_a_pair_that_also_has_a_strength(ctx):
    a = apart(ctx)
    assert a.status == aiocl.Status.COMPLETE
    (edge,) = named(ctx.trace, "status query").edges
    source, reason = edge
    assert edge == (source, reason) == aiocl.TraceEdge(ctx.trace.record(a).id, "host wait")
    assert edge.strength == pickle.loads(pickle.dumps(edge)).strength == "assumed"


@pytest.mark.parametrize("seed", range(12))
async def test_happens_before_agrees_with_a_model_of_the_rules(ctx, seed):
    choose = random.Random(seed)
    bump, _, x = await kernels(ctx)
    queues = [ctx.create_queue(out_of_order=number > 1) for number in range(4)]
    members = {queue: [] for queue in queues}
    barriers = {queue: [] for queue in queues}
    before, known = {}, set()

    def closure(events):
        return {earlier for event in events for earlier in (event, *before[event])}

    for _ in range(50):
        queue, action = choose.choice(queues), choose.randrange(10)
        listed = choose.sample(list(before), min(len(before), choose.choice([0, 0, 1, 2])))
        if action == 0:
            await ctx.wait(listed)
            known |= closure(listed)
        elif action == 1:
            await queue.finish()
            known |= closure(members[queue])
        else:
            if action < 4:
                event = (queue.enqueue_marker, queue.enqueue_barrier)[action - 2](wait_for=listed)
            else:
                event = queue.enqueue_kernel(bump, (1,), args=[x], wait_for=listed)
            after_all = not queue.out_of_order or (action < 4 and not listed)
            before[event] = known | closure(listed + (members if after_all else barriers)[queue])
            members[queue].append(event)
            barriers[queue] += [event] * (action == 3)
    for later, expected in before.items():
        assert {event for event in before if ctx.trace.happens_before(event, later)} == expected


async def test_a_long_chain_needs_no_recursion(ctx):
    queue = ctx.create_queue()
    events = [queue.enqueue_marker() for _ in range(5000)]
    assert ctx.trace.happens_before(events[0], events[-1])
    assert len(ctx.trace.critical_path()) == 5000


async def test_waiting_for_gives_the_unfinished_chain(ctx):
    gate, queue = ctx.create_user_event("gate"), ctx.create_queue()
    queue.enqueue_marker(label="done")
    queue.enqueue_marker(wait_for=[gate], label="blur")
    last = queue.enqueue_marker(label="last")
    assert [record.title for record in ctx.trace.waiting_for(last)] == ["blur", "gate"]
    assert "waits on the user event `gate`" in ctx.trace.summary()
    gate.complete()
    assert ctx.trace.waiting_for(last) == []


async def test_the_critical_path_takes_the_branch_that_ran_longer(ctx):
    queue = ctx.create_queue(out_of_order=True)
    fork = queue.enqueue_marker(label="fork")
    arms = [
        queue.enqueue_function(trio.sleep, seconds, wait_for=[fork], label=str(seconds))
        for seconds in (0, 0.05)
    ]
    await queue.enqueue_marker(wait_for=arms, label="join")
    queue.enqueue_function(time.time, label="after a wait")
    await queue.finish()
    longer = max(map(ctx.trace.record, arms), key=lambda record: record.duration)
    path = [record.title for record in ctx.trace.critical_path()]
    assert path == ["fork", longer.title, "join", "after a wait"]


async def test_callbacks_that_run_side_by_side_do_not_add_up_on_the_critical_path(ctx):
    started, all_started = [], trio.Event()

    async def callback(event, status):
        started.append(event)
        if len(started) == 3:
            all_started.set()
        await all_started.wait()

    for event in [apart(ctx) for _ in range(3)]:
        event.add_callback(callback)
    await trio.testing.wait_all_tasks_blocked()
    assert [record.kind for record in ctx.trace.critical_path()] == ["command", "callback"]


async def test_an_event_of_another_context_is_refused(ctx):
    async with aiocl.open_context() as other:
        with pytest.raises(aiocl.Error, match="another context"):
            ctx.trace.happens_before(apart(other), apart(ctx))
    with pytest.raises(aiocl.Error, match="expected an event"):
        ctx.trace.waiting_for("blur")
