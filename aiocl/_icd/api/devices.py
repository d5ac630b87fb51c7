"""The platform and its devices."""

import contextlib
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from aiocl._core.blocks import load_word
from aiocl._icd.dispatch import implements, info_function
from aiocl._icd.handles import ADDRESSES
from aiocl._icd.identity import PLATFORM, extension_answers
from aiocl._icd.memory import required, store_words
from aiocl._icd.objects import DeviceHandle, PlatformHandle
from aiocl._model import (
    EXTENSIONS,
    IMAGE_LIMITS,
    IMAGES,
    Device,
    DeviceType,
    Error,
    ErrorCode,
    release,
    reported_parameter_size,
    target_of,
)
from aiocl._model.capi import FUNCTIONS, pack_version
from aiocl._run import HOST_PROCESS

ALL_TYPES = 0xFFFFFFFF
OUT_OF_ORDER, PROFILING = 1, 2
_VECTOR_TYPES = ("CHAR", "SHORT", "INT", "LONG", "FLOAT")
_UUID_NAMESPACE = "6f1d3c52-8b0e-4a57-9d24-c3a7e5b1f908"
# Each extension function has the parameters of an entry of the dispatch table, which serves for it.
_EXTENSION_FUNCTIONS = {
    "clIcdGetPlatformIDsKHR": "clGetPlatformIDs",
    "clGetKernelSuggestedLocalWorkSizeKHR": "clGetKernelSuggestedLocalWorkSize",
    "clGetKernelSubGroupInfoKHR": "clGetKernelSubGroupInfoKHR",
}

# Denormals, infinities and NaN, rounding to nearest, and a fused multiply-add.
_FLOATS = 1 | 2 | 4 | 32
_DIRECTED_ROUNDING = 8 | 16
_CORRECT_DIVIDE_AND_SQRT = 128

_RELAXED, _ACQ_REL, _SEQ_CST, _WORK_ITEM, _WORK_GROUP, _DEVICE, _ALL_DEVICES = (
    1 << bit for bit in range(7)
)
_ATOMIC_FEATURES = {
    "__opencl_c_atomic_order_acq_rel": _ACQ_REL,
    "__opencl_c_atomic_order_seq_cst": _SEQ_CST,
    "__opencl_c_atomic_scope_device": _DEVICE,
    "__opencl_c_atomic_scope_all_devices": _ALL_DEVICES,
}


def _megahertz() -> int:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("cpu MHz"):
                return round(float(line.partition(":")[2]))
    return 1000


def _preferred_multiple(device: Device) -> int:
    from aiocl._devices.interpreter import PREFERRED_MULTIPLE

    return min(PREFERRED_MULTIPLE, device.max_work_group_size)


def _driver_version(device: Device) -> str:
    """Programs cache binaries by this, so it changes with whatever changes a build's outcome."""
    defaults = HOST_PROCESS.defaults
    settings = target_of(device, defaults.semantics), defaults.scrutiny, defaults.names_variables
    if settings == (target_of(Device()), None, False):
        return release()
    return f"{release()}+compiler.{zlib.crc32(repr(settings).encode()):08x}"


def _uuid_of(name: str) -> bytes:
    import uuid  # It is slow to load, and few programs ask.

    return uuid.uuid5(uuid.UUID(_UUID_NAMESPACE), name).bytes


def _device_uuid(handle: DeviceHandle) -> bytes:
    """It must be the same in every process and release, yet tell a platform's devices apart."""
    device = handle.device
    place = list(handle.platform.devices).index(device)
    return _uuid_of(f"device {place} {device.type:d} {device.name}")


def _driver_uuid(device: Device) -> bytes:
    return _uuid_of(f"driver {_driver_version(device)}")


def _atomics(device: Device) -> int:
    optional = (bit for name, bit in _ATOMIC_FEATURES.items() if name in device.opencl_c_features)
    return _RELAXED | _WORK_GROUP | sum(optional)


def _has(feature: str) -> Callable[[Device], bool]:
    return lambda device: f"__opencl_c_{feature}" in device.opencl_c_features


def _has_halves(device: Device) -> bool:
    return "cl_khr_fp16" in device.extensions


def _global_variable_size(device: Device) -> int:
    return (64 << 20) * _has("program_scope_global_variables")(device)


def _constant(value: object) -> Callable[[Any], object]:
    return lambda _: value


def _of_device(get: Callable[[Device], object]) -> Callable[[DeviceHandle], object]:
    return lambda handle: get(handle.device)


def _image_limit(field: str, axis: int | None = None) -> Callable[[Device], int]:
    """Each is 0 on a device that lacks what it limits."""

    def get(device: Device) -> int:
        listed = (*device.opencl_c_features, *device.extensions)
        value: int = getattr(device, field) if axis is None else getattr(device, field)[axis]
        return value if _LIMITED.get(field, IMAGES) in listed else 0

    return get


