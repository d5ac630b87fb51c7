"""The plain data that every other package speaks in. Nothing here runs a command or a build.

It has OpenCL's enumerations and errors, the `Semantics` that say how a context behaves where
drivers differ, a `Device` and the `Target` that its compiler accepts, the signatures of kernels,
descriptions of memory, the *operations* that commands ask of a device, and the checks' findings.
It also knows what the `machine` allows this process, and the user's `folders`.

The `aiocl` command imports this package as it starts, so it loads neither NumPy nor trio. Two parts
are loaded only where they are needed: `capi`, the tables of the C API, and `profiles`.
"""

from typing import TYPE_CHECKING

from aiocl._model.enums import (
    AccessQualifier,
    AddressSpace,
    BinaryType,
    BuildStatus,
    CommandType,
    DeviceType,
    ErrorCode,
    MapFlags,
    MemFlags,
    MigrationFlags,
    Scrutiny,
    Stage,
    Status,
    SVMCapabilities,
    TypeQualifier,
)
from aiocl._model.errors import (
    CommandCancelled,
    CommandError,
    DependencyError,
    Error,
    HangError,
    KernelFault,
    code_name,
    named_code,
)
from aiocl._model.folders import cache_folder, data_folder
from aiocl._model.lazy import cached_property, load_on_demand
from aiocl._model.lazy_numpy import np
from aiocl._model.log import logger
from aiocl._model.serials import next_serial
from aiocl._model.site import (
    UNKNOWN_SITE,
    Site,
    Stack,
    StackedSite,
    calling_site,
    calling_site_with_stack,
    current_test,
    entry_into_library,
    format_site,
    format_stack,
    site_of_frames,
    stack_of,
)
from aiocl._model.text import printable, printable_lines
from aiocl._model.validation import (
    at_most_one,
    check_callable,
    invalid,
    known_flags,
    listed,
    member_of,
    natural,
)
from aiocl._model.version import release
from aiocl._model.weak import WeakTable, drop_with, remover_for

if TYPE_CHECKING:
    from aiocl._model.artifact import Artifact, SubGroupInfo, WorkGroupInfo
    from aiocl._model.check_settings import Checks, scrutiny_of, with_project_rules
    from aiocl._model.debug_requests import FollowRequest, WatchRequest, parse_requests
    from aiocl._model.device import IMAGE_LIMITS, Device, reported_parameter_size, target_of
    from aiocl._model.extensions import EXTENSIONS, SUB_GROUP_EXTENSIONS
    from aiocl._model.finding_kinds import FindingKind
    from aiocl._model.finding_reports import describe, listing, write_json
    from aiocl._model.findings import (
        CheckError,
        Finding,
        Findings,
        count_of,
        finding_at,
        findings_raised_in,
        key_of,
        note_findings,
    )
    from aiocl._model.images import (
        AddressingMode,
        ChannelOrder,
        ChannelType,
        FilterMode,
        ImageFormat,
        ImageLayout,
        ImageType,
        Sampler,
        span_of,
    )
    from aiocl._model.kernel_values import KernelFrame, KernelVariable, describe_frames
    from aiocl._model.machine import cpu_count, memory_bytes
    from aiocl._model.memory import (
        Allocation,
        AllocationKind,
        Loan,
        MappedRange,
        Place,
        Reference,
        Staging,
        Storage,
    )
    from aiocl._model.notebooks import html_table
    from aiocl._model.operations import (
        Access,
        Argument,
        Fill,
        FillImage,
        Free,
        Launch,
        Map,
        Migrate,
        PrintCapture,
        Transfer,
        Unmap,
        accesses,
        image_in,
    )
    from aiocl._model.sarif import write_sarif
    from aiocl._model.semantics import (
        LIMIT_FIELDS,
        SUB_GROUP_SIZES,
        Semantics,
        check_sub_group_size,
    )
    from aiocl._model.signature import (
        POINTER,
        DeclaredParameter,
        IRAddressSpace,
        KernelSignature,
        Layout,
        ParameterKind,
    )
    from aiocl._model.suppressions import Suppressions
    from aiocl._model.tapping import NO_TAPPING, PLAIN_FORM, Coverable, Form, Tapping, Taps
    from aiocl._model.target import IMAGES, KNOWN_VERSIONS, LanguageVersion, Limits, Target
