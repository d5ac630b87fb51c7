"""What the C API needs of the host objects beyond their public methods.

It has addresses where Python has arrays, and a few rules that only a C program can break.
"""

import ctypes
import struct
import weakref
from collections.abc import Sequence

from aiocl._compiler import Source
from aiocl._host.arguments import NULL, Refusal
from aiocl._host.context import Context
from aiocl._host.event import Event
from aiocl._host.image_rules import devices_with_images, image_storage, storage_over
from aiocl._host.images import Image
from aiocl._host.kernel import Kernel
from aiocl._host.mapping import MappedMemory
from aiocl._host.memory import ACCESS, HOST_ACCESS, HOST_POINTER, Buffer, MemoryObject, new_storage
from aiocl._host.program import BuildInfo, Program
from aiocl._host.queue import Queue
from aiocl._host.submitter import Events
from aiocl._host.svm import check_support, live_svm_place, mark_freed, svm_place, whole_allocation
from aiocl._host.transfers import usable_storage
from aiocl._model import (
    Allocation,
    Error,
    ErrorCode,
    ImageLayout,
    KernelSignature,
    MapFlags,
    MappedRange,
    invalid,
    known_flags,
)

POINTER_SIZE = 8

# Memory


def create_raw_buffer(context: Context, flags: int, size: int, host: int) -> Buffer:
    """As clCreateBuffer."""
    bits = known_flags(flags, ACCESS | HOST_ACCESS | HOST_POINTER)
    return Buffer(context, new_storage(context, bits, size, host, None, None), None, (size,))


def create_raw_image(
    context: Context, flags: int, layout: ImageLayout, host: int, parent: MemoryObject | None
) -> Image:
    """As clCreateImage. `layout` has the row pitch and the slice pitch that were given."""
    devices_with_images(context)
    if parent is None:
        bits = known_flags(flags, ACCESS | HOST_ACCESS | HOST_POINTER)
        return Image(context, image_storage(context, layout, bits, host, None, None))
    if parent.context is not context:
        raise Error(f"{parent._allocation} is of another context", ErrorCode.INVALID_CONTEXT)
    if host:
        raise Error("an image that shares memory takes no host_ptr", ErrorCode.INVALID_HOST_PTR)
    storage = storage_over(context, parent._storage, layout, flags, None)
    return Image(context, storage, parent=parent)


def allocation_of(memory: MemoryObject) -> Allocation:
    return memory._allocation


def mapped_address(mapped: MappedMemory) -> int:
    assert mapped._mapping is not None
    return mapped._mapping.address


def unmap_address(
    queue: Queue, buffer: MemoryObject | None, address: int, wait_for: Events
) -> Event:
    """As clEnqueueUnmapMemObject or, with no buffer, clEnqueueSVMUnmap."""
    if buffer is None:
        queue._check_svm()
    else:
        usable_storage(queue, buffer)
    open_maps = queue._mappings_of(buffer)
    if mapping := queue._scheduler.locked(open_maps.newest_at, address):
        return queue._unmap(open_maps, mapping, wait_for, None)
    if buffer is not None:
        raise invalid(f"{address:#x} is not a mapped pointer of {buffer._allocation}")
    # No error is specified for SVM that is not mapped.
    storage, offset = live_svm_place(queue.context, address)
    return queue._unmap(
        open_maps, MappedRange(storage, offset, 0, MapFlags.READ, address), wait_for, None
    )


def free_address(context: Context, address: int) -> None:
    """As clSVMFree."""
    storage, site = whole_allocation(context, address), context._scheduler.locate()
    context._scheduler.locked(mark_freed, context, storage, site)


def is_svm_address(context: Context, address: int) -> bool:
    return context._find_svm(address) is not None


# Programs


def create_raw_program(context: Context, source: bytes) -> Program:
    """As clCreateProgramWithSource, whose source may include any file."""
    return Program(context, context.devices, Source(source))


def is_dead_handle(program: Program) -> bool:
    """Whether it stands for the invalid handle that some drivers give a failed link's callback."""
    return program._is_dead_handle


def program_variable_bytes(info: BuildInfo) -> int:
    return info._artifact.global_bytes if info._artifact else 0


# Kernels


def signature_of(kernel: Kernel) -> KernelSignature:
    return kernel._signature


def check_argument_index(kernel: Kernel, index: int) -> int:
    return kernel._check_index(index)


def argument_error(kernel: Kernel, index: int, reason: str, code: int) -> Error:
    """An error that names the parameter, and then gives `reason`."""
    return kernel._refusal(index, Refusal(reason, code))


def set_svm_argument(kernel: Kernel, index: int, address: int) -> None:
    """As clSetKernelArgSVMPointer. Any address will do, until the kernel uses it."""
    check_support(kernel.context)
    if kernel._signature.parameters[kernel._check_index(index)].kind != "pointer":
        raise kernel._refusal(index, Refusal("is not a global or constant pointer"))
    kernel._set(index, svm_place(kernel.context, address) or NULL._replace(offset=address))


def set_svm_pointer_list(kernel: Kernel, size: int, address: int) -> None:
    """As clSetKernelExecInfo with CL_KERNEL_EXEC_INFO_SVM_PTRS."""
    check_support(kernel.context)
    if size % POINTER_SIZE or (size and not address):
        raise invalid(f"{size} bytes at {address:#x} are not a list of pointers")
    if size:
        data = ctypes.string_at(address, size)
        pointers = [pointer for (pointer,) in struct.iter_unpack("=Q", data) if pointer]
        kernel._reachable = kernel._allocations_of(pointers)
    elif not address:
        kernel.set_svm_pointers([])
    elif kernel.context.semantics.svm_pointers_accept_empty_pointer:
        kernel._reachable = ()
    else:
        raise invalid("an empty set of SVM pointers is size 0 with NULL")


def suggested_local_size(
    queue: Queue, kernel: Kernel, global_size: Sequence[int], offset: Sequence[int] | None
) -> tuple[int, ...]:
    """As clGetKernelSuggestedLocalWorkSize: the work-group of a launch that gives no local size."""
    if kernel.context is not queue.context:
        raise Error(f"{kernel!r} is of another context", ErrorCode.INVALID_CONTEXT)
    if not all(global_size):
        raise Error(f"global_size {tuple(global_size)} has a 0", ErrorCode.INVALID_GLOBAL_WORK_SIZE)
    launch = kernel._launch(queue.device, global_size, None, offset, None)
    group = launch.local_size or launch.artifact.default_group(kernel.name, launch.global_size)
    assert group is not None  # The C API offers only interpreters.
    return group


def unset_arguments(kernel: Kernel, buffer: MemoryObject) -> None:
    """Clear the arguments that are `buffer`, so that the kernel does not keep it alive."""
    for index, argument in enumerate(kernel._arguments):
        if argument is buffer._start:
            kernel._arguments[index] = None


def release_kernel(kernel: Kernel) -> None:
    """Let its program be built again, even if something still refers to the kernel."""
    kernel.program._kernels.discard(weakref.ref(kernel))
