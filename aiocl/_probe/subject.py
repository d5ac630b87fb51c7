"""The device under test, with the few calls that experiments are made of.

A gate is a user event that holds commands back until the experiment opens it. Slots are a buffer in
which each launch of the test kernel notes its turn, so that the order of launches can be read back.
"""

import ctypes
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from aiocl._devices.driver import (
    ALL_TYPES,
    check,
    check_version,
    create,
    list_ids,
    loader,
    query,
    words,
)
from aiocl._model import DeviceType, Error, ErrorCode, MemFlags, cached_property
from aiocl._model.capi import callback_type

Fields = dict[str, Any]
"""What an experiment saw, as fields of `Semantics`. It leaves out what it could not see."""
Seen = TypeVar("Seen", bound=Hashable)

LONG_WAIT = 1.0  # Seconds to wait for something that should happen at once.
SHORT_WAIT = 0.15  # Seconds to wait before concluding that something does not happen.
SLOTS = 64

# Slot 0 is a counter. Each work-group takes a number from it, and writes that in its own slot.
_SOURCE = """
kernel void note(global int *slots, int slot) {
    slots[slot + get_group_id(0)] = atomic_inc(slots) + 1;
}
"""

_callbacks: list[object] = []  # They are kept for good, as a driver may call one at any time.


class Subject:
    """The first device that matches `wanted`. Nothing is released, as the process soon ends."""

    def __init__(self, wanted: str) -> None:
        self.cl = cl = loader()
        offered = {}
        for platform in list_ids(cl.clGetPlatformIDs):
            for device in list_ids(cl.clGetDeviceIDs, platform, ALL_TYPES):
                self.platform, self.device = platform, device
                words_of = (
                    self.device_info("NAME"),
                    self.device_info("VENDOR"),
                    self.type_of(self.device),
                )
                offered[self.device_info("NAME")] = text = " ".join(
                    (*words_of, *self.platform_names)
                )
                if wanted.lower() in text.lower():
                    check_version(device)
                    return
        known = ", ".join(map(repr, offered)) or "none"
        problem = f"no device is called {wanted!r}" if wanted else "there is no device to probe"
        raise Error(f"{problem}; the loader offers {known}", ErrorCode.DEVICE_NOT_FOUND)

    @property
    def platform_names(self) -> tuple[str, str]:
        ask = self.cl.clGetPlatformInfo
        return query(ask, "PLATFORM_NAME", self.platform), query(
            ask, "PLATFORM_VERSION", self.platform
        )

    @property
    def is_aiocl(self) -> bool:
        return self.platform_names[0] == "aiocl"

    def device_info(self, name: str, default: Any = None) -> Any:
        return query(self.cl.clGetDeviceInfo, f"DEVICE_{name}", self.device, default=default)

    def type_of(self, device: int) -> str:
        bits = query(self.cl.clGetDeviceInfo, "DEVICE_TYPE", device)
        return str(DeviceType(bits & ~int(DeviceType.DEFAULT)).name).lower()

    def context_on(self, device: int) -> int:
        return create(
            self.cl.clCreateContext, "make a context", None, 1, words([device]), None, None
        )

    @cached_property
    def context(self) -> int:
        return self.context_on(self.device)

    def callback(self, kind: str, function: Callable[..., object]) -> Any:
        _callbacks.append(callback_type(kind)(lambda *arguments: function(*arguments) and None))
        return _callbacks[-1]

    # Programs

    def program(self, source: str, context: int = 0) -> int:
        strings = (ctypes.c_char_p * 1)(source.encode())
        make = self.cl.clCreateProgramWithSource
        return create(make, "take a source", context or self.context, 1, strings, None)

    def builds(self, source: str, options: str = "") -> bool:
        return not self.cl.clBuildProgram(
            self.program(source), 0, None, options.encode(), None, None
        )

    @cached_property
    def kernel(self) -> int:
        """The test kernel. It has run once already, as drivers compile more at the first launch."""
        program = self.program(_SOURCE)
        check(self.cl.clBuildProgram(program, 0, None, None, None, None), "build a kernel")
        self.kernel = kernel = create(self.cl.clCreateKernel, "make a kernel", program, b"note")
        self.wait(self.launch(self.queue(), self.slots()))
        return kernel

    # Commands

    def queue(self, properties: int = 0) -> int:
        make = self.cl.clCreateCommandQueue
        return create(make, "make a queue", self.context, self.device, properties)

    def slots(self) -> int:
        zeros, flags = bytes(4 * SLOTS), MemFlags.COPY_HOST_PTR
        return create(self.cl.clCreateBuffer, "allocate", self.context, flags, len(zeros), zeros)

    def turns(self, slots: int) -> list[int]:
        """For each slot from 1 on: the turn at which it was written, or 0 if it never was."""
        out = (ctypes.c_int32 * SLOTS)()
        arguments = (self.queue(), slots, 1, 0, ctypes.sizeof(out), out, 0, None, None)
        check(self.cl.clEnqueueReadBuffer(*arguments), "read a buffer")
        return list(out[1:])

    def launch(
        self, queue: int, slots: int, slot: int = 1, after: Sequence[int] = (), groups: int = 1
    ) -> int:
        """The event, or 0 if the launch was refused."""
        cl, kernel, event = self.cl, self.kernel, words([0])
        cl.clSetKernelArg(kernel, 0, ctypes.sizeof(event), words([slots]))
        cl.clSetKernelArg(kernel, 1, 4, ctypes.byref(ctypes.c_int32(slot)))
        shape = (1, None, words([groups]), words([1]))
        cl.clEnqueueNDRangeKernel(queue, kernel, *shape, len(after), words(after), event)
        return int(event[0])

    def gated_launch(self) -> tuple[int, int]:
        """A user event, and a flushed launch that waits for it."""
        queue, gate = self.queue(), self.gate()
        event = self.launch(queue, self.slots(), after=[gate])
        self.cl.clFlush(queue)
        return gate, event

    def gate(self) -> int:
        return create(self.cl.clCreateUserEvent, "make a user event", self.context)

    def open_gate(self, gate: int, status: int = 0) -> None:
        check(self.cl.clSetUserEventStatus(gate, status), "set a user event")

    def add_callback(self, event: int, status: int, action: Callable[[int], object]) -> None:
        callback = self.callback("event", lambda _, given, __: action(given))
        check(self.cl.clSetEventCallback(event, status, callback, None), "set a callback")

    def status(self, event: int) -> int:
        return int(query(self.cl.clGetEventInfo, "EVENT_COMMAND_EXECUTION_STATUS", event))

    def wait(self, event: int) -> None:
        self.cl.clWaitForEvents(1, words([event]))


def becomes_true(condition: Callable[[], object], seconds: float = LONG_WAIT) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def usual_result(trial: Callable[[], Seen], trials: int = 12) -> Seen | None:
    """The result of at least two trials in three, or None. A busy machine can upset a few."""
    result, count = Counter(trial() for _ in range(trials)).most_common(1)[0]
    return result if 3 * count >= 2 * trials else None


def order_name(order: Sequence[int] | None, ascending: str, descending: str) -> str:
    if order and list(order) == sorted(order):
        return ascending
    return descending if order and list(order) == sorted(order, reverse=True) else "any"
