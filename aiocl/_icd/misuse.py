"""Tells the refusals that can only be a program's mistake from those that it may have expected.

Programs probe a driver. They ask for features, properties, kernels and sizes, and take a refusal
for an answer. A failure also leads to others, as when the NULL that it left is passed on. So a
refusal is a mistake only if this file lists it, and no earlier refusal explains it.
"""

import math
from collections.abc import Sequence

from aiocl._core.blocks import load_words
from aiocl._icd.call_site import calling_module
from aiocl._icd.consequences import follows, remember
from aiocl._icd.handles import BadHandle
from aiocl._icd.objects import EventHandle, KernelHandle, ProgramHandle, QueueHandle
from aiocl._model import BuildStatus, CommandError, Error, ErrorCode, MemFlags, Status
from aiocl._model.capi import Function
from aiocl._run import Misuse
from aiocl._scheduler import InheritedContextError

# These calls take handles and ranges, and nothing that a device may or may not offer.
_PLAIN_CALLS = (
    *("clEnqueue", "clSetKernelArg", "clSetEventCallback", "clSetUserEventStatus"),
    *("clSetMemObjectDestructorCallback", "clSetContextDestructorCallback"),
    *("clCreateSubBuffer", "clSVMFree", "clWaitForEvents"),
)
_MISTAKES = {
    *(ErrorCode.INVALID_ARG_INDEX, ErrorCode.INVALID_ARG_SIZE, ErrorCode.INVALID_ARG_VALUE),
    *(ErrorCode.INVALID_KERNEL_ARGS, ErrorCode.INVALID_WORK_DIMENSION),
    *(ErrorCode.INVALID_GLOBAL_OFFSET, ErrorCode.INVALID_EVENT_WAIT_LIST, ErrorCode.INVALID_EVENT),
    *(ErrorCode.INVALID_CONTEXT, ErrorCode.INVALID_MEM_OBJECT, ErrorCode.MEM_COPY_OVERLAP),
    *(ErrorCode.INVALID_VALUE, ErrorCode.INVALID_SAMPLER, ErrorCode.IMAGE_FORMAT_MISMATCH),
}
_HOST_ACCESSES = ("clEnqueueRead", "clEnqueueWrite", "clEnqueueMap")
_NO_FAULT_OF_THE_CALL = (CommandError, InheritedContextError)
_LAUNCHES = ("clEnqueueNDRangeKernel", "clEnqueueTask")
_LIMITS = {
    *(ErrorCode.OUT_OF_RESOURCES, ErrorCode.MISALIGNED_SUB_BUFFER_OFFSET),
    *(ErrorCode.INVALID_WORK_GROUP_SIZE, ErrorCode.INVALID_WORK_ITEM_SIZE),
    ErrorCode.INVALID_GLOBAL_WORK_SIZE,
}
_SVM_POINTERS = 0x11B6
_EXCLUSIVE_FLAGS = (
    MemFlags.READ_WRITE | MemFlags.READ_ONLY | MemFlags.WRITE_ONLY,
    MemFlags.HOST_READ_ONLY | MemFlags.HOST_WRITE_ONLY | MemFlags.HOST_NO_ACCESS,
    MemFlags.USE_HOST_PTR | MemFlags.ALLOC_HOST_PTR,
    MemFlags.USE_HOST_PTR | MemFlags.COPY_HOST_PTR,
)


def misuse_in(function: Function, words: Sequence[int], error: Error) -> Misuse | None:
    """Call this for every refusal, in order. `words` are the call's arguments."""
    at = function.position("kernel")
    kernel: KernelHandle | None = None if at is None else KernelHandle.live.get(words[at])
    stale = error.address if isinstance(error, BadHandle) and not error.is_of_another_kind else 0
    is_mistake = _is_wrong(function, words, error) and not follows(function, words, error, kernel)
    remember(function, words, kernel)
    is_launch = function.name in _LAUNCHES and not isinstance(error, _NO_FAULT_OF_THE_CALL)
    if not (is_mistake or stale or is_launch):
        return None
    is_raised = "/pyopencl/_cl." in calling_module()
    name = kernel.kernel_name if kernel else None
    is_past_limit = is_launch and error.code in _LIMITS
    return Misuse(
        function.name, error, name, stale, is_mistake, is_raised, is_launch, is_past_limit
    )


def _is_wrong(function: Function, words: Sequence[int], error: Error) -> bool:
    name, code = function.name, error.code
    if name.startswith("clGet") or isinstance(error, _NO_FAULT_OF_THE_CALL):
        return False
    if isinstance(error, BadHandle):  # Clean-up code often releases what it never made.
        return bool(error.address) or not name.startswith(("clRelease", "clRetain"))
    if name.startswith(("clCreateBuffer", "clCreateImage")):
        flags, host = words[2 if name.endswith("Properties") else 1], words[-2]
        is_about_those = code in (ErrorCode.INVALID_VALUE, ErrorCode.INVALID_HOST_PTR)
        return is_about_those and _contradicts(flags, host)
    if name.startswith("clCreateCommandQueue"):
        return code == ErrorCode.INVALID_DEVICE
    if name.startswith("clCreateKernel") and code == ErrorCode.INVALID_PROGRAM_EXECUTABLE:
        # No build or link was even tried, or the program was only compiled.
        return ProgramHandle.at(words[0]).program.status in (BuildStatus.NONE, BuildStatus.SUCCESS)
    if name == "clSetKernelExecInfo":  # Drivers differ on an empty list, and on other settings.
        return code == ErrorCode.INVALID_VALUE and words[1] == _SVM_POINTERS and bool(words[2])
    if code == ErrorCode.INVALID_WORK_GROUP_SIZE:
        return _group_fits_device(name, words)
    if code == ErrorCode.INVALID_OPERATION and name == "clSetUserEventStatus":
        # An event that has failed may have been failed by aiocl, as after Ctrl-C.
        return EventHandle.at(words[0]).event.status == Status.COMPLETE
    if code == ErrorCode.INVALID_OPERATION:
        return name.startswith(_HOST_ACCESSES)
    return code in _MISTAKES and name.startswith(_PLAIN_CALLS)


def _contradicts(flags: int, host: int) -> bool:
    """Whether new memory's flags exclude each other, or disagree with its host pointer."""
    needs_host = flags & (MemFlags.USE_HOST_PTR | MemFlags.COPY_HOST_PTR).value
    has_clash = any((flags & group.value).bit_count() > 1 for group in _EXCLUSIVE_FLAGS)
    return has_clash or bool(needs_host) != bool(host)


def _group_fits_device(name: str, words: Sequence[int]) -> bool:
    """If it does, it was refused for its shape, and would be on any device."""
    kernel, device = KernelHandle.at(words[1]).kernel, QueueHandle.at(words[0]).queue.device
    if name == "clEnqueueTask":
        return True
    group = load_words(words[5], words[2]) if words[5] else kernel.required_work_group_size
    return math.prod(group or ()) <= kernel.work_group_info(device).max_size
