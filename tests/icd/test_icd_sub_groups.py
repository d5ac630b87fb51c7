"""The queries of the C API about sub-groups."""

import ctypes

import pytest
from c_api import words

from aiocl import ErrorCode
from aiocl._model.capi import QUERIES
from aiocl._model.capi.functions import FUNCTIONS
from aiocl._model.capi.prototypes import function_type

SIZE, COUNT, LOCAL_SIZE, MOST, COMPILED = (
    QUERIES[f"KERNEL_{name}"].code
    for name in (
        *("MAX_SUB_GROUP_SIZE_FOR_NDRANGE", "SUB_GROUP_COUNT_FOR_NDRANGE"),
        *("LOCAL_SIZE_FOR_SUB_GROUP_COUNT", "MAX_NUM_SUB_GROUPS", "COMPILE_NUM_SUB_GROUPS"),
    )
)
EMPTY = "kernel void k(void) {}"


def ask(function, kernel, query, *given, room=1):
    answer, size = words(*[99] * room), words(0)
    inputs = (8 * len(given), words(*given) if given else None)
    assert function(kernel, None, query, *inputs, 8 * room, answer, size) == 0
    return list(answer[: size[0] // 8])


@pytest.mark.parametrize("suffix", ["", "KHR"])
def test_the_answers(cl, suffix):
    function, kernel = cl.GetKernelSubGroupInfo, cl.kernel(EMPTY)
    if suffix:
        name = "clGetKernelSubGroupInfoKHR"
        address = cl.GetExtensionFunctionAddressForPlatform(cl.platform, name.encode())
        function = function_type(FUNCTIONS[name])(address)
    assert ask(function, kernel, SIZE, 5, 5) + ask(function, kernel, SIZE, 5) == [16, 5]
    assert ask(function, kernel, COUNT, 5, 5, 2) == [4]
    assert ask(function, kernel, MOST) == [64] == [cl.info("DEVICE_MAX_NUM_SUB_GROUPS", cl.device)]
    assert ask(function, kernel, COMPILED) == [0]
    assert ask(function, kernel, LOCAL_SIZE, 3) == [48]
    assert ask(function, kernel, LOCAL_SIZE, 64, room=3) == [1024, 1, 1]
    assert ask(function, kernel, LOCAL_SIZE, 65, room=2) == [0, 0]


def test_a_required_work_group_size_leaves_one_count(cl):
    kernel = cl.kernel(f"__attribute__((reqd_work_group_size(32, 1, 1))) {EMPTY}")
    sizes = [ask(cl.GetKernelSubGroupInfo, kernel, LOCAL_SIZE, count) for count in (1, 2, 3)]
    assert sizes == [[0], [32], [0]]
    assert ask(cl.GetKernelSubGroupInfo, kernel, MOST) == [2]


def test_bad_questions_get_the_specified_codes(cl):
    kernel, given, out = cl.kernel(EMPTY), words(8, 8, 8, 8), words(0)
    for code, *arguments in [
        ("INVALID_KERNEL", None, None, SIZE, 8, given, 8),
        ("INVALID_DEVICE", kernel, ctypes.addressof(given), SIZE, 8, given, 8),
        ("INVALID_VALUE", kernel, None, QUERIES["KERNEL_WORK_GROUP_SIZE"].code, 8, given, 8),
        *(("INVALID_VALUE", kernel, None, SIZE, size, given, 8) for size in (0, 4, 32)),
        ("INVALID_VALUE", kernel, None, COUNT, 8, None, 8),
        ("INVALID_VALUE", kernel, None, COUNT, 8, given, 4),
        ("INVALID_VALUE", kernel, None, LOCAL_SIZE, 16, given, 8),
        ("INVALID_VALUE", kernel, None, LOCAL_SIZE, 8, given, 4),
    ]:
        assert cl.GetKernelSubGroupInfo(*arguments, out, None) == ErrorCode[code]


def test_a_device_without_sub_groups(cl_under):
    cl = cl_under(sub_group_size=0)
    code = cl.GetKernelSubGroupInfo(cl.kernel(EMPTY), None, MOST, 0, None, 8, words(0), None)
    assert code == ErrorCode.INVALID_OPERATION
