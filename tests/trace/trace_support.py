"""Small recordings that the trace tests share."""

import inspect

import numpy as np

import aiocl

SOURCE = """kernel void bump(global int *x) { x[get_global_id(0)] += 1; }
kernel void overrun(global int *x) { x[1000] = 1; }
"""
HOSTILE = '</script><img src=x onerror="window.pwned=1"> \\N "q" &amp; {a|b} é\u2028\x1b[31m\nend'


def this_line():
    return inspect.currentframe().f_back.f_lineno


async def kernels(ctx):
    """Two kernels, and a buffer of four ints for them."""
    program = await ctx.build_program(SOURCE)
    buffer = ctx.create_buffer(np.zeros(4, np.int32))
    return program.create_kernel("bump"), program.create_kernel("overrun"), buffer


def named(trace, title):
    (record,) = (record for record in trace.records if record.title == title)
    return record


def reasons(trace, title, strengths=("certain", "assumed", "none")):
    titles = {record.id: record.title for record in trace.records}
    edges = (edge for edge in named(trace, title).edges if edge.strength in strengths)
    return {titles[source]: reason for source, reason in edges}


async def eventful_trace(label="first"):
    """Every kind of record, with a fault, a failed dependent and a hazard."""
    try:
        async with aiocl.open_context(trace=True, check=True) as ctx:
            bump, overrun, x = await kernels(ctx)
            one, two = ctx.create_queue(label=label), ctx.create_queue(out_of_order=True)
            gate = ctx.create_user_event("gate")
            first = one.enqueue_kernel(bump, (4,), args=[x], label=label)
            two.enqueue_kernel(bump, (4,), (2,), args=[x], label="racer")
            first.add_callback(lambda event, status: gate.complete())
            scratch = ctx.create_buffer(np.zeros(4, np.int32))
            fault = two.enqueue_kernel(overrun, (1,), args=[scratch], wait_for=[gate])
            await two.enqueue_marker(wait_for=[fault], label="victim")
    except aiocl.DependencyError:
        return ctx.trace
    raise AssertionError("the overrun did not fail")
