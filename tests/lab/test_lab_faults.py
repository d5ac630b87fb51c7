import numpy as np
import pytest
import trio

import aiocl


async def test_the_nth_allocation_fails():
    async with aiocl.open_context() as ctx:
        ctx.create_buffer(4)
        aiocl.Faults(ctx).fail_allocation(2)
        aiocl.Faults(ctx).fail_allocation(3, code=-6)
        ctx.create_buffer(4)
        for allocate, code in [(ctx.create_buffer, -4), (ctx.svm_alloc, -6)]:
            with pytest.raises(aiocl.Error, match="injected") as caught:
                allocate(4)
            assert caught.value.code == code
        assert ctx.create_buffer(4, np.int32).nbytes == 16


async def test_the_nth_build_fails_and_calls_back():
    async with aiocl.open_context() as ctx:
        aiocl.Faults(ctx).fail_build(2)
        unit, statuses = await ctx.compile_program("kernel void k(void) {}"), []
        with pytest.raises(aiocl.LinkError) as caught:
            await ctx.link_program([unit], notify=lambda program: statuses.append(program.status))
        assert (caught.value.code, "injected" in caught.value.log) == (-5, True)
        assert (await ctx.link_program([unit])).kernel_names == ("k",)
    assert statuses == [aiocl.BuildStatus.ERROR]


def test_the_same_command_fails_under_every_schedule():
    async def scenario(ctx):
        aiocl.Faults(ctx).fail_command(2, code=-43)
        ctx.create_user_event()  # not a command
        events = [ctx.create_queue().enqueue_marker() for _ in range(3)]
        with pytest.raises(aiocl.CommandError):
            await ctx.wait(events)
        assert [event.status for event in events] == [0, -43, 0]

    aiocl.explore(scenario, 40, pin={"failure_spreads": "queue"})


def test_a_delay_lets_a_timeout_fire():
    async def scenario(ctx):
        aiocl.Faults(ctx).delay_command(seconds=60)
        event, began = ctx.create_queue().enqueue_marker(), trio.current_time()
        with trio.move_on_after(59):
            await event
        assert event.status == aiocl.Status.QUEUED
        await event
        assert trio.current_time() - began == pytest.approx(60, abs=0.1)

    assert aiocl.explore(scenario).exhausted


async def test_a_delayed_build_is_overtaken():
    async with aiocl.open_context() as ctx:
        aiocl.Faults(ctx).delay_build(seconds=600)
        slow = ctx.start_compile_program("")
        await ctx.compile_program("")
        assert slow.status == aiocl.BuildStatus.IN_PROGRESS
        slow.cancel()


@pytest.mark.parametrize("nth", [None, 2])
async def test_a_lost_device_fails_everything(nth):
    errors = []
    async with aiocl.open_context() as ctx:
        ctx.add_error_callback(errors.append)
        faults, gate = aiocl.Faults(ctx), ctx.create_user_event()
        if nth:
            faults.lose_device(nth)
        waiting = ctx.create_queue().enqueue_marker(wait_for=[gate])
        if nth:
            assert ctx.create_queue().enqueue_marker().status == -2
        else:
            faults.lose_device()
        assert waiting.status < 0
        gate.complete()
        with pytest.raises(aiocl.CommandError, match="lost"):
            await ctx.create_queue().enqueue_marker()
        with pytest.raises(aiocl.Error, match="lost"):
            ctx.create_buffer(4)
        with pytest.raises(aiocl.BuildError, match="lost"):
            await ctx.build_program("")
    assert [error.code for error in errors] == [-2, -2]


async def test_a_fault_that_cannot_happen_is_refused():
    async with aiocl.open_context() as ctx:
        faults = aiocl.Faults(ctx)
        with pytest.raises(aiocl.Error, match="from 1"):
            faults.fail_command(0)
        with pytest.raises(aiocl.Error, match="negative"):
            faults.fail_build(code=5)
        with pytest.raises(aiocl.Error, match="seconds"):
            faults.delay_command(seconds=-1)
