"""The interpreter's extensions. The shim is built with a copy, so this imports nothing of ours."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Extension:
    """One extension. Only one that affects the language has a macro and a pragma."""

    name: str
    affects_language: bool = True
    version: tuple[int, int, int] = (1, 0, 0)


EXTENSIONS = (
    Extension("cl_khr_byte_addressable_store"),
    Extension("cl_khr_fp16"),
    Extension("cl_khr_fp64"),
    Extension("cl_khr_global_int32_base_atomics"),
    Extension("cl_khr_global_int32_extended_atomics"),
    Extension("cl_khr_local_int32_base_atomics"),
    Extension("cl_khr_local_int32_extended_atomics"),
    Extension("cl_khr_int64_base_atomics"),
    Extension("cl_khr_int64_extended_atomics"),
    Extension("cl_khr_extended_bit_ops"),
    Extension("cl_khr_integer_dot_product", version=(2, 0, 0)),
    Extension("cl_khr_icd", affects_language=False),
    Extension("cl_khr_extended_versioning", affects_language=False),
    Extension("cl_khr_device_uuid", affects_language=False),
    Extension("cl_khr_suggested_local_work_size", affects_language=False),
)
