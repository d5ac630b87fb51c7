"""How the ICD starts in a process, and how it ends. The shim calls `start`."""

import atexit
import contextlib
import ctypes
import gc
import os
import sys
import threading
from typing import Any, NoReturn

from aiocl._devices import with_semantics
from aiocl._icd import api  # noqa: F401 (importing it registers the entry points)
from aiocl._icd.call_site import lazy_native_call_site, native_call_site, python_call_site
from aiocl._icd.dispatch import bind
from aiocl._icd.handles import ADDRESSES, KINDS
from aiocl._icd.memory import load_word
from aiocl._icd.objects import PlatformHandle
from aiocl._icd.process import PROCESS, Flags
from aiocl._icd.reports import load_tools
from aiocl._icd.sessions import OPEN_SESSIONS
from aiocl._icd.signals import before_fatal_signal
from aiocl._icd.tools import Tool
from aiocl._model import Device, Semantics
from aiocl._model.capi import FUNCTIONS
from aiocl._tools import ContextView

_EXIT_HOOKS = ("interrupted", "process_exiting", "process_exited")
_ABORT_SECONDS = 5.0  # The tools' exit hooks get this long before `abort` ends the process anyway.

_starting = threading.Lock()
_started: dict[int, "RunningIcd"] = {}


def start(platform: int, flags: int, embedded: bool) -> "RunningIcd":
    """Start the ICD once, even if several threads of a Python program make its first call together.

    `platform` is the address of the shim's platform handle, and `flags` that of its flags.
    """
    with _starting:
        if platform not in _started:
            _started[platform] = RunningIcd(platform, flags, embedded)
        return _started[platform]


class RunningIcd:
    """The shim uses its `handlers` and `shut_down`. To the tools it is their `HostProcess`."""

    def __init__(self, platform: int, flags: int, embedded: bool) -> None:
        self._started_in = os.getpid()
        self.call_site = native_call_site if embedded else python_call_site
        self.lazy_call_site = lazy_native_call_site if embedded else python_call_site
        ADDRESSES.dispatch_table = load_word(platform)
        PROCESS.embedded, PROCESS.flags = embedded, Flags.from_address(flags)
        tools = load_tools(self)
        arguments: dict[str, Any] = {"device": [Device()], "semantics": Semantics()}
        for tool in tools:
            tool.configure(arguments)
        semantics = arguments["semantics"]
        PlatformHandle(
            platform,
            [with_semantics(device, semantics) for device in arguments["device"]],
            out_of_order=semantics.out_of_order_queues != "unsupported",
        )
        # The tools are put in place only now, as the platform and devices are not the program's.
        PROCESS.tools, PROCESS.arguments = tools, arguments
        self.handlers = [bind(function) for function in FUNCTIONS.values()]
        """A function for each entry of the dispatch table."""

        os.register_at_fork(after_in_child=OPEN_SESSIONS.clear)
        if not embedded:
            atexit.register(id, _ShutDownLast(self))
        else:
            gc.freeze()  # Only modules exist so far, and collections need not walk through those.
            if any(_overrides(tool, hook) for tool in tools for hook in _EXIT_HOOKS):
                before_fatal_signal(self._shut_down_for_signal)

    @property
    def is_exiting(self) -> bool:
        return bool(PROCESS.flags.stopped)

    def open_contexts(self) -> list[ContextView]:
        return [session.view for session in list(OPEN_SESSIONS)]

    def shut_down(self) -> None:
        PROCESS.flags.stopped = True
        if os.getpid() != self._started_in and not OPEN_SESSIONS:
            return  # This is the child of a fork, and all that it has belongs to its parent.
        unreleased = [
            handle.as_unreleased()
            for name, kind in KINDS.items()
            for handle in list(kind.live.values())
            if handle.references and name not in ("platform", "device")
        ]
        for tool in PROCESS.tools:
            tool.process_exiting(unreleased)
        for session in list(OPEN_SESSIONS):
            session.stop()
        for tool in PROCESS.tools:
            tool.process_exited()

    def abort(self, status: int) -> NoReturn:
        threading.Timer(_ABORT_SECONDS, os._exit, [status]).start()
        try:
            for tool in PROCESS.tools:
                tool.process_exiting(())
            for tool in PROCESS.tools:
                tool.process_exited()
            libc = ctypes.CDLL(None)
            libc.fflush(ctypes.c_void_p.in_dll(libc, "stdout"))
            with contextlib.suppress(AttributeError, OSError, ValueError):
                sys.stdout.flush()
        finally:
            os._exit(status)

    def _shut_down_for_signal(self) -> None:
        for tool in PROCESS.tools:
            tool.interrupted()
        self.shut_down()


class _ShutDownLast:
    """Shuts the ICD down after all of a Python program's `atexit` functions, which may use OpenCL.

    It is registered as the argument of one. `atexit` drops the arguments when all have run.
    """

    def __init__(self, icd: RunningIcd) -> None:
        self._icd = icd

    def __del__(self) -> None:
        self._icd.shut_down()


def _overrides(tool: Tool, hook: str) -> bool:
    return getattr(type(tool), hook) is not getattr(Tool, hook)