_LIMITED = {
    "image_pitch_alignment": "cl_khr_image2d_from_buffer",
    "image_base_address_alignment": "cl_khr_image2d_from_buffer",
    "max_read_write_image_args": "__opencl_c_read_write_images",
}
_AXES = ("WIDTH", "HEIGHT", "DEPTH")
_ABSENT = """PIPE_SUPPORT MAX_PIPE_ARGS PIPE_MAX_ACTIVE_RESERVATIONS PIPE_MAX_PACKET_SIZE
    DEVICE_ENQUEUE_CAPABILITIES QUEUE_ON_DEVICE_PROPERTIES QUEUE_ON_DEVICE_PREFERRED_SIZE
    QUEUE_ON_DEVICE_MAX_SIZE MAX_ON_DEVICE_QUEUES MAX_ON_DEVICE_EVENTS
    PARENT_DEVICE PARTITION_MAX_SUB_DEVICES
    PARTITION_AFFINITY_DOMAIN ERROR_CORRECTION_SUPPORT LUID_VALID_KHR NODE_MASK_KHR"""

_FIXED: dict[str, object] = {
    **dict.fromkeys(_ABSENT.split(), 0),
    # The interpreter vectorises across work-items, so vector types gain nothing.
    **{f"{kind}_VECTOR_WIDTH_{t}": 1 for kind in ("PREFERRED", "NATIVE") for t in _VECTOR_TYPES},
    **{f"PREFERRED_{kind}_ATOMIC_ALIGNMENT": 0 for kind in ("PLATFORM", "GLOBAL", "LOCAL")},
    **{name: PLATFORM[f"PLATFORM_{name}"] for name in ("PROFILE", "VERSION", "NUMERIC_VERSION")},
    "VENDOR_ID": 0,
    "LUID_KHR": bytes(8),  # Only Windows has these.
    "LATEST_CONFORMANCE_VERSION_PASSED": "v0000-01-01-00",
    "AVAILABLE": True,
    "COMPILER_AVAILABLE": True,
    "LINKER_AVAILABLE": True,
    "ADDRESS_BITS": 64,
    "ENDIAN_LITTLE": True,
    "HOST_UNIFIED_MEMORY": True,
    "MIN_DATA_TYPE_ALIGN_SIZE": 128,
    "SINGLE_FP_CONFIG": _FLOATS | _CORRECT_DIVIDE_AND_SQRT,
    "GLOBAL_MEM_CACHE_TYPE": 2,  # read and write
    "GLOBAL_MEM_CACHELINE_SIZE": 64,
    "GLOBAL_MEM_CACHE_SIZE": 1 << 20,
    "LOCAL_MEM_TYPE": 2,  # in global memory
    "PROFILING_TIMER_RESOLUTION": 1,
    "EXECUTION_CAPABILITIES": 1 | 2,  # OpenCL C and native kernels
    "PRINTF_BUFFER_SIZE": 1 << 20,
    "PREFERRED_INTEROP_USER_SYNC": True,
    "REFERENCE_COUNT": 1,
    "PARTITION_PROPERTIES": [0],
    "PARTITION_TYPE": [],
    "BUILT_IN_KERNELS": "",
    "BUILT_IN_KERNELS_WITH_VERSION": [],
    "IL_VERSION": "",
    "ILS_WITH_VERSION": [],
    "INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT": [0] * 6,
    "INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED": [0] * 6,
}

