"""A compile, link or build takes the same route through the scheduler as a queue's command."""

import asyncio
import threading
import time

import pytest
import trio
from host_support import Trio, on_both_loops, until

import aiocl
from aiocl._host import view_of
from aiocl._scheduler import Observer
from aiocl._scheduler.engine import builder

KERNEL = "kernel void k(void) {}"


class Steps(Observer):
    def __init__(self):
        self.seen = {}

    def note(self, command, *_):
        self.seen.setdefault((command.kind, command.stage), []).append(command.state.name)

    command_added = status_changed = command_ended = note


async def test_every_stage_passes_through_the_states_of_a_command():
    async with aiocl.open_context() as ctx:
        view_of(ctx).observe(steps := Steps())
        await ctx.link_program([await ctx.compile_program(KERNEL)])
        await ctx.build_program(KERNEL)
        await ctx.create_queue().enqueue_marker()
    kinds = [("build", "compile"), ("build", "link"), ("build", "build"), ("command", None)]
    assert steps.seen == {kind: ["WAITING", "SUBMITTED", "RUNNING", "ENDED"] for kind in kinds}


@on_both_loops
async def test_a_build_that_ends_at_once_is_in_progress_until_its_task_awaits(loop):
    async with aiocl.open_context(trace=True) as ctx:
        unit = await ctx.compile_program(KERNEL)
        await ctx.link_program([unit])
        aiocl.Faults(ctx).fail_build()
        failed, cached = ctx.start_link_program([unit]), ctx.start_link_program([unit])
        time.sleep(0.05)
        assert failed.status is cached.status is aiocl.BuildStatus.IN_PROGRESS
        with pytest.raises(aiocl.LinkError, match="injected"):
            await failed.wait()
    assert {type(record.name) for record in ctx.trace.records} == {str}


def test_a_delayed_build_waits_on_the_virtual_clock():
    async def scenario(ctx):
        aiocl.Faults(ctx).delay_build(seconds=600)
        began = trio.current_time()
        await ctx.compile_program(KERNEL)
        assert trio.current_time() - began == pytest.approx(600, abs=0.1)

    assert aiocl.explore(scenario, 5, pin={"builds_block": False}).runs


@on_both_loops
async def test_a_delay_ends_while_the_caller_blocks_its_loop(loop):
    async with aiocl.open_context(semantics=aiocl.Semantics(builds_block=True)) as ctx:
        aiocl.Faults(ctx).delay_build(seconds=0.01)
        aiocl.Faults(ctx).delay_command(seconds=0.01)
        assert ctx.start_compile_program(KERNEL).status is aiocl.BuildStatus.SUCCESS
        aiocl.block_on(marker := ctx.create_queue().enqueue_marker())
        assert marker.status == aiocl.Status.COMPLETE


@on_both_loops
async def test_the_delay_of_cancelled_work_does_not_hold_up_the_close(loop):
    async with aiocl.open_context() as ctx:
        aiocl.Faults(ctx).delay_build(seconds=1e9)
        aiocl.Faults(ctx).delay_command(seconds=1e9)
        program, marker = ctx.start_compile_program(KERNEL), ctx.create_queue().enqueue_marker()
        program.cancel()
        assert marker.cancel()
    assert (program.status, "was cancelled" in program.log) == (aiocl.BuildStatus.ERROR, True)


@on_both_loops
async def test_a_build_that_gets_no_thread_fails_as_a_build(loop, monkeypatch):
    def refuse(*_):
        raise RuntimeError("can't start new thread")

    async with aiocl.open_context() as ctx:
        statuses = []
        with monkeypatch.context() as patch:
            patch.setattr(builder, "give_to_thread", refuse)
            with pytest.raises(aiocl.CompileError) as caught:
                await ctx.compile_program(KERNEL, notify=lambda p: statuses.append(p.status))
        assert "can't start new thread" in caught.value.log
        assert (await ctx.build_program(KERNEL)).kernel_names == ("k",)
    assert statuses == [aiocl.BuildStatus.ERROR]


async def test_builds_past_the_limit_wait_their_turn_and_can_be_cancelled(monkeypatch):
    monkeypatch.setattr(builder, "cpu_count", lambda: 1)
    go, inside = threading.Event(), []
    async with aiocl.open_context() as ctx:
        build = ctx._backend.build

        def held_up(*arguments):
            inside.append(threading.current_thread().name)
            go.wait()
            return build(*arguments)

        ctx._backend.build = held_up
        programs = [ctx.start_compile_program(KERNEL) for _ in range(7)]
        try:
            programs[5].cancel()
            with pytest.raises(aiocl.CommandCancelled):
                await programs[5].wait()
            await until(Trio, lambda: len(inside) >= 4)
            assert inside == ["aiocl build"] * 4
        finally:
            go.set()
    assert [p.status.name for p in programs] == ["SUCCESS"] * 5 + ["ERROR", "SUCCESS"]
    assert len(inside) == 6


def test_a_context_under_asyncio_leaves_the_thread_free_for_trio():
    """This is why the pump is not a guest run: a thread can hold only one run of trio."""

    async def main():
        async with aiocl.open_context() as ctx:
            await ctx.build_program(KERNEL)
            assert trio.run(trio.to_thread.run_sync, int, "7") == 7

    asyncio.run(main())
