import ctypes as C
import threading

from c_api import words

from aiocl import CommandType, ErrorCode, MapFlags, MemFlags

WAIT_FAILED = ErrorCode.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
DIGITS = b"0123456789abcdef"


def digits(cl):
    return cl.buffer(16, MemFlags.COPY_HOST_PTR, DIGITS)


def test_writes_copies_and_fills(cl):
    first, second = digits(cl), digits(cl)
    cl.enqueue("WriteBuffer", first, False, 1, 2, b"XY")
    cl.enqueue("CopyBuffer", first, second, 0, 8, 4)
    cl.enqueue("FillBuffer", second, b"-+", 2, 2, 4)
    assert cl.read(second, 16) == b"01-+-+670XY3cdef"


def test_rectangles_keep_their_sides_apart(cl):
    first, second, host = digits(cl), digits(cl), C.create_string_buffer(b"......", 6)
    corner, inner, region = words(0, 0, 0), words(1, 1, 0), words(2, 2, 1)
    cl.enqueue("ReadBufferRect", first, True, inner, corner, region, 4, 0, 3, 0, host)
    assert host.raw == b"56.9a."
    cl.enqueue("WriteBufferRect", first, True, corner, words(1, 0, 0), region, 8, 0, 3, 0, host)
    assert cl.read(first, 16) == b"6.234567a.abcdef"
    cl.enqueue("CopyBufferRect", first, second, corner, inner, region, 8, 0, 4, 0)
    assert cl.read(second, 16) == b"012346.78a.bcdef"


def test_a_map_of_host_memory_gives_that_memory(cl):
    host = C.create_string_buffer(256)
    parent = cl.buffer(256, MemFlags.USE_HOST_PTR, host)
    sub = cl.new("CreateSubBuffer", parent, 0, 0x1220, words(128, 64))
    mapped = cl.new("EnqueueMapBuffer", cl.queue, sub, True, MapFlags.READ, 4, 8, 0, None, None)
    assert mapped == C.addressof(host) + 132 == cl.info("MEM_HOST_PTR", sub) + 4
    assert cl.info("MEM_MAP_COUNT", sub) == 1
    cl.enqueue("UnmapMemObject", sub, mapped)
    assert cl.EnqueueUnmapMemObject(cl.queue, sub, mapped, 0, None, None) == ErrorCode.INVALID_VALUE


def test_wait_lists_are_checked(cl):
    gate = cl.new("CreateUserEvent", cl.context)
    for count, events in [(1, None), (0, words(gate)), (2, words(gate, cl.queue))]:
        code = cl.EnqueueMarkerWithWaitList(cl.queue, count, events, None)
        assert code == ErrorCode.INVALID_EVENT_WAIT_LIST


def test_a_failed_gate_fails_waits_and_reaches_callbacks(cl):
    gate, buffer = cl.new("CreateUserEvent", cl.context), cl.buffer()
    marker = cl.enqueue("MarkerWithWaitList", after=[gate])
    cl.SetEventCallback(gate, 0, cl.callback("event"), 3)
    assert cl.SetUserEventStatus(marker, 0) == ErrorCode.INVALID_EVENT
    assert cl.SetUserEventStatus(gate, 1) == ErrorCode.INVALID_VALUE
    assert cl.SetUserEventStatus(gate, -42) == 0
    assert cl.called() == (gate, -42, 3)
    assert cl.WaitForEvents(1, words(marker)) == WAIT_FAILED
    waits = (1, words(gate), None)
    assert cl.EnqueueReadBuffer(cl.queue, buffer, True, 0, 8, words(0), *waits) == WAIT_FAILED
    assert cl.Finish(cl.queue) == 0


def test_a_callback_arrives_by_itself_and_may_call_the_api(cl):
    gate, buffer = cl.new("CreateUserEvent", cl.context), digits(cl)
    marker = cl.enqueue("MarkerWithWaitList", after=[gate])

    def look(event, status, _):
        return threading.get_ident(), cl.info("EVENT_COMMAND_TYPE", event), cl.read(buffer, 16)

    cl.SetEventCallback(marker, 0, cl.callback("event", look), None)
    cl.ReleaseEvent(marker)
    cl.SetUserEventStatus(gate, 0)
    thread, *seen = cl.called()
    assert thread != threading.get_ident()
    assert seen == [CommandType.MARKER, DIGITS]


