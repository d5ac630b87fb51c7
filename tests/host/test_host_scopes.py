"""Scopes: each block answers for its own work, under trio, asyncio and a plain `with`."""

import asyncio
import contextlib
import functools
import gc
import logging
import threading
import time
import weakref

import numpy as np
import pytest
from host_support import ENDLESS, SCALE, UNDEFINED, Asyncio, Trio, on_both_loops, refused, until

import aiocl
from aiocl._scheduler.engine import draining
from aiocl._tools import slow_closes

OVERRUN = "kernel void overrun(global int *x) { x[get_global_id(0) + 1] = 1; }"


class Plain:
    """Runs the same async test with no event loop: every block is a plain `with`."""

    @staticmethod
    def run(test):
        aiocl.block_on(test())

    @staticmethod
    async def sleep(seconds):
        time.sleep(seconds)


def entered(loop, block):
    if loop is not Plain:
        return block

    @contextlib.asynccontextmanager
    async def plainly():
        with block as opened:
            yield opened

    return plainly()


def everywhere(test):
    """The test gets an open `ctx`, and `scope_of(maker, label)` to use in `async with`."""

    @pytest.mark.parametrize("loop", [Trio, Asyncio, Plain])
    def run(loop):
        def scope_of(maker, label=None):
            return entered(loop, maker.scope(label=label))

        async def main():
            async with entered(loop, aiocl.open_context(workers=2)) as ctx:
                await test(loop, ctx, scope_of)
                assert (await ctx.create_queue().read(ctx.create_buffer([7])))[0] == 7

        loop.run(main)

    return run


async def start_endless(loop, maker):
    flags = maker.svm_alloc(2, np.int32, flags=aiocl.MemFlags.SVM_FINE_GRAIN_BUFFER)
    kernel = (await maker.build_program(ENDLESS)).create_kernel("endless")
    (array := flags.array).fill(0)
    event = maker.create_queue().enqueue_kernel(kernel, 1, args=[flags])
    await until(loop, lambda: array[1])
    return event, array


def boom(*_):
    raise ValueError("boom")


# What a block waits for, stops and raises


@everywhere
async def test_a_scope_links_against_the_contexts_library(loop, ctx, scope_of):
    library = await ctx.compile_program("int twice(int x) { return 2 * x; }")
    text, linked = "int twice(int); kernel void k(global int *x) { *x = twice(*x); }", []
    async with scope_of(ctx, "request 7") as scope:
        unit = await scope.compile_program(text)
        program = await scope.link_program([library, unit], notify=linked.append)
        queue, x = scope.create_queue(), scope.create_buffer([21], np.int32)
        queue.enqueue_kernel(program.create_kernel("k"), 1, args=[x])
        assert (await queue.read(x))[0] == 42
    assert linked == [program]
    assert (scope.label, scope.context, scope.devices) == ("request 7", ctx, ctx.devices)


@everywhere
async def test_it_waits_for_its_own_work_and_callbacks_alone(loop, ctx, scope_of):
    foreign, _ = await start_endless(loop, ctx)
    called = []
    async with scope_of(ctx) as scope:
        own, flags = await start_endless(loop, scope)
        own.add_callback(lambda *_: called.append("event"))
        scope.start_build_program(SCALE, notify=lambda _: called.append("build"))
        threading.Timer(0.01, flags.put, (0, 1)).start()
    assert (own.status, foreign.status) == (aiocl.Status.COMPLETE, aiocl.Status.RUNNING)
    assert sorted(called) == ["build", "event"]
    foreign.cancel()


@everywhere
async def test_an_exception_stops_its_own_work_alone(loop, ctx, scope_of):
    foreign, _ = await start_endless(loop, ctx)
    statuses = []
    with pytest.raises(ValueError, match="boom"):  # noqa: PT012
        async with scope_of(ctx, "request") as scope:
            own, _ = await start_endless(loop, scope)
            own.add_callback(lambda _, status: statuses.append(status))
            boom()
    assert own._command.done
    assert statuses == [aiocl.ErrorCode.INVALID_OPERATION]
    with pytest.raises(aiocl.CommandCancelled, match=r"the scope `request` .* was stopped"):
        await own
    assert foreign.status == aiocl.Status.RUNNING
    foreign.cancel()


