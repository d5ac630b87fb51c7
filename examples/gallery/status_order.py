"""Assuming that the RUNNING callback comes before the COMPLETE one."""

import time

import numpy as np

import aiocl


async def bug(ctx):
    queue, start, began = ctx.create_queue(), ctx.create_user_event(), {}

    def on_running(event, status):
        began[event] = time.monotonic_ns()

    def on_complete(event, status):
        assert time.monotonic_ns() - began[event] >= 0

    fill = queue.enqueue_fill(ctx.create_buffer(64, np.float32), 1.0, wait_for=[start])
    fill.add_callback(on_running, on=aiocl.Status.RUNNING)
    fill.add_callback(on_complete)
    start.complete()


async def fix(ctx):
    queue, start = ctx.create_queue(), ctx.create_user_event()

    def on_complete(event, status):
        assert event.profile.duration >= 0

    fill = queue.enqueue_fill(ctx.create_buffer(64, np.float32), 1.0, wait_for=[start])
    fill.add_callback(on_complete)
    start.complete()


if __name__ == "__main__":
    from _show import show

    show(bug, fix)
