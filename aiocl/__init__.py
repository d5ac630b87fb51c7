"""An OpenCL runtime for async Python. These names are the whole public API.

Each is imported when first used, so that the command line, the pytest plugin and a program that
needs no tools load only their part.
"""

import importlib as _importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    __version__: str

    from aiocl._devices.backend import WorkGroupInfo
    from aiocl._explore.faults import Faults
    from aiocl._explore.scenarios import Exploration, ExplorationError, explore, replay
    from aiocl._host.arguments import Local
    from aiocl._host.context import Context
    from aiocl._host.event import Event, Profile, UserEvent
    from aiocl._host.kernel import Kernel, Parameter
    from aiocl._host.mapping import MappedMemory
    from aiocl._host.memory import Buffer
    from aiocl._host.opening import devices, find_devices, open_context
    from aiocl._host.program import BuildInfo, Program
    from aiocl._host.queue import Queue
    from aiocl._host.svm import SVM
    from aiocl._host.transfers import Rect
    from aiocl._model.device import Device
    from aiocl._model.enums import (
        AddressSpace,
        BinaryType,
        BuildStatus,
        CommandType,
        DeviceType,
        ErrorCode,
        MapFlags,
        MemFlags,
        MigrationFlags,
        Status,
        SVMCapabilities,
        TypeQualifier,
    )
    from aiocl._model.errors import (
        BuildError,
        CommandCancelled,
        CommandError,
        CompileError,
        DependencyError,
        Error,
        HangError,
        KernelFault,
        LinkError,
        ProgramError,
    )
    from aiocl._model.findings import CheckError, Checks, Finding
    from aiocl._model.profiles import load_semantics, profile_names
    from aiocl._model.semantics import Semantics
    from aiocl._scheduler.waiters.waiter import block_on
    from aiocl._tools.trace.line_profile import LineProfile
    from aiocl._tools.trace.records import TraceEdge, TraceRecord
    from aiocl._tools.trace.trace import Trace

__all__ = [
    "SVM",
    "AddressSpace",
    "BinaryType",
    "Buffer",
    "BuildError",
    "BuildInfo",
    "BuildStatus",
    "CheckError",
    "Checks",
    "CommandCancelled",
    "CommandError",
    "CommandType",
    "CompileError",
    "Context",
    "DependencyError",
    "Device",
    "DeviceType",
    "Error",
    "ErrorCode",
    "Event",
    "Exploration",
    "ExplorationError",
    "Faults",
    "Finding",
    "HangError",
    "Kernel",
    "KernelFault",
    "LineProfile",
    "LinkError",
    "Local",
    "MapFlags",
    "MappedMemory",
    "MemFlags",
    "MigrationFlags",
    "Parameter",
    "Profile",
    "Program",
    "ProgramError",
    "Queue",
    "Rect",
    "SVMCapabilities",
    "Semantics",
    "Status",
    "Trace",
    "TraceEdge",
    "TraceRecord",
    "TypeQualifier",
    "UserEvent",
    "WorkGroupInfo",
    "block_on",
    "devices",
    "explore",
    "find_devices",
    "load_semantics",
    "open_context",
    "profile_names",
    "replay",
]

_MODULES = {
    "_host.arguments": ("Local",),
    "_model.findings": ("CheckError", "Checks", "Finding"),
    "_host.context": ("Context",),
    "_devices.backend": ("WorkGroupInfo",),
    "_model.device": ("Device",),
    "_model.enums": (
        "AddressSpace",
        "BinaryType",
        "BuildStatus",
        "CommandType",
        "DeviceType",
        "ErrorCode",
        "MapFlags",
        "MemFlags",
        "MigrationFlags",
        "Status",
        "SVMCapabilities",
        "TypeQualifier",
    ),
    "_model.errors": (
        "BuildError",
        "CommandCancelled",
        "CommandError",
        "CompileError",
        "DependencyError",
        "Error",
        "HangError",
        "KernelFault",
        "LinkError",
        "ProgramError",
    ),
    "_host.event": ("Event", "Profile", "UserEvent"),
    "_explore.faults": ("Faults",),
    "_explore.scenarios": ("Exploration", "ExplorationError", "explore", "replay"),
    "_host.kernel": ("Kernel", "Parameter"),
    "_host.mapping": ("MappedMemory",),
    "_host.memory": ("Buffer",),
    "_host.opening": ("devices", "find_devices", "open_context"),
    "_model.profiles": ("load_semantics", "profile_names"),
    "_host.program": ("BuildInfo", "Program"),
    "_host.queue": ("Queue",),
    "_scheduler.waiters.waiter": ("block_on",),
    "_model.semantics": ("Semantics",),
    "_host.svm": ("SVM",),
    "_tools.trace.line_profile": ("LineProfile",),
    "_tools.trace.records": ("TraceEdge", "TraceRecord"),
    "_tools.trace.trace": ("Trace",),
    "_host.transfers": ("Rect",),
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                globals()[name] = getattr(_importlib.import_module(f"aiocl.{module}"), name)
                return globals()[name]
        if name == "__version__":
            return _importlib.import_module("aiocl._model.version").release()
        raise AttributeError(f"module 'aiocl' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


del TYPE_CHECKING
