"""Where and when a kernel's printf output arrives, also if the stream is slow, full or broken."""

import contextlib
import io
import os
import select
import subprocess
import sys
import threading

import numpy as np
import pytest
import trio
from host_support import PATIENCE, Trio, on_both_loops, until

import aiocl
from aiocl._devices.interpreter import printer

BYTES = r'kernel void k(global int *x) { printf("caf\xc3\xa9 %c\n", 0xff); }'
LINES = r'kernel void k(global int *x) { printf("%d %d\n", x[0], (int)get_global_id(0)); }'
ENDLESS = r"""kernel void k(volatile global int *x) {
    for (int i = 0; !x[0]; i++) printf("line %d\n", i), x[1] = i;
}"""
CUT_SHORT = "[aiocl: the kernel was stopped; any further output is lost]\n"


async def launch(ctx, source, size=1, memory=None):
    kernel = (await ctx.build_program(source)).create_kernel("k")
    memory = np.zeros(2, np.int32) if memory is None else memory
    args = [ctx.create_buffer(memory, copy=False)]
    return ctx.create_queue().enqueue_kernel(kernel, size, args=args)


class HeldStream(io.StringIO):
    """Each write waits until the test lets it go on."""

    def __init__(self):
        super().__init__()
        self.entered, self.may_go_on = threading.Event(), threading.Event()

    def write(self, text):
        self.entered.set()
        assert self.may_go_on.wait(PATIENCE)
        return super().write(text)


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "utf-16-le"])
@pytest.mark.parametrize("in_file", [True, False])
async def test_the_bytes_arrive_exactly_and_in_order_with_the_hosts(encoding, in_file, tmp_path):
    binary = (tmp_path / "out").open("w+b") if in_file else io.BytesIO()
    with io.TextIOWrapper(binary, encoding) as stream, contextlib.redirect_stdout(stream):
        async with aiocl.open_context() as ctx:
            print("<", end="")
            await (await launch(ctx, BYTES))
            print(">", end="")
        stream.seek(0)
        assert binary.read() == "<".encode(encoding) + b"caf\xc3\xa9 \xff\n" + ">".encode(encoding)


@pytest.mark.parametrize("stream", [io.StringIO(), None])
async def test_a_stream_that_takes_only_text_and_no_stream_at_all(stream):
    with contextlib.redirect_stdout(stream):
        async with aiocl.open_context() as ctx:
            await (await launch(ctx, BYTES))
    assert stream is None or stream.getvalue() == "café \ufffd\n"


@on_both_loops
async def test_a_blocked_stream_holds_up_only_the_command_that_prints(loop):
    with contextlib.redirect_stdout(HeldStream()) as stream:
        async with aiocl.open_context() as ctx:
            event = await launch(ctx, LINES)
            await until(loop, stream.entered.is_set)
            await (await launch(ctx, "kernel void k(global int *x) { x[0] = 1; }"))
            assert event.status == aiocl.Status.RUNNING
            stream.may_go_on.set()
            await event
            assert stream.getvalue() == "0 0\n"


def set_off_under_intel(ctx, callback):
    """That profile ends a command, and runs its callback, inside the call that let it start."""
    kernel = aiocl.block_on(ctx.build_program(LINES)).create_kernel("k")
    queue, gate = ctx.create_queue(), ctx.create_user_event()
    event = queue.enqueue_kernel(kernel, 1, args=[ctx.create_buffer([0])], wait_for=[gate])
    event.add_callback(callback)
    gate.complete()
    return event


def test_a_blocked_stream_does_not_hold_up_the_call_that_sets_a_kernel_off():
    stream = HeldStream()
    with contextlib.redirect_stdout(stream), aiocl.open_context(semantics="intel") as ctx:
        event = set_off_under_intel(ctx, lambda *_: None)
        assert stream.entered.wait(PATIENCE)
        assert event.status == aiocl.Status.RUNNING
        stream.may_go_on.set()
    assert stream.getvalue() == "0 0\n"


def test_a_kernel_that_prints_still_calls_back_inside_that_call(monkeypatch):
    monkeypatch.setattr(printer, "PATIENCE_SECONDS", PATIENCE)
    stream, seen = io.StringIO(), []
    with contextlib.redirect_stdout(stream), aiocl.open_context(semantics="intel") as ctx:
        set_off_under_intel(ctx, lambda *_: seen.append((threading.get_ident(), stream.getvalue())))
        assert seen == [(threading.get_ident(), "0 0\n")]


async def test_the_outputs_of_launches_do_not_mix():
    with contextlib.redirect_stdout(io.StringIO()) as stream:
        async with aiocl.open_context() as ctx:
            for number in range(3):
                await launch(ctx, LINES, 3000, np.int32([number]))
    lines = np.loadtxt(stream.getvalue().splitlines(), int).reshape(3, 3000, 2)
    assert sorted(np.unique(output[:, 0]).tolist() for output in lines) == [[0], [1], [2]]
    assert (np.sort(lines[:, :, 1]) == np.arange(3000)).all()


