"""A signal handler may raise at any point of any call. The context then goes on working."""

import gc
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from host_support import ENDLESS, Trio, until

import aiocl
from aiocl._core.signals import interruptible, raise_later, run_signal_handlers, uninterrupted
from aiocl._icd import loader_environment

HERE = Path(__file__).parent
ACTIONS = ("launch", "wait", "build", "close", "map")


def points_tried(way, action, raised, step, *tools):
    environment = loader_environment()
    environment["PYTHONPATH"] = os.pathsep.join([str(HERE.parent / "host"), *sys.path])
    command = [sys.executable, HERE / "interrupted_host.py", way, action, raised, str(step)]
    command += tools
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return int(result.stdout)


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("way", ["plain", "trio", "pyopencl"])
def test_ctrl_c_at_every_point(way, action):
    pytest.importorskip("pyopencl")
    # A launch is mostly compiled code, in which Python never looks for signals.
    fewest = 5 if action in ("launch", "wait") else 30
    assert points_tried(way, action, "KeyboardInterrupt", 1) > fewest


@pytest.mark.parametrize("action", ACTIONS[1:])
@pytest.mark.parametrize(
    ("way", "raised"),
    [
        ("asyncio", "KeyboardInterrupt"),
        ("trio", "SystemExit"),
        ("plain", "TimeoutError"),
        ("pyopencl", "TimeoutError"),
    ],
)
def test_other_handlers_and_loops(way, raised, action):
    pytest.importorskip("pyopencl")
    assert points_tried(way, action, raised, 11) > 30


@pytest.mark.parametrize("way", ["plain", "trio", "asyncio"])
def test_ctrl_c_in_a_scope(way):
    assert points_tried(way, "scope", "KeyboardInterrupt", 5) > 30


@pytest.mark.parametrize("tool", ["check", "trace"])
def test_ctrl_c_as_a_tool_forgets_a_queue_or_an_array(tool):
    assert points_tried("plain", "drop", "KeyboardInterrupt", 1, tool) > 30


class Alarm(Exception):
    pass


@pytest.fixture
def alarm():
    def handler(*_):
        raise Alarm

    before = signal.signal(signal.SIGUSR1, handler)
    yield lambda: signal.raise_signal(signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, before)


def test_a_collection_that_is_overdue_does_not_swallow_the_exception(alarm):
    class Garbage:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            pass

    @uninterrupted
    def like_a_transaction(count):
        gc.disable()
        for _ in range(count):
            Garbage()
        alarm()
        gc.enable()
        return ()

    with pytest.raises(Alarm):
        # Like compiled code, `map` makes an object of the result before Python looks for signals.
        list(map(set, map(like_a_transaction, [2 * gc.get_threshold()[0]])))


def test_a_handler_waits_for_the_end_of_an_uninterrupted_function(alarm):
    steps = []

    @uninterrupted
    def inner():
        alarm()
        steps.append("inner")

    @uninterrupted
    def outer():
        inner()
        steps.append("outer")

    with pytest.raises(Alarm):
        outer()
    assert steps == ["inner", "outer"]


def test_handlers_run_where_they_are_let_in(alarm):
    @uninterrupted
    def guarded():
        with pytest.raises(Alarm):
            interruptible(alarm)()
        alarm()
        with pytest.raises(Alarm):
            run_signal_handlers()
        raise_later(KeyError())
        steps.append("done")

    steps = []
    with pytest.raises(KeyError):
        guarded()
    assert steps == ["done"]


def test_a_signal_for_another_thread_still_ends_a_blocking_wait(alarm):
    def block():
        with aiocl.open_context() as ctx:
            threading.Timer(0.05, alarm).start()
            aiocl.block_on(ctx.create_user_event().wait())

    with pytest.raises(Alarm):
        block()


def test_a_callback_that_never_returns_can_be_interrupted(alarm):
    def spin(*_):
        threading.Timer(0.01, alarm).start()
        while True:
            pass

    async def main():
        async with aiocl.open_context() as ctx:
            ctx.create_queue().enqueue_marker().add_callback(spin)

    with pytest.raises(Alarm):
        Trio.run(main)


def test_running_out_of_memory_in_the_scheduler_fails_the_waits_that_it_strands():
    def no_memory(*_):
        raise MemoryError

    async def main():
        async with aiocl.open_context(aiocl.Device()) as ctx:
            x, queue = np.zeros(2, np.int32), ctx.create_queue()
            kernel = (await ctx.build_program(ENDLESS)).create_kernel("endless")
            running = queue.enqueue_kernel(kernel, 1, args=[ctx.create_buffer(x, copy=False)])
            await until(Trio, lambda: x[1])
            queue._state.admit = no_memory
            with pytest.raises(MemoryError):
                queue.enqueue_marker()
            for use in (running.wait, queue.finish, queue.enqueue_marker, lambda: running.status):
                with pytest.raises(aiocl.Error, match="cannot go on after MemoryError"):
                    await use()
            reached.append("the end")

    reached = []
    with pytest.raises(aiocl.Error, match="cannot go on after MemoryError"):
        Trio.run(main)
    assert reached
