"""Decides when a kernel gets native code, and has it compiled on a thread in the background."""

from __future__ import annotations

import atexit
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from math import prod
from typing import TYPE_CHECKING

from aiocl._compiler import BuildCancelled, Bytecode
from aiocl._core.launch import FUSES_MAD, Alarm, Tiers
from aiocl._model import logger

if TYPE_CHECKING:
    from aiocl._compiler.native import NativeBuild, NativeCode, Supervisor
    from aiocl._devices.interpreter.batches import Triple

_FORCED = {"wide": True, "narrow": False}
_ANY_SHAPE = (1, 1, 1), (1, 1, 1)
_LOOK_IN_CACHE_NS = 500_000
# A kernel is compiled once it has run for about a quarter of what that will cost, since later runs
# of the program gain too. Its second form is wanted less often.
_COMPILE_NS, _COMPILE_NS_PER_INSTRUCTION, _SECOND_FORM_FACTOR = 20_000_000, 100_000, 5
_FEWEST_FOR_SIMD, _MOST_FOR_NARROW_FIRST = 5, 16  # work-items in a batch
_LONGEST_JOIN_SECONDS = 0.05  # The thread usually ends at once, and otherwise by itself.


class HotKernel:
    """One variant of a kernel's bytecode, in batches of one kind of shape."""

    def __init__(self, alarm: Alarm, code: Bytecode, box: Triple, group: Triple) -> None:
        self.code, self.box, self.group = code, box, group
        self.due_ns = _LOOK_IN_CACHE_NS
        self.tiers = Tiers(alarm)
        self.tiers.ring_at(self.due_ns)
        self.name = code.frames[0].function
        self.missing: list[NativeBuild] | None = None
        """The forms that are yet to be compiled, once the cache has been searched."""

    def add(self, native: NativeCode, origin: str) -> None:
        self.tiers.add(native)
        logger().debug("kernel %r has native code of width %d, %s", self.name, native.width, origin)

    def build(self, is_wide: bool) -> NativeBuild:
        from aiocl._compiler.native import NativeBuild, NativeRequest

        box, group = (self.box, self.group) if is_wide else _ANY_SHAPE
        return NativeBuild(NativeRequest(self.code, is_wide, box, group, FUSES_MAD))


class NativeCompiler:
    """Serves one context. Its thread starts with the first launch that could be long."""

    def __init__(self, setting: str) -> None:
        self._forced = _FORCED.get(setting)
        self._alarm, self._closed = Alarm(), threading.Event()
        self._kernels: list[weakref.ref[HotKernel]] = []
        self._thread: threading.Thread | None = None
        self._supervisor: Supervisor | None = None

    @property
    def is_forced(self) -> bool:
        return self._forced is not None

    def watch(self, code: Bytecode, box: Triple, group: Triple) -> HotKernel:
        """The caller must keep the result, for as long as it may launch the kernel."""
        kernel = HotKernel(self._alarm, code, box, group)
        if self._forced is not None:
            build = kernel.build(self._forced)
            if native := build.cached() or build.compile(build.supervisor(None)):
                kernel.tiers.add(native, is_forced=True)
            return kernel
        self._kernels.append(weakref.ref(kernel))
        # A thread that is started while Python ends never runs, and `start` would wait for it.
        if self._thread is None and not self._closed.is_set() and not sys.is_finalizing():
            thread = threading.Thread(target=self._serve, name="aiocl native code", daemon=True)
            with suppress(RuntimeError):  # Python is exiting, or the system has no more threads.
                thread.start()
                self._thread = thread
                _with_threads.add(self)
        return kernel

    def close(self) -> None:
        self._closed.set()
        _with_threads.discard(self)
        self._alarm.ring()
        if supervisor := self._supervisor:
            supervisor.kill_programs()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(0 if sys.is_finalizing() else _LONGEST_JOIN_SECONDS)

    def _serve(self) -> None:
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
        kernel.missing = []
        kernel.due_ns = _COMPILE_NS + _COMPILE_NS_PER_INSTRUCTION * kernel.code.instruction_count
        items = prod(kernel.box)
        forms = (
            [False, True]
            if items <= _MOST_FOR_NARROW_FIRST and kernel.code.has_loops
            else [True, False]
        )
        for is_wide in forms if items >= _FEWEST_FOR_SIMD else [False]:
            if native := (build := kernel.build(is_wide)).cached():
                kernel.add(native, "from the cache")
                kernel.due_ns *= _SECOND_FORM_FACTOR
            else:
                kernel.missing.append(build)

    def _compile_next(self, kernel: HotKernel, missing: list[NativeBuild]) -> None:
        build = missing.pop(0)
        self._supervisor = build.supervisor(self._closed)
        kernel.due_ns *= _SECOND_FORM_FACTOR
        if native := build.cached():  # Launches of another shape have asked for it too.
            kernel.add(native, "from the cache")
        elif native := build.compile(self._supervisor):
            kernel.add(native, "newly compiled")
        else:
            logger().debug("kernel %r needs the interpreter", kernel.name)
            missing.clear()


_with_threads = set[NativeCompiler]()


@atexit.register
def _close_all() -> None:
    """A program may end with a context open, and no Clang should outlive it."""
    for compiler in list(_with_threads):
        compiler.close()
