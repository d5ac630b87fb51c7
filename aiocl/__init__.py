"""An OpenCL runtime for async Python. These names are the whole public API.

Each is imported when first used, so that the command line, the pytest plugin and a program that
needs no tools load only their part.
"""

import importlib as _importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    __version__: str

    from aiocl._arguments import Local
    from aiocl._checks.findings import CheckError, Checks, Finding
    from aiocl._context import Context
    from aiocl._devices.backend import WorkGroupInfo
    from aiocl._devices.device import Device
    from aiocl._enums import (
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
    from aiocl._errors import (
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
    from aiocl._event import Event, Profile, UserEvent
    from aiocl._explore.faults import Faults
    from aiocl._explore.scenarios import Exploration, ExplorationError, explore, replay
    from aiocl._kernel import Kernel, Parameter
    from aiocl._mapping import MappedMemory
    from aiocl._memory import Buffer
    from aiocl._open import devices, find_devices, open_context
    from aiocl._profiles import load_semantics, profile_names
    from aiocl._program import BuildInfo, Program
    from aiocl._queue import Queue
    from aiocl._scheduler.waiters import block_on
    from aiocl._semantics import Semantics
    from aiocl._svm import SVM
    from aiocl._trace.line_profile import LineProfile
    from aiocl._trace.records import TraceEdge, TraceRecord
    from aiocl._trace.trace import Trace
    from aiocl._transfers import Rect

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
    "_arguments": ("Local",),
    "_checks.findings": ("CheckError", "Checks", "Finding"),
    "_context": ("Context",),
    "_devices.backend": ("WorkGroupInfo",),
    "_devices.device": ("Device",),
    "_enums": (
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
    "_errors": (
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
    "_event": ("Event", "Profile", "UserEvent"),
    "_explore.faults": ("Faults",),
    "_explore.scenarios": ("Exploration", "ExplorationError", "explore", "replay"),
    "_kernel": ("Kernel", "Parameter"),
    "_mapping": ("MappedMemory",),
    "_memory": ("Buffer",),
    "_open": ("devices", "find_devices", "open_context"),
    "_profiles": ("load_semantics", "profile_names"),
    "_program": ("BuildInfo", "Program"),
    "_queue": ("Queue",),
    "_scheduler.waiters": ("block_on",),
    "_semantics": ("Semantics",),
    "_svm": ("SVM",),
    "_trace.line_profile": ("LineProfile",),
    "_trace.records": ("TraceEdge", "TraceRecord"),
    "_trace.trace": ("Trace",),
    "_transfers": ("Rect",),
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                globals()[name] = getattr(_importlib.import_module(f"aiocl.{module}"), name)
                return globals()[name]
        if name == "__version__":
            return _importlib.import_module("aiocl._release").release()
        raise AttributeError(f"module 'aiocl' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


del TYPE_CHECKING
