"""`asyncio.to_thread` in a trial: the function and the loop take turns, so that a replay is exact.

A director decides when the function starts, on a real thread. The loop stands still until it
returns, and the director then decides when the loop hears of that. A function that sleeps or blocks
may be waiting for the loop, so the loop goes on beside it, as it does beside one that computes for
long.
"""

import asyncio
import concurrent.futures
import contextlib
import functools
import itertools
import threading
from collections.abc import Callable, Sequence
from contextvars import Context
from typing import Any

import outcome

from aiocl._explore.director import TASK_WINDOW, Director
from aiocl._explore.outside import THREAD_NAME
from aiocl._explore.stepping_loop import SteppingLoop
from aiocl._explore.thread_clock import ThreadClock
from aiocl._explore.trial import LOOK_SECONDS
from aiocl._scheduler import on_spare_thread

TURN_SECONDS = 0.2


class _ThreadCall:
    """One call of a function on a thread."""

    def __init__(self, name: str, function: Callable[..., object], args: Sequence[object]) -> None:
        self.name = name
        self.words = f"the thread that runs `{_name_of(function)}`"
        self.ended: concurrent.futures.Future[outcome.Outcome[object]] = concurrent.futures.Future()
        self.heard: concurrent.futures.Future[object] = concurrent.futures.Future()
        self.heard.set_running_or_notify_cancel()
        self._clock = ThreadClock()
        self._may_start, self._has_started = threading.Event(), threading.Event()

        def work() -> None:
            # The scenario may block the loop until the function has run, so a hold has a limit.
            self._may_start.wait(TURN_SECONDS)
            self._clock.join()
            self._has_started.set()
            self.ended.set_result(outcome.capture(function, *args))

        on_spare_thread(work, THREAD_NAME)

    def take_turn(self) -> None:
        """Let it start, and wait until it returns, sleeps or has used up its turn."""
        self._may_start.set()
        self._has_started.wait()
        while not concurrent.futures.wait([self.ended], LOOK_SECONDS).done:
            if self._clock.look() > TURN_SECONDS or self._clock.is_at_rest():
                return

    def tell_the_loop(self) -> None:
        result = self.ended.result()
        if isinstance(result, outcome.Error):
            self.heard.set_exception(result.error)
        else:
            self.heard.set_result(result.unwrap())


class ThreadCalls:
    """Takes the place of one loop's default executor."""

    def __init__(self, loop: SteppingLoop, director: Director) -> None:
        self.running = 0
        """How many functions have yet to start, or are running beside the loop."""
        self._loop = loop
        self._director = director
        self._numbers = itertools.count()
        self._ended: list[_ThreadCall] = []

    def start(self, function: Callable[..., object], args: Sequence[object]) -> asyncio.Future[Any]:
        call = _ThreadCall(f"x{next(self._numbers)}", function, args)
        self.running += 1
        self._start_unless_held(call)
        return asyncio.wrap_future(call.heard, loop=self._loop)

    def _start_unless_held(self, call: _ThreadCall) -> None:
        if self._loop.host_is_scheduled() or asyncio.current_task(self._loop):
            words = f"{call.words} starts late, after the host has gone on"
            if self._director.holds(f"{call.name}s", call.name, lambda: words):
                self._loop.call_soon(self._start_unless_held, call)
                return
        call.take_turn()
        if call.ended.done():
            self._note_end(call)
        else:
            call.ended.add_done_callback(lambda _: self._note_end_from_thread(call))

    def _note_end_from_thread(self, call: _ThreadCall) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed, because the run hung.
            self._loop.call_soon_threadsafe(self._note_end, call)

    def _note_end(self, call: _ThreadCall) -> None:
        self.running -= 1
        if not self._ended:
            self._loop.call_soon(self._announce_one)
        self._ended.append(call)

    def _announce_one(self) -> None:
        call = self._choose()
        is_held = self._loop.host_is_scheduled() and self._director.holds(
            call.name, call.name, lambda: f"{call.words} ends late, after the host has gone on"
        )
        if not is_held:
            self._ended.remove(call)
            call.tell_the_loop()
        if self._ended:
            self._loop.call_soon(self._announce_one)

    def _choose(self) -> _ThreadCall:
        among = self._ended[:TASK_WINDOW]
        if len(among) == 1:
            return among[0]

        def words(index: int) -> str:
            passed = "an earlier one" if among[index].words == among[0].words else among[0].words
            return f"{among[index].words} ends before {passed}"

        names = [call.name for call in among]
        return among[self._director.first_among(names, names, words)]


def _name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        # `to_thread` passes the user's function as the first argument of `Context.run`.
        is_wrapper = isinstance(getattr(function.func, "__self__", None), Context)
        function = function.args[0] if is_wrapper and function.args else function.func
    return getattr(function, "__name__", type(function).__name__)
