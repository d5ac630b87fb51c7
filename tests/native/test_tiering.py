"""When native code is compiled, and that nothing ever waits for it."""

import logging
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from host_support import PATIENCE, refused, resources

import aiocl
from aiocl._compiler.native import process, request
from aiocl._devices.interpreter.tiering import HotKernel

STIR = """kernel void stir(global uint *x, long turns) {
    uint h = x[get_global_id(0)];
    for (long j = 0; j != turns; j++) h = h * 1664525 + 1013904223 ^ h >> 9;
    x[get_global_id(0)] = h;
}"""


@pytest.fixture(autouse=True)
def log(caplog, monkeypatch, tmp_path):
    monkeypatch.delenv("AIOCL_NATIVE", raising=False)
    monkeypatch.setenv("AIOCL_CACHE_DIR", str(tmp_path / "cache"))
    caplog.set_level(logging.DEBUG, "aiocl")
    return caplog


def wait_until(condition, work=lambda: time.sleep(0.002)):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        work()


class Stirring:
    def __init__(self, ctx):
        self.ctx, self.queue = ctx, ctx.create_queue()
        self.program = aiocl.block_on(ctx.build_program(STIR))
        self.kernel = self.program.create_kernel("stir")

    def start(self, turns):
        x = self.ctx.create_buffer(np.arange(4096, dtype=np.uint32))
        return x, self.queue.enqueue_kernel(self.kernel, 4096, args=[x, turns])

    def check(self, turns=300):
        h = np.arange(4096, dtype=np.uint32)
        for _ in range(turns):
            h = h * 1664525 + 1013904223 ^ h >> 9
        assert (aiocl.block_on(self.queue.read(self.start(turns)[0])) == h).all()

    def heat_until(self, condition):
        wait_until(condition, lambda: aiocl.block_on(self.start(5000)[1]))


def test_a_hot_kernel_is_compiled_once_and_never_into_the_binary(log, monkeypatch):
    with aiocl.open_context() as ctx:
        stirring = Stirring(ctx)
        binary = stirring.program.binary
        stirring.check()
        assert "native" not in log.text
        stirring.heat_until(lambda: "of width 1, newly compiled" in log.text)
        assert "'stir' has native code of width 32, newly compiled" in log.text
        for _ in range(10):
            stirring.check()
        assert stirring.program.binary == binary
    with aiocl.open_context() as ctx:
        Stirring(ctx).heat_until(lambda: log.text.count("from the cache") == 2)
    monkeypatch.setattr(request, "_processor", lambda: ["another"])
    with aiocl.open_context() as ctx:
        Stirring(ctx).heat_until(lambda: log.text.count("newly compiled") == 3)
    assert log.text.count("from the cache") == 2


def test_an_endless_launch_switches_and_still_shares_the_workers_and_stops(log):
    with pytest.raises(aiocl.CommandCancelled), aiocl.open_context(workers=1) as ctx:  # noqa: PT012
        _, endless = Stirring(ctx).start(-1)
        job = endless._command.job
        wait_until(lambda: "newly compiled" in log.text)
        Stirring(ctx).check(20_000)
        endless.cancel()
        aiocl.block_on(endless)
    assert job.native_batches == 1


def test_launches_of_many_sizes_share_a_few_forms():
    with aiocl.open_context() as ctx:
        source = STIR.replace("= h;", "= h + get_local_id(0);")
        kernel = aiocl.block_on(ctx.build_program(source)).create_kernel("stir")
        queue, x = ctx.create_queue(), ctx.create_buffer(bytes(4 * 3000))
        for size in range(1, 3000, 3):
            aiocl.block_on(queue.enqueue_kernel(kernel, size, args=[x, 0]))
        assert 0 < len(ctx._backend._native._kernels) < 60


