"""Runs one kernel on each tier, below the scheduler and on one thread."""

from functools import cache

import numpy as np

from aiocl._compiler.lowering import lower
from aiocl._compiler.native import NativeRequest, compile_native
from aiocl._compiler.native.build import write_native
from aiocl._compiler.pipeline import linked_ir
from aiocl._core.launch import FUSES_MAD, Alarm, Tiers
from aiocl._devices.interpreter.batches import plan_batches
from aiocl._devices.interpreter.launch import LoadedProgram
from aiocl._devices.interpreter.memory import Pointer, Region
from aiocl._devices.interpreter.tiering import _find_or_compile

PLENTY = 10**10


@cache
def _lowered(source, options):
    return lower(linked_ir(source, f"-cl-std=CL2.0 {options}"))


def _request(source, size, local, is_wide, options=""):
    kernel = _lowered(source, options).kernels["k"]
    variant, _, (_, group, box) = plan_batches(kernel, size, local, False)
    return NativeRequest(kernel.variants[variant], is_wide, box, group, FUSES_MAD)


def native_code(*request):
    return _find_or_compile(_request(*request), compile_native)[0]


def written_for(*request, **more):
    return write_native(_request(*request, **more), lambda: None)[0]


def _argument(value):
    if not isinstance(value, np.ndarray):
        return value.tobytes()
    return Pointer(value.ctypes.data, Region(value.ctypes.data, value.nbytes, True))


class Run:
    """One launch on copies of the arrays. Native code is added after `pauses` short slices."""

    def __init__(
        self, source, size, local, args, native=None, pauses=0, options="", is_forced=True
    ):
        self.args = [arg.copy() for arg in args]
        program, tiers = LoadedProgram(_lowered(source, options)), Tiers(Alarm())
        launch = program.launch("k", (0,) * len(size), size, local, [*map(_argument, self.args)])
        launch.use_tiers(tiers)
        has_ended = any(launch.run(1) for _ in range(pauses))
        if native is not None:
            tiers.add(native, is_forced)
        while not has_ended:
            has_ended = launch.run(1 if pauses else PLENTY)
        self.native_batches, self.fault = launch.native_batches, launch.fault
        if self.fault:  # Each run has arrays of its own, and a lane is only a way to a work-item.
            self.fault["address"] -= self.fault.pop("start")
            self.fault["address"] %= 1 << 64
            del self.fault["lane"]

    @property
    def outcome(self):
        """After a fault, what memory holds is not defined."""
        return self.fault or [arg.tobytes() for arg in self.args]


def on_all_tiers(source, size, local, *args, options=""):
    """Checks that both forms of native code agree with the interpreter, and gives its run."""
    expected = Run(source, size, local, args, options=options)
    for is_wide in (True, False):
        native = native_code(source, size, local, is_wide, options)
        run = Run(source, size, local, args, native, options=options)
        assert run.native_batches
        assert run.outcome == expected.outcome
    return expected
