"""The life of a context behind the C API, where there is no block to leave."""

import contextlib
import ctypes
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from aiocl._host import Context, open_context, view_of
from aiocl._icd.call_site import lazy_native_call_site, python_call_site
from aiocl._icd.tools import Tool, fail, say
from aiocl._model import CommandCancelled, CommandError, Device, Error, HangError, KernelFault
from aiocl._scheduler import Observer, block_on, on_spare_thread

# How long a release or an exit waits for callbacks, which could be waiting for it in turn.
PATIENCE = 1.0


class Flags(ctypes.Structure):
    """Shared with the shim; see `struct flags` there."""

    _fields_ = (("stopped", ctypes.c_int), ("interrupted", ctypes.c_int))


@dataclass
class Process:
    """What the driver knows about the process that it is in."""

    embedded: bool = False
    flags: Flags = field(default_factory=Flags)
    tools: Sequence[Tool] = ()
    arguments: dict[str, Any] = field(default_factory=dict)
    sessions: dict["Session", None] = field(default_factory=dict)


PROCESS = Process()


class Session:
    """One open context."""

    def __init__(self, devices: Sequence[Device]) -> None:
        arguments: dict[str, Any] = {**PROCESS.arguments, "device": devices}
        self._block = open_context(**arguments)
        self.context = context = self._block.__enter__()
        self.view = view = view_of(context)
        view.observe(_FaultReporter())
        self._leaving = threading.Lock()
        self._closed = threading.Event()
        view.locate_with(lazy_native_call_site if PROCESS.embedded else python_call_site)
        if PROCESS.embedded:
            view.print_with(_print_through_c)
        PROCESS.sessions[self] = None
        for tool in PROCESS.tools:
            tool.context_opened(context)

    def release(self) -> None:
        """Closes the context once its work is done, without waiting for that work."""
        idle = self.view.is_idle()
        on_spare_thread(self._leave, "aiocl closer")
        if idle:
            self._closed.wait(PATIENCE)

    def stop(self) -> None:
        """Closes the context now, cancelling its work, unless a callback will not return."""
        interruption = SystemExit() if self.view.has_pending() else None
        if interruption:
            self.view.stop()
        deadline = time.monotonic() + PATIENCE
        while not self.view.is_idle():
            if time.monotonic() > deadline:
                return
            time.sleep(0.001)
        self._leave(interruption)
        self._closed.wait(PATIENCE)

    def _leave(self, interruption: SystemExit | None = None) -> None:
        if not self._leaving.acquire(blocking=False):
            return
        outcome: Exception | None = None
        try:
            self._block.__exit__(SystemExit if interruption else None, interruption, None)
        except HangError as error:
            say(f"a context was released with commands that can never run: {error}")
            outcome = error
        except Exception as error:  # a fault was reported as it happened; the rest is for tools
            outcome = error
        try:
            for tool in PROCESS.tools:
                tool.context_closed(self.context, outcome)
        finally:
            del PROCESS.sessions[self]
            self._closed.set()


def block(context: Context, wait: Callable[[], Awaitable[object]]) -> None:
    """Blocks on `wait()`. In a Python program, Ctrl-C cancels the context's work.

    The call then succeeds and the shim repeats the interrupt, so that the program sees a
    KeyboardInterrupt rather than an error from its OpenCL binding.
    """
    try:
        block_on(wait())
    except KeyboardInterrupt:
        for tool in PROCESS.tools:
            tool.interrupted()
        view_of(context).cancel_everything(CommandCancelled("interrupted"))
        with contextlib.suppress(Error):
            block_on(wait())
        PROCESS.flags.interrupted = True


class _FaultReporter(Observer):
    sees_every_step = False

    def failure_began(self, error: CommandError) -> None:
        if isinstance(error, KernelFault):
            fail(str(error))


def _print_through_c(text: bytes) -> None:
    """Keeps a kernel's output in order with the program's own."""
    libc = ctypes.CDLL(None)
    stdout = ctypes.c_void_p.in_dll(libc, "stdout")
    libc.fwrite(text, ctypes.c_size_t(1), ctypes.c_size_t(len(text)), stdout)
    libc.fflush(stdout)
