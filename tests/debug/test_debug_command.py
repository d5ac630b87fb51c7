"""The options of `aiocl run`, on programs that know nothing of aiocl."""

import os
import pty
import select
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from debug_support import aiocl_command, run

EXAMPLES = Path(__file__).parents[2] / "examples"
SPINNING = """import numpy as np, pyopencl as cl
ctx = cl.create_some_context(False)
queue = cl.CommandQueue(ctx)
x = cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1, np.int32))
kernel = cl.Program(ctx, open("spin.cl").read()).build().spin
kernel(queue, (1,), None, x).wait()
"""
SPIN = """kernel void spin(volatile global int *x) {
    long turns = 0;
    printf("unseen");
    while (!*x) turns++;
}"""


@pytest.fixture(scope="module")
def app(build_host):
    return build_host(EXAMPLES / "app.c", "-g")


class Terminal:
    """Runs a command with a pseudo-terminal as its controlling one."""

    def __init__(self, folder, *words):
        self._ours, theirs = pty.openpty()
        self.process = subprocess.Popen(
            aiocl_command("run", *words), cwd=folder, preexec_fn=lambda: os.login_tty(theirs)
        )
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def reply(self, keys="", seconds=120):
        """What is shown until the next prompt, or None if none comes in time."""
        self.type(keys)
        shown, deadline = "", time.monotonic() + seconds
        while not shown.endswith("(aiocl) "):
            if not select.select([self._ours], [], [], max(deadline - time.monotonic(), 0))[0]:
                return None
            shown += os.read(self._ours, 4096).decode()
        return shown


def test_a_c_program_in_a_terminal(app, tmp_path):
    with Terminal(tmp_path, "--debug", "--", app) as terminal:
        assert "launch 1 of kernel 'produce', enqueued at app.c:52" in terminal.reply()
        assert "kernel 'consume'" in terminal.reply("c\n")
        assert "<source>:5" in terminal.reply("step\n")
        assert "x[200] * by = 42" in terminal.reply("print x[200] * by\n")
        assert "x[200] * by = 42" in terminal.reply("\x1b[A\n")  # the arrow for the last command
        assert "has ended" in terminal.reply("next\n")
        terminal.type("\x04")
        assert terminal.process.wait(120) == 0


def test_ctrl_c_breaks_into_a_running_kernel(tmp_path):
    (tmp_path / "spin.cl").write_text(SPIN)
    with Terminal(tmp_path, "--debug", "--", sys.executable, "-c", SPINNING) as terminal:
        assert "spin.cl:1" in terminal.reply()
        turns = [0]
        for _ in range(2):
            assert terminal.reply("continue\n", seconds=1) is None
            assert "spin.cl:4   while (!*x) turns++;" in terminal.reply("\x03")
            turns.append(int(terminal.reply("p turns\n").split("turns = ")[1].split()[0]))
        assert turns[0] < turns[1] < turns[2]
        terminal.type("quit\n")
        assert terminal.process.wait(120) == 1


def test_a_launch_that_never_ends_still_gives_its_results(tmp_path):
    (tmp_path / "spin.cl").write_text(SPIN)
    tools = "--follow=spin:0", "--watch=spin:turns", "--coverage=k.info", "--hang-after=2"
    result = run(tmp_path, *tools, "--", sys.executable, "-c", SPINNING)
    assert result.returncode == 124
    for text in ("-> turns = 7\n", "lines left out", "turns = 7   at spin.cl:4", "4 of 4"):
        assert text in result.stderr


def test_the_program_runs_on_at_the_end_of_the_input(tmp_path):
    shutil.copytree(EXAMPLES / "debugging", tmp_path / "elsewhere")
    (tmp_path / "here").mkdir()
    commands = "\ufeffbreak blur.cl:17\r\ncontinue\r\nworkitem 17 3\r\nprint sum\r\ndelete"
    words = "--debug", "--", sys.executable, "../elsewhere/blur.py"
    result = run(tmp_path / "here", *words, commands=commands)
    assert "\nsum = 113.0\n(aiocl) delete\ndeleted" in result.stderr
    assert (result.returncode, result.stdout) == (0, "element 113 is 56.5, and should be 113.0\n")


def test_the_prompt_leaves_the_rest_of_the_input_to_the_program(app, tmp_path):
    result = run(tmp_path, "--debug", "--", "sh", "-c", f"{app}; cat", commands="detach\nrest\n")
    assert result.stdout == "rest\n"


def test_all_the_tools_on_a_c_program(app, tmp_path):
    tools = "--follow", "consume:17", "--watch", "consume:x[17]", "--first-nan", "--coverage=k.info"
    result = run(tmp_path, "--check", *tools, "--", app)
    assert result.returncode == 0, result.stderr
    for text in (
        "x[get_global_id(0)] *= by;  ",
        "-> x = &x[0], by = 42",
        "x[17] = 1   by `produce` (app.c:52)",
        "x[17] = 42   at <source>:5, by work-item (17, 0, 0) in launch 1 of kernel 'consume'",
        "no kernel made a NaN",
        "4 of 4",
    ):
        assert text in result.stderr


@pytest.mark.parametrize(
    ("option", "status", "message"),
    [
        ("--follow=blur:1", 1, "there is no kernel 'blur'; the kernels are consume, produce"),
        ("--watch=consume:y[1]", 1, "has no variable 'y'; it has x, by"),
        ("--follow=consume", 2, "as in blur:17,3"),
        ("--debug --hang-after=5", 2, "--debug waits for you"),
    ],
)
def test_a_request_that_cannot_be_met_fails_the_run(option, status, message, app, tmp_path):
    result = run(tmp_path, *option.split(), "--", app)
    assert (result.returncode, message in result.stderr) == (status, True), result.stderr


def test_nothing_is_claimed_of_a_program_that_was_killed(app, tmp_path):
    result = run(tmp_path, "--first-nan", "--", "sh", "-c", f"{app}; kill $$")
    assert "the program was killed" in result.stderr
    assert "no kernel made a NaN" not in result.stderr
