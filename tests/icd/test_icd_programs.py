import ctypes as C
import threading

import pytest
from c_api import strings, words

from aiocl import AddressSpace, BinaryType, BuildStatus, ErrorCode
from aiocl._devices.interpreter.backend import InterpreterBackend
from aiocl._model.capi.queries import QUERIES

UNDEFINED = "void missing(void); kernel void k() { missing(); }"
STORE = "kernel void k(global int *p, int value, local int *shared) { *p = value; }"


def link(cl, unit, notify=None):
    return cl.attempt("LinkProgram", cl.context, 0, None, None, 1, words(unit), notify, None)


def status_reporter(cl):
    def report(program, _):
        return program, cl.info("PROGRAM_BUILD_STATUS", program, cl.device)

    return cl.callback("object", report)


@pytest.mark.parametrize("stage", ["build", "compile", "link"])
def test_work_with_a_callback_returns_before_it_is_done(cl, monkeypatch, stage):
    program = cl.compiled(STORE) if stage == "link" else cl.source(STORE)
    allowed, build = threading.Event(), InterpreterBackend.build
    monkeypatch.setattr(InterpreterBackend, "build", lambda *a: allowed.wait(60) and build(*a))
    notify = status_reporter(cl)
    if stage == "build":
        assert cl.BuildProgram(program, 0, None, None, notify, None) == 0
    elif stage == "compile":
        assert cl.CompileProgram(program, 0, None, None, 0, None, None, notify, None) == 0
    else:
        program, _ = link(cl, program, notify)
    assert cl.info("PROGRAM_BUILD_STATUS", program, cl.device) == BuildStatus.IN_PROGRESS
    cl.ReleaseProgram(program)
    allowed.set()
    assert cl.called() == (program, BuildStatus.SUCCESS)


def test_a_failed_link_gives_a_program_and_its_log(cl):
    program, code = link(cl, cl.compiled(UNDEFINED))
    assert code == ErrorCode.LINK_PROGRAM_FAILURE
    assert "missing" in cl.info("PROGRAM_BUILD_LOG", program, cl.device)


def test_the_callback_of_a_failed_link_gets_the_same_program(cl):
    program, code = link(cl, cl.compiled(UNDEFINED), status_reporter(cl))
    assert code == ErrorCode.SUCCESS
    assert cl.called() == (program, BuildStatus.ERROR)


def test_a_link_that_cannot_begin_makes_nothing_and_calls_nothing(cl):
    notify = cl.callback("object")
    assert link(cl, cl.source(STORE), notify) == (None, ErrorCode.INVALID_OPERATION)
    cl.SetContextDestructorCallback(cl.context, notify, 9)
    cl.close()
    assert cl.called() == (cl.context, 9)


@pytest.mark.parametrize("gets", ["null", "dead_handle"])
def test_semantics_can_withhold_a_failed_link(cl_under, gets):
    cl = cl_under(
        failed_link_returns="null", failed_link_callback_gets=gets, build_callback="before_return"
    )
    notify = cl.callback("object", lambda program, _: (bool(program), cl.RetainProgram(program)))
    assert link(cl, cl.compiled(UNDEFINED), notify) == (None, ErrorCode.LINK_PROGRAM_FAILURE)
    assert cl.calls.get_nowait() == (gets != "null", ErrorCode.INVALID_PROGRAM)


def test_source_is_joined_from_counted_and_terminated_strings(cl):
    parts, lengths = strings(b"kernel?", b" void k", b"() {}"), words(6, 0, 6)
    program = cl.new("CreateProgramWithSource", cl.context, 3, parts, lengths)
    assert cl.info("PROGRAM_SOURCE", program) == "kernel void k() {}"


def test_headers_are_embedded_and_the_first_of_a_name_wins(cl):
    headers = words(cl.source("#define A 1"), cl.source("#error"))
    program, names = cl.source('#include "a.h"\nconstant int a = A;'), strings(b"a.h", b"a.h")
    assert cl.CompileProgram(program, 0, None, None, 2, headers, names, None, None) == 0
    assert cl.info("PROGRAM_BINARY_TYPE", program, cl.device) == BinaryType.COMPILED_OBJECT