async def test_a_kernel_prints_before_its_fault_is_raised(capsys):
    async with aiocl.open_context() as ctx:
        with pytest.raises(aiocl.KernelFault):
            await (await launch(ctx, 'kernel void k(global int *x) { printf("last"); x[9] = 1; }'))
        assert capsys.readouterr().out == "last"


async def cancel_after(ctx, source, lines):
    memory = np.zeros(2, np.int32)
    event = await launch(ctx, source, memory=memory)
    await until(Trio, lambda: memory[1] >= lines)
    event.cancel()
    with pytest.raises(aiocl.CommandCancelled):
        await event


async def test_a_stuck_kernel_shows_what_it_printed_when_it_is_cancelled(capsys, monkeypatch):
    monkeypatch.setattr(printer, "GRACE_SECONDS", PATIENCE)
    source = 'kernel void k(volatile global int *x) { printf("here"); x[1] = 1; while (!x[0]); }'
    async with aiocl.open_context() as ctx:
        await cancel_after(ctx, source, 1)
        assert capsys.readouterr().out == "here"


async def test_the_long_output_of_a_cancelled_kernel_is_cut_short():
    with contextlib.redirect_stdout(io.StringIO()) as stream:
        async with aiocl.open_context() as ctx:
            await cancel_after(ctx, ENDLESS, 500_000)
    with trio.fail_after(PATIENCE):
        await until(Trio, lambda: stream.getvalue().endswith(CUT_SHORT))
    lines = stream.getvalue().splitlines()[:-1]
    assert len(lines) < 500_000
    assert lines == [f"line {number}" for number in range(len(lines))]


async def test_a_cancel_does_not_wait_for_a_blocked_stream():
    with contextlib.redirect_stdout(HeldStream()) as stream:
        async with aiocl.open_context() as ctx:
            events = [await launch(ctx, LINES, 3000) for _ in range(2)]
            await until(Trio, stream.entered.is_set)
            for event in events:
                event.cancel()
    assert stream.getvalue() == ""
    stream.may_go_on.set()


async def test_a_full_pipe_that_does_not_block_loses_nothing():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with open(reader, "rb") as source:
        with open(writer, "w") as stream, contextlib.redirect_stdout(stream):
            async with aiocl.open_context() as ctx:
                await launch(ctx, LINES, 20_000)
                await until(Trio, lambda: not select.select([], [writer], [], 0)[1])
                size = sum(len(f"0 {number}\n") for number in range(20_000))
                output = await trio.to_thread.run_sync(source.read, size)
        assert source.read() == b""
    assert sorted(int(line[2:]) for line in output.splitlines()) == list(range(20_000))


async def test_a_stream_that_fails_fails_the_command():
    with contextlib.redirect_stdout(io.StringIO()) as stream:
        stream.close()
        async with aiocl.open_context() as ctx:
            with pytest.raises(aiocl.CommandError, match=r"could not print.*closed file"):
                await (await launch(ctx, LINES))


async def test_with_no_thread_to_print_on_the_command_fails(monkeypatch, capsys):
    def refuse(*arguments):
        raise RuntimeError("can't start new thread")

    async with aiocl.open_context() as ctx:
        kernel = (await ctx.build_program('kernel void k(void) { printf("a"); }')).create_kernel(
            "k"
        )
        with monkeypatch.context() as patch:
            patch.setattr("aiocl._scheduler.engine.threads.give_to_thread", refuse)
            with pytest.raises(aiocl.CommandError, match=r"could not print.*new thread"):
                await ctx.create_queue().enqueue_kernel(kernel, 1)
        await ctx.create_queue().enqueue_kernel(kernel, 1)
    assert capsys.readouterr().out == "a"


def test_printing_does_not_change_the_orders_that_exploration_finds():
    def orders(statement):
        seen = []

        async def scenario(ctx):
            order = []
            program = await ctx.build_program(f"kernel void k(void) {{ {statement} }}")
            for number in range(2):
                event = ctx.create_queue().enqueue_kernel(program.create_kernel("k"), 1)
                event.add_callback(lambda *_, number=number: order.append(number))
            seen.append(order)

        aiocl.explore(scenario, runs=8, seed=1)
        return seen

    silent = orders("")
    assert set(map(tuple, silent)) == {(0, 1), (1, 0)}
    assert orders('printf("a");') == silent


def test_a_program_can_exit_while_its_output_is_stuck_in_a_pipe():
    script = f"""if True:
        import aiocl, select, time
        with aiocl.open_context() as ctx:
            kernel = aiocl.block_on(ctx.build_program({LINES!r})).create_kernel("k")
            event = ctx.create_queue().enqueue_kernel(kernel, 50_000, args=[ctx.create_buffer([0])])
            while select.select([], [1], [], 0)[1]:
                time.sleep(0.001)
            event.cancel()
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        try:
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
