"""Lets the ICD act before a signal ends a program that is not written in Python.

Python runs signal handlers only on its main thread, which in such a program is busy with C code.
So the handlers do nothing, and a thread learns of the signal through Python's wakeup descriptor.
"""

import ctypes
import os
import signal
import threading
from collections.abc import Callable

_FATAL_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# These go through C, because the `signal` module does not see the handlers that the program sets,
# and lets only the main thread set any.
_handler_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))


def _restore_default(number: int) -> None:
    ctypes.CDLL(None).signal(number, None)


def before_fatal_signal(action: Callable[[], None]) -> None:
    """When a signal comes that would end this process, call `action` and then let it do so."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    installed = {}
    for number in _FATAL_SIGNALS:
        if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
            signal.signal(number, lambda *_: None)
            signal.siginterrupt(number, False)
            installed[number] = _handler_of(number)

    def watch() -> None:
        (number,) = os.read(reader, 1)
        _restore_default(number)
        try:
            action()
        finally:
            os.kill(os.getpid(), number)

    def undo_in_child() -> None:
        """A child shares the pipe but not the thread, so its signals would end its parent."""
        signal.set_wakeup_fd(-1)
        for number, handler in installed.items():
            if _handler_of(number) == handler:  # The program may have set its own since.
                _restore_default(number)

    os.register_at_fork(after_in_child=undo_in_child)
    threading.Thread(target=watch, name="aiocl signals", daemon=True).start()