else:
    # Defining classes takes time. The `aiocl` command starts with few of these, and a context
    # without checks needs no findings.
    __getattr__ = load_on_demand(
        __name__,
        {
            "artifact": ("Artifact", "SubGroupInfo", "WorkGroupInfo"),
            "device": ("IMAGE_LIMITS", "Device", "reported_parameter_size", "target_of"),
            "extensions": ("EXTENSIONS", "SUB_GROUP_EXTENSIONS"),
            "findings": (
                *("CheckError", "Finding", "Findings"),
                *("count_of", "finding_at", "findings_raised_in", "key_of", "note_findings"),
            ),
            "check_settings": ("Checks", "scrutiny_of", "with_project_rules"),
            "finding_kinds": ("FindingKind",),
            "finding_reports": ("describe", "listing", "write_json"),
            "images": (
                *("AddressingMode", "ChannelOrder", "ChannelType", "FilterMode", "ImageFormat"),
                *("ImageLayout", "ImageType", "Sampler", "span_of"),
            ),
            "kernel_values": ("KernelFrame", "KernelVariable", "describe_frames"),
            "debug_requests": ("FollowRequest", "WatchRequest", "parse_requests"),
            "notebooks": ("html_table",),
            "sarif": ("write_sarif",),
            "semantics": ("LIMIT_FIELDS", "SUB_GROUP_SIZES", "Semantics", "check_sub_group_size"),
            "tapping": ("NO_TAPPING", "PLAIN_FORM", "Coverable", "Form", "Tapping", "Taps"),
            "suppressions": ("Suppressions",),
            "machine": ("cpu_count", "memory_bytes"),
            "memory": (
                *("Allocation", "AllocationKind", "Loan", "MappedRange", "Place", "Reference"),
                *("Staging", "Storage"),
            ),
            "operations": (
                *("Fill", "FillImage", "Free", "Launch", "Map", "Migrate", "Transfer", "Unmap"),
                *("Access", "Argument", "PrintCapture", "accesses", "image_in"),
            ),
            "signature": (
                *("DeclaredParameter", "KernelSignature", "ParameterKind"),
                *("POINTER", "IRAddressSpace", "Layout"),
            ),
            "target": ("IMAGES", "KNOWN_VERSIONS", "LanguageVersion", "Limits", "Target"),
        },
    )

__all__ = [
    "EXTENSIONS",
    "IMAGES",
    "IMAGE_LIMITS",
    "KNOWN_VERSIONS",
    "LIMIT_FIELDS",
    "NO_TAPPING",
    "PLAIN_FORM",
    "POINTER",
    "SUB_GROUP_EXTENSIONS",
    "SUB_GROUP_SIZES",
    "UNKNOWN_SITE",
    "Access",
    "AccessQualifier",
    "AddressSpace",
    "AddressingMode",
    "Allocation",
    "AllocationKind",
    "Argument",
    "Artifact",
    "BinaryType",
    "BuildStatus",
    "ChannelOrder",
    "ChannelType",
    "CheckError",
    "Checks",
    "CommandCancelled",
    "CommandError",
    "CommandType",
    "Coverable",
    "DeclaredParameter",
    "DependencyError",
    "Device",
    "DeviceType",
    "Error",
    "ErrorCode",
    "Fill",
    "FillImage",
    "FilterMode",
    "Finding",
    "FindingKind",
    "Findings",
    "FollowRequest",
    "Form",
    "Free",
    "HangError",
    "IRAddressSpace",
    "ImageFormat",
    "ImageLayout",
    "ImageType",
    "KernelFault",
    "KernelFrame",
    "KernelSignature",
    "KernelVariable",
    "LanguageVersion",
    "Launch",
    "Layout",
    "Limits",
    "Loan",
    "Map",
    "MapFlags",
    "MappedRange",
    "MemFlags",
    "Migrate",
    "MigrationFlags",
    "ParameterKind",
    "Place",
    "PrintCapture",
    "Reference",
    "SVMCapabilities",
    "Sampler",
    "Scrutiny",
    "Semantics",
    "Site",
    "Stack",
    "StackedSite",
    "Stage",
    "Staging",
    "Status",
    "Storage",
    "SubGroupInfo",
    "Suppressions",
    "Tapping",
    "Taps",
    "Target",
    "Transfer",
    "TypeQualifier",
    "Unmap",
    "WatchRequest",
    "WeakTable",
    "WorkGroupInfo",
    "accesses",
    "at_most_one",
    "cache_folder",
    "cached_property",
    "calling_site",
    "calling_site_with_stack",
    "check_callable",
    "check_sub_group_size",
    "code_name",
    "count_of",
    "cpu_count",
    "current_test",
    "data_folder",
    "describe",
    "describe_frames",
    "drop_with",
    "entry_into_library",
    "finding_at",
    "findings_raised_in",
    "format_site",
    "format_stack",
    "html_table",
    "image_in",
    "invalid",
    "key_of",
    "known_flags",
    "listed",
    "listing",
    "load_on_demand",
    "logger",
    "member_of",
    "memory_bytes",
    "named_code",
    "natural",
    "next_serial",
    "note_findings",
    "np",
    "parse_requests",
    "printable",
    "printable_lines",
    "release",
    "remover_for",
    "reported_parameter_size",
    "scrutiny_of",
    "site_of_frames",
    "span_of",
    "stack_of",
    "target_of",
    "with_project_rules",
    "write_json",
    "write_sarif",
]