@on_both_loops
async def test_a_cancellation_stops_the_kernel(loop):
    started = []

    async def request():
        async with ctx.scope() as scope:
            started.append((await start_endless(loop, scope))[0])
            await started[0]

    async with aiocl.open_context() as ctx:
        await loop.cancel_when(lambda: started, request)
        assert started[0]._command.done


@on_both_loops
async def test_a_cancellation_while_it_waits_at_its_end_stops_the_kernel(loop):
    started = []

    async def request():
        async with ctx.scope() as scope:
            started.append((await start_endless(loop, scope))[0])

    async with aiocl.open_context() as ctx:
        await loop.cancel_when(lambda: started and started[0]._command.sleepers, request)
        assert started[0]._command.done


@everywhere
async def test_it_raises_its_unobserved_failures(loop, ctx, scope_of):
    kernel = (await ctx.build_program(OVERRUN)).create_kernel("overrun")
    with pytest.raises(aiocl.KernelFault, match="in `request 1`"):
        async with scope_of(ctx, "request 1") as scope:
            scope.create_queue().enqueue_kernel(kernel, 4, args=[scope.create_buffer(4, np.int32)])
    with pytest.raises(aiocl.BuildError):
        async with scope_of(ctx) as scope:
            scope.start_build_program(UNDEFINED)


@everywhere
async def test_it_raises_what_its_callbacks_raise(loop, ctx, scope_of):
    unit = await ctx.compile_program(SCALE)

    async def async_boom(*_):
        boom()

    for add in (
        lambda scope: scope.start_link_program([unit], notify=boom),
        lambda scope: scope.start_link_program([unit], notify=async_boom),
        lambda scope: scope.create_queue().enqueue_marker().add_callback(boom),
        lambda scope: scope.create_buffer(1).add_destructor_callback(boom),
        lambda scope: scope.add_destructor_callback(boom),
    ):
        with pytest.raises(ValueError, match="boom"):
            async with scope_of(ctx) as scope:
                add(scope)


@on_both_loops
async def test_a_callback_that_raises_cancels_the_block_and_no_other(loop):
    async with aiocl.open_context() as ctx, ctx.scope() as outer:
        with pytest.raises(ValueError, match="boom"):  # noqa: PT012
            async with outer.scope() as inner:
                inner.create_queue().enqueue_marker().add_callback(boom)
                await loop.Event().wait()
        await loop.sleep(0.001)
        await outer.create_queue().enqueue_marker()


@on_both_loops
async def test_its_async_callbacks_are_cancelled_with_it(loop):
    began, ended, go_on = [], [], loop.Event()

    async def callback(name, *_):
        began.append(name)
        try:
            await go_on.wait()
        finally:
            ended.append(name)

    async def request():
        async with ctx.scope() as scope:
            scope.create_queue().enqueue_marker().add_callback(functools.partial(callback, "own"))

    async with aiocl.open_context() as ctx:
        ctx.create_queue().enqueue_marker().add_callback(functools.partial(callback, "foreign"))
        await loop.cancel_when(lambda: len(began) == 2, request)
        assert ended == ["own"]
        go_on.set()


def test_an_asyncio_cancellation_is_not_lost_behind_a_callbacks_exception():
    async def worker(ctx, inside):
        async def fail_when_cancelled(*_):
            inside.set()
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
            boom()

        with pytest.raises(ValueError, match="boom"):
            async with ctx.scope() as scope:
                scope.create_queue().enqueue_marker().add_callback(fail_when_cancelled)
        await asyncio.Event().wait()

    async def main():
        async with aiocl.open_context() as ctx:
            task = asyncio.create_task(worker(ctx, inside := asyncio.Event()))
            await inside.wait()
            task.cancel()
            await asyncio.wait([task])
            assert task.cancelled()

            with pytest.raises(ValueError, match="boom"):  # noqa: PT012
                async with asyncio.timeout(0.001), ctx.scope() as scope:
                    scope.add_destructor_callback(boom)
                    await asyncio.Event().wait()
            await asyncio.sleep(0.001)  # The timeout has taken its own request back.

    Asyncio.run(main)


