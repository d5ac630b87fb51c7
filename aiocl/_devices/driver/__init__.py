"""Runs contexts on installed OpenCL drivers, which it reaches through the system's loader.

One rule shapes this package: almost any call into a driver can block, so an event loop's thread
makes almost none. The modules come in four layers, and none imports from a higher one.

At the bottom, `api` calls the C API through ctypes. `threads` keeps track of who may wait inside a
driver, `releases` gives dropped objects back on a thread, and `info` knows each driver's version
and quirks. `sub_groups` asks about those.

Next come the driver's objects: its `memory`, each `kernel`, and the `context`, which has a `clock`
for each device and a `heartbeat` for each remote one.

The third layer does the work. For a program, `building` prepares the `sources`, runs the driver's
`toolchain`, reads the kernels' `signatures` and returns an `artifact`. Before a link, it gets a
`second_opinion` from Clang. A command becomes a `submission`, which its `queue` hands over on a
thread with one of the calls in `commands`. The driver's event callback announces the end. NVIDIA's
callbacks come late, so it has a `polled_queue`. The `failure_monitor` finds the ends that no driver
announces.

At the top, `backend` presents all this to the scheduler, and `discovery` lists the devices. It
loads the backend only when a context is opened.

Besides `installed_devices`, the names below are for `aiocl probe`, which calls drivers directly.
"""

from aiocl._devices.driver.api import OUT_OF_ORDER, check, create, loader, query, words
from aiocl._devices.driver.discovery import (
    ALL_TYPES,
    c_versions,
    installed_devices,
    list_ids,
)
from aiocl._devices.driver.info import check_version, svm_capabilities
from aiocl._devices.driver.sub_groups import sub_groups_of

__all__ = [
    "ALL_TYPES",
    "OUT_OF_ORDER",
    "c_versions",
    "check",
    "check_version",
    "create",
    "installed_devices",
    "list_ids",
    "loader",
    "query",
    "sub_groups_of",
    "svm_capabilities",
    "words",
]
