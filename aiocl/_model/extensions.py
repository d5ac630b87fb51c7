"""The interpreter's extensions. The shim is built with a copy, so this imports nothing of ours."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Extension:
    """One extension. Only one that affects the language has a macro and a pragma."""

    name: str
    affects_language: bool = True
    version: tuple[int, int, int] = (1, 0, 0)


SUB_GROUP_EXTENSIONS = (
    "cl_khr_subgroups",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_rotate",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
)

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
    Extension("cl_khr_3d_image_writes"),
    Extension("cl_khr_depth_images"),
    Extension("cl_khr_image2d_from_buffer"),
    Extension("cl_khr_extended_bit_ops"),
    Extension("cl_khr_integer_dot_product", version=(2, 0, 0)),
    *map(Extension, SUB_GROUP_EXTENSIONS),
    Extension("cl_khr_icd", affects_language=False),
    Extension("cl_khr_extended_versioning", affects_language=False),
    Extension("cl_khr_device_uuid", affects_language=False),
    Extension("cl_khr_suggested_local_work_size", affects_language=False),
)
