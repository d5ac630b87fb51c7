"""Errors cross processes whole, and users' text in a message stays text."""

import pickle

import numpy as np
import pytest
import trio

import aiocl

HOSTILE = "red\x1b[31m\r\n\x9b\u202e\udc80"
SHOWN = r"red\x1b[31m\r\n\x9b\u202e\udc80"
OVERRUN = "kernel void k(global int *x) { x[9] = 1; /* \x1b[2J */ }"


async def error_of(awaitable):
    with pytest.raises(aiocl.Error) as caught:
        await awaitable
    return caught.value


def is_text(message):
    return str(message).replace("\n", "").isprintable()


async def each_kind_of_error():
    async def fails(ctx):
        raise ValueError(lambda: "this cannot be pickled")

    errors = []
    async with aiocl.open_context() as ctx:
        queue = ctx.create_queue()
        kernel = (await ctx.build_program(OVERRUN)).create_kernel("k")
        unit = await ctx.compile_program("void f(void); kernel void k(int x) { f(); }")
        fault = queue.enqueue_kernel(kernel, 1, args=[ctx.create_buffer(4)])
        cancelled = ctx.create_queue().enqueue_marker(wait_for=[gate := ctx.create_user_event()])
        cancelled.cancel()
        gate.fail(-1234)
        for work in (
            ctx.build_program("#error \x1b[2J"),
            ctx.compile_program("oops"),
            ctx.link_program([unit]),
            fault,
            queue.enqueue_marker(wait_for=[fault]),
            ctx.create_queue().enqueue_function(fails, ctx),
            cancelled,
            gate,
        ):
            errors.append(await error_of(work))

    async def hang_or_bug(check):
        async with aiocl.open_context(check=check) as ctx:
            gates = [] if check else [ctx.create_user_event()]
            ctx.create_queue().enqueue_read(ctx.create_buffer(4), bytearray(4), wait_for=gates)

    errors += [await error_of(hang_or_bug(check)) for check in (False, True)]
    return errors


def test_every_error_pickles_and_is_text():
    async def scenario(ctx):
        raise ValueError(HOSTILE, lambda: "this cannot be pickled")

    with pytest.raises(aiocl.ExplorationError) as explored:
        aiocl.explore(scenario, 1)
    errors = [*trio.run(each_kind_of_error), explored.value, aiocl.Error("plain", -30)]
    public = (getattr(aiocl, name) for name in aiocl.__all__)
    kinds = {kind for kind in public if isinstance(kind, type) and issubclass(kind, Exception)}
    assert {type(error) for error in errors} == kinds - {aiocl.ProgramError}
    for error in errors:
        assert is_text(error)
        error.add_note("a note")
        twin = pickle.loads(pickle.dumps(error))
        assert (type(twin), str(twin), twin.code) == (type(error), str(error), error.code)
        assert vars(twin) == vars(error) | ({"program": None} if "program" in vars(error) else {})
        if isinstance(error, aiocl.DependencyError):
            assert twin.__cause__.global_id == (0, 0, 0)
    assert errors[0].program.status is aiocl.BuildStatus.ERROR


async def test_a_label_is_kept_as_given_and_shown_as_text():
    messages = []

    async def run():
        async with aiocl.open_context(check=True) as ctx:
            queue, gate = ctx.create_queue(label=HOSTILE), ctx.create_user_event(HOSTILE)
            buffer = ctx.create_buffer(4, np.int32, label=HOSTILE)
            fill = queue.enqueue_fill(buffer, 1, label=HOSTILE)
            ctx.create_queue().enqueue_fill(buffer, 2, label=HOSTILE)
            marker = queue.enqueue_marker(wait_for=[gate], label=HOSTILE)
            gate.fail(-5)
            things = [queue, gate, buffer, fill, ctx.create_program("", label=HOSTILE)]
            assert {thing.label for thing in things} == {HOSTILE}
            messages.extend(map(repr, [*things, ctx.svm_alloc(4, label=HOSTILE)]))
            messages.append(str(await error_of(marker)))

    found = await error_of(run())
    for message in (*messages, found.findings[0].message, str(found)):
        assert SHOWN in message
        assert "red" not in message.replace(SHOWN, "")


async def test_a_line_of_source_is_shown_as_text():
    async with aiocl.open_context() as ctx:
        listing = (await ctx.build_program(OVERRUN)).create_kernel("k").disassemble()
    assert is_text(listing)
    assert r"/* \x1b[2J */" in listing


@pytest.mark.parametrize(
    "declaration",
    [
        "constant char v[1L << 40] = {0};",
        "global struct { char gap[1L << 40]; char last; } s = {.last = 1};\n#define v s.gap\n",
        "global char a[3L << 30], b[3L << 30];\n#define v (x[2] ? a : b)\n",
    ],
)
async def test_variables_past_the_limit_get_a_plain_error(declaration):
    source = declaration + "kernel void k(global int *x) { x[0] = v[x[1]]; }"
    async with aiocl.open_context(aiocl.Device(max_constant_buffer_size=1 << 50)) as ctx:
        error = await error_of(ctx.build_program(source, "-cl-std=CL2.0"))
    assert "the limit is 4294967296" in error.log
    assert "Traceback" not in error.log
