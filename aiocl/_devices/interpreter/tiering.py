"""Decides when a kernel gets native code, and gets it on a thread in the background."""

from __future__ import annotations

import atexit
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from math import prod
from typing import TYPE_CHECKING

from aiocl._compiler import BuildCancelled, Bytecode
from aiocl._core.launch import FUSES_MAD, Alarm, Tiers
from aiocl._model import logger
from aiocl._scheduler import is_alone, is_exiting

if TYPE_CHECKING:
    from aiocl._compiler.native import CompilerProcess, NativeCode, NativeRequest
    from aiocl._devices.interpreter.batches import Triple

_FORCED = {"wide": True, "narrow": False}
_ANY_SHAPE = (1, 1, 1), (1, 1, 1)
_LOOK_IN_CACHE_NS = 500_000
# A kernel is compiled once it has run for about a quarter of what that will cost, since later runs
# of the program gain too. Its second form is wanted less often.
_COMPILE_NS, _COMPILE_NS_PER_INSTRUCTION, _SECOND_FORM_FACTOR = 20_000_000, 100_000, 5
_FEWEST_FOR_SIMD, _MOST_FOR_NARROW_FIRST = 5, 16  # work-items in a batch
# The thread ends at once, unless the collector has it run one of the program's finalisers.
_JOIN_SECONDS_AT_CLOSE, _JOIN_SECONDS_AT_EXIT = 0.05, 5


class HotKernel:
    """One variant of a kernel's bytecode, in batches of one kind of shape."""

    def __init__(self, alarm: Alarm, code: Bytecode, box: Triple, group: Triple) -> None:
        self.code, self.box, self.group = code, box, group
        self.due_ns = _LOOK_IN_CACHE_NS
        self.tiers = Tiers(alarm)
        self.tiers.ring_at(self.due_ns)
        self.name = code.frames[0].function
        self.missing: list[NativeRequest] | None = None
        """The forms that are yet to be compiled, once the cache has been searched."""

    def add(self, native: NativeCode, origin: str) -> None:
        self.tiers.add(native)
        logger().debug("kernel %r has native code of width %d, %s", self.name, native.width, origin)

    def request(self, is_wide: bool) -> NativeRequest:
        from aiocl._compiler.native import NativeRequest

        box, group = (self.box, self.group) if is_wide else _ANY_SHAPE
        return NativeRequest(self.code, is_wide, box, group, FUSES_MAD)


class NativeCompiler:
    """Serves one context. Its thread starts with the first launch that could be long."""

    def __init__(self, setting: str) -> None:
        self._forced = _FORCED.get(setting)
        self._alarm, self._closed = Alarm(), threading.Event()
        self._kernels: list[weakref.ref[HotKernel]] = []
        self._thread: threading.Thread | None = None
        self._process: CompilerProcess | None = None

    @property
    def is_forced(self) -> bool:
        return self._forced is not None

    def watch(self, code: Bytecode, box: Triple, group: Triple) -> HotKernel:
        """The caller must keep the result, for as long as it may launch the kernel."""
        kernel = HotKernel(self._alarm, code, box, group)
        if self._forced is not None:
            from aiocl._compiler.native import compile_native

            if native := _find_or_compile(kernel.request(self._forced), compile_native)[0]:
                kernel.tiers.add(native, is_forced=True)
            return kernel
        self._kernels.append(weakref.ref(kernel))
        if self._thread is None and not self._closed.is_set() and not is_exiting():
            thread = threading.Thread(target=self._serve, name="aiocl native code", daemon=True)
            with suppress(RuntimeError):  # Python is exiting, or the system has no more threads.
                thread.start()
                self._thread = thread
                _with_threads.add(self)
        return kernel

    def close(self, seconds: float = _JOIN_SECONDS_AT_CLOSE) -> None:
        self._closed.set()
        self._alarm.ring()
        if process := self._process:
            process.hang_up()
        if self._thread and self._thread is not threading.current_thread() and not is_alone():
            self._thread.join(seconds)

    def _serve(self) -> None:
        try:
            self._serve_until_closed()
        finally:
            if self._process is not None:
                self._process.close()
            _with_threads.discard(self)

    def _serve_until_closed(self) -> None:
        with suppress(BuildCancelled):
            while not self._closed.is_set():
                # The cache is quick, so it comes first. Then comes whatever has run longest.
                due = max(
                    self._due(), key=lambda k: (k.missing is None, k.tiers.spent_ns), default=None
                )
                if due is None:
                    self._alarm.wait()
                else:
                    self._advance(due)
                    del due

    def _due(self) -> Iterator[HotKernel]:
        for reference in self._kernels.copy():
            if (kernel := reference()) is None or kernel.missing == []:
                self._kernels.remove(reference)
            elif kernel.tiers.spent_ns >= kernel.due_ns:
                yield kernel

    def _advance(self, kernel: HotKernel) -> None:
        try:
            if kernel.missing is None:
                self._load_cached(kernel)
            else:
                self._compile_next(kernel, kernel.missing)
        except BuildCancelled:
            raise
        except Exception:  # Native code is only ever a short cut.
            logger().debug("kernel %r cannot get a form of native code", kernel.name, exc_info=True)
            kernel.missing = kernel.missing or []  # The other form may yet compile.
        if kernel.missing:
            kernel.tiers.ring_at(kernel.due_ns)

    def _load_cached(self, kernel: HotKernel) -> None:
        from aiocl._compiler.native import cached_native

        kernel.missing = []
        kernel.due_ns = _COMPILE_NS + _COMPILE_NS_PER_INSTRUCTION * kernel.code.instruction_count
        items = prod(kernel.box)
        forms = (
            [False, True]
            if items <= _MOST_FOR_NARROW_FIRST and kernel.code.has_loops
            else [True, False]
        )
        for is_wide in forms if items >= _FEWEST_FOR_SIMD else [False]:
            if native := cached_native(request := kernel.request(is_wide)):
                kernel.add(native, "from the cache")
                kernel.due_ns *= _SECOND_FORM_FACTOR
            else:
                kernel.missing.append(request)

    def _compile_next(self, kernel: HotKernel, missing: list[NativeRequest]) -> None:
        kernel.due_ns *= _SECOND_FORM_FACTOR
        # It may be in the cache by now, if launches of another shape have asked for it too.
        native, origin = _find_or_compile(missing.pop(0), self._compile)
        if native is not None:
            kernel.add(native, origin)
        else:
            logger().debug("kernel %r needs the interpreter", kernel.name)
            missing.clear()

    def _compile(self, request: NativeRequest) -> NativeCode | None:
        from aiocl._compiler.native import CompilerProcess

        self._process = self._process or CompilerProcess(self._closed)
        return self._process.compile(request)


def _find_or_compile(
    request: NativeRequest, compile: Callable[[NativeRequest], NativeCode | None]
) -> tuple[NativeCode | None, str]:
    from aiocl._compiler.native import cache_native, cached_native

    if native := cached_native(request):
        return native, "from the cache"
    if native := compile(request):
        cache_native(request, native)
    return native, "newly compiled"


_with_threads = set[NativeCompiler]()
os.register_at_fork(after_in_child=_with_threads.clear)


@atexit.register
def _close_all() -> None:
    """Python would end a thread wherever it is, and inside a C++ destructor that aborts."""
    for compiler in list(_with_threads):
        compiler.close(_JOIN_SECONDS_AT_EXIT)