def test_a_fault_is_printed_and_reaches_the_contexts_callback(cl, capfd):
    notify = cl.callback("context_error", lambda text, *_: C.string_at(text))
    cl.context = cl.new("CreateContextFromType", None, 1, notify, None)
    cl.queue = cl.new("CreateCommandQueue", cl.context, cl.device, 0)
    kernel = cl.kernel("kernel void k(global int *p) { p[64] = 1; }")
    cl.SetKernelArg(kernel, 0, 8, words(cl.buffer(256)))
    task = cl.enqueue("Task", kernel)
    cl.Flush(cl.queue)
    assert b"past the end" in cl.called()
    assert cl.Finish(cl.queue) == ErrorCode.OUT_OF_RESOURCES  # The callback has not hidden it.
    assert cl.WaitForEvents(1, words(task)) == WAIT_FAILED
    assert "past the end" in capfd.readouterr().err
    assert cl.info("EVENT_COMMAND_TYPE", task) == CommandType.TASK


def test_a_native_kernel_gets_a_copy_of_its_arguments_with_real_pointers(cl):
    def read_through(arguments):
        pointer, size = (C.c_uint64 * 2).from_address(arguments)
        return C.string_at(pointer, size)

    buffer, gate = digits(cl), cl.new("CreateUserEvent", cl.context)
    arguments, function = words(buffer, 4), cl.callback("native_kernel", read_through)
    locations = words(C.addressof(arguments))
    cl.enqueue("NativeKernel", function, arguments, 16, 1, words(buffer), locations, after=[gate])
    arguments[1] = 0
    cl.SetUserEventStatus(gate, 0)
    assert cl.called() == b"0123"


def test_svm_commands_and_the_free_function(cl):
    address = cl.SVMAlloc(cl.context, MemFlags.SVM_FINE_GRAIN_BUFFER, 8, 256)
    assert address % 256 == 0
    cl.enqueue("SVMMemFill", address, b"ab", 2, 8)
    cl.enqueue("SVMMemcpy", False, address + 2, DIGITS, 3)
    cl.enqueue("SVMMap", True, MapFlags.READ, address, 8)
    assert C.string_at(address, 8) == b"ab012bab"
    cl.enqueue("SVMUnmap", address)
    free = cl.callback("svm_free", lambda q, n, p, data: (q, n, C.string_at(p, 8), data))
    cl.enqueue("SVMFree", 1, words(address), free, 6)
    assert cl.called() == (cl.queue, 1, bytes(words(address)), 6)


def test_the_svm_pointer_set_is_cleared_by_size_zero_with_null(cl):
    kernel, pointers = cl.kernel("kernel void k() {}"), words(cl.SVMAlloc(cl.context, 0, 8, 0))
    sets = [(8, pointers), (0, None), (0, pointers), (8, None), (4, pointers)]
    codes = [cl.SetKernelExecInfo(kernel, 0x11B6, *arguments) for arguments in sets]
    assert codes == [0, 0] + [ErrorCode.INVALID_VALUE] * 3


def test_times_need_a_profiling_queue(cl):
    plain = cl.enqueue("MarkerWithWaitList")
    code = cl.GetEventProfilingInfo(plain, 0x1280, 8, words(0), None)
    assert code == ErrorCode.PROFILING_INFO_NOT_AVAILABLE
    properties = words(0x1093, 2, 0)
    cl.queue = cl.new("CreateCommandQueueWithProperties", cl.context, cl.device, properties)
    before, after = words(0), words(0)
    cl.GetHostTimer(cl.device, before)
    event = cl.enqueue("WriteBuffer", cl.buffer(), True, 0, 16, DIGITS)
    cl.GetHostTimer(cl.device, after)
    names = ("QUEUED", "SUBMIT", "START", "END", "COMPLETE")
    times = [*before, *(cl.info(f"PROFILING_COMMAND_{name}", event) for name in names), *after]
    assert times == sorted(times)


def test_a_pointer_crosses_between_sub_buffers_of_svm(cl):
    address = cl.SVMAlloc(cl.context, MemFlags.SVM_FINE_GRAIN_BUFFER, 256, 0)
    whole = cl.buffer(256, MemFlags.USE_HOST_PTR, address)
    kernel = cl.kernel("kernel void k(global char *low, global char *high) { low[128] = 'x'; }")
    for index in range(2):
        half = cl.new("CreateSubBuffer", whole, 0, 0x1220, words(128 * index, 128))
        cl.SetKernelArg(kernel, index, 8, words(half))
    assert cl.WaitForEvents(1, words(cl.enqueue("Task", kernel))) == 0
    assert C.string_at(address + 128, 1) == b"x"
