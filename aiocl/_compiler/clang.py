"""Runs Clang in child processes, each of which belongs to one build and ends with it."""

import importlib.util
import os
import re
import resource
import select
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from aiocl._compiler.errors import BuildCancelled, BuildFailure
from aiocl._compiler.turns import Turn
from aiocl._forks import forks_held_back
from aiocl._model import Limits, cached_property

TRIPLE = ("-triple", "spir64-unknown-unknown")
MAX_LOG_BYTES = 1 << 20
POLL_SECONDS = 0.01
_OUT_OF_MEMORY = re.compile(
    rb"^(LLVM ERROR: out of memory|MemoryError|\S+: .*std::bad_alloc)", re.M
)


@cache
def executable() -> Path:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise BuildFailure("error: Clang is missing: install the 'ziglang' package")
    return Path(spec.origin).with_name("zig")


def mebibytes(size: int) -> str:
    return f"{size >> 20} MiB" if size % (1 << 20) == 0 else f"{size} bytes"


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    output: bytes
    log: str


class Child:
    """A process whose output goes to a file, and whose log is read as it comes."""

    def __init__(self, resources: ExitStack, command: Sequence[str]) -> None:
        import subprocess  # A build that is found in the cache needs neither of these.
        import tempfile

        # The child of a fork would keep these pipes open, if it did not know of them yet. It could
        # also find the lock held that `tempfile` takes on its first use.
        with forks_held_back():
            self._output = resources.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=self._output,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is the host program's to handle
            )
            _running.add(self)
        resources.callback(self.end)
        self._log = bytearray()
        self.finished = False

    def limit(self, kind: int, value: int) -> None:
        inherited = resource.getrlimit(kind)[0]
        if inherited != resource.RLIM_INFINITY:
            value = min(value, inherited)
        with suppress(ProcessLookupError):
            resource.prlimit(self._process.pid, kind, (value, value))

    def give_way(self) -> None:
        """From now on it gets a tenth as much of a busy processor as the program's threads."""
        with suppress(OSError):
            os.setpriority(os.PRIO_PGRP, self._process.pid, os.getpriority(os.PRIO_PROCESS, 0) + 10)

    def begin(self, arguments: Sequence[str]) -> None:
        """Give Clang its arguments, which it reads from its standard input."""
        assert self._process.stdin is not None
        quoted = (word.replace("\\", "\\\\").replace('"', '\\"') for word in arguments)
        data = memoryview(os.fsencode(" ".join(f'"{word}"' for word in quoted)))
        with suppress(BrokenPipeError):
            while data:
                data = data[self._process.stdin.write(data) :]
        with forks_held_back():
            self._process.stdin.close()

    def fileno(self) -> int:
        assert self._process.stderr is not None
        return self._process.stderr.fileno()

    def read_log(self) -> None:
        data = os.read(self.fileno(), 1 << 16)
        self._log += data[: MAX_LOG_BYTES - len(self._log)]
        self.finished = not data

    @property
    def output_bytes(self) -> int:
        return os.fstat(self._output.fileno()).st_size

    @property
    def ran_out_of_memory(self) -> bool:
        return _OUT_OF_MEMORY.search(self._log) is not None

    def outcome(self) -> Outcome:
        status = self._process.wait()
        self._output.seek(0)
        output = self._output.read()
        self.end()
        log = self._log.decode(errors="replace")
        if status not in (0, 1):
            raise BuildFailure(
                f"{log}error: the compiler crashed (status {status}) on this program"
            )
        # If the host program ignores SIGCHLD, every child's exit status reads as 0.
        return Outcome(status == 0 and bool(output), output, log)

    def end(self) -> None:
        with self._process:
            self._process.kill()
        self._output.close()
        _running.discard(self)

    def disown(self) -> None:
        """In the child of a fork, let go of a process that belongs to the parent.

        Clang starts only when every copy of the pipe to its standard input has been closed.
        """
        self._process.returncode = 0  # Popen then neither signals it nor waits for it.
        self.end()


_running: set[Child] = set()


