"""An OpenCL runtime for async Python. These names are the whole public API.

Each is imported when first used, so that the command line, the pytest plugin and a program that
needs no tools load only their part.
"""

import importlib as _importlib
from typing import TYPE_CHECKING

from aiocl import _forks  # noqa: F401 (it must be in place before any slow import)

if TYPE_CHECKING:
    __version__: str

    from aiocl._explore import Exploration, ExplorationError, Faults, explore, replay
    from aiocl._host import (
        SVM,
        Buffer,
        BuildError,
        BuildInfo,
        CompileError,
        Context,
        Event,
        Image,
        ImagePart,
        Kernel,
        LinkError,
        Local,
        MappedMemory,
        Parameter,
        Profile,
        Program,
        ProgramError,
        Queue,
        Rect,
        Scope,
        UserEvent,
        devices,
        find_devices,
        open_context,
    )
    from aiocl._model import (
        AccessQualifier,
        AddressingMode,
        AddressSpace,
        BinaryType,
        BuildStatus,
        ChannelOrder,
        ChannelType,
        CheckError,
        Checks,
        CommandCancelled,
        CommandError,
        CommandType,
        DependencyError,
        Device,
        DeviceType,
        Error,
        ErrorCode,
        FilterMode,
        Finding,
        HangError,
        ImageFormat,
        ImageType,
        KernelFault,
        KernelFrame,
        KernelVariable,
        MapFlags,
        MemFlags,
        MigrationFlags,
        Sampler,
        Semantics,
        Status,
        SubGroupInfo,
        SVMCapabilities,
        TypeQualifier,
        WorkGroupInfo,
    )
    from aiocl._model.profiles import load_semantics, profile_names
    from aiocl._scheduler import block_on
    from aiocl._tools.debug import Coverage, Debugging, FirstNaN, FollowedItem, FollowedLine, Write
    from aiocl._tools.line_profile import LineProfile
    from aiocl._tools.trace import Trace, TraceAccess, TraceEdge, TraceRecord

__all__ = [
    "SVM",
    "AccessQualifier",
    "AddressSpace",
    "AddressingMode",
    "BinaryType",
    "Buffer",
    "BuildError",
    "BuildInfo",
    "BuildStatus",
    "ChannelOrder",
    "ChannelType",
    "CheckError",
    "Checks",
    "CommandCancelled",
    "CommandError",
    "CommandType",
    "CompileError",
    "Context",
    "Coverage",
    "Debugging",
    "DependencyError",
    "Device",
    "DeviceType",
    "Error",
    "ErrorCode",
    "Event",
    "Exploration",
    "ExplorationError",
    "Faults",
    "FilterMode",
    "Finding",
    "FirstNaN",
    "FollowedItem",
    "FollowedLine",
    "HangError",
    "Image",
    "ImageFormat",
    "ImagePart",
    "ImageType",
    "Kernel",
    "KernelFault",
    "KernelFrame",
    "KernelVariable",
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
    "Sampler",
    "Scope",
    "Semantics",
    "Status",
    "SubGroupInfo",
    "Trace",
    "TraceAccess",
    "TraceEdge",
    "TraceRecord",
    "TypeQualifier",
    "UserEvent",
    "WorkGroupInfo",
    "Write",
    "block_on",
    "devices",
    "explore",
    "find_devices",
    "load_semantics",
    "open_context",
    "profile_names",
    "replay",
]

# The package of each name that is not plain data in `_model`.
_PACKAGES = {
    "_explore": ("Exploration", "ExplorationError", "Faults", "explore", "replay"),
    "_host": (
        *("Context", "Scope", "devices", "find_devices", "open_context"),
        *("Queue", "Event", "UserEvent", "Profile"),
        *("Buffer", "Image", "ImagePart", "MappedMemory", "Rect", "SVM"),
        *("Program", "BuildInfo", "Kernel", "Parameter", "Local"),
        *("ProgramError", "BuildError", "CompileError", "LinkError"),
    ),
    "_model.profiles": ("load_semantics", "profile_names"),
    "_scheduler": ("block_on",),
    "_tools.debug": ("Coverage", "Debugging", "FirstNaN", "FollowedItem", "FollowedLine", "Write"),
    "_tools.line_profile": ("LineProfile",),
    "_tools.trace": ("Trace", "TraceAccess", "TraceEdge", "TraceRecord"),
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return _importlib.import_module("aiocl._model").release()
        if name not in __all__:
            raise AttributeError(f"module 'aiocl' has no attribute {name!r}")
        package = next((key for key, names in _PACKAGES.items() if name in names), "_model")
        if package == "_host":
            # Only the C API can do without it. To load it later would stall the event loop.
            _importlib.import_module("numpy")
        globals()[name] = getattr(_importlib.import_module(f"aiocl.{package}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__


del TYPE_CHECKING