@everywhere
async def test_error_callbacks_hear_of_inner_failures_and_hide_none(loop, ctx, scope_of):
    heard = []
    ctx.add_error_callback(lambda _: heard.append("context"))
    with pytest.raises(aiocl.CommandError, match="boom"):  # noqa: PT012
        async with scope_of(ctx) as scope:
            scope.create_queue().enqueue_function(boom)
            await until(loop, lambda: heard)
    async with scope_of(ctx) as scope:
        scope.add_error_callback(lambda _: heard.append("scope"))
        scope.create_queue().enqueue_function(boom)
    await until(loop, lambda: len(heard) == 3)
    assert heard == ["context", "scope", "context"]


@pytest.mark.parametrize("profile", aiocl.profile_names())
def test_stopping_a_scope_spares_the_others_under_every_profile(profile):
    with aiocl.open_context(semantics=profile) as ctx:
        gate = ctx.create_user_event()
        foreign = ctx.create_queue().enqueue_marker(wait_for=[gate])
        with contextlib.suppress(ValueError), ctx.scope() as scope:
            scope.create_queue().enqueue_marker(wait_for=[gate])
            boom()
        with ctx.scope() as scope:
            own = scope.create_queue().enqueue_fill(scope.create_buffer(4), 0)
        assert own.status == 0
        gate.complete()
        aiocl.block_on(foreign)


# What is released


@everywhere
async def test_what_it_made_is_released_except_programs(loop, ctx, scope_of):
    gone, shared = [], ctx.create_buffer([2.0], np.float32)
    async with scope_of(ctx, "request") as scope:
        queue, x, svm = scope.create_queue(), scope.create_buffer(1024), scope.svm_alloc(4)
        parts = [x, x.view(np.int32), x.create_sub_buffer(512, 4)]
        x.add_destructor_callback(lambda: gone.append("buffer"))
        scope.add_destructor_callback(lambda: gone.append("scope"))
        kernel = (await scope.build_program(SCALE)).create_kernel("scale")
        later, gate = scope.create_program(SCALE), scope.create_user_event()
    assert gone == ["buffer", "scope"]
    own = ctx.create_queue()
    for part in parts:
        with refused("INVALID_MEM_OBJECT", r"was released: the scope `request` .* has ended"):
            await own.read(part)
    with refused("INVALID_VALUE", "already freed"):
        own.enqueue_svm_fill(svm, 0)
    for use in (
        queue.enqueue_marker,
        scope.create_queue,
        scope.create_user_event,
        lambda: scope.create_buffer(1),
        lambda: scope.svm_alloc(1),
        lambda: scope.create_program(SCALE),
        lambda: scope.start_link_program([later]),
        lambda: scope.add_destructor_callback(print),
        lambda: scope.add_error_callback(print),
        scope.scope().__enter__,
    ):
        with refused("INVALID_CONTEXT", r"the scope `request` .* is closed"):
            use()
    gate.complete()  # Code that is still running cannot know that the scope has ended.
    own.enqueue_kernel(kernel, 1, args=[shared, 3])
    own.enqueue_kernel((await later.build()).create_kernel("scale"), 1, args=[shared, 7])
    assert (await own.read(shared))[0] == 42


@everywhere
async def test_another_scopes_command_keeps_the_memory(loop, ctx, scope_of):
    gate, out, gone = ctx.create_user_event(), np.zeros(1, np.int32), []
    async with scope_of(ctx) as scope:
        x = scope.create_buffer([5], np.int32)
        x.add_destructor_callback(lambda: gone.append(True))
        read = ctx.create_queue().enqueue_read(x, out, wait_for=[gate])
    assert not gone
    gate.complete()
    await read
    await until(loop, lambda: gone)
    assert out[0] == 5


