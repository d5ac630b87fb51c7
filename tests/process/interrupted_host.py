"""Sends itself a signal at each point of an action in turn, and checks what is left afterwards.

The arguments are the way in (plain, trio, asyncio or pyopencl), the action, the exception that the
handler raises, the step from one point to the next, and any tools to turn on. It prints how many
points it tried.
"""

import asyncio
import builtins
import contextlib
import dis
import faulthandler
import functools
import itertools
import signal
import sys
import time
import warnings

import numpy as np
import trio
from host_support import resources

import aiocl
from aiocl._core.signals import run_signal_handlers

WAY, ACTION, RAISED = sys.argv[1], sys.argv[2], getattr(builtins, sys.argv[3])
STEP = int(sys.argv[4])
TOOLS = dict.fromkeys(sys.argv[5:], True)
SOURCE = "kernel void k(global int *x) { x[get_global_id(0)]++; }"
SIZE = 400_000  # The launch is too long to end inside its enqueue.


def handler(*_):
    raise RAISED


def is_ours(frame):
    return frame.f_globals.get("__name__", "").startswith("aiocl")


def looks_for_signals(frame):
    """A profiler also hears of an await that resumes and a generator that closes."""
    operation, argument = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    # From Python 3.13 on, a generator that closes looks like one that resumes after a yield.
    resumes = (0,) if sys.version_info >= (3, 13) else (0, 1)
    return operation == dis.opmap["RESUME"] and argument & 3 in resumes


def is_left_to_the_with_statement(frame):
    """Python 3.14 looks for signals between an `__enter__` written in C and the block."""
    return sys.version_info >= (3, 14) and frame.f_code.co_name == "__aenter__"


class Point:
    """The n-th place where Python looks for signals: a function begins, or a built-in returns."""

    def __init__(self, n):
        self.left, self.place, self.arrived = n, None, False

    def __enter__(self):
        sys.setprofile(self._count)

    def _count(self, frame, event, function):
        if function is run_signal_handlers and WAY not in BLOCKING:
            return  # What comes next is the event loop's own code.
        if function is run_signal_handlers and is_left_to_the_with_statement(frame):
            return
        if event == "c_return" or (event == "call" and looks_for_signals(frame)):
            # Nothing makes an event loop's own code safe from every handler.
            if frame.f_globals is not globals() and (is_ours(frame) or WAY in BLOCKING):
                self.left -= 1
            if self.left < 0:
                sys.setprofile(None)
                self.place = f"{frame.f_code.co_qualname}:{frame.f_lineno}"
                signal.raise_signal(signal.SIGINT)

    def stop(self):
        sys.setprofile(None)


class Own:
    """The actions, through aiocl's own API."""

    @contextlib.asynccontextmanager
    async def context(self):
        async with contextlib.AsyncExitStack() as stack:
            block = aiocl.open_context(aiocl.Device(), **TOOLS)
            if WAY == "plain":
                self.ctx = stack.enter_context(block)
            else:
                self.ctx = await stack.enter_async_context(block)
            self.kernel = (await self.ctx.build_program(SOURCE)).create_kernel("k")
            self.queue = self.ctx.create_queue()
            self.x = self.ctx.create_buffer(np.zeros(SIZE, np.int32))
            yield

    async def launch(self):
        return self.queue.enqueue_kernel(self.kernel, SIZE, args=[self.x])

    async def wait(self):
        await (await self.launch())
        await self.launch()
        await self.queue.finish()

    async def build(self):
        unit = await self.ctx.compile_program(SOURCE)
        (await self.ctx.link_program([unit])).create_kernel("k")

    async def map(self):
        if WAY == "plain":
            with self.queue.map(self.x):
                pass
        else:
            async with self.queue.map(self.x):
                pass

    async def close(self):
        x = np.zeros(SIZE, np.int32)
        if WAY == "plain":
            with aiocl.open_context(aiocl.Device()) as ctx:
                ctx.create_queue().enqueue_fill(ctx.create_buffer(x), 1)
        else:
            async with aiocl.open_context(aiocl.Device()) as ctx:
                ctx.create_queue().enqueue_fill(ctx.create_buffer(x), 1)

    async def scope(self):
        def work(scope):
            queue = scope.create_queue()
            queue.enqueue_kernel(self.kernel, SIZE, args=[scope.create_buffer(SIZE, np.int32)])
            queue.map(self.x)

        if WAY == "plain":
            with self.ctx.scope() as scope:
                work(scope)
        else:
            async with self.ctx.scope() as scope:
                work(scope)

    async def drop(self):
        await self.ctx.create_queue().read(self.ctx.create_buffer(np.zeros(1)))

    async def read(self):
        return await self.queue.read(self.x, SIZE * 4 - 4)


