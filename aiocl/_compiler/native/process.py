"""Has native code compiled by a process of its own, out of the program's way.

Writing the C is long work in Python, and would compete with the program for the GIL. The process is
no child of the program's, so a call of `wait` there does not find it. When its socket closes, it
ends Clang and removes its files, and that holds however the program has ended.
"""

import fcntl
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from typing import Any

from aiocl._compiler.clang import executable
from aiocl._compiler.errors import BuildCancelled, BuildFailure
from aiocl._compiler.native.request import NativeCode, NativeRequest
from aiocl._compiler.python import command_to_serve
from aiocl._forks import forks_held_back

_IDLE_SECONDS = 5  # After this the process ends, and the next request starts another.
_SIZE_BYTES = 8
_DETACHED = ("/bin/sh", "-c", '"$@" &', "sh")

_open_lines: set[socket.socket] = set()


class CompilerProcess:
    """One thread uses it. To cancel it, any thread may set `cancel` and then call `hang_up`."""

    def __init__(self, cancel: threading.Event) -> None:
        self._line: socket.socket | None = None
        self._cancel = cancel
        self._ending = threading.Lock()  # A closed line's descriptor may be another's by now.

    def compile(self, request: NativeRequest) -> NativeCode | None:
        """None if the kernel must stay on the interpreter."""
        line = self._line if self._line and not _has_hung_up(self._line, 0) else self._start()
        if self._cancel.is_set():
            raise BuildCancelled
        try:
            # That Python does not load `site`, so it could not find Clang by itself.
            _send(line, (request, executable()))
            answer: NativeCode | str | None = _receive(line)
        except (OSError, EOFError):
            answer = "error: the process that compiles native code has gone"
        if self._cancel.is_set():
            raise BuildCancelled
        if isinstance(answer, str):
            raise BuildFailure(answer)
        return answer

    def hang_up(self) -> None:
        if self._ending.acquire(blocking=False):
            with suppress(OSError):
                if self._line is not None:
                    self._line.shutdown(socket.SHUT_RDWR)
            self._ending.release()

    def close(self) -> None:
        with self._ending:
            if self._line is not None:
                self._line.close()
                _open_lines.discard(self._line)
            self._line = None

    def _start(self) -> socket.socket:
        self.close()
        if (python := command_to_serve(__name__)) is None:
            raise BuildFailure("error: this program has no Python to compile native code with")
        with forks_held_back():
            ours, theirs = socket.socketpair()
            with ours, theirs:
                # A program that has closed a standard stream may still write to that number.
                self._line = socket.socket(fileno=fcntl.fcntl(ours, fcntl.F_DUPFD_CLOEXEC, 3))
                self._line.setblocking(True)  # The program may have set a default timeout.
                _open_lines.add(self._line)
                subprocess.call(
                    [*_DETACHED, *python],
                    stdin=subprocess.DEVNULL,
                    stdout=theirs.fileno(),
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,  # Ctrl-C is the program's to handle.
                )
            return self._line


def _disown_all() -> None:
    """The child of a fork must not keep a line open after its parent has ended."""
    while _open_lines:
        _open_lines.pop().close()


os.register_at_fork(after_in_child=_disown_all)


def _has_hung_up(line: socket.socket, milliseconds: int | None) -> bool:
    poll = select.poll()
    poll.register(line, select.POLLRDHUP)
    return bool(poll.poll(milliseconds))


def _send(line: socket.socket, message: object) -> None:
    data = pickle.dumps(message)
    # SIGPIPE would kill a C program.
    line.sendall(len(data).to_bytes(_SIZE_BYTES) + data, socket.MSG_NOSIGNAL)


def _receive(line: socket.socket) -> Any:
    def read(size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not (part := line.recv(size - len(data))):
                raise EOFError
            data += part
        return data

    return pickle.loads(read(int.from_bytes(read(_SIZE_BYTES))))


def serve() -> None:
    """Run in the process: answer requests until the line closes, or none comes for a while."""
    from aiocl._compiler.native.build import compile_native

    line, cancel = socket.socket(fileno=1), threading.Event()
    line.settimeout(_IDLE_SECONDS)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # This ends Clang on the way out.

    def cancel_on_hang_up() -> None:
        _has_hung_up(line, None)
        cancel.set()

    threading.Thread(target=cancel_on_hang_up, daemon=True).start()
    with suppress(OSError, EOFError):
        while True:
            request, zig = _receive(line)
            try:
                answer: NativeCode | str | None = compile_native(request, cancel, zig)
            except Exception:
                answer = traceback.format_exc()
            _send(line, answer)
