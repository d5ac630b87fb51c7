import ctypes as C

import pytest
from c_api import RELEASES, words

from aiocl import ErrorCode
from aiocl._model.capi.functions import FUNCTIONS, HANDLES
from aiocl._model.capi.queries import QUERIES

INVALID = {
    "platform": ErrorCode.INVALID_PLATFORM,
    "device": ErrorCode.INVALID_DEVICE,
    "context": ErrorCode.INVALID_CONTEXT,
    "queue": ErrorCode.INVALID_COMMAND_QUEUE,
    "mem": ErrorCode.INVALID_MEM_OBJECT,
    "program": ErrorCode.INVALID_PROGRAM,
    "kernel": ErrorCode.INVALID_KERNEL,
    "event": ErrorCode.INVALID_EVENT,
    "sampler": ErrorCode.INVALID_SAMPLER,
}


def one_of_each(cl):
    kernel = cl.kernel("kernel void k() {}")
    return {
        "platform": cl.platform,
        "device": cl.device,
        "context": cl.context,
        "queue": cl.queue,
        "mem": cl.buffer(),
        "program": cl.info("KERNEL_PROGRAM", kernel),
        "kernel": kernel,
        "event": cl.new("CreateUserEvent", cl.context),
        "sampler": cl.new("CreateSampler", cl.context, 0, 0x1130, 0x1140),
    }


def code_with_zeros(cl, function, first):
    """Calls an entry point with one handle and nothing else."""
    arguments = [first] + [0] * (len(function.parameters) - 1)
    if "errcode" in function.roles:
        return cl.attempt(function.name[2:], *arguments[:-1])[1]
    return getattr(cl, function.name[2:])(*arguments)


TAKE_HANDLES = [
    function
    for function in FUNCTIONS.values()
    if function.roles
    and function.roles[0] in HANDLES
    and (function.result == "code" or "errcode" in function.roles)
]


@pytest.mark.parametrize("which", ["null", "released", "wrong type"])
def test_every_entry_point_refuses_a_bad_handle(cl, which):
    released, event = cl.buffer(), cl.new("CreateUserEvent", cl.context)
    cl.ReleaseMemObject(released)
    for function in TAKE_HANDLES:
        kind = function.roles[0]
        wrong = cl.queue if kind == "event" else event
        handle = {"null": 0, "released": released, "wrong type": wrong}[which]
        assert code_with_zeros(cl, function, handle) == INVALID[kind], function.name


def test_every_entry_point_survives_null_arguments(cl, capfd):
    handles = one_of_each(cl)
    for function in TAKE_HANDLES:
        if function.roles[0] in handles and not function.name.startswith(("clRetain", "clRelease")):
            assert code_with_zeros(cl, function, handles[function.roles[0]]) <= 0
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("kind", RELEASES)
def test_references_are_counted(cl, kind):
    handle, release = one_of_each(cl)[kind], RELEASES[kind]
    query = f"{kind.upper()}_REFERENCE_COUNT"
    assert getattr(cl, release.replace("Release", "Retain"))(handle) == 0
    assert cl.info(query, handle) == 2
    assert getattr(cl, release)(handle) == 0
    assert cl.info(query, handle) == 1
    assert getattr(cl, release)(handle) == 0
    assert getattr(cl, release)(handle) == INVALID[kind]


def test_a_released_handle_stays_readable_and_is_not_reused_soon(cl):
    released = cl.new("CreateUserEvent", cl.context)
    cl.ReleaseEvent(released)
    for _ in range(2000):
        event = cl.CreateUserEvent(cl.context, None)
        assert event != released
        cl.SetUserEventStatus(event, 0)
        cl.ReleaseEvent(event)
    assert C.string_at(released, 8) == C.string_at(cl.platform, 8)


def test_a_context_lasts_as_long_as_its_objects(cl):
    buffer = cl.buffer()
    for data in (1, 2):
        cl.SetContextDestructorCallback(cl.context, cl.callback("object"), data)
    cl.ReleaseCommandQueue(cl.queue)
    cl.ReleaseContext(cl.context)
    assert cl.info("CONTEXT_DEVICES", cl.info("MEM_CONTEXT", buffer)) == [cl.device]
    assert cl.calls.empty()
    cl.ReleaseMemObject(buffer)
    assert [cl.called(), cl.called()] == [(cl.context, 2), (cl.context, 1)]
    assert cl.RetainContext(cl.context) == ErrorCode.INVALID_CONTEXT


