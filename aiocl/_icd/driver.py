"""What the shim makes when it first needs Python, and the driver's end."""

import atexit
import ctypes
import gc
import os
import signal
import threading
from typing import Any

from aiocl._devices import with_semantics
from aiocl._icd import api  # noqa: F401 (importing it registers the entry points)
from aiocl._icd.dispatch import bind, refusal_hooks
from aiocl._icd.handles import ADDRESSES, KINDS, creation_hooks
from aiocl._icd.memory import load_word
from aiocl._icd.objects import PlatformHandle
from aiocl._icd.sessions import PROCESS, Flags
from aiocl._icd.tools import Tool, load_tools
from aiocl._model import Device, Semantics
from aiocl._model.capi import FUNCTIONS

_FATAL_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_EXIT_HOOKS = ("interrupted", "context_closed", "process_exiting", "process_exited")

_starting = threading.Lock()
_drivers: dict[int, "Driver"] = {}


def start(platform: int, flags: int, embedded: bool) -> "Driver":
    """Several threads of a Python program can make its first call together."""
    with _starting:
        if platform not in _drivers:
            _drivers[platform] = Driver(platform, flags, embedded)
        return _drivers[platform]


class Driver:
    """`handlers` has a function for each entry of the dispatch table."""

    def __init__(self, platform: int, flags: int, embedded: bool) -> None:
        self._owner = os.getpid()
        ADDRESSES.dispatch_table = load_word(platform)
        PROCESS.embedded, PROCESS.flags = embedded, Flags.from_address(flags)
        PROCESS.tools = tools = load_tools()
        arguments: dict[str, Any] = {"device": [Device()], "semantics": Semantics()}
        for tool in tools:
            tool.configure(arguments)
        PROCESS.arguments = arguments
        semantics = arguments["semantics"]
        PlatformHandle(
            platform,
            [with_semantics(device, semantics) for device in arguments["device"]],
            out_of_order=semantics.out_of_order_queues != "unsupported",
        )
        creation_hooks.extend(tool.object_created for tool in tools)
        refusal_hooks.extend(tool.call_refused for tool in tools)
        self.handlers = [bind(function) for function in FUNCTIONS.values()]

        os.register_at_fork(after_in_child=PROCESS.sessions.clear)
        if not embedded:
            atexit.register(id, _Last(self))
        else:
            gc.freeze()  # all that exists so far is modules, which collections need not walk
            if any(_overrides(tool, hook) for tool in tools for hook in _EXIT_HOOKS):
                self._shut_down_on_signals()

    def shut_down(self) -> None:
        PROCESS.flags.stopped = True
        if os.getpid() != self._owner and not PROCESS.sessions:
            return
        unreleased = [
            handle
            for name, kind in KINDS.items()
            for handle in list(kind.live.values())
            if handle.references and name not in ("platform", "device")
        ]
        for tool in PROCESS.tools:
            tool.process_exiting(unreleased)
        for session in list(PROCESS.sessions):
            session.stop()
        for tool in PROCESS.tools:
            tool.process_exited()

    def _shut_down_on_signals(self) -> None:
        """Gives the tools their last word before a signal ends a program that is not Python."""
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer)
        for number in _FATAL_SIGNALS:
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                signal.signal(number, lambda *_: None)
                signal.siginterrupt(number, False)

        def watch() -> None:
            (number,) = os.read(reader, 1)
            ctypes.CDLL(None).signal(number, None)  # Python allows this on one thread only
            try:
                for tool in PROCESS.tools:
                    tool.interrupted()
                self.shut_down()
            finally:
                os.kill(os.getpid(), number)

        threading.Thread(target=watch, name="aiocl signals", daemon=True).start()


class _Last:
    """`atexit` drops its arguments only after all its functions, which may use OpenCL, have run."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    def __del__(self) -> None:
        self._driver.shut_down()


def _overrides(tool: Tool, hook: str) -> bool:
    return getattr(type(tool), hook) is not getattr(Tool, hook)
