"""A driver's compile, link and build calls, for one device. All of them block."""

import ctypes
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from aiocl._compiler import BuildFailure, OptionsError
from aiocl._devices.driver.api import DriverObject, check, create, describe, loader, query, words
from aiocl._devices.driver.info import DriverInfo
from aiocl._devices.driver.sources import SourceUnit
from aiocl._model import BuildStatus, Device, ErrorCode
from aiocl._model.capi import QUERIES, callback_type

# NVIDIA warns of this for every kernel.
_NOISE = re.compile(r"^.*Function \w+ is a kernel, so overriding noinline.*\n", re.M)
_REFUSALS = (
    ErrorCode.INVALID_BUILD_OPTIONS,
    ErrorCode.INVALID_COMPILER_OPTIONS,
    ErrorCode.INVALID_LINKER_OPTIONS,
)


class Toolchain(NamedTuple):
    """The driver's compiler and linker for one device. Each program is for one device alone."""

    context: DriverObject
    device_id: int
    device: Device
    driver: DriverInfo

    def log(self, program: int) -> str:
        ask = loader().clGetProgramBuildInfo
        log = query(ask, "PROGRAM_BUILD_LOG", program, self.device_id, default="")
        log = _NOISE.sub("", log).strip()
        return log and log + "\n"

    def build(self, unit: SourceUnit) -> DriverObject:
        if unit.headers:  # clBuildProgram cannot take embedded headers.
            return self.link([self.compile(unit)], "", [unit])
        with unit.options() as options:
            return self.make_executable(self._from_source(unit.text), options)

    def make_executable(self, program: DriverObject, options: str) -> DriverObject:
        code = loader().clBuildProgram(
            program.value, 1, words([self.device_id]), os.fsencode(options), None, None
        )
        return self._checked(program, code)

    def compile(self, unit: SourceUnit) -> DriverObject:
        program = self._from_source(unit.text)
        headers = [self._from_source(text) for text in unit.headers.values()]
        names = (ctypes.c_char_p * len(headers))(*map(os.fsencode, unit.headers))
        embedded = (len(headers), words([one.value for one in headers]), names if headers else None)
        with unit.options() as options:
            subject = (program.value, 1, words([self.device_id]), os.fsencode(options))
            code = loader().clCompileProgram(*subject, *embedded, None, None)
        return self._checked(program, code)

    def link(
        self, inputs: Sequence[DriverObject], options: str, units: Sequence[SourceUnit]
    ) -> DriverObject:
        """`units` are the inputs' sources, for when the driver will not say why it failed."""
        cl, code = loader(), ctypes.c_int32()
        arguments = (
            *(self.context.value, 1, words([self.device_id]), os.fsencode(options) or None),
            *(len(inputs), words([one.value for one in inputs])),
        )
        if value := cl.clLinkProgram(*arguments, None, None, ctypes.byref(code)):
            return self._checked(DriverObject(value, cl.clReleaseProgram, self.context), code.value)
        if code.value in _REFUSALS:
            raise OptionsError(f"the driver refuses the options {options!r}")
        log = self._log_in_callback(arguments) or self._log_of_one_build(units)
        raise BuildFailure(log or f"error: the driver gave {describe(code.value)} and no log")

    def from_binary(self, binary: bytes) -> DriverObject:
        cl = loader()
        arguments = (1, words([self.device_id]), words([len(binary)]), _strings(binary), None)
        value = create(
            cl.clCreateProgramWithBinary, "load the binary", self.context.value, *arguments
        )
        return DriverObject(value, cl.clReleaseProgram, self.context)

    def binary(self, program: DriverObject) -> bytes:
        ask = loader().clGetProgramInfo
        sizes = query(ask, "PROGRAM_BINARY_SIZES", program.value)
        areas = [ctypes.create_string_buffer(size) for size in sizes]
        pointers = words([ctypes.addressof(area) for area in areas])
        name = QUERIES["PROGRAM_BINARIES"].code
        check(ask(program.value, name, ctypes.sizeof(pointers), pointers, None), "give a binary")
        # The driver may list all of the context's devices, but only ours has a binary.
        return max((area.raw for area in areas), key=len)

    def kernel_names(self, program: DriverObject) -> list[str]:
        names = query(loader().clGetProgramInfo, "PROGRAM_KERNEL_NAMES", program.value, default="")
        return [name for name in names.split(";") if name]

    def _from_source(self, text: str) -> DriverObject:
        cl, data = loader(), text.encode("latin-1") + b"\n"
        arguments = (self.context.value, 1, _strings(data), words([len(data)]))
        value = create(cl.clCreateProgramWithSource, "take the source", *arguments)
        return DriverObject(value, cl.clReleaseProgram, self.context)

    def _checked(self, program: DriverObject, code: int) -> DriverObject:
        ask = loader().clGetProgramBuildInfo
        status = query(ask, "PROGRAM_BUILD_STATUS", program.value, self.device_id, default=0)
        if code or status == BuildStatus.ERROR:
            log = self.log(program.value)
            if code in _REFUSALS:
                raise OptionsError(f"the driver refuses the options\n{log}".rstrip())
            raise BuildFailure(log or f"error: the driver gave {describe(code)} and no log")
        return program

    def _log_in_callback(self, arguments: tuple[object, ...]) -> str:
        """Link again, with a callback. PoCL shows a failed link's program only to that callback."""
        logs: list[str] = []
        callback = callback_type("object")(
            lambda program, _: logs.append(self.log(program) if program else "")
        )
        if program := loader().clLinkProgram(*arguments, callback, None, None):
            loader().clReleaseProgram(program)
        if not logs:
            _callbacks_not_yet_called.append(callback)
        return "".join(logs)

    def _log_of_one_build(self, units: Sequence[SourceUnit]) -> str:
        """NVIDIA keeps no log of a link, but a build of the same code names what is missing."""
        if not units:
            return ""
        headers = {name: text for unit in units for name, text in unit.headers.items()}
        folders = [folder for unit in units for folder in unit.directories]
        whole = SourceUnit(
            "\n\n".join(unit.text for unit in units), units[0].switches, headers, folders
        )
        try:
            self.build(_with_headers_inside(whole))
        except BuildFailure as failure:
            lead = "note: the driver gave no log of the link; building its sources as one gives:"
            return f"{lead}\n{failure.log}"
        return ""


_callbacks_not_yet_called: list[object] = []
"""A driver may still call these, so they must stay alive."""
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<](.+?)[">].*$', re.M)


def _with_headers_inside(unit: SourceUnit) -> SourceUnit:
    """The unit with each embedded header's text in the place where it is first included."""
    unused = dict(unit.headers)

    def expand(match: re.Match[str]) -> str:
        if match[1] not in unit.headers:
            return match[0]
        return _INCLUDE.sub(expand, unused.pop(match[1], ""))

    return SourceUnit(_INCLUDE.sub(expand, unit.text), unit.switches, {}, unit.directories)


def _strings(data: bytes) -> object:
    return (ctypes.c_char_p * 1)(data)
