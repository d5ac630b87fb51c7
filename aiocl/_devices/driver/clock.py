"""A command's times on its device, as those of `time.monotonic_ns`."""

import ctypes
from collections.abc import Sequence

from aiocl._devices.driver.api import Handle, loader
from aiocl._model.capi import QUERIES
from aiocl._scheduler import Command

_TIMES = [QUERIES[f"PROFILING_COMMAND_{name}"].code for name in ("QUEUED", "START", "END")]
_Time = ctypes.c_uint64 * 1


class Clock:
    """OpenCL has no common clock before 2.1, and NVIDIA none since. But a command is queued after
    the call began and ends before we hear of it, so the offset moves only when it contradicts that.
    """

    def __init__(self) -> None:
        self._offset: int | None = None

    def record(
        self, event: Handle, called: int, heard: int, after: Sequence[Command], command: Command
    ) -> None:
        """Give `command` the times of its `event`, if the driver has any."""
        ask, value, times = loader().clGetEventProfilingInfo, _Time(), []
        for name in _TIMES:
            if ask(event.value, name, 8, value, None):
                return
            times.append(value[0])
        queued, started, ended = times
        if not 0 < started <= ended:  # as for a marker on some drivers
            return
        least, most = called - (queued or started), heard - ended
        known = least if self._offset is None else self._offset
        self._offset = offset = min(max(known, least), most)
        start = max(started + offset, called, *(other.ended_ns for other in after))
        command.started_ns = start = min(start, heard)
        command.ended_ns = min(start + ended - started, heard)
