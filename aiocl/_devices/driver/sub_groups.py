"""Asks a driver about sub-groups."""

import ctypes
from collections.abc import Callable, Sequence

from aiocl._devices.driver.api import check, loader, query, words
from aiocl._devices.driver.info import api_version
from aiocl._model import SubGroupInfo
from aiocl._model.capi import QUERIES

_QUERIES = ("KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE", "KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE")
_WORD = ctypes.c_size_t
_KHR_FUNCTION = ctypes.CFUNCTYPE(
    ctypes.c_int32, _WORD, _WORD, ctypes.c_uint32, *(_WORD, ctypes.c_void_p) * 2, ctypes.c_void_p
)


def _info_function(device: int) -> Callable[..., int] | None:
    """The device's form of `clGetKernelSubGroupInfo`, or None if it has no sub-groups."""
    cl = loader()
    if api_version(device) >= (2, 1):
        has_any = query(cl.clGetDeviceInfo, "DEVICE_MAX_NUM_SUB_GROUPS", device, default=0)
        return cl.clGetKernelSubGroupInfo if has_any else None
    if "cl_khr_subgroups" not in query(cl.clGetDeviceInfo, "DEVICE_EXTENSIONS", device).split():
        return None
    platform = query(cl.clGetDeviceInfo, "DEVICE_PLATFORM", device)
    address = cl.clGetExtensionFunctionAddressForPlatform(platform, b"clGetKernelSubGroupInfoKHR")
    return _KHR_FUNCTION(address) if address else None


def nominal_sub_group_size(device: int) -> int:
    """The size at which the largest work-group has the most sub-groups allowed, or 0 for none.

    OpenCL has no query for a device's size, since each kernel may have its own.
    """
    if api_version(device) < (1, 2) or _info_function(device) is None:
        return 0
    ask = loader().clGetDeviceInfo
    most = query(ask, "DEVICE_MAX_NUM_SUB_GROUPS", device, default=0) or 1
    return int(-(-query(ask, "DEVICE_MAX_WORK_GROUP_SIZE", device) // most))


def sub_groups_of(kernel: int, device: int, local_size: Sequence[int]) -> SubGroupInfo | None:
    """None if the device has no sub-groups."""
    if (function := _info_function(device)) is None:
        return None
    sizes, answer, answers = words(local_size), words([0]), []
    for name in _QUERIES:
        given = kernel, device, QUERIES[name].code, ctypes.sizeof(sizes), sizes
        check(function(*given, ctypes.sizeof(answer), answer, None), f"answer CL_{name}")
        answers.append(answer[0])
    return SubGroupInfo(*answers)
