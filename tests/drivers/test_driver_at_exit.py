"""Exit handlers and finalisers can use a context on an installed driver."""

import subprocess
import sys

import pytest

SERVICE = """
import atexit, sys, threading, time
import numpy as np, aiocl
from aiocl._devices.driver import releases, threads

threads.IDLE_SECONDS = 0.05
SOURCE = "kernel void k(volatile global int *x, int n) { for (int i = 0; i < n; i++) x[0]++; }"

class Service:
    def __init__(self):
        self.block = aiocl.open_context(sys.argv[1])
        self.ctx = ctx = self.block.__enter__()
        self.kernel = aiocl.block_on(ctx.build_program(SOURCE)).create_kernel("k")
        self.queue, self.x = ctx.create_queue(), ctx.create_buffer(np.zeros(1, np.int32))

    def add(self, n):
        return self.queue.enqueue_kernel(self.kernel, 1, args=[self.x, n])

    def show(self):
        if block := vars(self).pop("block", None):
            try:
                other = self.ctx.create_queue()
                print(aiocl.block_on(other.read(self.x, wait_for=[self.add(1)]))[0])
                self.add(1)
                block.__exit__(None, None, None)
                print("closed")
            except aiocl.Error as error:
                print(type(error).__name__)

    __del__ = show

def refuse(_):
    raise RuntimeError("can't create new thread at interpreter shutdown")
"""
HISTORIES = {
    "unused": ("", 1),
    "used": ("aiocl.block_on(last.add(2))", 3),
    "idle": ("aiocl.block_on(last.add(2)); time.sleep(0.3)", 3),
    "busy": ("last.add(5_000_000); last.add(2)", 5_000_003),
}
ENDS = {
    "finaliser": "",
    "handler": "atexit.register(last.show)",
    "handler of Python 3.12": (
        "atexit.register(last.show); atexit.register(setattr, threading.Thread, 'start', refuse)"
    ),
}


def run(device, *lines):
    command = [sys.executable, "-c", "\n".join(lines), device.name]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize("end", ENDS)
@pytest.mark.parametrize("history", HISTORIES)
def test_a_launch_a_read_and_a_close(real_device, history, end):
    before, total = HISTORIES[history]
    outcome = run(real_device, SERVICE, "last = Service()", before, ENDS[end])
    assert outcome == (0, f"{total}\nclosed\n", "")


def test_a_finaliser_sees_the_work_of_the_very_last_exit_handler(real_device):
    first = "import atexit; atexit.register(lambda: last.add(5_000_000))"
    assert run(real_device, first, SERVICE, "last = Service()") == (0, "5000001\nclosed\n", "")


def test_a_kernel_that_outlasts_the_exit_gives_an_error(real_device):
    lines = """releases.EXIT_SECONDS = 0.1
aiocl.block_on(last.add(1))
for _ in range(100):
    last.add(2_000_000_000)"""
    status, output, _ = run(real_device, SERVICE, "last = Service()", lines)
    assert (status, output) == (0, "DependencyError\n")
