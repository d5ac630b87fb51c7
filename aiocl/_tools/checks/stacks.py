"""Tells whether some of the host's memory lies on the current thread's stack."""

import threading

from aiocl._core.host import own_stack


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.stack = own_stack()


_this_thread = _ThisThread()


def is_on_own_stack(address: int) -> bool:
    """Such pages must stay open: once its function has returned, a signal would need them."""
    start, end = _this_thread.stack
    return start <= address < end