def test_a_buffer_is_destroyed_after_its_commands_whatever_kernels_name_it(cl):
    kernel, buffer = cl.kernel("kernel void k(global int *p) { *p = 1; }"), cl.buffer()
    gate = cl.new("CreateUserEvent", cl.context)
    cl.SetKernelArg(kernel, 0, 8, words(buffer))
    cl.SetMemObjectDestructorCallback(buffer, cl.callback("object"), 5)
    cl.enqueue("Task", kernel, after=[gate])
    cl.ReleaseMemObject(buffer)
    assert cl.calls.empty()
    cl.SetUserEventStatus(gate, 0)
    assert cl.called() == (buffer, 5)
    assert cl.EnqueueTask(cl.queue, kernel, 0, None, None) == ErrorCode.INVALID_KERNEL_ARGS


def test_the_platform_and_the_device_answer_every_query(cl):
    answers = {
        name: cl.info(name, cl.platform if name.startswith("PLATFORM") else cl.device)
        for name in QUERIES
        if name.startswith(("PLATFORM", "DEVICE", "DRIVER")) and not name.endswith("_NV")
    }
    assert answers["DEVICE_VERSION"].startswith("OpenCL 3.0 ")
    assert answers["DEVICE_OPENCL_C_VERSION"].startswith("OpenCL C 1.2 ")
    assert ("OpenCL C", (2, 0, 0)) in answers["DEVICE_OPENCL_C_ALL_VERSIONS"]
    listed = [name for name, _ in answers["DEVICE_EXTENSIONS_WITH_VERSION"]]
    assert listed == answers["DEVICE_EXTENSIONS"].split()
    for name in ("EXTENSIONS", "EXTENSIONS_WITH_VERSION"):
        assert answers[f"PLATFORM_{name}"] == answers[f"DEVICE_{name}"]


def test_an_answer_that_does_not_fit_is_not_written(cl):
    value = C.create_string_buffer(b"...")
    code = cl.GetDeviceInfo(cl.device, QUERIES["DEVICE_NAME"].code, 3, value, None)
    assert (code, value.value) == (ErrorCode.INVALID_VALUE, b"...")


@pytest.mark.parametrize(
    ("wanted", "code"),
    [
        (1, ErrorCode.SUCCESS),
        (2, ErrorCode.SUCCESS),
        (2**32 - 1, ErrorCode.SUCCESS),
        (2**64 - 1, ErrorCode.SUCCESS),
        (4, ErrorCode.DEVICE_NOT_FOUND),
        (0, ErrorCode.INVALID_DEVICE_TYPE),
        (1 << 20, ErrorCode.INVALID_DEVICE_TYPE),
    ],
)
def test_devices_are_found_by_type(cl, wanted, code):
    assert cl.GetDeviceIDs(cl.platform, wanted, 1, words(0), None) == code
    assert cl.attempt("CreateContextFromType", None, wanted, None, None)[1] == code


def test_properties_are_checked_and_given_back(cl):
    def create(*properties):
        return cl.attempt("CreateContextFromType", words(*properties), 1, None, None)

    context, _ = create(0x1084, cl.platform, 0)
    assert cl.info("CONTEXT_PROPERTIES", context) == [0x1084, cl.platform, 0]
    assert cl.info("CONTEXT_PROPERTIES", cl.context) == []
    assert create(0x1084, cl.device, 0)[1] == ErrorCode.INVALID_PLATFORM
    assert create(0x1084, cl.platform, 0x1084, cl.platform, 0)[1] == ErrorCode.INVALID_PROPERTY
    assert create(7, 7, 0)[1] == ErrorCode.INVALID_PROPERTY


def test_absent_features_answer_as_specified(cl):
    refused = ErrorCode.INVALID_OPERATION
    assert cl.SetDefaultDeviceCommandQueue(cl.context, cl.device, None) == refused
    assert cl.attempt("CreatePipe", cl.context, 0, 4, 4, None) == (None, refused)
    assert cl.GetPipeInfo(cl.buffer(), 0x1120, 0, None, None) == ErrorCode.INVALID_MEM_OBJECT
