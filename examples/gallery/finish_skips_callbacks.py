"""Assuming that `finish` waits for callbacks. It waits only for commands."""

import anyio
import numpy as np


async def bug(ctx):
    queue = ctx.create_queue()
    samples, host, totals = ctx.create_buffer(np.arange(8)), np.empty(8, int), []
    queue.enqueue_read(samples, host).add_callback(lambda *_: totals.append(host.sum()))
    await queue.finish()
    assert totals == [28]


async def fix(ctx):
    queue = ctx.create_queue()
    samples, host, totals = ctx.create_buffer(np.arange(8)), np.empty(8, int), []
    summed = anyio.Event()

    def add_up(event, status):
        totals.append(host.sum())
        summed.set()

    queue.enqueue_read(samples, host).add_callback(add_up)
    await queue.finish()
    await summed.wait()
    assert totals == [28]


if __name__ == "__main__":
    from _show import show

    show(bug, fix)