@pytest.mark.parametrize("check", [False, aiocl.Checks(strict=True)])
@pytest.mark.parametrize("unmap", ["never", "cancelled"])
def test_it_leaves_no_shared_memory_mapped(check, unmap):
    with aiocl.open_context(check=check) as ctx:
        shared = ctx.create_buffer([1], np.int32)
        with contextlib.suppress(ValueError), ctx.scope() as scope:
            queue = scope.create_queue()
            mapped = queue.map(shared)
            aiocl.block_on(mapped.event)
            mapped.array[0] = 2
            if unmap == "cancelled":
                queue.enqueue_unmap(mapped, wait_for=[scope.create_user_event()])
                boom()
        assert shared.map_count == 0
        assert aiocl.block_on(ctx.create_queue().read(shared))[0] == 2


@on_both_loops
async def test_a_context_keeps_nothing_of_an_ended_scope(loop):
    async def request(number):
        with contextlib.suppress(ValueError):
            async with ctx.scope() as scope:
                await scope.compile_program(f"int f(void) {{ return {number}; }}")
                queue, x = scope.create_queue(), scope.create_buffer(4)
                async with queue.map(x):
                    queue.enqueue_marker(wait_for=[done]).add_callback(boom if number else print)
        return weakref.ref(scope), weakref.ref(scope._state)

    async with aiocl.open_context() as ctx:
        done = ctx.create_queue().enqueue_marker()
        references = [*await request(0), *await request(1)]
        # A driver's threads take a moment to end.
        await until(loop, lambda: gc.collect() >= 0 and not any(one() for one in references))
        assert not ctx._source_names._numbers


def test_a_task_that_a_callback_has_ended_is_freed_without_the_collector():
    async def request(ctx):
        async with ctx.scope() as scope:
            scope.create_queue().enqueue_marker().add_callback(boom)
            await asyncio.Event().wait()

    async def main():
        async with aiocl.open_context() as ctx:
            task = asyncio.create_task(request(ctx))
            await asyncio.wait([task])
            assert isinstance(task.exception(), ValueError)
            reference = weakref.ref(task)
            del task
            assert reference() is None

    gc.disable()
    try:
        Asyncio.run(main)
    finally:
        gc.enable()


# Between scopes


@everywhere
async def test_a_scope_is_told_when_what_it_waits_on_is_stopped(loop, ctx, scope_of):
    with pytest.raises(aiocl.DependencyError, match=r"`reader`.*`writer`.* was stopped"):  # noqa: PT012
        async with scope_of(ctx, "reader") as reader:
            queue, x = reader.create_queue(), reader.create_buffer(4)
            with contextlib.suppress(ValueError):
                async with scope_of(ctx, "writer") as writer:
                    gate = writer.create_user_event()
                    write = writer.create_queue().enqueue_fill(x, 1, wait_for=[gate])
                    queue.enqueue_marker(wait_for=[write])
                    boom()
            later = queue.enqueue_marker()
    assert later.status < 0  # It would otherwise have gone on with data that was never written.


@everywhere
async def test_each_scope_observes_a_shared_failure_for_itself(loop, ctx, scope_of):
    with pytest.raises(aiocl.CommandError, match="boom") as caught:  # noqa: PT012
        async with scope_of(ctx) as first:
            failed = first.create_queue().enqueue_function(boom)
            async with scope_of(ctx) as second:
                with pytest.raises(aiocl.DependencyError):
                    await second.create_queue().enqueue_marker(wait_for=[failed])
    assert not isinstance(caught.value, aiocl.DependencyError)


@everywhere
async def test_it_waits_for_what_its_work_needs_from_others(loop, ctx, scope_of):
    gate = ctx.create_user_event()
    async with scope_of(ctx) as scope:
        own = scope.create_queue().enqueue_marker(wait_for=[gate])
        threading.Timer(0.01, gate.complete).start()
    assert own.status == 0


@everywhere
async def test_its_hang_is_found_while_the_context_is_busy(loop, ctx, scope_of):
    foreign, _ = await start_endless(loop, ctx)

    for wait in (
        lambda queue, gate: queue.enqueue_marker(wait_for=[gate]),
        lambda queue, gate: queue.enqueue_marker().add_callback(lambda *_: gate.wait()),
        lambda queue, gate: queue.enqueue_function(gate.wait),
    ):
        with pytest.raises(aiocl.HangError, match=r"`gate` made at .*`request`, never set"):
            async with scope_of(ctx, "request") as scope:
                wait(scope.create_queue(), scope.create_user_event("gate"))
    foreign.cancel()


