import re
from dataclasses import replace

import pytest
from compiling import KERNEL, TARGET, built, compiled, failure

from aiocl._compiler import Options, OptionsError, link, load_binary
from aiocl._model import SUB_GROUP_EXTENSIONS
from aiocl._model.target import KNOWN_VERSIONS, Extension


def without(*names):
    extensions = tuple(row for row in TARGET.extensions if row.name not in names)
    features = tuple(name for name in TARGET.features if name not in names)
    return replace(TARGET, extensions=extensions, features=features)


def holds(condition):
    return f"#if !({condition})\n#error untrue\n#endif\n"


@pytest.mark.parametrize(
    ("options", "number"),
    [("", 120), *((f"-cl-std=CL{n / 100}", n) for n in (110, 120, 200, 300))],
)
def test_version_macros(options, number):
    condition = f"__OPENCL_C_VERSION__ == {number} && __OPENCL_VERSION__ == 300"
    assert compiled(holds(f"{condition} && __IMAGE_SUPPORT__"), options).log == ""


def test_a_version_newer_than_the_api_is_one_more_row():
    newer = replace(TARGET, versions=(*TARGET.versions, KNOWN_VERSIONS[3, 1]))
    source = holds("__OPENCL_C_VERSION__ == 310 && __OPENCL_VERSION__ == 300") + KERNEL
    assert built(source, "-cl-std=CL3.1", newer).log == ""


def test_fewer_versions_change_the_default_and_the_refusal():
    older = replace(TARGET, versions=TARGET.versions[:2])
    assert compiled(holds("__OPENCL_C_VERSION__ == 110"), target=older).log == ""
    with pytest.raises(OptionsError, match=r"accepts CL1\.1$"):
        compiled(KERNEL, "-cl-std=CL1.2", older)


@pytest.mark.parametrize("standard", list(TARGET.standards))
def test_an_extension_has_a_macro_and_a_pragma_exactly_if_it_affects_the_language(standard):
    target = replace(TARGET, extensions=(*TARGET.extensions, Extension("cl_acme_magic")))
    rows = (*target.extensions, Extension("cl_khr_il_program", affects_language=False))
    source = "".join(
        holds(f"defined({row.name}) == {int(row.affects_language)}")
        + f"#pragma OPENCL EXTENSION {row.name} : enable\n"
        for row in rows
    )
    log = compiled(source, f"-cl-std={standard}", target).log
    warned = {row.name for row in rows if f"'{row.name}'" in log}
    if standard < "CL2.0":  # Clang dates these from 2.0, though they work before it
        warned -= {"cl_khr_extended_bit_ops", "cl_khr_integer_dot_product", *SUB_GROUP_EXTENSIONS}
    if standard < "CL1.2":
        warned -= {"cl_khr_depth_images", "cl_khr_image2d_from_buffer"}
    assert warned == {row.name for row in rows if not row.affects_language}


def test_feature_macros_are_the_listed_ones():
    absent = ("__opencl_c_device_enqueue", "__opencl_c_pipes")
    source = holds(" && ".join([*TARGET.features, *(f"!defined({name})" for name in absent)]))
    assert compiled(source, "-cl-std=CL3.0").log == ""


def test_a_profile_adds_macros():
    target = replace(TARGET, macros=(("cl_khr_icd", "1"),))
    assert compiled(holds("cl_khr_icd"), target=target).log == ""


@pytest.mark.parametrize("standard", ["CL1.2", "CL3.0"])
def test_a_device_without_doubles(standard):
    target = replace(TARGET, extensions=())
    assert "__opencl_c_fp64" not in target.features
    source = holds("!defined(cl_khr_fp64) && !defined(__opencl_c_fp64)")
    source += "kernel void k(global float *x) { *x = sin(*x) * M_PI_F; }"
    assert built(source, f"-cl-std={standard}", target).log == ""
    log = failure(compiled, "kernel void k(double x) {}", f"-cl-std={standard}", target)
    assert "fp64" in log


def test_a_device_without_optional_features():
    target = replace(TARGET, features=("__opencl_c_int64",))
    named = "kernel void k(global float *x) { float c; *x = sincos(vload2(0, x).x, &c); }"
    assert built(named, "-cl-std=CL3.0", target).log == ""
    generic = "void f(int *p); kernel void k(global int *x) { f(x); }"
    assert "address space" in failure(compiled, generic, "-cl-std=CL3.0", target)
    assert "constant address space" in failure(compiled, "global int x;", "-cl-std=CL3.0", target)


@pytest.mark.parametrize("standard", ["CL1.2", "CL2.0", "CL3.0"])
@pytest.mark.parametrize(
    ("source", "feature"),
    [
        ("kernel void k(read_only pipe int p) {}", "pipes"),
        ("kernel void k() { get_default_queue(); }", "device-side enqueue"),
        ("kernel void k(global int *o) { *o = intel_sub_group_shuffle(1, 0); }", "cl_intel_subg"),
    ],
)
def test_an_unsupported_feature_is_named(source, feature, standard):
    assert f"does not support {feature}" in failure(built, source, f"-cl-std={standard}")


IMAGE_PARAMETERS = [
    ("read_only image2d_t", "__opencl_c_images"),
    ("sampler_t", "__opencl_c_images"),
    ("read_only image2d_array_depth_t", "cl_khr_depth_images"),
    ("write_only image3d_t", "cl_khr_3d_image_writes"),
    ("read_write image1d_t", "__opencl_c_read_write_images"),
]


