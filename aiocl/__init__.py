"""An OpenCL runtime for async Python. These names are the whole public API."""

from aiocl._arguments import Local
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
from aiocl._kernel import Kernel, Parameter
from aiocl._mapping import MappedMemory
from aiocl._memory import Buffer
from aiocl._open import devices, open_context
from aiocl._program import BuildInfo, Program
from aiocl._queue import Queue
from aiocl._scheduler.waiters import block_on
from aiocl._semantics import Semantics
from aiocl._svm import SVM
from aiocl._transfers import Rect

__all__ = [
    "SVM",
    "AddressSpace",
    "BinaryType",
    "Buffer",
    "BuildError",
    "BuildInfo",
    "BuildStatus",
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
    "HangError",
    "Kernel",
    "KernelFault",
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
    "TypeQualifier",
    "UserEvent",
    "WorkGroupInfo",
    "block_on",
    "devices",
    "open_context",
]
