"""The `clGet*Info` queries: their numbers, and how each answer is laid out in memory."""

import os
import struct
from typing import Any, Literal, NamedTuple

_LETTERS = {"int": "i", "uint": "I", "ulong": "Q"}
_NAME_VERSION = struct.Struct("I64s")


def pack_version(major: int, minor: int = 0, patch: int = 0) -> int:
    return major << 22 | minor << 12 | patch


def unpack_version(version: int) -> tuple[int, int, int]:
    return version >> 22, version >> 12 & 0x3FF, version & 0xFFF


class Query(NamedTuple):
    """A query. Sizes, handles and bit fields are `ulong`; `versions` are (name, version) pairs."""

    code: int
    layout: Literal["int", "uint", "ulong", "uint[]", "ulong[]", "bytes", "text", "versions"]

    def encode(self, value: Any) -> bytes:
        layout = self.layout
        if layout in _LETTERS:
            return struct.pack(_LETTERS[layout], value)
        if layout == "bytes":
            return bytes(value)
        if layout == "text":
            return os.fsencode(value) + b"\0"
        if layout == "versions":
            return b"".join(
                _NAME_VERSION.pack(pack_version(*version), name.encode()) for name, version in value
            )
        return struct.pack(f"{len(value)}{_LETTERS[layout[:-2]]}", *value)

    def decode(self, data: bytes) -> Any:
        layout = self.layout
        if layout in _LETTERS:
            return struct.unpack(_LETTERS[layout], data)[0]
        if layout == "bytes":
            return data
        if layout == "text":
            return data.partition(b"\0")[0].decode(errors="replace")
        if layout == "versions":
            return [
                (name.partition(b"\0")[0].decode(), unpack_version(version))
                for version, name in _NAME_VERSION.iter_unpack(data)
            ]
        return [item for (item,) in struct.iter_unpack(_LETTERS[layout[:-2]], data)]


