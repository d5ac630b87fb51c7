import gc
import threading
import time

import numpy as np
import pytest
import trio
from host_support import Asyncio, Trio, refused, resources

import aiocl
from aiocl import block_on


def test_a_script_needs_no_event_loop():
    with aiocl.open_context() as ctx:
        queue, buffer = ctx.create_queue(), ctx.create_buffer(1 << 20, np.int32)
        queue.enqueue_fill(buffer, 5)
        with queue.map(buffer) as view:
            view[0] = 1
        assert block_on(queue.read(buffer))[:2].tolist() == [1, 5]


def test_callbacks_come_on_a_thread_with_no_call_in_flight_and_may_block():
    seen, done = [], threading.Event()
    with aiocl.open_context() as ctx:
        queue, buffer = ctx.create_queue(), ctx.create_buffer(1 << 22)
        gate = ctx.create_user_event()

        def waits(event, status):
            block_on(gate)
            seen.extend([threading.current_thread().name, block_on(queue.read(buffer))[-1]])
            done.set()

        event = queue.enqueue_fill(buffer, 3)
        event.add_callback(waits)
        event.add_callback(lambda *_: gate.complete())
        assert done.wait(30)
    assert seen == ["aiocl callbacks", 3]


def test_async_functions_run_under_trio():
    seen = []

    async def function():
        await trio.sleep(0.001)
        seen.append("ran")

    with aiocl.open_context() as ctx:
        block_on(ctx.create_queue().enqueue_function(function))
        assert seen == ["ran"]


def test_an_exception_in_a_callback_is_logged_at_once_and_raised_at_the_end(caplog):
    logged_in_the_block = []

    def program():
        with aiocl.open_context() as ctx:
            ctx.create_queue().enqueue_marker().add_callback(lambda *_: 1 / 0)
            deadline = time.monotonic() + 30
            while not caplog.text and time.monotonic() < deadline:
                time.sleep(0.001)
            logged_in_the_block.append(caplog.text)

    with pytest.raises(ZeroDivisionError):
        program()
    assert "ZeroDivisionError" in logged_in_the_block[0]


def test_many_threads_share_one_queue():
    with aiocl.open_context() as ctx:
        queue, results = ctx.create_queue(), {}

        def work(number):
            buffer = ctx.create_buffer(1 << (10 + 2 * number), np.int32)
            results[number] = []
            for value in range(20):
                queue.enqueue_fill(buffer, value)
                results[number].append(block_on(queue.read(buffer))[-1])

        threads = [threading.Thread(target=work, args=[number]) for number in range(5)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert results == {number: [*range(20)] for number in range(5)}


def test_destructors_may_wait_wherever_the_collector_strikes():
    statuses = []

    class WaitsWhenCollected:
        def __init__(self, event):
            self.event, self.cycle = event, self

        def __del__(self):
            block_on(self.event)
            statuses.append(self.event.status)

    thresholds = gc.get_threshold()
    with aiocl.open_context() as ctx:
        queue, buffer = ctx.create_queue(), ctx.create_buffer(1 << 21)
        gc.set_threshold(1, 1, 10**6)
        try:
            for _ in range(200):
                WaitsWhenCollected(queue.enqueue_fill(buffer, 1))
        finally:
            gc.set_threshold(*thresholds)
        gc.collect()
    assert statuses == [0] * 200
    assert gc.isenabled()


def test_block_on_refuses_an_event_loops_own_waits():
    with refused("INVALID_OPERATION", "only for aiocl's"):
        block_on(Asyncio.sleep(0))


@pytest.mark.parametrize("loop", [Trio, Asyncio, None])
def test_a_context_leaves_nothing_behind(loop):
    async def use(ctx):
        event = ctx.create_queue().enqueue_fill(ctx.create_buffer(1 << 24), 1)
        event.add_callback(lambda *_: None)
        await ctx.compile_program("void f(void) {}")

    async def in_a_loop():
        async with aiocl.open_context() as ctx:
            await use(ctx)

    def once():
        if loop is not None:
            return loop.run(in_a_loop)
        with aiocl.open_context() as ctx:
            return block_on(use(ctx))

    def settled():
        time.sleep(0.05)  # a joined thread stays in /proc for a moment
        return resources()

    once()
    before = settled()
    for _ in range(3):
        once()
    # An installed driver's context is released in the background.
    looks = (zip(settled(), before, strict=True) for _ in range(60))
    assert any(all(now <= then for now, then in look) for look in looks)


def test_ctrl_c_in_the_middle_of_a_transition_still_closes_the_context():
    def interrupted(command):
        raise KeyboardInterrupt

    def block():
        with aiocl.open_context() as ctx:
            ctx._backend.start = interrupted
            ctx.create_queue().enqueue_marker()

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        block()
    assert threading.active_count() <= threads
