"""Converts a command's times on its device to the clock of `time.monotonic_ns`."""

import ctypes
from collections.abc import Sequence

from aiocl._devices.driver.api import DriverObject, loader
from aiocl._model.capi import QUERIES
from aiocl._scheduler import Command

_TIMES = [QUERIES[f"PROFILING_COMMAND_{name}"].code for name in ("QUEUED", "START", "END")]
_Time = ctypes.c_uint64 * 1


class DeviceClock:
    """Estimates the offset between a device's clock and the host's.

    OpenCL cannot read both clocks together before version 2.1, and NVIDIA's driver still cannot.
    But a command is queued after the enqueue call began, and ends before the host hears of its end.
    Those two facts bound the offset, and it is changed only when it falls outside the bounds.
    """

    def __init__(self) -> None:
        self._offset: int | None = None

    def record(
        self,
        event: DriverObject,
        called: int,
        heard: int,
        earlier: Sequence[Command],
        command: Command,
    ) -> None:
        """Give `command` the times of its `event`, if the driver has any.

        `called` and `heard` are the host's times of the enqueue call and of the news of the end.
        The command is never shown as starting before one of the `earlier` ones has ended.
        """
        ask, value, times = loader().clGetEventProfilingInfo, _Time(), []
        for name in _TIMES:
            if ask(event.value, name, 8, value, None):
                return
            times.append(value[0])
        queued, started, ended = times
        if not 0 < started <= ended:  # Some drivers give a marker no times.
            return
        least, most = called - (queued or started), heard - ended
        known = least if self._offset is None else self._offset
        self._offset = offset = min(max(known, least), most)
        start = max(started + offset, called, *(other.ended_ns for other in earlier))
        command.started_ns = start = min(start, heard)
        command.ended_ns = min(start + ended - started, heard)