@everywhere
async def test_a_callback_may_still_set_its_user_event(loop, ctx, scope_of):
    for is_own in (True, False):
        async with scope_of(ctx) as scope:
            gate = scope.create_user_event()
            gated = scope.create_queue().enqueue_marker(wait_for=[gate])
            running, flags = await start_endless(loop, scope if is_own else ctx)
            running.add_callback(lambda *_, gate=gate: gate.complete())
            threading.Timer(0.01, flags.put, (0, 1)).start()
        assert gated.status == 0


@on_both_loops
async def test_a_scope_works_inside_a_callback(loop):
    outcomes = []

    async def callback(*_):
        try:
            async with ctx.scope() as scope:
                scope.create_queue().enqueue_marker(wait_for=[scope.create_user_event()])
        except aiocl.HangError as error:
            outcomes.append(error)

    async with aiocl.open_context() as ctx:
        for _ in range(2):
            ctx.create_queue().enqueue_marker().add_callback(callback)
        await until(loop, lambda: len(outcomes) == 2)


@pytest.mark.parametrize("is_mutual", [True, False])
def test_ending_scopes_that_wait_on_each_others_user_events_do_not_hang(is_mutual):
    gates, outcomes = [], []

    async def request(ctx, waits):
        try:
            async with ctx.scope() as scope:
                gates.append(own := scope.create_user_event())
                await until(Asyncio, lambda: len(gates) == 2)
                if waits:
                    scope.create_queue().enqueue_marker(wait_for=[gates[gates[0] is own]])
                else:
                    await until(Asyncio, lambda: own._command.sleepers)
        except aiocl.Error as error:
            outcomes.append(type(error))

    async def main():
        async with aiocl.open_context() as ctx:
            await asyncio.gather(request(ctx, True), request(ctx, is_mutual))

    Asyncio.run(main)
    assert len(outcomes) == 2
    assert aiocl.HangError in outcomes


@on_both_loops
async def test_a_plain_block_in_a_task_says_when_it_needs_the_loop(loop, caplog):
    async with aiocl.open_context() as ctx:
        with ctx.scope() as scope:
            program = scope.start_build_program(SCALE)
        assert program.status is aiocl.BuildStatus.SUCCESS
        with pytest.raises(aiocl.HangError, match="use `async with`"), ctx.scope() as scope:
            scope.create_queue().enqueue_marker().add_callback(boom)
    assert "a callback raised after the scope" in caplog.text


@pytest.mark.parametrize("outer_is_context", [True, False])
@pytest.mark.parametrize("raises", [True, False])
def test_an_outer_block_covers_a_scope_that_is_still_open(outer_is_context, raises):
    gone = []
    with contextlib.suppress(ValueError), aiocl.open_context() as ctx:  # noqa: SIM117
        with contextlib.nullcontext(ctx) if outer_is_context else ctx.scope() as outer:
            inner = (block := outer.scope()).__enter__()
            inner.add_destructor_callback(lambda: gone.append(True))
            event, flags = aiocl.block_on(start_endless(Plain, inner))
            if raises:
                boom()
            threading.Timer(0.01, flags.put, (0, 1)).start()
    assert gone == [True]
    assert event._command.done
    with pytest.raises(aiocl.CommandCancelled) if raises else contextlib.nullcontext():
        block.__exit__(None, None, None)


def test_scopes_are_named_by_label_or_number_and_their_blocks_used_once():
    with aiocl.open_context() as ctx, ctx.scope("a\x1b") as outer:
        with (block := outer.scope()) as inner:
            assert r"in `a\x1b / scope 2`" in repr(inner.create_queue().enqueue_marker())
        with pytest.raises(aiocl.Error, match="only once"), block:
            pass


