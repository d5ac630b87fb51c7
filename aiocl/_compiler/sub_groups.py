"""Says which feature or extension each sub-group function needs."""

FEATURE = "__opencl_c_subgroups"
FUNCTIONS = {
    FEATURE: r"(get_\w*)?sub_group\w*",
    "cl_khr_subgroup_ballot": r"sub_group_(\w*ballot\w*|non_uniform_broadcast|broadcast_first)"
    r"|get_sub_group_.._mask",
    "cl_khr_subgroup_clustered_reduce": r"sub_group_clustered_reduce_\w+",
    "cl_khr_subgroup_non_uniform_arithmetic": r"sub_group_non_uniform_(reduce|scan)_\w+",
    "cl_khr_subgroup_non_uniform_vote": r"sub_group_(elect|non_uniform_(all|any|all_equal))",
    "cl_khr_subgroup_rotate": r"sub_group_(clustered_)?rotate",
    "cl_khr_subgroup_shuffle": r"sub_group_shuffle(_xor)?",
    "cl_khr_subgroup_shuffle_relative": r"sub_group_shuffle_(up|down)",
    "cl_intel_subgroups": r"intel_sub_group_\w+",
}
"""A pattern for the names of the functions that need each feature or extension."""

TYPED_FUNCTIONS = r"sub_group_(broadcast|(reduce|scan_(in|ex)clusive)_(add|min|max))"
EXTENDED_TYPES = r"[chst]|Dv"
"""In a mangled name, the types with which those need `cl_khr_subgroup_extended_types`.

They are the integers of 8 and 16 bits, and vectors.
"""
