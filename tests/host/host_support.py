"""Runs a test under both event loops, and other small things that the host tests share."""

import asyncio
import contextlib
import functools
import os
import threading

import pytest
import trio

import aiocl

PATIENCE = 60

SCALE = "kernel void scale(global float *x, float factor) { x[get_global_id(0)] *= factor; }"
ENDLESS = "kernel void endless(volatile global int *x) { x[1] = 1; while (!x[0]) {} }"
UNDEFINED = "void missing(void);\nkernel void k(int x) { missing(); }"


class Trio:
    Event = trio.Event
    sleep = staticmethod(trio.sleep)

    @staticmethod
    def run(test):
        async def main():
            with trio.fail_after(PATIENCE):
                await test()

        trio.run(main)

    @staticmethod
    async def cancel_when(condition, work):
        """Run `work`, cancel it once `condition()` holds, and wait for it to end."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(work)
            await until(Trio, condition)
            nursery.cancel_scope.cancel()


class Asyncio:
    Event = asyncio.Event
    sleep = staticmethod(asyncio.sleep)

    @staticmethod
    def run(test):
        async def main():
            async with asyncio.timeout(PATIENCE):
                await test()

        asyncio.run(main())

    @staticmethod
    async def cancel_when(condition, work):
        task = asyncio.create_task(work())
        await until(Asyncio, lambda: condition() or task.done())
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task


async def until(loop, condition):
    while not condition():
        await loop.sleep(0.001)


def on_both_loops(test):
    @pytest.mark.parametrize("loop", [Trio, Asyncio])
    @functools.wraps(test)
    def run(**arguments):
        arguments["loop"].run(functools.partial(test, **arguments))

    return run


@contextlib.contextmanager
def refused(code, match=None):
    """Expect an `aiocl.Error` whose code has the name `code`."""
    with pytest.raises(aiocl.Error, match=match) as caught:
        yield caught
    assert caught.value.code is aiocl.ErrorCode[code]


def resources():
    """Our threads, native ones too, our open descriptors and our child processes.

    Idle spare threads are left out, trio's too: their number depends on which work overlapped.
    """
    threads = threading.enumerate()
    idle = sum(thread.name.startswith(("Trio thread", "aiocl spare")) for thread in threads)
    tasks = os.listdir("/proc/self/task")
    children = []
    for task in tasks:
        with contextlib.suppress(OSError), open(f"/proc/self/task/{task}/children") as file:
            children += file.read().split()
    return len(tasks) - idle, len(threads) - idle, len(os.listdir("/proc/self/fd")), children