@on_both_loops
async def test_a_scopes_callbacks_do_not_wait_for_the_turn_of_anothers(loop):
    caught = []

    async def callback(*_):
        with pytest.raises(ValueError, match="boom") as raised:
            async with ctx.scope() as scope:
                scope.create_queue().enqueue_marker().add_callback(boom)
        caught.append(raised)

    async with aiocl.open_context(semantics=aiocl.Semantics(callbacks_overlap="never")) as ctx:
        ctx.create_queue().enqueue_marker().add_callback(callback)
    assert caught


@on_both_loops
async def test_a_function_of_an_outer_scope_may_set_the_event_that_a_cousin_needs(loop):
    gates = []

    async def set_later():
        await until(loop, lambda: gates and len(gates[0]._command.dependents or ()) == 2)
        await loop.sleep(0.01)
        gates[0].complete()

    async def owner():
        async with ctx.scope() as outer:
            outer.create_queue().enqueue_function(set_later)
            async with outer.scope() as inner:
                gates.append(inner.create_user_event())
                inner.create_queue().enqueue_marker(wait_for=gates)

    async with aiocl.open_context() as ctx:
        ctx.create_queue().enqueue_marker().add_callback(lambda *_: owner())
        await until(loop, lambda: gates and gates[0]._command.scope.is_ending)
        async with ctx.scope() as cousin:
            own, queue = cousin.create_user_event(), cousin.create_queue()
            queue.enqueue_marker(wait_for=gates).add_callback(lambda *_: own.complete())
            queue.enqueue_marker(wait_for=[own])


@pytest.mark.parametrize("has_user_event", [False, True])
def test_a_scope_behind_a_long_chain_walks_it_only_once(has_user_event, monkeypatch):
    steps, real = [], draining.blockers_of
    monkeypatch.setattr(draining, "blockers_of", lambda one: steps.append(1) or real(one))

    async def main():
        async with aiocl.open_context() as ctx:
            queue = ctx.create_queue()
            chain = [queue.enqueue_function(asyncio.sleep, 0) for _ in range(200)]
            async with ctx.scope() as scope:
                last = scope.create_queue().enqueue_marker(wait_for=chain[-1:])
                if has_user_event:
                    (gate := scope.create_user_event()).add_callback(lambda *_: None)
                    last.add_callback(lambda *_: gate.complete())

    Asyncio.run(main)
    assert len(steps) < 1000


def test_a_lasting_event_keeps_few_of_the_commands_that_were_stopped_behind_it():
    with aiocl.open_context() as ctx:
        gate = ctx.create_user_event()
        for _ in range(200):
            with contextlib.suppress(ValueError), ctx.scope() as scope:
                scope.create_queue().enqueue_marker(wait_for=[gate])
                boom()
        assert len(gate._command.dependents) < 32


# Fairness


async def test_scopes_take_turns_at_callbacks():
    order = []
    async with aiocl.open_context() as ctx, ctx.scope("a") as a, ctx.scope("b") as b:
        for scope in (a, a, a, b):
            event = scope.create_queue().enqueue_marker()
            event.add_callback(lambda *_, label=scope.label: order.append(label))
    assert order == ["a", "b", "a", "a"]


def test_many_endless_launches_of_one_scope_get_one_share_of_the_workers():
    source = "kernel void count(volatile global long *x) { for (;;) x[0]++; }"
    with aiocl.open_context(workers=1) as ctx, contextlib.suppress(ValueError):
        kernel = aiocl.block_on(ctx.build_program(source)).create_kernel("count")

        def launch(scope):
            counter = scope.svm_alloc(1, np.int64, flags=aiocl.MemFlags.SVM_FINE_GRAIN_BUFFER)
            scope.create_queue().enqueue_kernel(kernel, 1, args=[counter])
            return counter.array

        with ctx.scope() as greedy, ctx.scope() as modest:
            many, one = [launch(greedy) for _ in range(30)], launch(modest)
            before, own_before = sum(many)[0], one[0]
            while one[0] < 100 * own_before + 1000:
                time.sleep(0.001)
            # Slices are counted in work, not time. Without shares, this would be 30 to 1.
            assert sum(many)[0] - before < 5 * (one[0] - own_before)
            boom()


