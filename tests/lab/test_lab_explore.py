import itertools
import random
import threading

import numpy as np
import pytest
import trio
import trio.testing

import aiocl
from aiocl._explore import trial
from aiocl._explore.space import OPTIONS
from aiocl._model.profiles import violations


def failure(scenario, *arguments, **settings):
    with pytest.raises(aiocl.ExplorationError) as caught:
        aiocl.explore(scenario, *arguments, **settings)
    return caught.value


def test_no_explored_value_breaks_the_specification():
    for option in OPTIONS:
        assert violations(aiocl.Semantics(**{option.field: option.value})) == {}


def test_a_small_graph_is_exhausted():
    orders = set()

    async def diamond(ctx):
        queue, order = ctx.create_queue(out_of_order=True), []
        first = queue.enqueue_function(order.append, "a")
        queue.enqueue_function(order.append, "b", wait_for=[first])
        queue.enqueue_function(order.append, "c")
        await queue.finish()
        orders.add("".join(order))

    result = aiocl.explore(diamond, runs=1000)
    assert result.exhausted
    assert result.runs < 1000
    assert orders == {"abc", "acb", "cab"}


def test_every_order_of_independent_commands_is_tried():
    orders = set()

    async def writes(ctx):
        queue, x = ctx.create_queue(out_of_order=True), ctx.create_buffer(4, np.int32)
        events = [queue.enqueue_fill(x, value) for value in range(4)]
        await queue.finish()
        orders.add(tuple(sorted(range(4), key=lambda i: events[i].profile.submitted)))

    assert aiocl.explore(writes, runs=1000).exhausted
    assert orders == set(itertools.permutations(range(4)))


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_order_is_found(seed):
    """A coin tossed at each step would find it once in 2**30 runs."""

    async def overtaken(ctx):
        slow, fast = ctx.create_queue(), ctx.create_queue()
        x, gate = ctx.create_buffer(1, np.int32), ctx.create_user_event()
        first = slow.enqueue_fill(x, 1, wait_for=[gate])
        fast.enqueue_marker(wait_for=[gate])
        chain = [fast.enqueue_fill(x, 2) for _ in range(30)]
        gate.complete()
        await ctx.wait([first, chain[-1]])
        assert first.profile.submitted < chain[-1].profile.submitted

    assert "runs before `fill_buffer`" in str(failure(overtaken, 100, seed))


def test_replay_repeats_the_order_with_several_tasks():
    logs = []

    async def crowd(ctx):
        log, queue = [], ctx.create_queue(out_of_order=True)
        logs.append(log)

        async def called(name):
            await trio.lowlevel.checkpoint()
            log.append(f"callback {name}")

        async def worker(name):
            await trio.sleep(1)
            for _ in range(2):
                event = queue.enqueue_function(log.append, f"command {name}")
                event.add_callback(lambda *_: called(name))
                await event
                log.append(f"task {name}")

        async with trio.open_nursery() as nursery:
            for name in "abc":
                nursery.start_soon(worker, name)
        assert [entry for entry in log if "command" in entry][:2] != ["command c", "command b"]

    token = failure(crowd, 300).token
    assert len(set(map(tuple, logs))) > 3
    logs.clear()
    for _ in range(100):
        with pytest.raises(AssertionError):
            aiocl.replay(crowd, token)
    assert len(logs) == 100
    assert len(set(map(tuple, logs))) == 1


def random_correct_program(seed):
    """Commands on several queues, with every edge, flush and wait that OpenCL asks for."""

    async def scenario(ctx):
        generator = random.Random(seed)
        queues = [ctx.create_queue(out_of_order=generator.random() < 0.5) for _ in range(3)]
        events, ran, called = [], [], trio.Semaphore(0)

        def command(index, earlier):
            assert set(earlier) <= set(ran)
            ran.append(index)

        for index in range(12):
            earlier = generator.sample(range(index), min(index, generator.randrange(3)))
            queue = generator.choice(queues)
            wait_for = [events[i] for i in earlier]
            events.append(queue.enqueue_function(command, index, earlier, wait_for=wait_for))
            events[-1].add_callback(lambda *_: called.release(), generator.randrange(3))
            queue.flush()
            if generator.random() < 0.2:
                await generator.choice(events)
        with trio.fail_after(1):
            for _ in events:
                await called.acquire()
            while any(event.status for event in events):
                await trio.sleep(0)
        assert sorted(ran) == list(range(12))

    return scenario


@pytest.mark.parametrize("seed", range(4))
def test_a_correct_program_never_fails(seed):
    assert aiocl.explore(random_correct_program(seed), 25, seed) == aiocl.Exploration(25, False)


def test_an_async_callback_may_await_a_command():
    async def scenario(ctx):
        queue, done = ctx.create_queue(), trio.Event()

        async def follow_up(event, status):
            await queue.enqueue_marker()
            done.set()

        queue.enqueue_marker().add_callback(follow_up)
        queue.flush()
        await done.wait()

    assert aiocl.explore(scenario, 60).runs == 60


def test_the_same_seed_makes_the_same_runs():
    def semantics_tried(seed):
        tried, program = [], random_correct_program(0)

        async def scenario(ctx):
            tried.append(ctx.semantics)
            await program(ctx)

        aiocl.explore(scenario, 6, seed)
        return tried

    assert semantics_tried(1) == semantics_tried(1) != semantics_tried(2)


