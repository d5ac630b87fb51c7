from dataclasses import replace

import numpy as np
import pytest
from compiling import KERNEL, TARGET, compiled, failure, signature


def test_parameters():
    kernel = signature(
        "typedef float real; typedef enum { A } choice; struct opaque;\n"
        "kernel void k(global const real *restrict a, local volatile uint4 *b, constant void *c,"
        " unsigned char d, real e, ulong3 f, choice g, global struct opaque *h) {}"
    )
    assert (kernel.name, kernel.file, kernel.line) == ("k", "<source>", 2)
    assert [
        (p.name, p.type_name, p.kind, p.address_space, p.qualifiers, p.size, p.width, p.dtype)
        for p in kernel.parameters
    ] == [
        ("a", "real*", "pointer", 1, ("restrict", "const"), 8, 1, np.float32),
        ("b", "uint4*", "local", 3, ("volatile",), 8, 1, np.dtype((np.uint32, 4))),
        ("c", "void*", "pointer", 2, ("const",), 8, 1, None),
        ("d", "uchar", "scalar", 0, (), 1, 1, np.uint8),
        ("e", "real", "scalar", 0, (), 4, 1, np.float32),
        ("f", "ulong3", "vector", 0, (), 32, 3, np.dtype((np.uint64, 4))),
        ("g", "choice", "scalar", 0, (), 4, 1, np.int32),
        ("h", "struct opaque*", "pointer", 1, (), 8, 1, None),
    ]


def test_attributes():
    kernel = signature(
        "__attribute__((reqd_work_group_size(8, 4, 1), vec_type_hint(ushort4)))"
        "__attribute__((work_group_size_hint(8, 4, 1))) kernel void k() {}"
    )
    assert kernel.required_work_group_size == (8, 4, 1)
    assert kernel.attributes == (
        "reqd_work_group_size(8,4,1) work_group_size_hint(8,4,1) vec_type_hint(ushort4)"
    )


@pytest.mark.parametrize(
    ("options", "allowed"),
    [("", False), ("-cl-std=CL2.0", True), ("-cl-std=CL3.0 -cl-uniform-work-group-size", False)],
)
def test_non_uniform_groups(options, allowed):
    assert signature(KERNEL, options).allows_non_uniform_groups is allowed


def test_a_struct_has_its_layout_as_a_dtype():
    (parameter,) = signature(
        """
        struct __attribute__((packed)) tight { char tag; int value; };
        typedef struct node {
            char flag; float3 position[2]; global struct node *next; struct tight tight;
            union { short whole; uchar halves[2]; }; enum { OFF = -1 } state; double grid[2][3];
        } node;
        kernel void k(const node n) {}""",
        "-cl-std=CL2.0",
    ).parameters
    tight = np.dtype([("tag", "i1"), ("value", "i4")])
    assert parameter.size == parameter.dtype.itemsize == 128
    assert dict(parameter.dtype.fields) == {
        "flag": (np.int8, 0),
        "position": (np.dtype(("f4", (2, 4))), 16),
        "next": (np.uint64, 48),
        "tight": (tight, 56),
        "whole": (np.int16, 62),
        "halves": (np.dtype(("u1", 2)), 62),
        "state": (np.int32, 64),
        "grid": (np.dtype(("f8", (2, 3))), 72),
    }


def taking(fields, keyword="struct"):
    return f"{keyword} s {{ {fields}; }}; kernel void k({keyword} s value) {{}}"


@pytest.mark.parametrize(
    "source",
    [
        taking("global int *p"),
        taking("global int *p; long n", "union"),
        taking("struct { global int *p[2]; } inner"),
        taking("local int *p; constant int *q"),
        "kernel void k(global int *global *p) {}",
    ],
)
def test_pointers_in_arguments_build_from_2_0(source):
    assert "pointer" in failure(compiled, source)
    assert signature(source, "-cl-std=CL2.0") == signature(source, "-cl-std=CL3.0")


@pytest.mark.parametrize("fields", ["private int *p", "int *p", "bool b", "image2d_t image"])
def test_some_fields_never_build(fields):
    assert "error" in failure(compiled, taking(fields), "-cl-std=CL2.0")


def test_a_driver_may_allow_pointers_in_arguments_under_fewer_versions():
    target = replace(TARGET, pointer_argument_versions=((3, 0),))
    source = taking("struct { global int *p[2]; } inner")
    assert "may not contain pointers" in failure(compiled, source, "-cl-std=CL2.0", target)
    assert compiled(source, "-cl-std=CL3.0", target).log == ""
    assert compiled(taking("ulong n"), "-cl-std=CL2.0", target).log == ""