_VARYING: dict[str, Callable[[Device], object]] = {
    "TYPE": lambda d: d.type,
    "NAME": lambda d: d.name,
    "VENDOR": lambda d: d.vendor,
    "MAX_COMPUTE_UNITS": lambda d: d.compute_units,
    "MAX_CLOCK_FREQUENCY": lambda d: _megahertz(),
    "MAX_WORK_ITEM_DIMENSIONS": lambda d: len(d.max_work_item_sizes),
    "MAX_WORK_ITEM_SIZES": lambda d: d.max_work_item_sizes,
    "MAX_WORK_GROUP_SIZE": lambda d: d.max_work_group_size,
    "PREFERRED_WORK_GROUP_SIZE_MULTIPLE": _preferred_multiple,
    "NON_UNIFORM_WORK_GROUP_SUPPORT": lambda d: d.non_uniform_work_groups,
    "MAX_NUM_SUB_GROUPS": lambda d: (
        d.sub_group_size and -(-d.max_work_group_size // d.sub_group_size)
    ),
    "SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS": lambda d: "cl_khr_subgroups" in d.extensions,
    "GLOBAL_MEM_SIZE": lambda d: d.global_mem_size,
    "MAX_MEM_ALLOC_SIZE": lambda d: d.max_mem_alloc_size,
    "MAX_CONSTANT_BUFFER_SIZE": lambda d: d.max_constant_buffer_size,
    "MAX_CONSTANT_ARGS": lambda d: d.max_constant_args,
    "MAX_PARAMETER_SIZE": reported_parameter_size,
    "LOCAL_MEM_SIZE": lambda d: d.local_mem_size,
    "MEM_BASE_ADDR_ALIGN": lambda d: 8 * d.buffer_alignment,
    "IMAGE_SUPPORT": lambda d: d.image_support,
    **{f"IMAGE2D_MAX_{_AXES[axis]}": _image_limit("image2d_max_size", axis) for axis in range(2)},
    **{f"IMAGE3D_MAX_{_AXES[axis]}": _image_limit("image3d_max_size", axis) for axis in range(3)},
    **{field.upper(): _image_limit(field) for field in IMAGE_LIMITS},
    "SVM_CAPABILITIES": lambda d: d.svm_capabilities,
    "EXTENSIONS": lambda d: " ".join(d.extensions),
    "EXTENSIONS_WITH_VERSION": lambda d: [(e.name, e.version) for e in target_of(d).extensions],
    "OPENCL_C_VERSION": lambda d: f"{d.opencl_c_version} aiocl",
    "OPENCL_C_NUMERIC_VERSION_KHR": lambda d: pack_version(*target_of(d).default_version.number),
    "OPENCL_C_ALL_VERSIONS": lambda d: [("OpenCL C", version) for version in d.opencl_c_versions],
    "OPENCL_C_FEATURES": lambda d: [(name, (3, 0)) for name in d.opencl_c_features],
    "HALF_FP_CONFIG": lambda d: _FLOATS * _has_halves(d),
    "PREFERRED_VECTOR_WIDTH_HALF": _has_halves,
    "NATIVE_VECTOR_WIDTH_HALF": _has_halves,
    "DOUBLE_FP_CONFIG": lambda d: (_FLOATS | _DIRECTED_ROUNDING) * _has("fp64")(d),
    "PREFERRED_VECTOR_WIDTH_DOUBLE": _has("fp64"),
    "NATIVE_VECTOR_WIDTH_DOUBLE": _has("fp64"),
    "GENERIC_ADDRESS_SPACE_SUPPORT": _has("generic_address_space"),
    "WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT": _has("work_group_collective_functions"),
    "MAX_GLOBAL_VARIABLE_SIZE": _global_variable_size,
    "GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE": _global_variable_size,
    "ATOMIC_MEMORY_CAPABILITIES": _atomics,
    "ATOMIC_FENCE_CAPABILITIES": lambda d: _atomics(d) | _ACQ_REL | _WORK_ITEM,
    "INTEGER_DOT_PRODUCT_CAPABILITIES": lambda d: (
        _has("integer_dot_product_input_4x8bit_packed")(d)
        | _has("integer_dot_product_input_4x8bit")(d) << 1
    ),
}

implements("clGetDeviceInfo")(
    info_function(
        {
            **{f"DEVICE_{name}": _constant(value) for name, value in _FIXED.items()},
            **{f"DEVICE_{name}": _of_device(get) for name, get in _VARYING.items()},
            "DRIVER_VERSION": _of_device(_driver_version),
            "DRIVER_UUID_KHR": _of_device(_driver_uuid),
            "DEVICE_UUID_KHR": _device_uuid,
            "DEVICE_PLATFORM": lambda handle: handle.platform.address,
            "DEVICE_QUEUE_ON_HOST_PROPERTIES": lambda handle: (
                PROFILING | OUT_OF_ORDER * handle.platform.out_of_order
            ),
        }
    )
)

_ANSWERS = PLATFORM | extension_answers([(row.name, row.version) for row in EXTENSIONS])
implements("clGetPlatformInfo")(
    info_function({name: _constant(value) for name, value in _ANSWERS.items()})
)


@implements("clGetPlatformIDs")
def platforms() -> list[PlatformHandle]:
    return [PlatformHandle.only()]


@implements("clGetDeviceIDs")
def devices_of_type(platform: PlatformHandle | None, wanted: int) -> list[DeviceHandle]:
    # A program that keeps CL_DEVICE_TYPE_ALL in an `int` passes it with the upper bits set too.
    if wanted & ALL_TYPES != ALL_TYPES and not 0 < wanted < 2 * DeviceType.CUSTOM:
        raise Error(f"{wanted:#x} is not a device type", ErrorCode.INVALID_DEVICE_TYPE)
    handles = list(PlatformHandle.only().devices.values())
    found = [handle for handle in handles if handle.device.type & wanted]
    if not found and not wanted & DeviceType.DEFAULT:
        raise Error(
            f"there is no {DeviceType(wanted).name} device; `aiocl run --device-type` offers one",
            ErrorCode.DEVICE_NOT_FOUND,
        )
    return found or handles[:1]


@implements("clGetHostTimer", "clGetDeviceAndHostTimer")
def read_clocks(device: DeviceHandle, *targets: int) -> None:
    now = time.monotonic_ns()
    for target in [required(target, "a timestamp's address") for target in targets]:
        store_words(target, [now])


@implements("clUnloadCompiler", "clUnloadPlatformCompiler")
def unload_compiler(*platform: PlatformHandle) -> None:
    """There is nothing to unload, as the compiler runs in a process that ends with each build."""


@implements("clGetExtensionFunctionAddress", "clGetExtensionFunctionAddressForPlatform")
def extension_function(*arguments: object) -> int:
    entry = _EXTENSION_FUNCTIONS.get(str(arguments[-1]))
    if entry is None:
        return 0
    return load_word(ADDRESSES.dispatch_table + 8 * list(FUNCTIONS).index(entry))
