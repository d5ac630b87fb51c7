"""How the ICD starts in a process, and how it ends. The shim calls `start`."""

import gc
import os
import sys
import threading
import time
from collections.abc import Callable

from aiocl._core.blocks import load_word
from aiocl._devices import with_semantics
from aiocl._forks import forks_held_back
from aiocl._host import interpreters
from aiocl._icd import api  # noqa: F401 (importing it registers the entry points)
from aiocl._icd.call_site import native_call_site
from aiocl._icd.dispatch import bind
from aiocl._icd.handles import ADDRESSES, KINDS
from aiocl._icd.objects import PlatformHandle
from aiocl._icd.process import PROCESS, Flags
from aiocl._icd.sessions import CLOSING_SECONDS, OPEN_SESSIONS
from aiocl._icd.signals import before_fatal_signal
from aiocl._icd.streams import hold_closed_streams
from aiocl._model import CommandCancelled, Semantics
from aiocl._model.capi import FUNCTIONS
from aiocl._run import HOST_PROCESS
from aiocl._scheduler import at_last_exit, outlast_finalisers

_EXIT_HOOKS = ("interrupted", "process_exiting", "process_exited")

_starting = threading.Lock()
_started: dict[int, "RunningIcd"] = {}


def start(platform: int, flags: int, embedded: bool) -> "RunningIcd":
    """Start the ICD once, even if several threads of a Python program make its first call together.

    `platform` is the address of the shim's platform handle, and `flags` that of its flags.
    """
    with forks_held_back(), _starting:
        if platform not in _started:
            _started[platform] = RunningIcd(platform, flags, embedded)
        return _started[platform]


class RunningIcd:
    """The shim uses its `handlers` and `shut_down`."""

    def __init__(self, platform: int, flags: int, embedded: bool) -> None:
        hold_closed_streams()
        self._started_in = os.getpid()
        if embedded:
            HOST_PROCESS.call_site = native_call_site
        ADDRESSES.dispatch_table = load_word(platform)
        PROCESS.embedded, PROCESS.flags = embedded, Flags.from_address(flags)
        semantics = HOST_PROCESS.defaults.semantics or Semantics()
        PlatformHandle(
            platform,
            [with_semantics(device, semantics) for device in interpreters()],
            out_of_order=semantics.out_of_order_queues != "unsupported",
        )
        # The tools are put in place only now, as the platform and devices are not the program's.
        PROCESS.tools = tools = HOST_PROCESS.tools
        PROCESS.handle_tools = HOST_PROCESS.handle_tools
        HOST_PROCESS.has_icd = True
        self.handlers = [bind(function) for function in FUNCTIONS.values()]
        """A function for each entry of the dispatch table."""

        os.register_at_fork(after_in_child=OPEN_SESSIONS.clear)
        if not embedded:
            at_last_exit(self._serve_finalisers)
        else:
            gc.freeze()  # Only modules exist so far, and collections need not walk through those.
            gc.enable()
            if any(tool.has_any_hook(_EXIT_HOOKS) for tool in tools):
                before_fatal_signal(self._shut_down_for_signal)

    def shut_down(self) -> None:
        PROCESS.flags.stopped = True
        self._conclude(_stop_sessions)

    def _serve_finalisers(self) -> None:
        """A Python program's exit handlers have run. Its finalisers may still call OpenCL."""
        PROCESS.flags.last_thread = threading.get_ident()
        if hasattr(sys, "last_value"):  # It ended with an exception, so nothing should wait.
            self._conclude(_cancel_work)
        # Finalisers free the program's memory, which its last commands may still be using.
        deadline = time.monotonic() + CLOSING_SECONDS
        for session in list(OPEN_SESSIONS):
            session.view.comes_to_rest(deadline)
        outlast_finalisers(self.shut_down)

    def _conclude(self, stop: Callable[[], None]) -> None:
        if os.getpid() != self._started_in and not (OPEN_SESSIONS or HOST_PROCESS.open_contexts()):
            return  # This is the child of a fork, and all that it has belongs to its parent.
        if HOST_PROCESS.is_exiting:  # The tools have concluded already.
            stop()
            return
        unreleased = [
            handle.as_unreleased()
            for name, kind in KINDS.items()
            for handle in list(kind.live.values())
            if handle.references and name not in ("platform", "device")
        ]
        HOST_PROCESS.exit(unreleased, stop)

    def _shut_down_for_signal(self) -> None:
        for tool in PROCESS.tools:
            tool.interrupted()
        self.shut_down()


def _cancel_work() -> None:
    for session in list(OPEN_SESSIONS):
        session.view.cancel_everything(CommandCancelled("the program ended with an exception"))


def _stop_sessions() -> None:
    for session in list(OPEN_SESSIONS):
        session.stop()
