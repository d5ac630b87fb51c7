"""What a driver built, and the binary that carries it to another process.

A driver's own binary says nothing of kernel parameters, and a damaged one can crash the driver.
So aiocl wraps it: first comes a header with a digest, then JSON that describes the program, and
last the driver's own bytes. Format 2 had the sources of an object or a library in that JSON.

PoCL compiles every kernel when asked for an executable's bytes, which takes several times as long
as the build. There, an executable is stored as its `parts`: the objects that it was linked from.
"""

import dataclasses
import hashlib
import itertools
import json
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from aiocl._compiler import Interface, InvalidBinary
from aiocl._devices.driver.api import DriverObject, loader, query
from aiocl._devices.driver.kernel import DriverKernel
from aiocl._devices.driver.sources import SourceUnit
from aiocl._devices.driver.sub_groups import sub_groups_of
from aiocl._devices.driver.toolchain import Toolchain
from aiocl._devices.driver.units import UnitRecord
from aiocl._model import (
    Artifact,
    BinaryType,
    DeclaredParameter,
    Device,
    IRAddressSpace,
    KernelSignature,
    ParameterKind,
    SubGroupInfo,
    WorkGroupInfo,
    cached_property,
)

MAGIC = b"aiocl driver\0"
VERSION = 3
_VERSION_WITH_SOURCES = 2
_HEADER = struct.Struct(f"<{len(MAGIC)}sH32s")
_WORK_GROUP_QUERIES = (
    "KERNEL_WORK_GROUP_SIZE",
    "KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE",
    "KERNEL_LOCAL_MEM_SIZE",
    "KERNEL_PRIVATE_MEM_SIZE",
)


class LoadedBinary(Artifact):
    """A binary that no driver has seen yet. Only an object or a library has `units`."""

    def __init__(self, version: int, description: dict[str, Any], native: bytes) -> None:
        self._device_name: str = description["device"]
        self.native = native
        ends = list(itertools.accumulate(description["parts"]))
        self.parts = [native[start:end] for start, end in itertools.pairwise([0, *ends])]
        self.binary_type = BinaryType(description["type"])
        self.units = [
            UnitRecord.of(SourceUnit(**one)) if version == _VERSION_WITH_SOURCES else _record(one)
            for one in description["units"]
        ]
        self.signatures = {one["name"]: _signature(one) for one in description["kernels"]}

    def program_for(self, toolchain: Toolchain) -> DriverObject:
        return toolchain.from_binary(self.native)

    @cached_property
    def binary(self) -> bytes:
        sizes = [len(part) for part in self.parts]
        return _pack(self, self._device_name, self.signatures, sizes)


class BuiltProgram(Artifact):
    """The result of a compile, link or build. An executable has kernels.

    It asks the driver all that it can at once, on the build's thread, so that later queries do not
    block. Only the answers about sub-groups depend on an argument, and must wait for it.
    """

    def __init__(
        self,
        toolchain: Toolchain,
        program: DriverObject,
        binary_type: BinaryType,
        units: Sequence[UnitRecord] = (),
        kernel_objects: Mapping[str, DriverKernel] | None = None,
        kernels: Mapping[str, KernelSignature] | None = None,
        parts: Sequence[bytes] = (),
        may_be_opencl_c_2: bool = False,
    ) -> None:
        self.binary_type = binary_type
        self.units = units
        self.kernel_objects = kernel_objects or {}
        self.kernels = kernels
        self.log = toolchain.log(program.value)
        ask, size = loader().clGetProgramBuildInfo, "PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE"
        self.global_bytes: int = query(ask, size, program.value, toolchain.device_id, default=0)
        if may_be_opencl_c_2 and not self.global_bytes:
            # PoCL 3.1 claims to have no such variables, and yet runs OpenCL C 2.0 that has them.
            ask, size = loader().clGetDeviceInfo, "DEVICE_MAX_GLOBAL_VARIABLE_SIZE"
            self.may_hide_variables = not query(ask, size, toolchain.device_id, default=0)
        self.native = b"".join(parts) or toolchain.binary(program)
        self._part_sizes = [len(part) for part in parts]
        self._device_name = toolchain.device.name
        self._device_id = toolchain.device_id
        self._program = program
        self.work_groups = {
            name: _info(toolchain, kernel) for name, kernel in self.kernel_objects.items()
        }

    def program_for(self, toolchain: Toolchain) -> DriverObject:
        return self._program

    def sub_groups(self, kernel: str, local_size: tuple[int, ...]) -> SubGroupInfo | None:
        held = self.kernel_objects[kernel].driver_object  # A launch may replace it meanwhile.
        return sub_groups_of(held.value, self._device_id, local_size)

    @cached_property
    def binary(self) -> bytes:
        return _pack(self, self._device_name, self.kernels or {}, self._part_sizes)


