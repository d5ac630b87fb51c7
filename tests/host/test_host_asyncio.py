"""What users of asyncio, of notebooks and of several event loops in turn do."""

import asyncio
import contextlib
import contextvars
import gc
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from host_support import SCALE, Asyncio, Trio, on_both_loops, refused

import aiocl


def under_asyncio(test):
    return lambda: Asyncio.run(test)


@under_asyncio
async def test_events_go_wherever_asyncio_takes_an_awaitable():
    async with aiocl.open_context() as ctx:
        scale = (await ctx.build_program(SCALE)).create_kernel("scale")
        queue, x = ctx.create_queue(), ctx.create_buffer(np.ones(1, np.float32))
        gate = ctx.create_user_event()
        events = [queue.enqueue_kernel(scale, 1, args=[x, 2], wait_for=[gate]) for _ in range(3)]
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*events), 0.001)
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.001):
                await queue.finish()
        async with asyncio.TaskGroup() as group:
            result = group.create_task(queue.read(x))
            group.create_task(asyncio.to_thread(gate.complete))
            for ended in asyncio.as_completed(events):
                await ended
        assert result.result() == 8
        failed = ctx.create_user_event()
        behind = queue.enqueue_marker(wait_for=[failed])
        failed.fail(-3)
        errors = await asyncio.gather(failed, behind, return_exceptions=True)
        assert [error.code for error in errors] == [-3, -14]


@under_asyncio
async def test_a_callback_that_raises_inside_a_task_group_leaves_the_task_uncancelled():
    async def block():
        async with aiocl.open_context() as ctx, asyncio.TaskGroup() as group:
            group.create_task(asyncio.Event().wait())
            ctx.create_queue().enqueue_marker().add_callback(lambda *_: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        await block()
    assert asyncio.current_task().cancelling() == 0


@under_asyncio
async def test_a_function_that_returns_a_future_ends_with_it():
    async with aiocl.open_context() as ctx:
        queue, future = ctx.create_queue(), asyncio.get_running_loop().create_future()
        event = queue.enqueue_function(lambda: future)
        await ctx.create_queue().enqueue_function(asyncio.sleep, 0.01)
        assert event.status > 0
        future.set_exception(KeyError())
        with pytest.raises(aiocl.CommandError, match="KeyError"):
            await event


@on_both_loops
async def test_a_callback_sees_the_context_variables_of_whoever_added_it(loop):
    request, seen = contextvars.ContextVar("request", default=None), []

    async def waits(*_):
        await loop.sleep(0)
        seen.append(request.get())

    def add(value):
        if value is not None:
            request.set(value)
        gate.add_callback(lambda *_: seen.append(request.get()))
        gate.add_callback(waits)

    async with aiocl.open_context() as ctx:
        gate = ctx.create_user_event()
        for value in ("first", None):
            contextvars.copy_context().run(add, value)
        request.set("whoever opens the gate")
        gate.complete()
    assert sorted(seen, key=str) == [None, None, "first", "first"]


@on_both_loops
async def test_block_on_refuses_to_wait_for_the_loop_that_it_blocks(loop):
    async with aiocl.open_context() as ctx:
        queue, buffer = ctx.create_queue(), ctx.create_buffer([1])
        assert aiocl.block_on(queue.read(buffer)) == 1
        queue.enqueue_function(lambda: None, label="step")
        with refused("INVALID_OPERATION", "`step` .* needs the event loop"):
            aiocl.block_on(queue.read(buffer))


@pytest.mark.parametrize("loop", [Trio, Asyncio])
def test_a_context_outlives_loops_and_calls_back_on_each(loop):
    ended = []

    async def visit():
        called = loop.Event()

        async def on_this_loop(*_):
            await loop.sleep(0.001)
            called.set()

        queue.enqueue_fill(buffer, 1).add_callback(on_this_loop)
        await called.wait()
        gate.add_callback(after_it)
        ctx.create_queue().enqueue_function(endless, began := loop.Event())
        await began.wait()

    async def endless(began):
        began.set()
        await loop.Event().wait()

    async def after_it(*_):
        await loop.sleep(0.001)
        ended.append(True)

    with aiocl.open_context() as ctx:
        queue, buffer, gate = ctx.create_queue(), ctx.create_buffer(4), ctx.create_user_event()
        loop.run(visit)
        loop.run(visit)
        gate.complete()
    assert ended == [True, True]


def test_a_callback_on_a_loop_that_was_only_stopped_does_not_hold_up_the_close():
    async def visit():
        async def endless(*_):
            began.set()
            await asyncio.Event().wait()

        began = asyncio.Event()
        ctx.create_queue().enqueue_marker().add_callback(endless)
        await began.wait()

    with asyncio.Runner() as runner, aiocl.open_context() as ctx:
        runner.run(visit())
    with refused("INVALID_CONTEXT"):
        ctx.create_queue()


def test_a_notebook_keeps_a_context_from_cell_to_cell(caplog):
    stack = contextlib.AsyncExitStack()
    with asyncio.Runner() as cells:  # one loop, and a task for each cell
        ctx = cells.run(stack.enter_async_context(aiocl.open_context()))
        queue = ctx.create_queue()
        queue.enqueue_marker().add_callback(lambda *_: 1 / 0)
        while "ZeroDivisionError" not in caplog.text:
            cells.run(asyncio.sleep(0.001))
        assert cells.run(queue.read(ctx.create_buffer([7]))) == 7
        with pytest.raises(ZeroDivisionError):
            cells.run(stack.aclose())


def test_a_context_that_is_never_left_lasts_as_long_as_its_loop(caplog):
    closed = []
    with asyncio.Runner() as cells:
        ctx = cells.run(aiocl.open_context().__aenter__())
        ctx.add_destructor_callback(lambda: closed.append(True))
        gc.collect()
        cells.run(asyncio.sleep(0.01))
        assert cells.run(ctx.create_queue().read(ctx.create_buffer([7]))) == 7
    assert (closed, caplog.text) == ([True], "")


INTERRUPTED = """
import asyncio, aiocl
async def main():
    async with aiocl.open_context() as ctx:
        event = ctx.create_queue().enqueue_marker(wait_for=[ctx.create_user_event("gate")])
        event.add_callback(lambda _, status: print(status.name))
        asyncio.get_running_loop().call_soon(lambda: print("waiting", flush=True))
        await event
asyncio.run(main())
"""


def test_ctrl_c_under_asyncio_calls_back_and_says_what_was_waiting():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", INTERRUPTED], **pipes) as process:
        try:
            assert process.stdout.readline() == "waiting\n"
            os.kill(process.pid, signal.SIGINT)
            output, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert output == "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST\n"
    assert ("`gate`" in errors, errors.endswith("KeyboardInterrupt\n")) == (True, True)
