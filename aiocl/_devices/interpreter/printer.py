"""Writes out what launches have printed, on a thread that may be slow, and may block.

Formatting a full buffer takes seconds, and a write to a pipe takes as long as its reader likes. So
neither happens under the lock or on the event loop. A command ends once its output is written.
"""

from __future__ import annotations

import contextlib
import functools
import io
import math
import select
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TextIO

from aiocl._model import Error
from aiocl._scheduler import (
    WILL_REPORT,
    Command,
    Scheduler,
    Started,
    command_error,
    on_spare_thread,
)

if TYPE_CHECKING:
    from aiocl._devices.interpreter.printed import PrintBuffer

GRACE_SECONDS = 0.025
"""How long the output of a stopped command goes on. What it printed may show why it was stuck."""
MOST_BYTES_AWAITED = 1 << 16
"""The most bytes of records whose writing is waited for, for a command that should end at once."""
PATIENCE_SECONDS = 0.04
"""How long it is waited for, under the lock. If the stream takes longer, the command ends later."""
EXPLORING_PATIENCE_SECONDS = 0.2
_CUT_SHORT = b"[aiocl: the kernel was stopped; any further output is lost]\n"
_TURN_SECONDS = 0.002

Write = Callable[[bytes], None]


@dataclass(eq=False, slots=True)
class _Output:
    command: Command
    chunks: Iterator[bytes]
    write: Write
    fault: Error | None
    deadline: float = math.inf
    reported: threading.Event = field(default_factory=threading.Event)
    error: Error | None = None
    is_awaited: bool = False
    """Whether `Printer.conclude` is waiting for `error`, so that the scheduler needs no report."""
    reporting: threading.Lock = field(default_factory=threading.Lock)


class Printer:
    """Prints for one context, a launch at a time, in the order in which their work ended.

    Call its methods under the lock.
    """

    def __init__(self, scheduler: Scheduler) -> None:
        self.write: Write | None = None
        """Where the output goes, if not to `sys.stdout`."""
        self._scheduler = scheduler
        self._unreported: dict[Command, _Output] = {}
        self._backlog: deque[_Output] = deque()
        self._writing = threading.Lock()  # The thread that works off the backlog holds it.
        self._stopped: deque[_Output] = deque()  # those for which no thread keeps time yet

    def is_printing(self, command: Command) -> bool:
        return command in self._unreported

    def conclude(
        self, command: Command, printed: PrintBuffer, fault: Error | None, must_end_here: bool
    ) -> Error | Started | None:
        """Print a launch's output, and then end it with `fault`."""
        write = self.write or functools.partial(_write_to_stream, sys.stdout)
        output = _Output(command, printed.chunks(), write, fault)
        is_brief = printed.used <= MOST_BYTES_AWAITED and not self._unreported
        output.is_awaited = must_end_here and is_brief
        self._unreported[command] = output
        self._backlog.append(output)
        if output.is_awaited and self._is_written_soon(output):
            return output.error
        self._scheduler.after_unlocking(self._start_writing)
        if command.failure is not None:
            self.stop(command)
        return WILL_REPORT

    def stop(self, command: Command) -> None:
        """End a command soon, even if the thread that writes is blocked."""
        if (output := self._unreported.get(command)) is not None:
            output.deadline = time.monotonic() + GRACE_SECONDS
            self._stopped.append(output)
            self._scheduler.after_unlocking(self._start_keeping_time)

    def _is_written_soon(self, output: _Output) -> bool:
        is_exploring = self._scheduler.choices.deterministic
        self._start_writing()
        output.reported.wait(EXPLORING_PATIENCE_SECONDS if is_exploring else PATIENCE_SECONDS)
        with output.reporting:
            output.is_awaited = False
            return output.reported.is_set()

    # The rest needs no lock of the scheduler's, and runs on any thread.

    def _start_writing(self) -> None:
        if self._backlog and self._writing.acquire(blocking=False):
            try:
                on_spare_thread(lambda: self._work_off(_print), "aiocl printf")
            except (Error, RuntimeError) as cause:
                self._work_off(functools.partial(_failure, cause))

    def _work_off(self, handle: Callable[[_Output], Error | None]) -> None:
        while True:
            for output in _take_each(self._backlog):
                self._report(output, handle(output))
            self._writing.release()
            # A launch that ended a moment ago has left its output to this thread.
            if not (self._backlog and self._writing.acquire(blocking=False)):
                return

    def _start_keeping_time(self) -> None:
        if stopped := list(_take_each(self._stopped)):
            try:
                on_spare_thread(lambda: self._keep_time(stopped), "aiocl printf timer")
            except (Error, RuntimeError):
                for output in stopped:
                    self._abandon(output)

    def _keep_time(self, stopped: list[_Output]) -> None:
        for output in stopped:
            # A writer that is not blocked needs a little longer, to say that it was cut short.
            if not output.reported.wait(output.deadline + GRACE_SECONDS / 2 - time.monotonic()):
                self._abandon(output)

    def _abandon(self, output: _Output) -> None:
        output.chunks = iter([_CUT_SHORT])  # This frees the records.
        self._report(output, None)

    def _report(self, output: _Output, error: Error | None) -> None:
        """The writer and the thread that keeps time may both call this. The first one counts."""
        if self._unreported.pop(output.command, None) is not None:
            with output.reporting:
                output.error = error
                output.reported.set()
                if not output.is_awaited:
                    self._scheduler.report(output.command, error)


def _take_each(outputs: deque[_Output]) -> Iterator[_Output]:
    with contextlib.suppress(IndexError):
        while True:
            yield outputs.popleft()


def _print(output: _Output) -> Error | None:
    """Write the output, and return the error with which its command is to end."""
    turn_began, is_late = time.monotonic(), False
    try:
        while (chunk := next(output.chunks, None)) is not None:
            output.write(_CUT_SHORT if is_late else chunk)
            if is_late:
                break
            is_late = time.monotonic() > output.deadline
            # A quick write lets go of the GIL too briefly for another thread to take it, and yet
            # restarts the wait after which that thread would demand it.
            if time.monotonic() - turn_began > _TURN_SECONDS:
                time.sleep(_TURN_SECONDS / 20)
                turn_began = time.monotonic()
    except BaseException as cause:  # The stream may be the user's, and the command must still end.
        return _failure(cause, output)
    finally:
        output.chunks = iter(())
    return output.fault


def _failure(cause: BaseException, output: _Output) -> Error:
    return output.fault or command_error(f"{output.command} could not print:", cause)


def _write_to_stream(stream: TextIO | None, data: bytes) -> None:
    if not isinstance(stream, io.TextIOWrapper):  # It takes only text, as a notebook's does.
        print(data.decode(errors="replace"), end="", file=stream, flush=True)
    elif isinstance(file := getattr(stream.buffer, "raw", stream.buffer), io.FileIO):
        _write_past_buffer(stream, file, memoryview(data))
    else:
        stream.flush()
        stream.buffer.write(data)
        stream.buffer.flush()


def _write_past_buffer(stream: TextIO, file: io.FileIO, data: memoryview) -> None:
    """Wait for room without the lock of the stream's buffer.

    The program's own `print` needs that lock, and Python aborts if it exits while that is held.
    """
    room = select.poll()
    room.register(file, select.POLLOUT)
    while data:
        room.poll()
        with contextlib.suppress(BlockingIOError):
            stream.flush()
            data = data[file.write(data) or 0 :]
