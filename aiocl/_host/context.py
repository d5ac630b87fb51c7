"""The context: it has the devices, and the scheduler that all its objects share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from aiocl._devices import Backend, SVMSpace, driver_of, with_semantics
from aiocl._devices.interpreter import InterpreterBackend
from aiocl._host.destructors import Destructors
from aiocl._host.maker import Maker
from aiocl._host.open_maps import OpenMaps
from aiocl._host.program import Devices
from aiocl._host.source_names import SourceNames
from aiocl._model import (
    Device,
    Error,
    ErrorCode,
    ImageFormat,
    ImageType,
    MemFlags,
    Semantics,
    Storage,
    cpu_count,
    invalid,
    listed,
    next_serial,
)
from aiocl._scheduler import Chooser, Closing, Scheduler
from aiocl._tools import ContextView, SlowCloses

if TYPE_CHECKING:
    from aiocl._model import Finding
    from aiocl._tools.debug import Debugging
    from aiocl._tools.line_profile import LineProfile
    from aiocl._tools.trace import Trace


class Context(Maker):
    """Devices, and all the work and memory on them. Get one from `open_context`."""

    def __init__(
        self,
        devices: Sequence[Device],
        semantics: Semantics,
        chooser: Chooser,
        workers: int | None = None,
    ) -> None:
        driver = driver_of(devices[0])
        if any(driver_of(device) is not driver for device in devices):
            raise Error("a context's devices must be of one driver", ErrorCode.INVALID_DEVICE)
        # The semantics may replace a device with a changed copy. The user can name either one.
        self._aliases = {device: with_semantics(device, semantics) for device in devices}
        own = tuple(self._aliases.values())
        self._aliases.update({device: device for device in own})
        scheduler = Scheduler(semantics, chooser, workers or cpu_count())
        super().__init__(scheduler, scheduler.root, own, SourceNames())
        self._first_serial = next_serial()
        self.trace: Trace | None = None
        self.line_profile: LineProfile | None = None
        self.debug: Debugging | None = None
        self._svm = SVMSpace(quarantines=driver is None)
        self._svm_mappings = OpenMaps()
        self._known_formats: dict[tuple[ImageType, MemFlags], Collection[ImageFormat]] = {}
        self._destructors = Destructors(scheduler)
        self._slow_closes = SlowCloses(scheduler)
        self._backend: Backend
        if driver is not None:
            try:
                self._backend = driver.open_backend(self._scheduler, self.devices)
            except BaseException:
                self._scheduler.close()
                raise
        else:
            self._backend = InterpreterBackend(self._scheduler, self.devices, self._svm)
        self._view = ContextView(self._scheduler, self.devices, self._backend, self._svm)

    def __repr__(self) -> str:
        return f"<aiocl.Context on {', '.join(repr(device.name) for device in self.devices)}>"

    @property
    def context(self) -> Context:
        """Itself, so that code can take either a context or a scope."""
        return self

    @property
    def findings(self) -> list[Finding]:
        """What the checks have found so far. It is empty if they are off."""
        return self._view.findings()

    def _queue_destructors(self) -> None:
        def queue() -> None:
            self._destructors.queue_all()
            for maker in (*self._scopes_inside(), self):
                maker._queue_own_destructors()

        self._scheduler.locked(queue)

    def _release(self) -> None:
        """Free what is left once the scheduler has closed."""
        self._block = None
        self._svm.clear()
        self._svm_mappings.clear()
        self._backend.close()

    def _discard(self) -> None:
        """Close one that no block has entered."""
        self._scheduler.close()
        self._release()

    def _own_device(self, device: Device) -> Device:
        if not isinstance(device, Device) or device not in self._aliases:
            raise Error(f"{device!r} is not a device of this context", ErrorCode.INVALID_DEVICE)
        return self._aliases[device]

    def _chosen_devices(self, devices: Devices) -> list[Device]:
        if devices is None:
            return list(self.devices)
        chosen = list(dict.fromkeys(map(self._own_device, listed(devices, "devices"))))
        if not chosen:
            raise invalid("the list of devices is empty")
        return chosen

    def _image_formats(self, type: ImageType, access: MemFlags) -> Collection[ImageFormat]:
        if (type, access) not in self._known_formats:
            self._scheduler.check_open()
            formats = self._backend.image_formats(type, access)
            self._known_formats[type, access] = dict.fromkeys(formats)
        return self._known_formats[type, access]

    def _find_svm(self, address: int) -> Storage | None:
        return self._scheduler.locked(self._svm.find, address)


class ContextClosing(Closing):
    def __init__(self, context: Context, trace_file: Path | None) -> None:
        super().__init__(context._scheduler, context._state)
        self._context = context
        self._trace_file = trace_file

    def waiting(self) -> AbstractContextManager[None]:
        return self._context._slow_closes.watching(self.scope)

    def last_steps(self) -> list[Callable[[], None]]:
        return [self._context._queue_destructors]

    def release(self) -> None:
        self._context._release()
        if self._context.trace is not None and self._trace_file is not None:
            self._context.trace.save(self._trace_file)


def view_of(context: Context) -> ContextView:
    """What a tool may see of a context, and do to it."""
    return context._view