QUERIES = {
    "PLATFORM_PROFILE": Query(0x0900, "text"),
    "PLATFORM_VERSION": Query(0x0901, "text"),
    "PLATFORM_NAME": Query(0x0902, "text"),
    "PLATFORM_VENDOR": Query(0x0903, "text"),
    "PLATFORM_EXTENSIONS": Query(0x0904, "text"),
    "PLATFORM_HOST_TIMER_RESOLUTION": Query(0x0905, "ulong"),
    "PLATFORM_NUMERIC_VERSION": Query(0x0906, "uint"),
    "PLATFORM_EXTENSIONS_WITH_VERSION": Query(0x0907, "versions"),
    "PLATFORM_ICD_SUFFIX_KHR": Query(0x0920, "text"),
    "DEVICE_TYPE": Query(0x1000, "ulong"),
    "DEVICE_VENDOR_ID": Query(0x1001, "uint"),
    "DEVICE_MAX_COMPUTE_UNITS": Query(0x1002, "uint"),
    "DEVICE_MAX_WORK_ITEM_DIMENSIONS": Query(0x1003, "uint"),
    "DEVICE_MAX_WORK_GROUP_SIZE": Query(0x1004, "ulong"),
    "DEVICE_MAX_WORK_ITEM_SIZES": Query(0x1005, "ulong[]"),
    "DEVICE_PREFERRED_VECTOR_WIDTH_CHAR": Query(0x1006, "uint"),
    "DEVICE_PREFERRED_VECTOR_WIDTH_SHORT": Query(0x1007, "uint"),
    "DEVICE_PREFERRED_VECTOR_WIDTH_INT": Query(0x1008, "uint"),
    "DEVICE_PREFERRED_VECTOR_WIDTH_LONG": Query(0x1009, "uint"),
    "DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT": Query(0x100A, "uint"),
    "DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE": Query(0x100B, "uint"),
    "DEVICE_MAX_CLOCK_FREQUENCY": Query(0x100C, "uint"),
    "DEVICE_ADDRESS_BITS": Query(0x100D, "uint"),
    "DEVICE_MAX_READ_IMAGE_ARGS": Query(0x100E, "uint"),
    "DEVICE_MAX_WRITE_IMAGE_ARGS": Query(0x100F, "uint"),
    "DEVICE_MAX_MEM_ALLOC_SIZE": Query(0x1010, "ulong"),
    "DEVICE_IMAGE2D_MAX_WIDTH": Query(0x1011, "ulong"),
    "DEVICE_IMAGE2D_MAX_HEIGHT": Query(0x1012, "ulong"),
    "DEVICE_IMAGE3D_MAX_WIDTH": Query(0x1013, "ulong"),
    "DEVICE_IMAGE3D_MAX_HEIGHT": Query(0x1014, "ulong"),
    "DEVICE_IMAGE3D_MAX_DEPTH": Query(0x1015, "ulong"),
    "DEVICE_IMAGE_SUPPORT": Query(0x1016, "uint"),
    "DEVICE_MAX_PARAMETER_SIZE": Query(0x1017, "ulong"),
    "DEVICE_MAX_SAMPLERS": Query(0x1018, "uint"),
    "DEVICE_MEM_BASE_ADDR_ALIGN": Query(0x1019, "uint"),
    "DEVICE_MIN_DATA_TYPE_ALIGN_SIZE": Query(0x101A, "uint"),
    "DEVICE_SINGLE_FP_CONFIG": Query(0x101B, "ulong"),
    "DEVICE_GLOBAL_MEM_CACHE_TYPE": Query(0x101C, "uint"),
    "DEVICE_GLOBAL_MEM_CACHELINE_SIZE": Query(0x101D, "uint"),
    "DEVICE_GLOBAL_MEM_CACHE_SIZE": Query(0x101E, "ulong"),
    "DEVICE_GLOBAL_MEM_SIZE": Query(0x101F, "ulong"),
    "DEVICE_MAX_CONSTANT_BUFFER_SIZE": Query(0x1020, "ulong"),
    "DEVICE_MAX_CONSTANT_ARGS": Query(0x1021, "uint"),
    "DEVICE_LOCAL_MEM_TYPE": Query(0x1022, "uint"),
    "DEVICE_LOCAL_MEM_SIZE": Query(0x1023, "ulong"),
    "DEVICE_ERROR_CORRECTION_SUPPORT": Query(0x1024, "uint"),
    "DEVICE_PROFILING_TIMER_RESOLUTION": Query(0x1025, "ulong"),
    "DEVICE_ENDIAN_LITTLE": Query(0x1026, "uint"),
    "DEVICE_AVAILABLE": Query(0x1027, "uint"),
    "DEVICE_COMPILER_AVAILABLE": Query(0x1028, "uint"),
    "DEVICE_EXECUTION_CAPABILITIES": Query(0x1029, "ulong"),
    "DEVICE_QUEUE_ON_HOST_PROPERTIES": Query(0x102A, "ulong"),
    "DEVICE_NAME": Query(0x102B, "text"),
    "DEVICE_VENDOR": Query(0x102C, "text"),
    "DRIVER_VERSION": Query(0x102D, "text"),
    "DEVICE_PROFILE": Query(0x102E, "text"),
    "DEVICE_VERSION": Query(0x102F, "text"),
    "DEVICE_EXTENSIONS": Query(0x1030, "text"),
    "DEVICE_PLATFORM": Query(0x1031, "ulong"),
    "DEVICE_DOUBLE_FP_CONFIG": Query(0x1032, "ulong"),
    "DEVICE_HALF_FP_CONFIG": Query(0x1033, "ulong"),
    "DEVICE_PREFERRED_VECTOR_WIDTH_HALF": Query(0x1034, "uint"),
    "DEVICE_HOST_UNIFIED_MEMORY": Query(0x1035, "uint"),
    "DEVICE_NATIVE_VECTOR_WIDTH_CHAR": Query(0x1036, "uint"),
    "DEVICE_NATIVE_VECTOR_WIDTH_SHORT": Query(0x1037, "uint"),
    "DEVICE_NATIVE_VECTOR_WIDTH_INT": Query(0x1038, "uint"),
    "DEVICE_NATIVE_VECTOR_WIDTH_LONG": Query(0x1039, "uint"),
    "DEVICE_NATIVE_VECTOR_WIDTH_FLOAT": Query(0x103A, "uint"),
    "DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE": Query(0x103B, "uint"),
    "DEVICE_NATIVE_VECTOR_WIDTH_HALF": Query(0x103C, "uint"),
    "DEVICE_OPENCL_C_VERSION": Query(0x103D, "text"),
    "DEVICE_LINKER_AVAILABLE": Query(0x103E, "uint"),
    "DEVICE_BUILT_IN_KERNELS": Query(0x103F, "text"),
    "DEVICE_IMAGE_MAX_BUFFER_SIZE": Query(0x1040, "ulong"),
    "DEVICE_IMAGE_MAX_ARRAY_SIZE": Query(0x1041, "ulong"),
    "DEVICE_PARENT_DEVICE": Query(0x1042, "ulong"),
    "DEVICE_PARTITION_MAX_SUB_DEVICES": Query(0x1043, "uint"),
    "DEVICE_PARTITION_PROPERTIES": Query(0x1044, "ulong[]"),
    "DEVICE_PARTITION_AFFINITY_DOMAIN": Query(0x1045, "ulong"),
    "DEVICE_PARTITION_TYPE": Query(0x1046, "ulong[]"),
    "DEVICE_REFERENCE_COUNT": Query(0x1047, "uint"),
    "DEVICE_PREFERRED_INTEROP_USER_SYNC": Query(0x1048, "uint"),
    "DEVICE_PRINTF_BUFFER_SIZE": Query(0x1049, "ulong"),
    "DEVICE_IMAGE_PITCH_ALIGNMENT": Query(0x104A, "uint"),
    "DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT": Query(0x104B, "uint"),
    "DEVICE_MAX_READ_WRITE_IMAGE_ARGS": Query(0x104C, "uint"),
    "DEVICE_MAX_GLOBAL_VARIABLE_SIZE": Query(0x104D, "ulong"),
    "DEVICE_QUEUE_ON_DEVICE_PROPERTIES": Query(0x104E, "ulong"),
    "DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE": Query(0x104F, "uint"),
    "DEVICE_QUEUE_ON_DEVICE_MAX_SIZE": Query(0x1050, "uint"),
    "DEVICE_MAX_ON_DEVICE_QUEUES": Query(0x1051, "uint"),
    "DEVICE_MAX_ON_DEVICE_EVENTS": Query(0x1052, "uint"),
    "DEVICE_SVM_CAPABILITIES": Query(0x1053, "ulong"),
    "DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE": Query(0x1054, "ulong"),
    "DEVICE_MAX_PIPE_ARGS": Query(0x1055, "uint"),
    "DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS": Query(0x1056, "uint"),
    "DEVICE_PIPE_MAX_PACKET_SIZE": Query(0x1057, "uint"),
    "DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT": Query(0x1058, "uint"),
    "DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT": Query(0x1059, "uint"),
    "DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT": Query(0x105A, "uint"),
    "DEVICE_IL_VERSION": Query(0x105B, "text"),
    "DEVICE_MAX_NUM_SUB_GROUPS": Query(0x105C, "uint"),
    "DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS": Query(0x105D, "uint"),
    "DEVICE_NUMERIC_VERSION": Query(0x105E, "uint"),
    "DEVICE_OPENCL_C_NUMERIC_VERSION_KHR": Query(0x105F, "uint"),
    "DEVICE_EXTENSIONS_WITH_VERSION": Query(0x1060, "versions"),
    "DEVICE_ILS_WITH_VERSION": Query(0x1061, "versions"),
    "DEVICE_BUILT_IN_KERNELS_WITH_VERSION": Query(0x1062, "versions"),
    "DEVICE_ATOMIC_MEMORY_CAPABILITIES": Query(0x1063, "ulong"),
    "DEVICE_ATOMIC_FENCE_CAPABILITIES": Query(0x1064, "ulong"),
    "DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT": Query(0x1065, "uint"),
    "DEVICE_OPENCL_C_ALL_VERSIONS": Query(0x1066, "versions"),
    "DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE": Query(0x1067, "ulong"),
    "DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT": Query(0x1068, "uint"),
    "DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT": Query(0x1069, "uint"),
    "DEVICE_UUID_KHR": Query(0x106A, "bytes"),
    "DRIVER_UUID_KHR": Query(0x106B, "bytes"),
    "DEVICE_LUID_VALID_KHR": Query(0x106C, "uint"),
    "DEVICE_LUID_KHR": Query(0x106D, "bytes"),
    "DEVICE_NODE_MASK_KHR": Query(0x106E, "uint"),
    "DEVICE_OPENCL_C_FEATURES": Query(0x106F, "versions"),
    "DEVICE_DEVICE_ENQUEUE_CAPABILITIES": Query(0x1070, "ulong"),
    "DEVICE_PIPE_SUPPORT": Query(0x1071, "uint"),
    "DEVICE_LATEST_CONFORMANCE_VERSION_PASSED": Query(0x1072, "text"),
    "DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES": Query(0x1073, "ulong"),
    "DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT": Query(0x1074, "uint[]"),
    "DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED": Query(0x1075, "uint[]"),
    "DEVICE_WARP_SIZE_NV": Query(0x4003, "uint"),
    "CONTEXT_REFERENCE_COUNT": Query(0x1080, "uint"),
    "CONTEXT_DEVICES": Query(0x1081, "ulong[]"),
    "CONTEXT_PROPERTIES": Query(0x1082, "ulong[]"),
    "CONTEXT_NUM_DEVICES": Query(0x1083, "uint"),
    "QUEUE_CONTEXT": Query(0x1090, "ulong"),
    "QUEUE_DEVICE": Query(0x1091, "ulong"),
    "QUEUE_REFERENCE_COUNT": Query(0x1092, "uint"),
    "QUEUE_PROPERTIES": Query(0x1093, "ulong"),
    "QUEUE_SIZE": Query(0x1094, "uint"),
    "QUEUE_DEVICE_DEFAULT": Query(0x1095, "ulong"),
    "QUEUE_PROPERTIES_ARRAY": Query(0x1098, "ulong[]"),
    "MEM_TYPE": Query(0x1100, "uint"),
    "MEM_FLAGS": Query(0x1101, "ulong"),
    "MEM_SIZE": Query(0x1102, "ulong"),
    "MEM_HOST_PTR": Query(0x1103, "ulong"),
    "MEM_MAP_COUNT": Query(0x1104, "uint"),
    "MEM_REFERENCE_COUNT": Query(0x1105, "uint"),
    "MEM_CONTEXT": Query(0x1106, "ulong"),
    "MEM_ASSOCIATED_MEMOBJECT": Query(0x1107, "ulong"),
    "MEM_OFFSET": Query(0x1108, "ulong"),
    "MEM_USES_SVM_POINTER": Query(0x1109, "uint"),
    "MEM_PROPERTIES": Query(0x110A, "ulong[]"),
    "IMAGE_FORMAT": Query(0x1110, "uint[]"),
    "IMAGE_ELEMENT_SIZE": Query(0x1111, "ulong"),
    "IMAGE_ROW_PITCH": Query(0x1112, "ulong"),
    "IMAGE_SLICE_PITCH": Query(0x1113, "ulong"),
    "IMAGE_WIDTH": Query(0x1114, "ulong"),
    "IMAGE_HEIGHT": Query(0x1115, "ulong"),
    "IMAGE_DEPTH": Query(0x1116, "ulong"),
    "IMAGE_ARRAY_SIZE": Query(0x1117, "ulong"),
    "IMAGE_BUFFER": Query(0x1118, "ulong"),
    "IMAGE_NUM_MIP_LEVELS": Query(0x1119, "uint"),
    "IMAGE_NUM_SAMPLES": Query(0x111A, "uint"),
    "SAMPLER_REFERENCE_COUNT": Query(0x1150, "uint"),
    "SAMPLER_CONTEXT": Query(0x1151, "ulong"),
    "SAMPLER_NORMALIZED_COORDS": Query(0x1152, "uint"),
    "SAMPLER_ADDRESSING_MODE": Query(0x1153, "uint"),
    "SAMPLER_FILTER_MODE": Query(0x1154, "uint"),
    "SAMPLER_PROPERTIES": Query(0x1158, "ulong[]"),
    "PROGRAM_REFERENCE_COUNT": Query(0x1160, "uint"),
    "PROGRAM_CONTEXT": Query(0x1161, "ulong"),
    "PROGRAM_NUM_DEVICES": Query(0x1162, "uint"),
    "PROGRAM_DEVICES": Query(0x1163, "ulong[]"),
    "PROGRAM_SOURCE": Query(0x1164, "text"),
    "PROGRAM_BINARY_SIZES": Query(0x1165, "ulong[]"),
    "PROGRAM_BINARIES": Query(0x1166, "ulong[]"),
    "PROGRAM_NUM_KERNELS": Query(0x1167, "ulong"),
    "PROGRAM_KERNEL_NAMES": Query(0x1168, "text"),
    "PROGRAM_IL": Query(0x1169, "text"),
    "PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT": Query(0x116A, "uint"),
    "PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT": Query(0x116B, "uint"),
    "PROGRAM_BUILD_STATUS": Query(0x1181, "int"),
    "PROGRAM_BUILD_OPTIONS": Query(0x1182, "text"),
    "PROGRAM_BUILD_LOG": Query(0x1183, "text"),
    "PROGRAM_BINARY_TYPE": Query(0x1184, "uint"),
    "PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE": Query(0x1185, "ulong"),
    "KERNEL_FUNCTION_NAME": Query(0x1190, "text"),
    "KERNEL_NUM_ARGS": Query(0x1191, "uint"),
    "KERNEL_REFERENCE_COUNT": Query(0x1192, "uint"),
    "KERNEL_CONTEXT": Query(0x1193, "ulong"),
    "KERNEL_PROGRAM": Query(0x1194, "ulong"),
    "KERNEL_ATTRIBUTES": Query(0x1195, "text"),
    "KERNEL_ARG_ADDRESS_QUALIFIER": Query(0x1196, "uint"),
    "KERNEL_ARG_ACCESS_QUALIFIER": Query(0x1197, "uint"),
    "KERNEL_ARG_TYPE_NAME": Query(0x1198, "text"),
    "KERNEL_ARG_TYPE_QUALIFIER": Query(0x1199, "ulong"),
    "KERNEL_ARG_NAME": Query(0x119A, "text"),
    "KERNEL_WORK_GROUP_SIZE": Query(0x11B0, "ulong"),
    "KERNEL_COMPILE_WORK_GROUP_SIZE": Query(0x11B1, "ulong[]"),
    "KERNEL_LOCAL_MEM_SIZE": Query(0x11B2, "ulong"),
    "KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE": Query(0x11B3, "ulong"),
    "KERNEL_PRIVATE_MEM_SIZE": Query(0x11B4, "ulong"),
    "KERNEL_GLOBAL_WORK_SIZE": Query(0x11B5, "ulong[]"),
    "KERNEL_MAX_NUM_SUB_GROUPS": Query(0x11B9, "ulong"),
    "KERNEL_COMPILE_NUM_SUB_GROUPS": Query(0x11BA, "ulong"),
    "KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT": Query(0x11B8, "ulong[]"),
    "KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE": Query(0x2033, "ulong"),
    "KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE": Query(0x2034, "ulong"),
    "EVENT_COMMAND_QUEUE": Query(0x11D0, "ulong"),
    "EVENT_COMMAND_TYPE": Query(0x11D1, "uint"),
    "EVENT_REFERENCE_COUNT": Query(0x11D2, "uint"),
    "EVENT_COMMAND_EXECUTION_STATUS": Query(0x11D3, "int"),
    "EVENT_CONTEXT": Query(0x11D4, "ulong"),
    "PROFILING_COMMAND_QUEUED": Query(0x1280, "ulong"),
    "PROFILING_COMMAND_SUBMIT": Query(0x1281, "ulong"),
    "PROFILING_COMMAND_START": Query(0x1282, "ulong"),
    "PROFILING_COMMAND_END": Query(0x1283, "ulong"),
    "PROFILING_COMMAND_COMPLETE": Query(0x1284, "ulong"),
}
"""By the name in the C headers, less `CL_`."""
