"""The life of a context behind the C API, where there is no block to leave."""

import ctypes
import threading
import time
from collections.abc import Sequence

from aiocl._host import open_context, view_of
from aiocl._icd.call_site import site_of_addresses
from aiocl._icd.process import PROCESS
from aiocl._icd.streams import hold_closed_streams
from aiocl._model import CommandError, Device, HangError, KernelFault
from aiocl._run import HOST_PROCESS, fail, say
from aiocl._scheduler import Observer, on_spare_thread

# A release or an exit waits only this long for callbacks, because they may be waiting for it.
CLOSING_SECONDS = 1.0

OPEN_SESSIONS: dict["Session", None] = {}


class Session:
    """Enters a context's block when it is made, and leaves it on `release` or `stop`."""

    def __init__(self, devices: Sequence[Device]) -> None:
        hold_closed_streams()  # The loader had the number of one while the driver started.
        self._block = open_context(devices)
        self.context = self._block.__enter__()
        self.view = view = view_of(self.context)
        view.observe(_FaultReporter())
        self._leaving = threading.Lock()
        self._closed = threading.Event()
        if PROCESS.embedded:
            view.locate_with(HOST_PROCESS.call_site)
            view.locate_addresses = site_of_addresses
            view.print_with(_print_through_c)
        OPEN_SESSIONS[self] = None

    def release(self) -> None:
        """Close the context once its work is done, without waiting for that work."""
        if self not in OPEN_SESSIONS:  # It belongs to the parent of this fork.
            return
        if PROCESS.flags.last_thread:  # No thread is left to close it, and `stop` will come soon.
            return
        idle = self.view.is_idle()
        on_spare_thread(self._leave, "aiocl closer")
        if idle:
            self._closed.wait(CLOSING_SECONDS)

    def stop(self) -> None:
        """Cancel the context's work and close it now. It stays open if a callback is stuck."""
        interruption = SystemExit() if self.view.has_pending() else None
        if interruption:
            self.view.stop()
        if self.view.comes_to_rest(time.monotonic() + CLOSING_SECONDS):
            self._leave(interruption)
            self._closed.wait(CLOSING_SECONDS)

    def leave_host_memory(self) -> None:
        """Memory is about to be freed. If that is only because Python exits, work may still use it.

        Work that does not end soon is cancelled. So is all later work, which might rely on it.
        """
        rests = self.view.comes_to_rest
        if PROCESS.flags.last_thread and not rests(time.monotonic() + CLOSING_SECONDS):
            self.view.stop()
            rests(time.monotonic() + CLOSING_SECONDS)

    def _leave(self, interruption: SystemExit | None = None) -> None:
        if not self._leaving.acquire(blocking=False):
            return
        try:
            self._block.__exit__(SystemExit if interruption else None, interruption, None)
        except HangError as error:
            say(f"a context was released with commands that can never run: {error}")
        except Exception:
            # The block raises failures that nobody waited for. In the C API those are no error,
            # and a kernel's fault was already reported when it happened.
            pass
        finally:
            del OPEN_SESSIONS[self]
            self._closed.set()


class _FaultReporter(Observer):
    sees_every_step = False

    def failure_began(self, error: CommandError) -> None:
        if isinstance(error, KernelFault):
            fail(str(error))


def _print_through_c(text: bytes) -> None:
    """Print through C's `stdout`, so that a kernel's output stays in order with the program's."""
    libc = ctypes.CDLL(None)
    stdout = ctypes.c_void_p.in_dll(libc, "stdout")
    libc.fwrite(text, ctypes.c_size_t(1), ctypes.c_size_t(len(text)), stdout)
    libc.fflush(stdout)