def test_scopes_take_turns_at_the_threads_that_build(monkeypatch):
    go, order = threading.Event(), []

    def run(build):
        go.wait()
        order.append(build.command.scope.name)
        build._results = dict.fromkeys(build.requests, "")

    monkeypatch.setattr("aiocl._host.build.Build.run", run)
    with aiocl.open_context() as ctx, ctx.scope("a") as a, ctx.scope("b") as b:
        ctx._scheduler.builder._most = 1
        for scope in (a, a, a, a, b):
            scope.start_compile_program(SCALE)
        go.set()
    assert order == ["a", "a", "b", "a", "a"]


# What the tools see


@pytest.mark.parametrize("ending", ["normal", "exception"])
@pytest.mark.parametrize("loop", [Trio, Asyncio, Plain])
def test_the_end_of_a_scope_is_a_wait_even_to_strict_checks(loop, ending):
    async def main():
        async with entered(loop, aiocl.open_context(check=aiocl.Checks(strict=True))) as ctx:
            shared, out = ctx.create_buffer(5000, np.int32), np.zeros(5000, np.int32)
            with contextlib.suppress(ValueError):
                async with entered(loop, ctx.scope()) as scope:
                    queue, svm = scope.create_queue(), scope.svm_alloc(4)
                    scope.create_queue(out_of_order=True).enqueue_svm_fill(svm, 0)
                    queue.enqueue_fill(shared, 3)
                    queue.enqueue_read(shared, out)
                    await loop.sleep(0.02)
                    if ending == "exception":
                        boom()
            assert out.sum() == 15000
            await ctx.create_queue().enqueue_fill(shared, 4)

    loop.run(main)


def test_a_finding_names_its_scopes():
    with pytest.raises(aiocl.CheckError) as caught, aiocl.open_context(check=True) as ctx:  # noqa: PT012
        shared = ctx.create_buffer(4)
        with ctx.scope("a") as a, ctx.scope("b") as b:
            a.create_queue().enqueue_fill(shared, 1)
            b.create_queue().enqueue_fill(shared, 2)
    (finding,) = caught.value.findings
    assert sorted(finding.scopes) == ["a", "b"]
    assert "in `a`" in str(finding)
    assert aiocl.Finding.from_dict(finding.as_dict()) == finding


@pytest.mark.parametrize("is_scope", [True, False])
@pytest.mark.parametrize("loop", [Trio, Asyncio, Plain])
def test_a_long_close_logs_what_it_waits_for(loop, is_scope, monkeypatch):
    monkeypatch.setattr(slow_closes, "FIRST_REPORT_SECONDS", 0.01)
    said, ends = [], []

    class EndsTheKernel(logging.Handler):
        def emit(self, record):
            said.append(record.getMessage())
            ends[0].put(0, 1)

    async def main():
        async with entered(loop, aiocl.open_context()) as ctx:
            block = entered(loop, ctx.scope("slow")) if is_scope else contextlib.nullcontext(ctx)
            async with block as maker:
                ends.append((await start_endless(loop, maker))[1])

    monkeypatch.setattr(logging.getLogger("aiocl"), "handlers", [EndsTheKernel()])
    loop.run(main)
    assert said[0].startswith("the scope `slow`" if is_scope else "the context has been closing")
    assert "waits on `endless`" in said[0]
    assert "still running" in said[0]
    assert "aiocl stall timer" not in [thread.name for thread in threading.enumerate()]


def test_exploration_finds_no_fault_in_a_correct_use_of_scopes():
    async def scenario(ctx):
        shared, seen = ctx.create_buffer(1, np.int32), []
        async with ctx.scope() as scope:
            gate, queue = scope.create_user_event(), scope.create_queue()
            queue.enqueue_fill(shared, 1).add_callback(lambda *_: gate.complete())
            scope.create_queue().enqueue_marker(wait_for=[gate]).add_callback(
                lambda *_: seen.append(True)
            )
        assert seen
        assert (await ctx.create_queue().read(shared))[0] == 1

    assert aiocl.explore(scenario, 40, check=True).runs > 10
