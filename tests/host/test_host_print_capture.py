"""A launch's printf output, kept for the program."""

import contextlib
import io
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
from host_support import PATIENCE, on_both_loops, refused, until

import aiocl
from aiocl import block_on
from aiocl._host import print_capture

SOURCE = r"""
kernel void lines(int name) { printf("%d %d\n", name, (int)get_global_id(0)); }
kernel void bytes(int prints) { if (prints) printf("caf%c", 0xc3), printf("%c %c", 0xa9, 0xff); }
kernel void overrun(global int *x) { printf("before\n"); x[1] = 0; printf("after\n"); }
kernel void stuck(volatile global int *x) { printf("stuck\n"); x[1] = 1; while (!x[0]) {} }
"""


async def launcher(ctx):
    program = await ctx.build_program(SOURCE)

    def launch(name, size, *args, capture_printf=True, **options):
        kernel, queue = program.create_kernel(name), ctx.create_queue()
        return queue.enqueue_kernel(
            kernel, size, args=args, capture_printf=capture_printf, **options
        )

    return launch


def lines(name, count):
    return sorted(f"{name} {i}" for i in range(count))


@on_both_loops
async def test_each_of_concurrent_launches_gets_only_its_own_output(loop, capsys):
    async with aiocl.open_context() as ctx:
        launch, gate = await launcher(ctx), ctx.create_user_event()
        sizes = [1, 20_000, 300, 3000]
        events = [launch("lines", size, size, wait_for=[gate]) for size in sizes]
        launch("lines", 1, 7, wait_for=[gate], capture_printf=False)
        gate.complete()
        for size, event in zip(sizes, events, strict=True):
            assert sorted((await event.printf_output()).splitlines()) == lines(size, size)
    assert capsys.readouterr().out == "7 0\n"
    assert await events[0].printf_output() == "1 0\n"


@pytest.mark.parametrize("check", [False, True])
def test_the_output_is_utf_8_text_and_may_be_empty(check):
    with aiocl.open_context(check=check) as ctx:
        launch = block_on(launcher(ctx))
        assert block_on(launch("bytes", 1, 1).printf_output()) == "café \ufffd"
        assert block_on(launch("bytes", 1, 0).printf_output()) == ""


def test_a_fault_keeps_the_output_and_is_still_raised():
    block = contextlib.ExitStack()
    ctx = block.enter_context(aiocl.open_context())
    launch = block_on(launcher(ctx))
    faulty = launch("overrun", 1, ctx.create_buffer(1, np.int32))
    behind = launch("lines", 1, 0, wait_for=[faulty])
    outputs = [block_on(event.printf_output()) for event in (faulty, behind)]
    with pytest.raises(aiocl.KernelFault):
        block.close()
    assert outputs == ["before\n", ""]


@on_both_loops
async def test_a_stopped_launch_keeps_what_it_printed(loop):
    async with aiocl.open_context() as ctx:
        x = np.zeros(2, np.int32)
        event = (await launcher(ctx))("stuck", 1, ctx.create_buffer(x, copy=False))
        await until(loop, lambda: x[1])
        event.cancel()
        assert await event.printf_output() == "stuck\n"


@on_both_loops
async def test_other_tasks_run_while_large_output_is_formatted_and_can_cancel_that(loop):
    async with aiocl.open_context() as ctx:
        await (event := (await launcher(ctx))("lines", 2_000_000, 0))
        steps = []

        async def format_all():
            steps.append("began")
            await event.printf_output()
            steps.append("ended")

        await loop.cancel_when(lambda: steps, format_all)
        assert steps == ["began"]


def test_too_much_text_is_cut_short_after_a_whole_call(monkeypatch):
    monkeypatch.setattr(print_capture, "MOST_BYTES", 10_000)
    with aiocl.open_context() as ctx:
        text = block_on(block_on(launcher(ctx))("lines", 5000, 0).printf_output())
    *kept, note = text.splitlines()
    assert 5000 < len(text) < 10_100
    assert set(kept) < set(lines(0, 5000))
    assert "too long" in note


def test_a_blocked_stream_does_not_hold_up_a_captured_launch():
    may_go_on = threading.Event()

    class Blocked(io.StringIO):
        def write(self, text):
            assert may_go_on.wait(PATIENCE)

    with contextlib.redirect_stdout(Blocked()), aiocl.open_context() as ctx:
        launch = block_on(launcher(ctx))
        printing = launch("lines", 1, 1, capture_printf=False)
        text, was_done = block_on(launch("lines", 1, 2).printf_output()), printing.done()
        may_go_on.set()
    assert (text, was_done) == ("2 0\n", False)


def test_kept_outputs_do_not_keep_a_whole_buffer_each():
    def mapped_pages():
        return int(Path("/proc/self/statm").read_text().split()[0])

    with aiocl.open_context() as ctx:
        launch = block_on(launcher(ctx))
        before, events = mapped_pages(), [launch("lines", 1, i) for i in range(200)]
        outputs = [block_on(event.printf_output()) for event in events]
        assert mapped_pages() - before < (2 << 30) // 4096  # The buffers would take 12 GiB.
    assert outputs == [f"{i} 0\n" for i in range(200)]


def test_only_a_launch_that_asked_has_output():
    with aiocl.open_context() as ctx:
        event = block_on(launcher(ctx))("bytes", 1, 0, capture_printf=False)
        with refused("INVALID_OPERATION", "not a launch with capture_printf=True"):
            block_on(event.printf_output())


def test_a_full_buffer_ends_with_a_note_and_not_with_a_garbled_call(monkeypatch):
    # A record of this call has three words, so the fourth crosses the end of the buffer.
    monkeypatch.setattr("aiocl._compiler.lowering.calls.PRINT_CAPACITY", 8 * 11)
    monkeypatch.setattr("aiocl._devices.interpreter.printed.PRINT_CAPACITY", 8 * 11)
    source = r'kernel void k(int n) { for (int i = 0; i < n; i++) printf("%d\n", 70 + i); }'
    with aiocl.open_context() as ctx:
        kernel, queue = block_on(ctx.build_program(source)).create_kernel("k"), ctx.create_queue()
        events = [queue.enqueue_kernel(kernel, 1, args=[n], capture_printf=True) for n in (4, 5)]
        fitting, overflowing = (block_on(event.printf_output()).splitlines() for event in events)
    assert fitting == ["70", "71", "72", "73"]
    assert overflowing[:-1] == ["70", "71", "72"]
    assert "buffer is full" in overflowing[-1]


@on_both_loops
async def test_the_exception_of_a_wait_does_not_keep_the_output(loop):
    async with aiocl.open_context() as ctx:
        launch = await launcher(ctx)
        event = launch("overrun", 1, ctx.create_buffer(1, np.int32))
        reference = weakref.ref(event)
        with pytest.raises(aiocl.KernelFault) as raised:
            await event
        del event
        assert (reference(), raised.value.kernel) == (None, "overrun")
