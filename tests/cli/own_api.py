"""A program that uses aiocl's own API. Each argument is a Python statement for it to run."""

import asyncio
import enum
import multiprocessing

import numpy as np
import trio

import aiocl

ADD = "kernel void add(global int *x) { x[get_global_id(0)] += 1; }"


class Label(enum.StrEnum):
    FIRST = "first"


def fill_twice(ctx):
    x = ctx.create_buffer(16)
    for value in 1, 2:
        ctx.create_queue().enqueue_fill(x, value)


def hazard(**arguments):
    with aiocl.open_context(**arguments) as ctx:
        fill_twice(ctx)


async def scenario(ctx):
    fill_twice(ctx)


def hazard_in_child(method):
    child = multiprocessing.get_context(method).Process(target=hazard)
    child.start()
    child.join()


def hazard_in_pyopencl():
    import pyopencl as cl

    ctx = cl.Context(cl.get_platforms()[0].get_devices())
    x = cl.Buffer(ctx, 0, 16)
    queues = [cl.CommandQueue(ctx), cl.CommandQueue(ctx)]
    for queue in queues:
        cl.enqueue_fill_buffer(queue, x, np.uint8(1), 0, 16)
    for queue in queues:
        queue.finish()


def describe(*device, **arguments):
    with aiocl.open_context(*device, **arguments) as ctx:
        print(*(one.type.name for one in ctx.devices), ctx.semantics.failed_link_returns)


def on_complete(event, status):
    pass


async def launch(**arguments):
    async with aiocl.open_context(**arguments) as ctx:
        kernel = (await ctx.build_program(ADD)).create_kernel(np.str_("add"))
        queue, x = ctx.create_queue(), ctx.create_buffer(np.zeros(8, np.int32))
        for label in Label.FIRST, ["a list"], ["a list"], np.int64(3):
            event = queue.enqueue_kernel(kernel, np.int64(8), args=[x], label=label)
        event.add_callback(on_complete)
        await queue.finish()


async def hang():
    async with aiocl.open_context() as ctx:
        await ctx.create_queue().enqueue_marker(wait_for=[ctx.create_user_event("gate")])


async def show_order():
    async with aiocl.open_context() as ctx:
        queue, gate = ctx.create_queue(out_of_order=True), ctx.create_user_event()
        for word in "first", "second":
            queue.enqueue_function(print, word, wait_for=[gate])
        gate.complete()


if __name__ == "__main__":
    import sys

    for statement in sys.argv[1:]:
        exec(statement, globals() | {"asyncio": asyncio, "trio": trio})
