"""Assuming that an event's callbacks run in the order in which they were added."""

import numpy as np


async def bug(ctx):
    queue, start = ctx.create_queue(), ctx.create_user_event()
    staging = {"frame": np.empty(4, int)}

    def consume(event, status):
        assert staging["frame"].sum() == 6

    def recycle(event, status):
        del staging["frame"]

    read = queue.enqueue_read(ctx.create_buffer(np.arange(4)), staging["frame"], wait_for=[start])
    read.add_callback(consume)
    read.add_callback(recycle)
    start.complete()


async def fix(ctx):
    queue, start = ctx.create_queue(), ctx.create_user_event()
    staging = {"frame": np.empty(4, int)}

    def consume_and_recycle(event, status):
        assert staging["frame"].sum() == 6
        del staging["frame"]

    read = queue.enqueue_read(ctx.create_buffer(np.arange(4)), staging["frame"], wait_for=[start])
    read.add_callback(consume_and_recycle)
    start.complete()


if __name__ == "__main__":
    from _show import show

    show(bug, fix)