@pytest.mark.parametrize("standard", ["CL2.0", "CL3.0"])
@pytest.mark.parametrize(("parameter", "missing"), IMAGE_PARAMETERS)
def test_each_kind_of_image_needs_its_own_feature(parameter, missing, standard):
    def source(*types):
        return f"kernel void k({', '.join(f'{type} p{i}' for i, type in enumerate(types))}) {{}}"

    target, options = without(missing), f"-cl-std={standard}"
    assert missing in failure(compiled, source(parameter), options, target)
    loaded = load_binary(compiled(source(parameter), options).binary)
    assert f"({missing})" in failure(built, loaded, "", target)
    others = [type for type, name in IMAGE_PARAMETERS if target.has(name)]
    assert bool(others) == (missing != "__opencl_c_images")
    macro = holds(f"defined(__IMAGE_SUPPORT__) == {int(bool(others))}")
    assert built(macro + source("int", *others), options, target).log == ""


ENABLE_HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
NO_HALVES = without("cl_khr_fp16")
SCALAR_HALVES = ["half h = 1;", "half a[2][3];", "*f = *p;", "*f = 1.5h;", "*f = (half)*f;"]


@pytest.mark.parametrize("standard", ["CL1.2", "CL3.0"])
@pytest.mark.parametrize("body", [*SCALAR_HALVES, "half4 v;", "*f = M_PI_H;", "convert_half(*f);"])
def test_a_device_without_halves_names_the_extension(body, standard):
    source = f"{ENABLE_HALF}kernel void k(global half *p, global float *f) {{ {body} }}"
    log = failure(compiled, source, f"-cl-std={standard}", NO_HALVES)
    assert "does not support half arithmetic (cl_khr_fp16)" in log


def test_a_device_without_halves_stores_them_and_leaves_their_names_free():
    source = holds("!defined(cl_khr_fp16) && !defined(HALF_MAX)") + "typedef ushort4 half4;"
    source += "kernel void k(global half *p) { vstore_half_rtz(vload_half(0, p) / 3, 0, p); }"
    assert built(source, "", NO_HALVES).log == ""


@pytest.mark.parametrize("body", SCALAR_HALVES)
def test_half_arithmetic_needs_its_pragma(body):
    source = f"kernel void k(global half *p, global float *f) {{ {body} }}"
    assert f"needs '{ENABLE_HALF.strip()}'" in failure(compiled, source)
    assert built(ENABLE_HALF + source).log == ""


@pytest.mark.parametrize(
    ("body", "missing"),
    [
        ("*f = *p;", "cl_khr_fp16"),
        ("*(global half2 *)p = 1;", "cl_khr_fp16"),
        ("*f *= 0.1;", "cl_khr_fp64"),
        ("*n = bit_reverse(*n);", "cl_khr_extended_bit_ops"),
        ("*n = dot_4x8packed_ss_int(*n, *n);", "cl_khr_integer_dot_product"),
    ],
)
def test_a_binary_is_refused_by_a_device_that_lacks_what_it_uses(body, missing):
    head = "kernel void k(global half *p, global float *f, global int *n)"
    loaded = load_binary(compiled(f"{ENABLE_HALF}{head} {{\n{body} }}", "-cl-std=CL3.0").binary)
    expected = rf"<source>:3: error: this device does not support .* \({missing}\)\n"
    assert re.fullmatch(expected, failure(built, loaded, "", without(missing)))
    assert re.fullmatch(expected, failure(link, [loaded], Options(), without(missing)))


SUB_GROUP_CALLS = {
    "__opencl_c_subgroups": "get_max_sub_group_size()",
    "cl_khr_subgroup_ballot": "get_sub_group_eq_mask().x",
    "cl_khr_subgroup_clustered_reduce": "sub_group_clustered_reduce_or(*n, 2)",
    "cl_khr_subgroup_extended_types": "sub_group_broadcast((int2)*n, 0).y",
    "cl_khr_subgroup_non_uniform_arithmetic": "sub_group_non_uniform_reduce_mul(*n)",
    "cl_khr_subgroup_non_uniform_vote": "sub_group_elect()",
    "cl_khr_subgroup_rotate": "sub_group_rotate(*n, 1)",
    "cl_khr_subgroup_shuffle": "sub_group_shuffle_xor(*n, 1)",
    "cl_khr_subgroup_shuffle_relative": "sub_group_shuffle_up(*n, 1)",
}


@pytest.mark.parametrize("missing", SUB_GROUP_CALLS)
def test_each_sub_group_function_needs_its_own_extension(missing):
    def source(calls):
        return f"kernel void k(global int *n) {{ *n = {' + '.join(calls)}; }}"

    target, own = without(missing), source([SUB_GROUP_CALLS[missing]])
    named = "sub-groups" if missing == "__opencl_c_subgroups" else missing
    assert f"does not support {named}\n" in failure(compiled, own, "", target)
    assert f"({missing})" in failure(built, load_binary(compiled(own).binary), "", target)
    others = [call for name, call in SUB_GROUP_CALLS.items() if target.has(name)]
    assert bool(others) == (named == missing)
    assert built(load_binary(compiled(source(["0", *others])).binary), "", target).log == ""


def test_a_binary_needs_only_what_it_uses():
    source = "kernel void k(global half *p) { vstore_half(vload_half(0, p + 1) / 3, 0, p); }"
    loaded = load_binary(compiled(ENABLE_HALF + source).binary)
    assert built(loaded, "", replace(TARGET, extensions=(), features=())).log == ""
