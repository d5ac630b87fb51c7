"""The extensions that add to the C API: suggested local sizes, UUIDs and halves."""

import struct
import subprocess
import sys
from pathlib import Path

import pytest
from c_api import Session, words

from aiocl import ErrorCode
from aiocl._model.capi.functions import FUNCTIONS
from aiocl._model.capi.prototypes import function_type

REPORT = """kernel void k(global ulong *out) {
    if (!get_group_id(0) && !get_group_id(1) && !get_group_id(2))
        if (!get_local_id(0) && !get_local_id(1) && !get_local_id(2))
            for (int d = 0; d < 3; d++) out[d] = get_local_size(d);
}"""
PRINT_UUIDS = """
from c_api import Api, Session, words
cl, devices = Session(Api()), words(0, 0)
cl.GetDeviceIDs(cl.platform, 0xFFFFFFFF, 2, devices, None)
print(*(cl.info("DEVICE_UUID_KHR", device).hex() for device in devices))
"""


@pytest.fixture
def suggest(cl):
    name = b"clGetKernelSuggestedLocalWorkSizeKHR"
    address = cl.GetExtensionFunctionAddressForPlatform(cl.platform, name)
    return function_type(FUNCTIONS["clGetKernelSuggestedLocalWorkSize"])(address)


@pytest.mark.parametrize(
    ("attribute", "sizes"),
    [
        ("", [(1,), (1000,), (1009,), (4096,), (6, 90), (7, 11, 64)]),
        ("__attribute__((reqd_work_group_size(2, 3, 1)))", [(8, 9), (64, 6, 2)]),
    ],
)
def test_the_suggested_local_size_is_the_one_that_a_launch_gets(cl, suggest, attribute, sizes):
    kernel, out = cl.kernel(f"{attribute} {REPORT}"), cl.buffer(24)
    cl.SetKernelArg(kernel, 0, 8, words(out))
    for size in sizes:
        suggested, geometry = words(1, 1, 1), (len(size), words(5, 6, 7), words(*size))
        assert suggest(cl.queue, kernel, *geometry, suggested) == 0
        cl.enqueue("NDRangeKernel", kernel, *geometry, None)
        assert tuple(suggested) == struct.unpack("3Q", cl.read(out, 24))


def test_a_suggestion_is_refused_with_the_specified_codes(cl, suggest):
    kernel, size, out = cl.kernel(REPORT), words(8), words(0)
    assert suggest(cl.queue, kernel, 1, None, size, out) == ErrorCode.INVALID_KERNEL_ARGS
    cl.SetKernelArg(kernel, 0, 8, words(cl.buffer()))
    other = Session(cl.api)
    for code, *arguments in [
        ("INVALID_COMMAND_QUEUE", None, kernel, 1, None, size, out),
        ("INVALID_KERNEL", cl.queue, None, 1, None, size, out),
        ("INVALID_CONTEXT", other.queue, kernel, 1, None, size, out),
        ("INVALID_WORK_DIMENSION", cl.queue, kernel, 0, None, size, out),
        ("INVALID_WORK_DIMENSION", cl.queue, kernel, 4, None, size, out),
        ("INVALID_GLOBAL_OFFSET", cl.queue, kernel, 1, words(2**64 - 4), size, out),
        ("INVALID_GLOBAL_WORK_SIZE", cl.queue, kernel, 1, None, None, out),
        ("INVALID_GLOBAL_WORK_SIZE", cl.queue, kernel, 1, None, words(0), out),
        ("INVALID_VALUE", cl.queue, kernel, 1, None, size, None),
    ]:
        assert suggest(*arguments) == ErrorCode[code]
    other.close()


def test_identifiers_have_the_specified_sizes(cl):
    names = ("DEVICE_UUID_KHR", "DRIVER_UUID_KHR", "DEVICE_LUID_KHR")
    assert [len(cl.info(name, cl.device)) for name in names] == [16, 16, 8]
    assert not cl.info("DEVICE_LUID_VALID_KHR", cl.device)


def test_a_uuid_is_the_same_in_another_process_and_differs_between_devices(cl):
    command = [sys.executable, "-m", "aiocl", "run", "--devices", "2", "--"]
    command += [sys.executable, "-c", PRINT_UUIDS]
    first, second = subprocess.check_output(command, cwd=Path(__file__).parent, text=True).split()
    assert first == cl.info("DEVICE_UUID_KHR", cl.device).hex() != second


def test_the_device_describes_its_halves(cl):
    denormals, infinities, to_nearest, fused = 1, 2, 4, 32
    assert "cl_khr_fp16" in cl.info("DEVICE_EXTENSIONS", cl.device).split()
    assert (
        cl.info("DEVICE_HALF_FP_CONFIG", cl.device) == denormals | infinities | to_nearest | fused
    )
    for kind in ("PREFERRED", "NATIVE"):
        assert cl.info(f"DEVICE_{kind}_VECTOR_WIDTH_HALF", cl.device) == 1


def test_halves_are_arguments(cl):
    kernel = cl.kernel("""#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global half3 *out, half a, half3 v) { *out = a * v; }""")
    out = cl.buffer(8)
    assert cl.SetKernelArg(kernel, 1, 4, struct.pack("f", 1)) == ErrorCode.INVALID_ARG_SIZE
    values = [struct.pack("Q", out), struct.pack("e", 0.5), struct.pack("4e", 1, 2, 3, 0)]
    for index, value in enumerate(values):
        assert cl.SetKernelArg(kernel, index, len(value), value) == 0
    cl.enqueue("Task", kernel)
    assert struct.unpack("3e", cl.read(out, 6)) == (0.5, 1, 1.5)
