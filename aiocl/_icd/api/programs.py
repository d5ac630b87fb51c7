"""Programs: making, compiling, linking and building them."""

import os
from collections.abc import Awaitable, Callable

from aiocl._core.blocks import load_words
from aiocl._host import (
    LinkError,
    Program,
    create_raw_program,
    is_dead_handle,
    program_variable_bytes,
)
from aiocl._icd.dispatch import Callback, FailureWithResult, implements, info_function
from aiocl._icd.handles import ADDRESSES
from aiocl._icd.interrupts import failing_on_interrupt
from aiocl._icd.memory import load_bytes, load_string, required, store_optional_int32
from aiocl._icd.objects import ContextHandle, DeviceHandle, ProgramHandle, addresses_of
from aiocl._model import Device, Error, ErrorCode, invalid
from aiocl._scheduler import block_on

_BINARIES = 0x1166


@implements("clCreateProgramWithSource")
def create_from_source(
    context: ContextHandle, count: int, strings: int, lengths: int
) -> ProgramHandle:
    if not count:
        raise invalid("a program needs at least one string")
    addresses = load_words(required(strings, "the list of strings"), count)
    sizes = load_words(lengths, count) if lengths else [0] * count
    parts = []
    for address, size in zip(addresses, sizes, strict=True):
        required(address, "a string")
        # Programs often count the terminator, or the unused end of a buffer, in a length.
        parts.append(load_bytes(address, size).rstrip(b"\0") if size else load_string(address))
    source = b"".join(parts)
    return ProgramHandle(create_raw_program(context.context, source), context, hash(source))


@implements("clCreateProgramWithBinary")
def create_from_binaries(
    context: ContextHandle, devices: list[DeviceHandle], lengths: int, array: int, statuses: int
) -> ProgramHandle:
    if not devices:
        raise invalid("binaries need a list of devices")
    sizes = load_words(required(lengths, "the list of lengths"), len(devices))
    addresses = load_words(required(array, "the list of binaries"), len(devices))
    binaries, errors = {}, []
    for index, (handle, address, size) in enumerate(zip(devices, addresses, sizes, strict=True)):
        code: int = ErrorCode.SUCCESS
        try:
            if not (address and size):
                raise invalid(f"binary {index} is NULL or empty")
            binaries[handle.device] = binary = load_bytes(address, size)
            if len(devices) > 1 or statuses:
                context.context.load_program({handle.device: binary})
        except Error as error:
            code = error.code
            errors.append(error)
        store_optional_int32(statuses and statuses + 4 * index, code)
    if errors:
        raise errors[0]
    origin = hash(tuple(binaries.values()))
    return ProgramHandle(context.context.load_program(binaries), context, origin)


def _chosen(handles: list[DeviceHandle]) -> list[Device] | None:
    return [handle.device for handle in handles] or None


def _notifier(handle: ProgramHandle, callback: Callback) -> Callable[[Program], None] | None:
    function = callback.optional("object")
    if function is None:
        return None

    def notify(program: Program | None) -> None:
        if program is None:
            function(0)
        elif is_dead_handle(program):
            dead = ADDRESSES.take(handle.kind)
            ADDRESSES.give_back(handle.kind, dead)
            function(dead)
        else:
            handle.program = program
            function(handle.address)

    return handle.held_by(notify)


@failing_on_interrupt()
def _compile_or_build(
    handle: ProgramHandle,
    start: Callable[..., object],
    finish: Callable[..., Awaitable[object]],
    devices: list[DeviceHandle],
    options: str | None,
    callback: Callback,
    headers: dict[str, bytes] | None = None,
) -> None:
    chosen = _chosen(devices)
    if notify := _notifier(handle, callback):
        start(options or "", headers=headers, devices=chosen, notify=notify)
    else:
        block_on(finish(options or "", headers=headers, devices=chosen))


@implements("clBuildProgram")
def build(
    handle: ProgramHandle, devices: list[DeviceHandle], options: str | None, callback: Callback
) -> None:
    program = handle.program
    _compile_or_build(handle, program.start_build, program.build, devices, options, callback)


@implements("clCompileProgram")
def compile_program(
    handle: ProgramHandle,
    devices: list[DeviceHandle],
    options: str | None,
    headers: list[ProgramHandle],
    names: int,
    callback: Callback,
) -> None:
    if bool(headers) != bool(names):
        raise invalid("there must be header names exactly when there are headers")
    files: dict[str, bytes] = {}
    for header, name in zip(headers, load_words(names, len(headers)), strict=True):
        if header.program.source is None:
            raise Error("a header must be a program with source")
        text = os.fsdecode(load_string(required(name, "a header's name")))
        files.setdefault(text, header.program.source)
    program = handle.program
    _compile_or_build(
        handle, program.start_compile, program.compile, devices, options, callback, files
    )


@implements("clLinkProgram")
@failing_on_interrupt()
def link(
    context: ContextHandle,
    devices: list[DeviceHandle],
    options: str | None,
    inputs: list[ProgramHandle],
    callback: Callback,
) -> ProgramHandle:
    arguments = [unit.program for unit in inputs], options or ""
    runtime, chosen = context.context, _chosen(devices)
    handle = ProgramHandle(None, context, hash(tuple(unit.identity() for unit in inputs)))
    try:
        if notify := _notifier(handle, callback):
            handle.program = runtime.start_link_program(*arguments, devices=chosen, notify=notify)
        else:
            handle.program = block_on(runtime.link_program(*arguments, devices=chosen))
    except BaseException as error:
        if isinstance(error, LinkError) and error.program is not None:
            handle.program = error.program
            raise FailureWithResult(error, handle) from None
        handle.release()
        raise
    return handle


def _binaries(handle: ProgramHandle) -> list[bytes]:
    return [handle.program.build_info(device).binary for device in handle.program.devices]


_program_info = info_function(
    {
        "PROGRAM_REFERENCE_COUNT": ProgramHandle.reference_count,
        "PROGRAM_CONTEXT": lambda handle: handle.context.lend(),
        "PROGRAM_NUM_DEVICES": lambda handle: len(handle.program.devices),
        "PROGRAM_DEVICES": lambda handle: addresses_of(handle.program.devices),
        "PROGRAM_SOURCE": lambda handle: handle.program.source or b"",
        "PROGRAM_BINARY_SIZES": lambda handle: [len(binary) for binary in _binaries(handle)],
        "PROGRAM_NUM_KERNELS": lambda handle: len(handle.program.kernel_names),
        "PROGRAM_KERNEL_NAMES": lambda handle: ";".join(handle.program.kernel_names),
        "PROGRAM_IL": lambda handle: None,
        "PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT": lambda handle: False,
        "PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT": lambda handle: False,
    }
)


@implements("clGetProgramInfo")
def program_info(handle: ProgramHandle, query: int) -> bytes | list[bytes]:
    return _binaries(handle) if query == _BINARIES else _program_info(handle, query)


_build_info = info_function(
    {
        "PROGRAM_BUILD_STATUS": lambda info: info.status,
        "PROGRAM_BUILD_OPTIONS": lambda info: info.options,
        "PROGRAM_BUILD_LOG": lambda info: info.log,
        "PROGRAM_BINARY_TYPE": lambda info: info.binary_type,
        "PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE": program_variable_bytes,
    }
)


@implements("clGetProgramBuildInfo")
def build_info(handle: ProgramHandle, device: DeviceHandle, query: int) -> bytes:
    return _build_info(handle.program.build_info(device.device), query)