class PyOpenCL:
    @contextlib.asynccontextmanager
    async def context(self):
        import pyopencl

        self.cl = cl = pyopencl
        self.ctx = cl.Context(cl.get_platforms()[0].get_devices())
        self.kernel = cl.Kernel(cl.Program(self.ctx, SOURCE).build(), "k")
        self.queue = cl.CommandQueue(self.ctx)
        self.x = cl.Buffer(self.ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(SIZE, np.int32))
        yield

    async def launch(self):
        return self.kernel(self.queue, (SIZE,), None, self.x)

    async def wait(self):
        (await self.launch()).wait()

    async def build(self):
        self.cl._Program(self.ctx, SOURCE)._build(b"", None)

    async def map(self):
        self.cl.enqueue_map_buffer(self.queue, self.x, self.cl.map_flags.READ, 0, 4, np.int32)

    async def close(self):
        self.cl.Context(self.ctx.devices)

    async def read(self):
        self.cl.enqueue_copy(self.queue, result := np.empty(1, np.int32), self.x)
        return result


async def attempt(user, point):
    try:
        try:
            point.__enter__()
            await getattr(user, ACTION)()
            for _ in range(3):
                await pause()
        finally:
            point.stop()
    except RAISED:
        point.arrived = True


async def check_that_it_works(user, point):
    assert not user.x.map_count, point.place
    assert WAY == "pyopencl" or not user.ctx._inner, point.place
    before = await user.read()
    await user.launch()
    assert (await user.read() == before + 1).all(), point.place


async def in_one_context():
    user = PyOpenCL() if WAY == "pyopencl" else Own()
    async with user.context():
        await getattr(user, ACTION)()
        for n in itertools.count(0, STEP):
            await attempt(user, point := Point(n))
            if point.place is None:
                return n
            assert point.arrived, f"the interrupt in {point.place} was lost"
            await check_that_it_works(user, point)


async def to_the_end(point):
    async with (user := Own()).context():
        await attempt(user, point)
        await check_that_it_works(user, point)


def in_separate_runs():
    """The exception may also end the context's block, or the event loop."""
    for n in itertools.count(0, STEP):
        point = Point(n)
        try:
            trio.run(to_the_end, point) if WAY == "trio" else asyncio.run(to_the_end(point))
        except RAISED:
            point.arrived = True
        if point.place is None:
            return n
        assert point.arrived, f"the interrupt in {point.place} was lost"


async def nothing():
    pass


BLOCKING = ("plain", "pyopencl")
pause = {"trio": trio.lowlevel.checkpoint, "asyncio": functools.partial(asyncio.sleep, 0)}.get(
    WAY, nothing
)
faulthandler.dump_traceback_later(160, exit=True)
warnings.filterwarnings("ignore", "coroutine .* was never awaited")
signal.signal(
    signal.SIGINT,
    signal.default_int_handler if RAISED is KeyboardInterrupt and WAY == "trio" else handler,
)
before = resources()
if WAY == "asyncio" or (WAY == "trio" and RAISED is not KeyboardInterrupt):
    print(in_separate_runs())
elif WAY == "trio":
    print(trio.run(in_one_context))
else:
    print(aiocl.block_on(in_one_context()))
if WAY != "pyopencl":
    deadline = time.monotonic() + 10
    while resources() != before:
        assert time.monotonic() < deadline, (before, resources())
        time.sleep(0.01)
