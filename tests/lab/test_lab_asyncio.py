"""Scenarios that use asyncio's own tasks, events, timeouts and threads."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import gc
import math
import os
import signal
import socket
import threading
import time

import anyio
import numpy as np
import pytest
import trio

import aiocl
from aiocl._explore import Plan, trial


def skip_unless_on_the_main_thread():
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread gets signals")


def explore(scenario, runs=100, **settings):
    return aiocl.explore(scenario, runs, loop="asyncio", **settings)


def failure(scenario, runs=100, **settings):
    with pytest.raises(aiocl.ExplorationError) as caught:
        explore(scenario, runs, **settings)
    return caught.value


def first_run(scenario, **settings):
    aiocl.replay(scenario, Plan(loop="asyncio").token(), **settings)


def test_the_clock_is_virtual():
    async def patient(ctx):
        loop, queue = asyncio.get_running_loop(), ctx.create_queue()
        began = loop.time()
        await asyncio.sleep(3600)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.Event().wait(), 60)
        aiocl.Faults(ctx).delay_command(seconds=600)
        late = queue.enqueue_marker()
        queue.flush()
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(599):
                await late
        await late
        assert loop.time() - began == pytest.approx(3600 + 60 + 600, abs=0.1)
        await asyncio.sleep(1e12)
        async with asyncio.timeout(0.1):
            await queue.enqueue_marker()

    assert explore(patient, 15).runs > 1


def test_a_busy_loop_times_out():
    async def busy(ctx):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0.01):
                while True:
                    await asyncio.sleep(0)

    assert explore(busy).exhausted


def test_what_asyncio_promises_about_order_is_kept():
    async def orderly(ctx):
        log, queue = [], ctx.create_queue(out_of_order=True)
        gate, lock = asyncio.Event(), asyncio.Lock()

        async def worker(number):
            log.append(number)
            queue.enqueue_marker().add_callback(lambda *_: None)
            await asyncio.sleep(0)
            log.append(number)
            await asyncio.sleep(1)
            log.append(number)
            await gate.wait()
            async with lock:
                await queue.enqueue_marker()
                log.append(number)

        async with asyncio.TaskGroup() as group:
            for number in range(7):
                group.create_task(worker(number))
            asyncio.get_running_loop().call_later(2, gate.set)
        assert log == [*range(7)] * 4

    assert explore(orderly, 30).runs == 30


def test_tasks_overtake_each_other_when_their_commands_do():
    async def racing(ctx):
        finished = []

        async def request(name):
            await ctx.create_queue().enqueue_marker(label=name)
            finished.append(name)

        await asyncio.gather(request("first"), request("second"))
        assert finished == ["first", "second"]

    error = failure(racing)
    assert error.confirmed
    assert "`first`" in str(error)


def test_requests_in_scopes_fail_and_time_out_by_themselves():
    async def service(ctx):
        async def request(kind):
            async with asyncio.timeout(2), ctx.scope() as scope:
                gates = [scope.create_user_event()] if kind == "slow" else []
                marker = scope.create_queue().enqueue_marker(wait_for=gates)
                marker.add_callback(lambda *_: kind == "bad" and 1 / 0)
                await marker

        results = await asyncio.gather(*map(request, ["slow", "bad", "ok"]), return_exceptions=True)
        assert list(map(type, results)) == [TimeoutError, ZeroDivisionError, type(None)]

    assert explore(service, 30).runs == 30


def test_a_replay_is_exact():
    logs = []

    async def crowd(ctx):
        log, queue = [], ctx.create_queue(out_of_order=True)
        logs.append(log)

        def note(entry):
            log.append((entry, asyncio.get_running_loop().time()))

        async def called(name):
            await asyncio.sleep(0)
            note(f"callback {name}")

        async def worker(name):
            await asyncio.sleep(1)
            event = queue.enqueue_function(note, f"command {name}")
            event.add_callback(lambda *_: called(name))
            await event
            await asyncio.to_thread(log.append, (f"thread {name}", 0))
            note(f"task {name}")

        async def bystander(number):
            try:
                await asyncio.Event().wait()
            finally:
                note(f"cancelled {number}")

        done, _ = await asyncio.wait([asyncio.create_task(worker(n), name=n) for n in "abc"])
        note("".join(task.get_name() for task in done))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(5), asyncio.TaskGroup() as group:
                for number in range(6):
                    group.create_task(bystander(number))
        assert next(entry for entry, _ in log if "task" in entry) != "task c"

    token = failure(crowd).token
    assert len(set(map(tuple, logs))) > 3
    logs.clear()
    for _ in range(20):
        with pytest.raises(AssertionError):
            aiocl.replay(crowd, token)
    assert (len(logs), len(set(map(tuple, logs)))) == (20, 1)


def test_the_order_in_which_threads_end_is_explored():
    started = []

    def decode():
        started.append("decode")
        return "decoded"

    def resize():
        started.append("resize")
        return "resized"

    async def gathering(ctx):
        results, started[:] = [], []

        async def collect(function):
            results.append(await asyncio.to_thread(function))

        await asyncio.gather(collect(decode), collect(resize))
        assert results == ["decoded", "resized"] or started == ["resize", "decode"]

    assert failure(gathering).choices == (
        "the thread that runs `resize` ends before the thread that runs `decode`",
    )


def test_the_order_in_which_threads_start_is_explored():
    async def racing(ctx):
        log = []
        await asyncio.gather(*(asyncio.to_thread(log.append, number) for number in range(2)))
        assert log == [0, 1]

    error = failure(racing)
    assert error.choices == (
        "the thread that runs `append` starts late, after the host has gone on",
    )
    with pytest.raises(AssertionError):
        aiocl.replay(racing, error.token)


def test_a_thread_that_is_held_back_starts_even_if_the_loop_is_blocked():
    async def blocking(ctx):
        ready = threading.Event()
        ended = asyncio.get_running_loop().run_in_executor(None, ready.set)
        assert ready.wait(30)
        await ended

    aiocl.replay(blocking, Plan(decisions={"h x0s 0": 1}, loop="asyncio").token())


@pytest.mark.parametrize(
    "start",
    [lambda ctx: ctx.create_queue().enqueue_marker(), lambda ctx: asyncio.gather(asyncio.sleep(0))],
)
def test_a_set_of_events_or_gathers_has_one_order_in_every_replay(start):
    orders, kept = set(), []

    async def waiting(ctx):
        kept.append(started := [start(ctx) for _ in range(6)])  # So each gets a new address.
        done, _ = await asyncio.wait(started)
        orders.add(tuple(map(started.index, done)))

    for _ in range(6):
        first_run(waiting)
    assert len(orders) == 1


def test_a_warm_pool_is_waited_for_only_while_it_works():
    async def using(ctx):
        async with asyncio.timeout(600):
            await asyncio.wrap_future(pool.submit(time.sleep, 0.03))
            loop, done = asyncio.get_running_loop(), asyncio.Event()
            pool.submit(lambda: (time.sleep(0.03), loop.call_soon_threadsafe(done.set)))
            await done.wait()
        await asyncio.sleep(3600)

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert explore(using, 1).runs == explore(using, 1).runs == 1


async def has_its_own_limiter(ctx):
    with anyio.fail_after(600):
        await anyio.to_thread.run_sync(time.sleep, 0.03, limiter=anyio.CapacityLimiter(1))
    await anyio.sleep(3600)


async def has_an_idle_pool(ctx):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        await anyio.sleep(3600)


async def has_a_second_context(ctx):
    async with aiocl.open_context() as second:
        with anyio.fail_after(600):
            await second.build_program("kernel void k(void) {}")
        await anyio.sleep(3600)


async def has_a_blocking_context(ctx):
    with aiocl.open_context():
        await anyio.sleep(3600)


@pytest.mark.parametrize("loop", ["trio", "asyncio"])
@pytest.mark.parametrize(
    "scenario",
    [has_its_own_limiter, has_an_idle_pool, has_a_second_context, has_a_blocking_context],
)
def test_the_clock_is_real_only_while_something_outside_works(scenario, loop):
    for _ in range(2):  # The second time, the threads are there already.
        assert aiocl.explore(scenario, 1, loop=loop).runs == 1


@pytest.mark.parametrize("loop", ["trio", "asyncio"])
def test_a_heartbeat_is_a_hang_only_if_no_sleep_ends_in_time(loop, monkeypatch):
    monkeypatch.setattr(trial, "MAX_STEPS_STUCK", 200)

    async def heartbeat():
        while True:
            await anyio.sleep(0.005)

    def beating(seconds):
        async def scenario(ctx):
            gate = ctx.create_user_event()
            async with anyio.create_task_group() as group:
                group.start_soon(heartbeat)
                await anyio.sleep(seconds)
                gate.complete()
                group.cancel_scope.cancel()

        return scenario

    token = Plan(loop=loop).token()
    aiocl.replay(beating(3), token)
    for seconds in (3600, math.inf):
        with pytest.raises(aiocl.HangError, match="took 200 steps"):
            aiocl.replay(beating(seconds), token)


def test_a_thread_may_end_late():
    async def hasty(ctx):
        result = asyncio.get_running_loop().run_in_executor(None, (ran := threading.Event()).set)
        has_run = ran.is_set()
        for _ in range(5):
            await asyncio.sleep(0)
        assert result.done() or not has_run

    assert "the thread that runs `set` ends late" in str(failure(hasty))


def test_threads_and_sockets_are_not_hangs():
    async def talkative(ctx):
        loop, gate = asyncio.get_running_loop(), threading.Event()
        with pytest.raises(ZeroDivisionError):
            await asyncio.to_thread(divmod, 1, 0)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.to_thread(gate.wait), 0.01)
        gate.set()
        async with asyncio.timeout(600):
            await asyncio.to_thread(time.sleep, 0.03)
            await asyncio.to_thread(aiocl.block_on, ctx.create_queue().enqueue_marker())
            await asyncio.to_thread(
                lambda: asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result()
            )
            await anyio.to_thread.run_sync(time.sleep, 0.03)
            with concurrent.futures.ThreadPoolExecutor(1) as executor:
                await loop.run_in_executor(executor, time.sleep, 0.03)
            here, there = socket.socketpair()
            with here, there:
                here.setblocking(False)
                loop.call_later(0.03, there.send, b"x")
                assert await loop.sock_recv(here, 1) == b"x"
        await asyncio.sleep(3600)  # The idle threads of the pools must not slow the clock.

    assert explore(talkative, 2).runs == 2


def test_a_scenarios_own_executor_keeps_its_order():
    async def one_worker(ctx):
        results = []
        asyncio.get_running_loop().set_default_executor(concurrent.futures.ThreadPoolExecutor(1))

        async def collect(number):
            results.append(await asyncio.to_thread(int, number))

        await asyncio.gather(*map(collect, range(3)))
        assert results == [0, 1, 2]

    assert explore(one_worker).exhausted


def test_a_kernel_that_never_ends_can_be_timed_out():
    async def endless(ctx):
        program = await ctx.build_program("kernel void k(volatile global int *x) { while (!*x); }")
        x = ctx.create_buffer(np.zeros(1, np.int32))
        event = ctx.create_queue().enqueue_kernel(program.create_kernel("k"), (1,), args=[x])
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.01):
                await event
        assert event.cancel()

    assert explore(endless, 1).runs == 1


def test_a_run_leaves_no_task_and_no_thread_call_behind():
    ended = []

    async def untidy(ctx):
        gate = threading.Event()

        async def background():
            try:
                await asyncio.to_thread(lambda: (gate.wait(), time.sleep(0.02), ended.append(2)))
            finally:
                ended.append(1)
                gate.set()

        task = asyncio.create_task(background())
        await asyncio.sleep(0)
        assert not task.done()

    first_run(untidy)
    assert ended == [1, 2]


async def crash():
    raise ValueError("lost")


async def forgets_a_task(ctx):
    task = asyncio.create_task(crash())
    await asyncio.wait([task])


async def has_a_bad_callback(ctx):
    asyncio.get_running_loop().call_soon(int, "lost")
    await asyncio.Event().wait()


KEPT = []


async def keeps_a_task(ctx):
    KEPT[:] = [asyncio.create_task(crash())]
    await asyncio.sleep(1)


async def keeps_a_gather(ctx):
    KEPT[:] = [asyncio.gather(crash())]
    await asyncio.sleep(1)


async def collects_garbage(ctx):
    cycle = [asyncio.create_task(crash())]
    cycle.append(cycle)
    await asyncio.sleep(1)
    gc.collect(1)


def test_the_exit_of_a_task_is_the_failure():
    async def leave():
        raise SystemExit(3)

    async def exiting(ctx):
        await asyncio.create_task(leave())

    assert "SystemExit: 3" in str(failure(exiting))


@pytest.mark.parametrize(
    "scenario", [forgets_a_task, has_a_bad_callback, keeps_a_task, keeps_a_gather, collects_garbage]
)
def test_an_exception_that_asyncio_would_only_log_fails_the_run(scenario):
    with pytest.raises(ValueError, match="lost"):
        first_run(scenario)


def test_an_exception_that_is_retrieved_does_not():
    async def careful(ctx):
        await asyncio.gather(crash(), return_exceptions=True)

    assert explore(careful).exhausted


async def never_set(ctx):
    await ctx.create_queue().enqueue_marker(wait_for=[ctx.create_user_event("go")])


async def sleeps_for_ever(ctx):
    await asyncio.gather(asyncio.sleep(math.inf), asyncio.sleep(5))


async def ignores_cancellation(ctx):
    while True:
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()


async def leaves_a_stubborn_task(ctx):
    await asyncio.wait([asyncio.create_task(ignores_cancellation(ctx))], timeout=1)


async def waits_for_a_crashed_task(ctx):
    task = asyncio.create_task(crash())
    await asyncio.Event().wait()
    await task


async def polls(ctx):
    event = ctx.create_user_event()
    while event.status != aiocl.Status.COMPLETE:
        await asyncio.sleep(0.01)


async def ticks(ctx):
    def tick():
        asyncio.get_running_loop().call_later(1, tick)

    tick()
    await asyncio.Event().wait()


async def spins(ctx):
    while True:
        pass


async def blocks(ctx):
    aiocl.block_on(ctx.create_user_event())


@pytest.mark.parametrize(
    ("scenario", "timeout", "words"),
    [
        (never_set, 20, "`go` made at test_lab_asyncio.py"),
        (sleeps_for_ever, 20, "every task is blocked"),
        (ignores_cancellation, 20, "the task `scenario` is at test_lab_asyncio.py"),
        (leaves_a_stubborn_task, 20, "the task `ignores_cancellation` is at test_lab_asyncio.py"),
        (waits_for_a_crashed_task, 20, "the task `crash` has raised ValueError: lost"),
        (polls, 20, "200 steps"),
        (ticks, 0.1, "nothing happened for 0.1 seconds"),
        (spins, 0.1, "nothing happened for 0.1 seconds"),
        (blocks, 0.1, "nothing happened for 0.1 seconds"),
    ],
)
def test_no_progress_is_a_failure(scenario, timeout, words, monkeypatch):
    if scenario in (spins, blocks):
        skip_unless_on_the_main_thread()
    monkeypatch.setattr(trial, "MAX_STEPS_STUCK", 200)
    with pytest.raises(aiocl.HangError, match=words):
        first_run(scenario, timeout=timeout)


def test_a_thread_that_never_returns_is_left_behind():
    gate = threading.Event()

    async def stuck(ctx):
        await asyncio.to_thread(gate.wait)

    try:
        with pytest.raises(aiocl.HangError, match="nothing happened for"):
            first_run(stuck, timeout=0.1)
    finally:
        gate.set()


def test_ctrl_c_is_not_a_failure():
    skip_unless_on_the_main_thread()
    contexts = []

    async def interrupted(ctx):
        contexts.append(ctx)
        os.kill(os.getpid(), signal.SIGINT)
        await asyncio.Event().wait()

    with pytest.raises(KeyboardInterrupt):
        explore(interrupted)
    with pytest.raises(aiocl.Error, match="closed"):
        contexts[0].create_queue()


async def test_it_can_be_called_under_trio():
    assert "`go`" in str(failure(never_set))


def test_it_can_be_called_under_asyncio():
    async def main():
        return failure(never_set)

    assert "`go`" in str(asyncio.run(main()))


def inside(outer, function):
    async def main():
        return function()

    return anyio.run(main, backend=outer)


@pytest.mark.parametrize("outer", ["trio", "asyncio"])
@pytest.mark.parametrize("loop", ["trio", "asyncio"])
def test_inside_a_loop_it_has_the_callers_variables_and_stops_at_ctrl_c(outer, loop):
    skip_unless_on_the_main_thread()
    variable, seen = contextvars.ContextVar("variable"), []

    async def interrupted(ctx):
        seen.append(variable.get(None))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        while True:
            await anyio.sleep(1)

    def call():
        variable.set("mine")
        with pytest.raises(KeyboardInterrupt):
            aiocl.explore(interrupted, loop=loop)

    inside(outer, call)
    assert seen == ["mine"]


@pytest.mark.parametrize("start", [asyncio.create_task, asyncio.gather])
def test_inside_asyncio_the_wrong_loop_is_named_and_leaves_no_task(start):
    async def scenario(ctx):
        with contextlib.closing(asyncio.sleep(1)) as sleep:
            await start(sleep)

    def call():
        with pytest.raises(aiocl.Error, match='explore it with loop="asyncio"'):
            aiocl.explore(scenario)
        assert asyncio.all_tasks() == {asyncio.current_task()}

    inside("asyncio", call)


def test_the_token_remembers_the_loop():
    loops = []

    async def scenario(ctx):
        loops.append("trio" if trio.lowlevel.in_trio_run() else "asyncio")
        await ctx.create_queue().enqueue_marker()
        assert not ctx.semantics.needs_flush

    for loop in ("trio", "asyncio"):
        with pytest.raises(aiocl.ExplorationError) as caught:
            aiocl.explore(scenario, loop=loop)
        loops.clear()
        with pytest.raises(AssertionError):
            aiocl.replay(scenario, caught.value.token)
        assert loops == [loop]


@pytest.mark.parametrize(
    ("loop", "wait", "other"),
    [
        ("trio", lambda: asyncio.sleep(0), "asyncio"),
        ("trio", lambda: asyncio.Event().wait(), "asyncio"),
        ("trio", lambda: asyncio.get_running_loop(), "asyncio"),
        ("asyncio", lambda: trio.sleep(0), "trio"),
        ("asyncio", lambda: trio.sleep(1), "trio"),
        ("asyncio", lambda: trio.Event().wait(), "trio"),
    ],
)
def test_the_wrong_loop_is_named(loop, wait, other):
    async def scenario(ctx):
        await wait()

    with pytest.raises(aiocl.Error, match=f'explore it with loop="{other}"') as caught:
        aiocl.explore(scenario, loop=loop)
    assert not isinstance(caught.value, aiocl.ExplorationError)


def test_an_unknown_loop_is_refused():
    with pytest.raises(aiocl.Error, match="""loop must be "trio" or "asyncio", not 'uvloop'"""):
        aiocl.explore(never_set, loop="uvloop")
    with pytest.raises(aiocl.Error, match="is not a replay token"):
        aiocl.replay(never_set, Plan(loop="uvloop").token())