def test_a_binary_goes_out_and_comes_back(cl):
    program = cl.info("KERNEL_PROGRAM", cl.kernel(STORE))
    (size,) = cl.info("PROGRAM_BINARY_SIZES", program)
    binary, status = C.create_string_buffer(size), C.c_int(1)
    pointers = words(C.addressof(binary))
    assert cl.GetProgramInfo(program, QUERIES["PROGRAM_BINARIES"].code, 8, pointers, None) == 0

    def load(size):
        arguments = cl.context, 1, words(cl.device), words(size), pointers, C.byref(status)
        return cl.attempt("CreateProgramWithBinary", *arguments)

    loaded, _ = load(size)
    assert status.value == cl.BuildProgram(loaded, 0, None, None, None, None) == 0
    assert cl.info("PROGRAM_KERNEL_NAMES", loaded) == "k"
    assert load(size - 1) == (None, ErrorCode.INVALID_BINARY)
    assert status.value == ErrorCode.INVALID_BINARY


def test_a_program_is_rebuilt_only_without_kernels(cl):
    kernel = cl.kernel(STORE)
    program = cl.info("KERNEL_PROGRAM", kernel)
    assert cl.BuildProgram(program, 0, None, b"-DA", None, None) == ErrorCode.INVALID_OPERATION
    cl.ReleaseKernel(kernel)
    assert cl.BuildProgram(program, 0, None, b"-DA", None, None) == 0
    assert cl.info("PROGRAM_BUILD_OPTIONS", program, cl.device) == "-DA"


def test_a_refused_option_leaves_a_log(cl):
    program = cl.source(STORE)
    assert cl.BuildProgram(program, 0, None, b"-zzz", None, None) == ErrorCode.INVALID_BUILD_OPTIONS
    assert cl.info("PROGRAM_BUILD_STATUS", program, cl.device) == BuildStatus.ERROR
    assert "-zzz" in cl.info("PROGRAM_BUILD_LOG", program, cl.device)


def test_a_source_may_include_any_file(cl, tmp_path):
    (tmp_path / "store.h").write_text(STORE)
    assert cl.info("KERNEL_NUM_ARGS", cl.kernel(f'#include "{tmp_path}/store.h"')) == 3


def test_arguments_are_checked_and_described(cl):
    kernel, value = cl.kernel(STORE), words(7)
    for index, size, pointer, code in [
        (3, 4, value, ErrorCode.INVALID_ARG_INDEX),
        (0, 4, value, ErrorCode.INVALID_ARG_SIZE),
        (0, 8, value, ErrorCode.INVALID_MEM_OBJECT),
        (1, 1 << 40, value, ErrorCode.INVALID_ARG_SIZE),
        (1, 4, None, ErrorCode.INVALID_ARG_VALUE),
        (2, 4, value, ErrorCode.INVALID_ARG_VALUE),
        (2, 0, None, ErrorCode.INVALID_ARG_SIZE),
        (0, 8, None, ErrorCode.SUCCESS),
        (2, 64, None, ErrorCode.SUCCESS),
    ]:
        assert cl.SetKernelArg(kernel, index, size, pointer) == code
    assert cl.EnqueueTask(cl.queue, kernel, 0, None, None) == ErrorCode.INVALID_KERNEL_ARGS
    assert cl.info("KERNEL_ARG_NAME", kernel, 1) == "value"
    assert cl.info("KERNEL_ARG_ADDRESS_QUALIFIER", kernel, 2) == AddressSpace.LOCAL
    assert cl.info("KERNEL_LOCAL_MEM_SIZE", kernel, None) == 64
    assert cl.info("KERNEL_COMPILE_WORK_GROUP_SIZE", kernel, cl.device) == [0, 0, 0]