def _disown_all() -> None:
    while _running:
        _running.pop().disown()


os.register_at_fork(after_in_child=_disown_all)


class Supervisor:
    """Holds the child processes, temporary files and deadline of one compile, link or build.

    Leaving its `with` block ends the children and removes the files. Inside it, the build takes
    turns with the others, except while it waits for a child.
    """

    def __init__(self, limits: Limits, cancel: threading.Event | None) -> None:
        self.limits = limits
        self._cancel = cancel
        self._deadline = time.monotonic() + limits.seconds
        self._children = ExitStack()
        self._files = ExitStack()
        self._spare: Child | None = None
        self._file_count = 0
        self._turn = Turn()

    def __enter__(self) -> "Supervisor":
        self.checkpoint()
        self._turn.take()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._turn.give_up()
        with self._files:
            self._children.close()
        if isinstance(error, OSError):
            raise BuildFailure(f"error: cannot run the compiler: {error}") from error
        if isinstance(error, RecursionError):
            raise BuildFailure("error: a type or a constant is nested too deeply") from None

    def checkpoint(self) -> None:
        """Raise if the build has been cancelled or is out of time. Long work calls this often."""
        self._turn.share()
        if self._cancel is not None and self._cancel.is_set():
            raise BuildCancelled
        if time.monotonic() > self._deadline:
            raise BuildFailure(
                f"error: the build exceeded the time limit of {self.limits.seconds:g} seconds"
            )

    @cached_property
    def _directory(self) -> Path:
        from aiocl._compiler.temporary import temporary_folder

        return self._files.enter_context(temporary_folder())

    def write(self, data: bytes) -> str:
        """Put `data` in a new file that lasts as long as the supervisor, and return its path."""
        self._file_count += 1
        path = self._directory / str(self._file_count)
        path.write_bytes(data)
        return str(path)

    def start_clang_early(self) -> None:
        """Start a Clang that waits for its arguments, for the next `start` to use.

        Loading Clang is half the time of a small run, and this way it overlaps other work.
        """
        self._spare = self._spare or self._new_clang()

    def _new_clang(self) -> Child:
        return Child(self._children, [str(executable()), "clang", "-cc1", "@/dev/stdin"])

    def start(self, arguments: Sequence[str], limits: dict[int, int] | None = None) -> Child:
        self.checkpoint()
        child, self._spare = self._spare or self._new_clang(), None
        self._limit(child, limits or {})
        child.begin([*TRIPLE, *arguments])
        return child

    def start_program(self, command: Sequence[str]) -> Child:
        """Start a program that is not Clang, under the same limits."""
        child = Child(self._children, command)
        self._limit(child, {})
        return child

    def _limit(self, child: Child, limits: dict[int, int]) -> None:
        usual = {
            resource.RLIMIT_AS: self.limits.memory_bytes,
            resource.RLIMIT_CORE: 0,
            # This limit ends the child even if its parent is killed and cannot enforce the
            # deadline.
            resource.RLIMIT_CPU: int(min(self.limits.seconds, 1e9)) + 2,
        }
        for kind, value in (usual | limits).items():
            child.limit(kind, value)

    def wait(self, *children: Child, seconds: float = float("inf")) -> None:
        """Return when one of `children` has finished, or after `seconds`."""
        by_descriptor = {child.fileno(): child for child in children}
        poll = select.poll()
        for descriptor in by_descriptor:
            poll.register(descriptor, select.POLLIN)
        until = time.monotonic() + seconds
        self._turn.give_up()
        while not any(child.finished for child in children) and time.monotonic() < until:
            self.checkpoint()
            for descriptor, _ in poll.poll(POLL_SECONDS * 1000):
                by_descriptor[descriptor].read_log()
        self._turn.take()

    def finish(self, child: Child) -> Outcome:
        self.wait(child)
        if child.ran_out_of_memory:
            limit = mebibytes(self.limits.memory_bytes)
            raise BuildFailure(f"error: the compiler exceeded its memory limit of {limit}")
        return child.outcome()