def test_a_long_compile_gives_way_to_the_program(monkeypatch, tmp_path):
    path = fake_clang(
        tmp_path, f"echo $$ > {tmp_path}/pid; touch {tmp_path}/begun; exec sleep 1000"
    )
    monkeypatch.setattr(process, "executable", lambda: path)
    expected = min(os.getpriority(os.PRIO_PROCESS, 0) + 10, 19)
    with aiocl.open_context() as ctx:
        Stirring(ctx).heat_until((tmp_path / "begun").exists)
        pid = int((tmp_path / "pid").read_text())
        wait_until(lambda: os.getpriority(os.PRIO_PROCESS, pid) == expected)


def test_it_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("AIOCL_NATIVE", "0")
    monkeypatch.setattr(HotKernel, "request", lambda *_: pytest.fail("it was asked for"))
    with aiocl.open_context() as ctx:
        Stirring(ctx).check(20_000)
        assert ctx._backend._native is None
    monkeypatch.setenv("AIOCL_NATIVE", "off")
    with refused("INVALID_OPERATION", "AIOCL_NATIVE is 'off'"), aiocl.open_context():
        pass


def fake_clang(folder, script):
    (folder / "zig").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "zig").chmod(0o755)
    return folder / "zig"


@pytest.mark.parametrize("script", ["echo broken >&2; exit 1", "kill -9 $$", None])
def test_the_interpreter_goes_on_if_clang_fails(script, log, monkeypatch, tmp_path, capfd):
    path = fake_clang(tmp_path, script) if script else tmp_path / "missing"
    monkeypatch.setattr(process, "executable", lambda: path)
    with aiocl.open_context() as ctx:
        stirring = Stirring(ctx)
        stirring.heat_until(lambda: log.text.count("'stir' cannot get a form") == 2)
        stirring.check()
    assert capfd.readouterr() == ("", "")


def test_a_close_ends_a_compile(monkeypatch, tmp_path):
    path = fake_clang(tmp_path, f"touch {tmp_path}/begun; exec sleep 1000")
    monkeypatch.setattr(process, "executable", lambda: path)
    with aiocl.open_context() as ctx:
        Stirring(ctx).check()
    before = resources()
    with aiocl.open_context() as ctx:
        stirring = Stirring(ctx)
        stirring.heat_until((tmp_path / "begun").exists)
        stirring.check()
    # An earlier context's thread may have been counted, and have ended since.
    wait_until(lambda: all(now <= then for now, then in zip(resources(), before, strict=True)))


def has_ended(pid):
    status = subprocess.run(["cat", f"/proc/{pid}/stat"], capture_output=True)
    return status.returncode or b") Z" in status.stdout


@pytest.mark.parametrize(
    "ending",
    [
        "pass",
        "os._exit(0)",
        "os.kill(os.getpid(), 9)",
        "if not os.fork(): sys.stdin.read()",
        "assert not any(task.read_text() for task in Path('/proc/self/task').glob('*/children'))",
    ],
)
def test_no_compile_outlives_the_program_or_is_its_child(tmp_path, ending):
    path = fake_clang(
        tmp_path,
        f"echo $$ $PPID > {tmp_path}/new; mv {tmp_path}/new {tmp_path}/pids; exec sleep 1000",
    )
    program = f"""if True:
        import os, sys, aiocl
        from pathlib import Path
        from aiocl._compiler.native import process
        process.executable = lambda: {str(path)!r}
        opening = aiocl.open_context()
        ctx = opening.__enter__()
        kernel = aiocl.block_on(ctx.build_program({STIR!r})).create_kernel("stir")
        queue, x = ctx.create_queue(), ctx.create_buffer(bytes(4 * 4096))
        while not os.path.exists("{tmp_path}/pids"):
            aiocl.block_on(queue.enqueue_kernel(kernel, 4096, args=[x, 5000]))
        {ending}
    """
    (files := tmp_path / "files").mkdir()
    with subprocess.Popen(
        [sys.executable, "-W", "ignore", "-c", program],
        stdin=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(files)},
    ) as running:
        assert running.wait(PATIENCE) == (-9 if "kill" in ending else 0)
        wait_until(lambda: all(map(has_ended, (tmp_path / "pids").read_text().split())))
    assert not any(files.iterdir())


