"""A fork in the middle of a build neither stalls that build nor takes anything from it."""

import subprocess
import sys
from pathlib import Path

import pytest

# It forks while Clang waits for its arguments, or while Popen has yet to close its spare pipes.
SCRIPT = """
import os, subprocess, sys, threading
from compiling import KERNEL, built
from aiocl._compiler import clang, lowering_process

lowering_process.MOST_CHARACTERS_IN_PROCESS = 0
moment, child_does = sys.argv[1:]
may_fork, forked = threading.Semaphore(0), threading.Semaphore(0)
reader, writer = os.pipe()

def pause_before(owner, name, seconds):
    original = getattr(owner, name)
    def paused(*arguments):
        if threading.current_thread() is builder:
            may_fork.release()
            forked.acquire(timeout=seconds)
        return original(*arguments)
    setattr(owner, name, paused)

def build():
    try:
        results.append(built(KERNEL))
    finally:
        is_over.set()
        may_fork.release()

results, children, is_over = [], [], threading.Event()
builder = threading.Thread(target=build)
if moment == "waiting":
    pause_before(clang.Child, "limit", 60)
else:
    pause_before(subprocess, "_fork_exec", 0.05)  # The fork has to wait for this pause to end.
builder.start()
while may_fork.acquire() and not is_over.is_set():
    if (child := os.fork()) == 0:
        os.close(writer)
        if child_does == "exit":
            sys.exit(0)
        os.read(reader, 1)
        os._exit(0)
    children.append(child)
    if child_does == "exit":
        assert os.waitpid(children.pop(), 0)[1] == 0
    if moment == "waiting":
        forked.release()
os.close(writer)
assert all(os.waitpid(child, 0)[1] == 0 for child in children)
print(*results[0].executable.kernels)
"""


@pytest.mark.parametrize(
    ("moment", "child_does"), [("waiting", "stay"), ("spawning", "stay"), ("waiting", "exit")]
)
def test_a_fork_during_a_build(moment, child_does, tmp_path, monkeypatch):
    monkeypatch.setenv("AIOCL_CACHE", "0")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-W", "always::ResourceWarning", "-c", SCRIPT, moment, child_does]
    result = subprocess.run(
        command, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=50
    )
    assert (result.returncode, result.stdout) == (0, "k\n"), result.stderr
    assert "still running" not in result.stderr
    assert list(tmp_path.iterdir()) == []
