"""Trusting the status that a driver gives the callback of an aborted command."""

import numpy as np

import aiocl

QUIRKS = True  # only a driver that breaks the specification shows it


def download(ctx, approval):
    source, target = ctx.create_buffer(np.arange(4)), np.zeros(4, int)
    return ctx.create_queue().enqueue_read(source, target, wait_for=[approval]), target


async def bug(ctx):
    approval = ctx.create_user_event()
    read, result = download(ctx, approval)

    def publish(event, status):
        if status == aiocl.Status.COMPLETE:
            assert list(result) == [0, 1, 2, 3]

    read.add_callback(publish)
    approval.fail(-42)


async def fix(ctx):
    approval = ctx.create_user_event()
    read, result = download(ctx, approval)

    def publish(event, status):
        if status == approval.status == aiocl.Status.COMPLETE:
            assert list(result) == [0, 1, 2, 3]

    read.add_callback(publish)
    approval.fail(-42)


if __name__ == "__main__":
    from _show import show

    show(bug, fix, QUIRKS)