def test_a_compiler_that_is_terminated_ends_its_clang(log, monkeypatch, tmp_path):
    pids = tmp_path / "pids"
    path = fake_clang(
        tmp_path, f"echo $$ $PPID > {pids}.new; mv {pids}.new {pids}; exec sleep 1000"
    )
    monkeypatch.setattr(process, "executable", lambda: path)
    with aiocl.open_context() as ctx:
        Stirring(ctx).heat_until(pids.exists)
        clang, compiler = map(int, pids.read_text().split())
        time.sleep(0.2)  # It has to note the child that it has just started.
        os.kill(compiler, signal.SIGTERM)
        wait_until(lambda: has_ended(clang) and "has gone" in log.text)


def test_closed_streams_and_ignored_variables_do_not_reach_the_compiler(tmp_path):
    program = f"""if True:
        import contextlib, logging, os, pathlib, aiocl

        log = pathlib.Path("{tmp_path}/log")
        logging.basicConfig(filename=log, level="DEBUG")
        with aiocl.open_context() as ctx:
            kernel = aiocl.block_on(ctx.build_program({STIR!r})).create_kernel("stir")
            queue, x = ctx.create_queue(), ctx.create_buffer(bytes(4 * 4096))
            os.close(1)
            while "newly compiled" not in log.read_text():
                assert "cannot get" not in log.read_text()
                aiocl.block_on(queue.enqueue_kernel(kernel, 4096, args=[x, 5000]))
            with contextlib.suppress(FileNotFoundError):
                assert "socket" not in os.readlink("/proc/self/fd/1")
    """
    environment = {**os.environ, "PYTHONHOME": "/nonexistent"}
    command = [sys.executable, "-E", "-c", program]
    subprocess.run(command, env=environment, check=True, timeout=PATIENCE)


def test_a_compiler_that_is_idle_ends_and_is_replaced(log, monkeypatch, tmp_path):
    path = fake_clang(tmp_path, f'echo $PPID > {tmp_path}/pid; exec {process.executable()} "$@"')
    monkeypatch.setattr(process, "executable", lambda: path)
    with aiocl.open_context() as ctx:
        stirring = Stirring(ctx)
        stirring.heat_until(lambda: log.text.count("newly compiled") == 2)
        pid = int((tmp_path / "pid").read_text())
        wait_until(lambda: has_ended(pid))
        program = aiocl.block_on(ctx.build_program(STIR.replace(">> 9", ">> 8")))
        stirring.kernel = program.create_kernel("stir")
        stirring.heat_until(lambda: log.text.count("newly compiled") == 3)
    assert "cannot get" not in log.text


def test_an_exit_waits_for_a_finaliser_that_the_background_thread_runs():
    program = f"""if True:
        import logging, threading, time, aiocl

        class Slow(logging.Handler):
            def handle(self, record):  # This stands in for a finaliser.
                if threading.current_thread().name == "aiocl native code":
                    begun.set(), time.sleep(0.5), print("done")

        begun, logger = threading.Event(), logging.getLogger("aiocl")
        logger.setLevel("DEBUG"), logger.addHandler(Slow())
        with aiocl.open_context() as ctx:
            kernel = aiocl.block_on(ctx.build_program({STIR!r})).create_kernel("stir")
            queue, x = ctx.create_queue(), ctx.create_buffer(bytes(4 * 4096))
            while not begun.is_set():
                aiocl.block_on(queue.enqueue_kernel(kernel, 4096, args=[x, 5000]))
    """
    assert subprocess.check_output([sys.executable, "-c", program], timeout=PATIENCE) == b"done\n"