def _pack(
    program: LoadedBinary | BuiltProgram,
    device_name: str,
    kernels: Mapping[str, KernelSignature],
    part_sizes: Sequence[int],
) -> bytes:
    records = (unit.remembered() for unit in program.units)
    description = {
        "device": device_name,
        "type": program.binary_type,
        "units": [
            {
                "non_uniform": one.allows_non_uniform_groups,
                "digest": one.digest,
                "interface": one.interface,
            }
            for one in records
        ],
        "kernels": list(kernels.values()),
        "parts": part_sizes,
    }
    body = json.dumps(description, default=dataclasses.asdict).encode() + b"\n" + program.native
    return _HEADER.pack(MAGIC, VERSION, hashlib.sha256(body).digest()) + body


def unpack(binary: bytes, device: Device) -> LoadedBinary:
    if len(binary) < _HEADER.size or not binary.startswith(MAGIC):
        raise InvalidBinary("these bytes are not a binary that aiocl made on an installed driver")
    _, version, digest = _HEADER.unpack_from(binary)
    body = binary[_HEADER.size :]
    if version > VERSION:
        raise InvalidBinary(f"the binary has format {version}, which needs a later aiocl")
    if version < _VERSION_WITH_SOURCES:
        raise InvalidBinary(
            f"the binary has format {version}, which aiocl cannot read: build it from source again"
        )
    if hashlib.sha256(body).digest() != digest:
        raise InvalidBinary("the binary is damaged")
    text, _, native = body.partition(b"\n")
    description = json.loads(text)
    if description["device"] != device.name:
        raise InvalidBinary(f"the binary is for {description['device']!r}, not {device.name!r}")
    return LoadedBinary(version, description, native)


def _info(toolchain: Toolchain, kernel: DriverKernel) -> WorkGroupInfo:
    ask, subject = (
        loader().clGetKernelWorkGroupInfo,
        (kernel.driver_object.value, toolchain.device_id),
    )
    return WorkGroupInfo(*(query(ask, name, *subject) for name in _WORK_GROUP_QUERIES))


def _record(fields: dict[str, Any]) -> UnitRecord:
    interface = None
    if fields["interface"] is not None:
        defines, needs, kernels = fields["interface"]
        interface = Interface(defines, needs, [_signature(one) for one in kernels])
    return UnitRecord(fields["non_uniform"], None, fields["digest"], interface)


def _signature(fields: dict[str, Any]) -> KernelSignature:
    required = fields["required_work_group_size"]
    fields["required_work_group_size"] = required and tuple(required)
    fields["parameters"] = tuple(map(_parameter, fields["parameters"]))
    return KernelSignature(**fields)


def _parameter(fields: dict[str, Any]) -> DeclaredParameter:
    fields["kind"] = ParameterKind(fields["kind"])
    fields["address_space"] = IRAddressSpace(fields["address_space"])
    fields["qualifiers"] = tuple(fields["qualifiers"])
    parameter = DeclaredParameter(**fields)
    if "alignment" in fields or parameter.kind is not ParameterKind.POINTER:
        return parameter
    # Format 2 says only what numbers it points to, and those are aligned to their size.
    size = 1 if parameter.dtype is None else parameter.dtype.itemsize
    return dataclasses.replace(parameter, alignment=size)
