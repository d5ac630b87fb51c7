"""Kernels, their arguments, and the commands that run code."""

import ctypes

from aiocl._core.blocks import load_word, load_words
from aiocl._devices import data_at
from aiocl._host import (
    Event,
    Local,
    argument_error,
    check_argument_index,
    set_svm_argument,
    set_svm_pointer_list,
    storage_of,
    suggested_local_size,
)
from aiocl._icd.api.events import TASKS
from aiocl._icd.dispatch import Waits, implements, info_function
from aiocl._icd.memory import load_bytes, required, store_optional_int32, store_words
from aiocl._icd.objects import (
    DeviceHandle,
    KernelHandle,
    MemHandle,
    ProgramHandle,
    QueueHandle,
    SamplerHandle,
)
from aiocl._icd.process import PROCESS
from aiocl._model import Error, ErrorCode, Place, invalid
from aiocl._model.capi import QUERIES, callback_type

_SVM_POINTERS, _SVM_FINE_GRAIN_SYSTEM = 0x11B6, 0x11B7


@implements("clCreateKernel")
def create_kernel(program: ProgramHandle, name: str | None) -> KernelHandle:
    if name is None:
        raise invalid("the kernel's name is NULL")
    return KernelHandle(program.program.create_kernel(name), program)


@implements("clCreateKernelsInProgram")
def create_kernels(program: ProgramHandle, capacity: int, target: int, count: int) -> None:
    kernels = []
    for name in program.program.kernel_names:
        try:
            kernels.append(program.program.create_kernel(name))
        except Error as error:
            if error.code != ErrorCode.INVALID_KERNEL_DEFINITION:
                raise
    if target:
        if capacity < len(kernels):
            raise invalid(f"there is room for {capacity} of the {len(kernels)} kernels")
        store_words(target, [KernelHandle(kernel, program).address for kernel in kernels])
    store_optional_int32(count, len(kernels))


@implements("clCloneKernel")
def clone(handle: KernelHandle) -> KernelHandle:
    twin = KernelHandle(handle.kernel.clone(), handle.program)
    twin.buffers.update(handle.buffers)
    return twin


@implements("clSetKernelArg")
def set_argument(handle: KernelHandle, index: int, size: int, address: int) -> None:
    kernel = handle.kernel
    if index >= len(shapes := handle.shapes):
        check_argument_index(kernel, index)
    kind, own_size = shapes[index]
    value: object
    mem = 0
    if kind == "local":
        if address:
            raise argument_error(kernel, index, "takes only a size", ErrorCode.INVALID_ARG_VALUE)
        value = Local(size)
    elif size != own_size and (address or kind != "pointer"):
        reason = f"takes {own_size} bytes, not {size}"
        raise argument_error(kernel, index, reason, ErrorCode.INVALID_ARG_SIZE)
    elif kind == "pointer":
        mem = address and load_word(address)
        value = MemHandle.given_to("clSetKernelArg", mem).memory if mem else None
    elif not address:
        is_sampler = kind == "sampler"  # The Khronos suite expects this code for it.
        code = ErrorCode.INVALID_SAMPLER if is_sampler else ErrorCode.INVALID_ARG_VALUE
        raise argument_error(kernel, index, "takes a value, not NULL", code)
    elif kind == "image":
        value = MemHandle.given_to("clSetKernelArg", mem := load_word(address)).memory
    elif kind == "sampler":
        value = SamplerHandle.given_to("clSetKernelArg", load_word(address)).sampler
    else:
        value = load_bytes(address, size)
    kernel.set_arg(index, value)
    if mem or kind == "pointer":
        handle.buffers[index] = mem


@implements("clSetKernelArgSVMPointer")
def set_svm_pointer(handle: KernelHandle, index: int, address: int) -> None:
    set_svm_argument(handle.kernel, index, address)
    handle.buffers.pop(index, None)


@implements("clSetKernelExecInfo")
def set_exec_info(handle: KernelHandle, name: int, size: int, address: int) -> None:
    if name == _SVM_POINTERS:
        set_svm_pointer_list(handle.kernel, size, address)
    elif name != _SVM_FINE_GRAIN_SYSTEM:
        raise invalid(f"{name:#x} is not a kind of execution information")
    elif size != 4 or not address:
        raise invalid("CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM takes one cl_bool")
    elif any(load_bytes(address, size)):
        raise Error("no device has fine-grained system SVM")


def _check_dimensions(dimensions: int) -> None:
    """This must come before arrays of that length are read."""
    if not 1 <= dimensions <= 3:
        raise Error(f"work_dim must be 1 to 3, not {dimensions}", ErrorCode.INVALID_WORK_DIMENSION)


@implements("clGetKernelSuggestedLocalWorkSize")
def suggest_local_size(
    queue: QueueHandle,
    handle: KernelHandle,
    dimensions: int,
    offset: int,
    global_size: int,
    target: int,
) -> None:
    _check_dimensions(dimensions)
    if not global_size:
        raise Error("global_work_size is NULL", ErrorCode.INVALID_GLOBAL_WORK_SIZE)
    group = suggested_local_size(
        queue.queue,
        handle.kernel,
        load_words(global_size, dimensions),
        load_words(offset, dimensions) if offset else None,
    )
    store_words(required(target, "suggested_local_work_size"), group)


