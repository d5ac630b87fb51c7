"""How a context calls its observers, and the timer that tools use to notice a stall."""

import itertools
import threading

import pytest
import trio

import aiocl
from aiocl._host import view_of
from aiocl._scheduler import Observer
from aiocl._tools import StallTimer


class Ends(Observer):
    sees_every_step = False

    def __init__(self):
        self.labels = []

    def command_ended(self, command):
        self.labels.append(command.label)


def test_an_observer_that_keeps_the_short_cut_still_hears_of_every_command():
    with aiocl.open_context() as ctx:
        view_of(ctx).observe(ends := Ends())
        queue, gate = ctx.create_queue(), ctx.create_user_event("gate")
        queue.enqueue_marker(label="at once")
        queue.enqueue_marker(label="linked", wait_for=[gate])
        gate.complete()
        assert view_of(ctx).observer(Ends) is ends
    assert ends.labels == ["at once", "gate", "linked"]


@pytest.mark.parametrize("size", [16, 4 << 20], ids=["ends at once", "goes to the pool"])
def test_an_observer_of_every_step_hears_of_a_command_once_and_before_it_starts(size):
    class Steps(Observer):
        def command_added(self, command, wait_for, after_all):
            log.append("added")

        def transfer_starting(self, command, job):
            log.append("starting")

        def command_ended(self, command):
            log.append(command.status)

    log = []
    with aiocl.open_context() as ctx:
        view_of(ctx).observe(Steps())
        ctx.create_queue().enqueue_fill(ctx.create_buffer(size, "u1"), 1)
    assert log == ["added", "starting", aiocl.Status.COMPLETE]


async def test_a_wait_that_needs_no_sleep_is_heard_with_its_site_even_if_cancelled():
    async def wait_for(event):
        await event

    async with aiocl.open_context(trace=True) as ctx:
        event = ctx.create_queue().enqueue_marker()
        with trio.move_on_after(0):
            await wait_for(event)
        await wait_for(event)
    line = wait_for.__code__.co_firstlineno + 1
    waits = [(one.error, one.file, one.line) for one in ctx.trace.records if one.name == "wait"]
    assert waits == [("the wait was cancelled", __file__, line), (None, __file__, line)]


def test_hooks_that_nothing_overrides_stay_off():
    class Failures(Observer):
        sees_every_step = False

        def failure_began(self, error):
            pass

    with aiocl.open_context() as ctx:
        view_of(ctx).observe(Failures())
        observers = ctx._scheduler.observers
        assert {getattr(observers, name) for name in dir(observers) if "hear" in name} == {False}


def test_a_hook_that_raises_spoils_neither_the_graph_nor_the_other_observers():
    class Broken(Observer):
        def command_ended(self, command):
            raise ValueError("a bug in a tool")

    def block():
        with aiocl.open_context() as ctx:
            view_of(ctx).observe(Broken())
            view_of(ctx).observe(ends)
            assert ctx.create_queue().enqueue_marker(label="a").status == aiocl.Status.COMPLETE

    ends = Ends()
    with pytest.raises(ValueError, match="a bug in a tool"):
        block()
    assert ends.labels == ["a"]


@pytest.mark.parametrize("before", [range(20), [None] * 20], ids=["moving", "with no work"])
def test_only_work_that_stands_still_is_a_stall(before):
    looks, last, stalled_at = itertools.chain(before, itertools.repeat("stuck")), [], []
    stalled = threading.Event()

    def progress():
        last.append(next(looks))
        return last[-1]

    def on_stall():
        stalled_at.append(last[-1])
        stalled.set()

    timer = StallTimer(0.005, progress, on_stall)
    timer.start()
    assert stalled.wait(60)
    timer.stop()
    assert set(stalled_at) == {"stuck"}
