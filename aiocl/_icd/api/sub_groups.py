"""The queries about a kernel's sub-groups."""

import math

from aiocl._core.blocks import load_words
from aiocl._host import Kernel
from aiocl._icd.dispatch import deliver_answer, implements
from aiocl._icd.memory import required
from aiocl._icd.objects import DeviceHandle, KernelHandle
from aiocl._model import Device, invalid
from aiocl._model.capi import QUERIES

_WORD = 8
_NAMES = {
    query.code: name
    for name, query in QUERIES.items()
    if name.startswith("KERNEL_") and "SUB_GROUP" in name
}


@implements("clGetKernelSubGroupInfo", "clGetKernelSubGroupInfoKHR")
def sub_group_info(
    handle: KernelHandle,
    device_handle: DeviceHandle | None,
    query: int,
    input_size: int,
    address: int,
    capacity: int,
    target: int,
    size_needed: int,
) -> None:
    """It delivers its own answer, since the room that is given decides the length of one."""
    kernel, device = handle.kernel, device_handle.device if device_handle else None
    largest = kernel.work_group_info(device).max_size
    whole = kernel.sub_group_info(kernel.required_work_group_size or largest, device)
    answer: int | list[int]
    match name := _NAMES.get(query, ""):
        case "KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE":
            answer = kernel.sub_group_info(_input(address, input_size, 3), device).max_size
        case "KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE":
            answer = kernel.sub_group_info(_input(address, input_size, 3), device).per_work_group
        case "KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT":
            (count,) = _input(address, input_size, 1)
            dimensions = min(max(capacity // _WORD, 1), 3) if target or capacity else 3
            answer = _local_size(kernel, device, count * whole.max_size, dimensions)
        case "KERNEL_MAX_NUM_SUB_GROUPS":
            answer = whole.per_work_group
        case "KERNEL_COMPILE_NUM_SUB_GROUPS":
            answer = 0  # Only SPIR-V can require a number.
        case _:
            raise invalid(f"{query:#x} is not a query about sub-groups")
    deliver_answer(QUERIES[name].encode(answer), capacity, target, size_needed)


def _input(address: int, size: int, most: int) -> list[int]:
    if size % _WORD or not 0 < size <= most * _WORD:
        expected = "one size_t" if most == 1 else f"1 to {most} of size_t"
        raise invalid(f"the input must be {expected}, not {size} bytes")
    return list(load_words(required(address, "the input"), size // _WORD))


def _local_size(kernel: Kernel, device: Device | None, items: int, dimensions: int) -> list[int]:
    """A work-group of so many work-items that the kernel can be launched with, or else zeros."""
    device = device or kernel.program.devices[0]
    most = min(kernel.work_group_info(device).max_size, device.max_work_item_sizes[0])
    group = list(kernel.required_work_group_size or (items if items <= most else 0, 1, 1))
    fits = items > 0 and math.prod(group[:dimensions]) == math.prod(group) == items
    return group[:dimensions] if fits else [0] * dimensions
