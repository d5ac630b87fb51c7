"""printf's formatting, against the C library's where the two languages agree."""

import ctypes
import itertools

import numpy as np
import pytest
from builtin_harness import run
from hypothesis import given, settings
from hypothesis import strategies as st

from aiocl._compiler.printf import PrintFormat

STRINGS = {64: "héllo".encode()}
FLAGS = ["", "-", "+", " ", "#", "0", "+0", "-0", "#0", "+ ", "-#+"]
SHAPES = ["", "12", ".", ".0", ".3", "12.5", "30.20"]


def printed(format, *arguments):
    arrays = [np.atleast_1d(argument) for argument in arguments]
    kinds = [(len(array), array.itemsize, array.dtype.kind == "f") for array in arrays]
    record = [word for array in arrays for word in array.view(f"u{array.itemsize}").tolist()]
    return PrintFormat(format, kinds, lambda address: STRINGS.get(address, b"")).apply(record)


def printed_by_c(format, argument):
    text = ctypes.create_string_buffer(400)
    ctypes.CDLL(None).snprintf(text, ctypes.c_size_t(len(text)), format, argument)
    return text.value


@pytest.mark.parametrize("conversion", "diouxX")
def test_integers_print_as_in_c(conversion):
    for flags, shape, length in itertools.product(FLAGS, SHAPES, ["", "hh", "h", "l"]):
        format = f"%{flags}{shape}{length}{conversion}".encode()
        dtype, c_type = (np.uint64, ctypes.c_long) if length == "l" else (np.uint32, ctypes.c_int)
        for value in (0, 8, -1, 0x8080, -(2**31), 2**63):
            argument = np.uint64(value % 2**64).astype(dtype)
            assert printed(format, argument) == printed_by_c(format, c_type(value)), format


@pytest.mark.parametrize("conversion", "fFeEgGaA")
def test_floats_print_as_in_c(conversion):
    values = [0.0, -0.0, 1.0, 1.5, 2.5, -0.1, 1.999999, 1e-5, 123456789.0, 1e300, 5e-324]
    for flags, shape, value in itertools.product(FLAGS, SHAPES, [*values, -np.inf, np.nan]):
        format = f"%{flags}{shape}{conversion}".encode()
        assert printed(format, value) == printed_by_c(format, ctypes.c_double(value)), format


@pytest.mark.parametrize(
    ("format", "arguments", "expected"),
    [
        (b"%2.2v4hlf", [np.float32([1, 2, 3, 4])], b"1.00,2.00,3.00,4.00"),
        (b"%#v2hhx", [np.uint8([0xFA, 0xFB])], b"0xfa,0xfb"),
        (b"%+3v3hd", [np.uint16([1, 65535, 0])], b" +1, -1, +0"),
        (b"%v2lu", [np.uint64([2**64 - 1, 1])], b"18446744073709551615,1"),
        (b"%v2ld", [np.uint64([2**64 - 1, 1])], b"-1,1"),
        (b"%v16hld", [np.zeros(16, np.uint32)], b",".join([b"0"] * 16)),
        (b"%v2d", [np.uint64([2**40, 1])], b"1099511627776,1"),
        (b"%zu %llx", [np.uint64(2**40)] * 2, b"1099511627776 10000000000"),
        (b"[%3c|%-3c]", [np.uint32(65), np.uint32(0x1FF)], b"[  A|\xff  ]"),
        (b"[%8s|%.3s|%s]", [np.uint64(64), np.uint64(64), np.uint64(1)], "[  héllo|hé|]".encode()),
        (b"%p", [np.uint64(255)], b"0xff"),
        (b"%*.*f|", [np.uint32(2**32 - 6), np.uint32(1), 2.0], b"2.0   |"),
        (b"100%% \xff\n", [np.uint32(1)], b"100% \xff\n"),
    ],
)
def test_formats(format, arguments, expected):
    assert printed(format, *arguments) == expected


@pytest.mark.parametrize(
    ("format", "arguments", "expected"),
    [
        (b"%d %d", [np.uint32(1)], b"1 %d"),
        (b"%d %f %u", [1.0, np.uint32(1), np.uint32(7)], b"%d %f 7"),
        (b"%n %v5d %", [np.uint32(1)], b"%n %v5d %"),
        (b"%999999999d %d", [np.uint32(1), np.uint32(2)], b"%999999999d 2"),
    ],
)
def test_a_directive_that_does_not_fit_is_left_as_it_stands(format, arguments, expected):
    assert printed(format, *arguments) == expected


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.lists(st.sampled_from([*"%%%%-#0*.19hlcspdxfag", "v2", "v16", "\xff"])),
    st.lists(st.sampled_from([np.uint8([200, 1]), np.uint64(2**63), np.float32([np.nan] * 3)])),
)
def test_no_format_raises(pieces, arguments):
    assert printed("".join(["<", *pieces]).encode("latin-1"), *arguments).startswith(b"<")


@pytest.mark.parametrize("version", ["CL1.1", "CL3.0"])
async def test_a_kernel_prints(version, capfd):
    source = r"""kernel void test(global float *x) {
        x[0] = printf("%s %hhd %.1f %v2hlg %v3hd\n", "text", (char)-1, x[0], (float2)(x[0], 3),
                      (short3)(1, -2, 3));
    }"""
    (status,) = await run(source, (1,), [np.float32([0.5])], options=f"-cl-std={version}")
    assert capfd.readouterr().out == "text -1 0.5 0.5,3 1,-2,3\n"
    assert status[0] == 0
