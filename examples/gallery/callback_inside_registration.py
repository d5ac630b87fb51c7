"""Recording a job after adding its callback, which can run inside `add_callback`."""

import numpy as np


async def bug(ctx):
    in_flight = set()
    fill = ctx.create_queue().enqueue_fill(ctx.create_buffer(64, np.float32), 1.0)
    fill.add_callback(lambda event, status: in_flight.remove(event))
    in_flight.add(fill)


async def fix(ctx):
    in_flight = set()
    fill = ctx.create_queue().enqueue_fill(ctx.create_buffer(64, np.float32), 1.0)
    in_flight.add(fill)
    fill.add_callback(lambda event, status: in_flight.remove(event))


if __name__ == "__main__":
    from _show import show

    show(bug, fix)