async def never_set(ctx):
    await ctx.create_queue().enqueue_marker(wait_for=[ctx.create_user_event("go")])


async def shielded(ctx):
    with trio.CancelScope(shield=True):
        await trio.sleep_forever()


async def shielded_loop(ctx):
    ctx.create_user_event()
    with trio.CancelScope(shield=True):
        while True:
            await trio.lowlevel.checkpoint()


async def polls(ctx):
    event = ctx.create_queue().enqueue_marker()
    while event.status != aiocl.Status.COMPLETE:
        await trio.sleep(0.01)


async def spins(ctx):
    gate = ctx.create_user_event()
    while gate.status != aiocl.Status.COMPLETE:
        pass


async def blocks(ctx):
    aiocl.block_on(ctx.create_user_event())


@pytest.mark.parametrize(
    ("scenario", "timeout", "words"),
    [
        (never_set, 20, "`go` made at test_lab_explore.py"),
        (shielded, 20, "the task `scenario` is at test_lab_explore.py"),
        (shielded_loop, 20, "200 steps"),
        (polls, 20, "never flushed"),
        (spins, 0.1, "nothing happened for 0.1 seconds"),
        (blocks, 0.1, "nothing happened for 0.1 seconds"),
    ],
)
def test_no_progress_is_a_failure(scenario, timeout, words, monkeypatch):
    if timeout < 1 and threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread can be interrupted")
    monkeypatch.setattr(trial, "MAX_STEPS_STUCK", 200)
    error = failure(scenario, timeout=timeout)
    assert isinstance(error.__cause__, aiocl.HangError)
    assert words in str(error)


def test_sleeps_and_threads_are_not_hangs():
    async def patient(ctx):
        await trio.sleep(3600)
        await trio.testing.wait_all_tasks_blocked()
        first, second = ctx.create_user_event(), ctx.create_user_event()
        threading.Timer(0.1, first.complete).start()
        with trio.fail_after(60):
            await first
            await trio.to_thread.run_sync(second.complete)
            await second

    assert aiocl.explore(patient, runs=2).runs >= 1


def test_a_kernel_that_never_ends_can_be_timed_out():
    async def endless(ctx):
        program = await ctx.build_program("kernel void k(volatile global int *x) { while (!*x); }")
        x = ctx.create_buffer(np.zeros(1, np.int32))
        event = ctx.create_queue().enqueue_kernel(program.create_kernel("k"), (1,), args=[x])
        with trio.move_on_after(0.01):
            await event
        assert event.cancel()

    assert aiocl.explore(endless, runs=2).runs == 2


def test_a_pinned_field_is_not_explored():
    assert aiocl.explore(polls, pin={"needs_flush": False}).exhausted
    error = failure(never_set, pin={"needs_flush": True})
    assert "fails under the default" in str(error)


def test_the_callback_of_a_refused_build_is_explored():
    async def refused(ctx):
        with pytest.raises(aiocl.Error):
            ctx.start_build_program("", "-no-such-option", notify=lambda _: 1 / 0)

    assert failure(refused).choices == ("a build callback runs although its call was refused",)


def test_checks_run_under_exploration_and_replay():
    async def hazard(ctx):
        queue, x = ctx.create_queue(out_of_order=True), ctx.create_buffer(4, np.int32)
        queue.enqueue_fill(x, 1)
        queue.enqueue_fill(x, 2)

    aiocl.explore(hazard, check=aiocl.Checks(suppress=["hazard"]))
    with pytest.raises(aiocl.CheckError):
        aiocl.replay(hazard, failure(hazard, check=True).token)


async def test_it_can_be_called_under_trio():
    assert "`go`" in str(failure(never_set))


def test_ctrl_c_is_not_a_failure():
    async def interrupted(ctx):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        aiocl.explore(interrupted)


def test_a_stored_token_replays():
    async def unflushed(ctx):
        await ctx.create_queue().enqueue_marker(wait_for=[ctx.create_queue().enqueue_marker()])

    with pytest.raises(aiocl.HangError):
        aiocl.replay(unflushed, "v1-pdnixlswzjfu2tjjrzh4wkjnzzilekrjfjg23vnjayrygwaawbjawiy")


@pytest.mark.parametrize("token", ["", "v9-abc", "v1-", "v1-!", "v1-pdnixlswzjfu2tjjrzh4", None])
def test_a_bad_token_is_refused(token):
    with pytest.raises(aiocl.Error, match="is not a replay token"):
        aiocl.replay(polls, token)


@pytest.mark.parametrize(
    ("settings", "hint"),
    [
        ({"runs": 0}, "at least 1"),
        ({"seed": "a"}, "seed"),
        ({"timeout": 0}, "seconds"),
        ({"pin": {"flush": True}}, "needs_flush"),
        ({"device": "gpu"}, "interpreter"),
        ({"scenario": lambda ctx: None}, "async"),
    ],
)
def test_bad_settings_are_refused(settings, hint):
    with pytest.raises(aiocl.Error, match=hint) as caught:
        aiocl.explore(**{"scenario": polls, **settings})
    assert not isinstance(caught.value, aiocl.ExplorationError)