@implements("clEnqueueNDRangeKernel")
def enqueue_kernel(
    queue: QueueHandle,
    handle: KernelHandle,
    dimensions: int,
    offset: int,
    global_size: int,
    local_size: int,
    waits: Waits,
) -> Event:
    _check_dimensions(dimensions)
    event = queue.queue.enqueue_kernel(
        handle.kernel,
        load_words(global_size, dimensions) if global_size else (0,) * dimensions,
        load_words(local_size, dimensions) if local_size else None,
        offset=load_words(offset, dimensions) if offset else None,
        wait_for=waits,
    )
    _note_launch("clEnqueueNDRangeKernel", handle)
    return event


@implements("clEnqueueTask")
def enqueue_task(queue: QueueHandle, handle: KernelHandle, waits: Waits) -> Event:
    event = queue.queue.enqueue_kernel(handle.kernel, (1,), (1,), wait_for=waits)
    TASKS[event] = None
    _note_launch("clEnqueueTask", handle)
    return event


def _note_launch(function: str, handle: KernelHandle) -> None:
    if not PROCESS.handle_tools:
        return
    for tool in PROCESS.handle_tools:
        tool.kernel_enqueued(handle.kernel.name)
    # The runtime itself knows of a released argument, unless a sub-buffer keeps its handle valid.
    for address in list(handle.buffers.values()):
        if (mem := MemHandle.live.get(address)) is not None and not mem.references:
            mem.note_use_after_release(function)


@implements("clEnqueueNativeKernel")
def enqueue_native(
    queue: QueueHandle,
    function: int,
    arguments: int,
    size: int,
    mems: list[MemHandle],
    locations: int,
    waits: Waits,
) -> Event:
    call = callback_type("native_kernel")(required(function, "the function"))
    if bool(arguments) != bool(size) or bool(mems) != bool(locations):
        raise invalid("the arguments and the locations must be NULL exactly when they are empty")
    copy = ctypes.create_string_buffer(load_bytes(arguments, size), size)
    storages = [storage_of(queue.queue, mem.buffer) for mem in mems]
    for storage, location in zip(storages, load_words(locations, len(mems)), strict=True):
        if not 0 <= location - arguments <= size - 8:
            raise invalid("a buffer's location is outside the arguments")
        store_words(ctypes.addressof(copy) + location - arguments, [data_at(Place(storage, 0))])

    def native_kernel(kept_alive: object) -> None:
        call(copy if size else None)

    return queue.queue.enqueue_function(native_kernel, storages, wait_for=waits)


implements("clGetKernelInfo")(
    info_function(
        {
            "KERNEL_REFERENCE_COUNT": KernelHandle.reference_count,
            "KERNEL_FUNCTION_NAME": lambda handle: handle.kernel.name,
            "KERNEL_NUM_ARGS": lambda handle: len(handle.parameters),
            "KERNEL_CONTEXT": lambda handle: handle.program.context.lend(),
            "KERNEL_PROGRAM": lambda handle: handle.program.lend(),
            "KERNEL_ATTRIBUTES": lambda handle: handle.kernel.attributes,
        }
    )
)

_parameter_info = info_function(
    {
        "KERNEL_ARG_ADDRESS_QUALIFIER": lambda parameter: parameter.address_space,
        "KERNEL_ARG_ACCESS_QUALIFIER": lambda parameter: parameter.access,
        "KERNEL_ARG_TYPE_NAME": lambda parameter: parameter.type_name,
        "KERNEL_ARG_TYPE_QUALIFIER": lambda parameter: parameter.qualifiers,
        "KERNEL_ARG_NAME": lambda parameter: parameter.name,
    }
)


@implements("clGetKernelArgInfo")
def parameter_info(handle: KernelHandle, index: int, query: int) -> bytes:
    return _parameter_info(
        handle.kernel.parameters[check_argument_index(handle.kernel, index)], query
    )


_group_info = info_function(
    {
        "KERNEL_WORK_GROUP_SIZE": lambda info: info.max_size,
        "KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE": lambda info: info.preferred_multiple,
        "KERNEL_LOCAL_MEM_SIZE": lambda info: info.local_mem_size,
        "KERNEL_PRIVATE_MEM_SIZE": lambda info: info.private_mem_size,
    }
)


@implements("clGetKernelWorkGroupInfo")
def work_group_info(handle: KernelHandle, device: DeviceHandle | None, query: int) -> bytes:
    info = handle.kernel.work_group_info(device.device if device else None)
    required_size = QUERIES["KERNEL_COMPILE_WORK_GROUP_SIZE"]
    if query == required_size.code:
        return required_size.encode(handle.kernel.required_work_group_size or (0, 0, 0))
    return _group_info(info, query)
