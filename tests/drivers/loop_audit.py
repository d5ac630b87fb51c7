"""Wraps every function of the loader, to see which are called on an event loop's thread.

As a pytest plugin, it fails each test that made such a call.
"""

import asyncio
import contextlib
import threading

import pytest
import trio

from aiocl._devices.driver.api import loader
from aiocl._devices.driver.discovery import installed_devices
from aiocl._devices.driver.threads import slow_calls
from aiocl._model.capi.functions import FUNCTIONS

# NVIDIA answers these even while another call holds its lock.
QUERIES = {"clGetEventInfo", "clGetEventProfilingInfo"}
# These are quick on NVIDIA while no slow call is inside the driver.
QUICK_CALLS = {"clSetKernelArg", "clEnqueueNDRangeKernel", "clFlush", "clReleaseEvent"}


def on_a_loop():
    return trio.lowlevel.in_trio_run() or asyncio._get_running_loop() is not None


def is_allowed(name):
    if name == "clSVMAlloc":
        return True  # Its caller needs the address at once.
    if name in QUERIES or (name in QUICK_CALLS and not slow_calls.count):
        return any(device.driver.is_nvidia for device in installed_devices())
    return False


class Audit:
    def __init__(self):
        self.forbidden = []
        self.entered = []
        self.flowing = threading.Event()
        self.flowing.set()

    def wrap(self, name, function):
        def call(*arguments):
            if not on_a_loop():
                self.entered.append(name)
                assert self.flowing.wait(60)
            elif not is_allowed(name):
                self.forbidden.append(name)
            return function(*arguments)

        return call

    @contextlib.contextmanager
    def driver_stuck(self):
        """Until the block ends, no other thread's call returns."""
        self.entered.clear()
        self.flowing.clear()
        try:
            yield
        finally:
            self.flowing.set()


def audited(monkeypatch):
    audit = Audit()
    for name in FUNCTIONS:
        with contextlib.suppress(AttributeError, OSError):  # an older loader, or none
            monkeypatch.setattr(loader(), name, audit.wrap(name, getattr(loader(), name)))
    yield audit
    assert audit.forbidden == []


audit = pytest.fixture(audited, autouse=True)
