"""Calls the driver through its dispatch table as a loader does, but with none of its checks."""

import ctypes as C
import queue

from aiocl import ErrorCode
from aiocl._icd.vendors import vendors_folder
from aiocl._model.capi.functions import FUNCTIONS
from aiocl._model.capi.prototypes import callback_type, function_type
from aiocl._model.capi.queries import QUERIES

INFO_FUNCTIONS = {
    "PLATFORM": "GetPlatformInfo",
    "D": "GetDeviceInfo",
    "CONTEXT": "GetContextInfo",
    "QUEUE": "GetCommandQueueInfo",
    "MEM": "GetMemObjectInfo",
    "IMAGE": "GetImageInfo",
    "SAMPLER": "GetSamplerInfo",
    "PROGRAM_BUILD": "GetProgramBuildInfo",
    "PROGRAM_BINARY_TYPE": "GetProgramBuildInfo",
    "PROGRAM": "GetProgramInfo",
    "KERNEL_ARG": "GetKernelArgInfo",
    "KERNEL_COMPILE": "GetKernelWorkGroupInfo",
    "KERNEL_LOCAL": "GetKernelWorkGroupInfo",
    "KERNEL": "GetKernelInfo",
    "EVENT": "GetEventInfo",
    "PROFILING": "GetEventProfilingInfo",
}
RELEASES = {
    "context": "ReleaseContext",
    "queue": "ReleaseCommandQueue",
    "mem": "ReleaseMemObject",
    "program": "ReleaseProgram",
    "kernel": "ReleaseKernel",
    "event": "ReleaseEvent",
    "sampler": "ReleaseSampler",
}


def words(*values):
    return (C.c_uint64 * len(values))(*values)


def strings(*values):
    return (C.c_char_p * len(values))(*values)


class Api:
    """`api.Finish(queue)` is clFinish."""

    def __init__(self):
        library, platform = C.CDLL(str(vendors_folder() / "libaiocl.so")), words(0)
        assert library.clIcdGetPlatformIDsKHR(1, platform, None) == 0
        self.platform = platform[0]
        table = C.c_void_p.from_address(self.platform).value
        for index, function in enumerate(FUNCTIONS.values()):
            address = C.c_void_p.from_address(table + 8 * index).value
            setattr(self, function.name[2:], function_type(function)(address))


class Session:
    """A context and a queue, with short ways to use them. It releases what it made."""

    def __init__(self, api):
        self.api, self.made, self.callbacks, self.calls = api, [], [], queue.Queue()
        devices = words(0)
        assert api.GetDeviceIDs(api.platform, 0xFFFFFFFF, 1, devices, None) == 0
        self.device = devices[0]
        self.context = self.new("CreateContext", None, 1, devices, None, None)
        self.queue = self.new("CreateCommandQueue", self.context, self.device, 0)

    def __getattr__(self, name):
        return getattr(self.api, name)

    def close(self):
        for kind, handle in reversed(self.made):
            getattr(self.api, RELEASES[kind])(handle)

    def attempt(self, name, *arguments):
        code = C.c_int(1)
        result = getattr(self.api, name)(*arguments, C.byref(code))
        if result and (kind := FUNCTIONS["cl" + name].result) in RELEASES:
            self.made.append((kind, result))
        return result, ErrorCode(code.value)

    def new(self, name, *arguments):
        result, code = self.attempt(name, *arguments)
        assert code == ErrorCode.SUCCESS
        return result

    def enqueue(self, name, *arguments, after=()):
        event = words(0)
        waits = (len(after), words(*after) if after else None)
        assert getattr(self.api, "Enqueue" + name)(self.queue, *arguments, *waits, event) == 0
        self.made.append(("event", event[0]))
        return event[0]

    def info(self, name, *subject):
        function = next(f for prefix, f in INFO_FUNCTIONS.items() if name.startswith(prefix))
        get, query, size = getattr(self.api, function), QUERIES[name], words(0)
        assert get(*subject, query.code, 0, None, size) == 0, name
        value = C.create_string_buffer(size[0])
        assert get(*subject, query.code, size[0], value, None) == 0
        return query.decode(value.raw)

    def callback(self, kind, action=lambda *arguments: arguments):
        """A C function whose results `called` gives back."""
        self.callbacks.append(callback_type(kind)(lambda *a: self.calls.put(action(*a))))
        return self.callbacks[-1]

    def called(self):
        return self.calls.get(timeout=60)

    def buffer(self, size=256, flags=0, host=None):
        return self.new("CreateBuffer", self.context, flags, size, host)

    def read(self, buffer, size):
        data = C.create_string_buffer(size)
        self.enqueue("ReadBuffer", buffer, True, 0, size, data)
        return data.raw

    def source(self, text):
        return self.new("CreateProgramWithSource", self.context, 1, strings(text.encode()), None)

    def compiled(self, text):
        program = self.source(text)
        assert self.CompileProgram(program, 0, None, None, 0, None, None, None, None) == 0
        return program

    def kernel(self, text):
        program = self.source(text)
        assert self.BuildProgram(program, 0, None, None, None, None) == 0
        return self.new("CreateKernel", program, b"k")
