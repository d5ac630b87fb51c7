"""Every OpenCL entry point, in the order of the ICD dispatch table.

The build reads this file to generate the native shim, so it imports nothing from aiocl.
"""

from typing import Literal, NamedTuple

Scalar = Literal["int32", "uint32", "uint64", "size", "pointer"]

HANDLES = (
    *("platform", "device", "context", "queue", "mem"),
    *("program", "kernel", "event", "sampler"),
)

ROLES: dict[str, tuple[Scalar, ...]] = {
    "int": ("int32",),
    "uint": ("uint32",),
    "bits": ("uint64",),
    "size": ("size",),
    "ptr": ("pointer",),
    "text": ("pointer",),  # ends with a zero byte
    "blocking": ("uint32",),
    "waits": ("uint32", "pointer"),  # an event wait list
    "callback": ("pointer", "pointer"),  # the function and its user data
    "answer": ("size", "pointer", "pointer"),  # out: capacity, value, size needed
    "found": ("uint32", "pointer", "pointer"),  # out: capacity, handles, number available
    "new_event": ("pointer",),  # out
    "errcode": ("pointer",),  # out
    **dict.fromkeys(HANDLES, ("pointer",)),
    **{f"{handle}?": ("pointer",) for handle in HANDLES},  # may be NULL
    **{f"{handle}[]": ("uint32", "pointer") for handle in HANDLES},
}
"""What a parameter is for, and the C parameters that it takes up."""

# Each entry is `result name(role:label ...)`, less the `cl` prefix; labels are for the reader.
# A result of `code` is a cl_int. Entries for sharing with graphics APIs only hold their place.
_TABLE = """
code GetPlatformIDs(found)
code GetPlatformInfo(platform? uint:query answer)
code GetDeviceIDs(platform? bits:type found)
code GetDeviceInfo(device uint:query answer)
context CreateContext(ptr:properties device[] callback errcode)
context CreateContextFromType(ptr:properties bits:type callback errcode)
code RetainContext(context)
code ReleaseContext(context)
code GetContextInfo(context uint:query answer)
queue CreateCommandQueue(context device bits:properties errcode)
code RetainCommandQueue(queue)
code ReleaseCommandQueue(queue)
code GetCommandQueueInfo(queue uint:query answer)
code SetCommandQueueProperty(queue bits:properties uint:enable ptr:old_properties)
mem CreateBuffer(context bits:flags size ptr:host errcode)
mem CreateImage2D(context bits:flags ptr:format size:width size:height size:row_pitch ptr:host
    errcode)
mem CreateImage3D(context bits:flags ptr:format size:width size:height size:depth size:row_pitch
    size:slice_pitch ptr:host errcode)
code RetainMemObject(mem)
code ReleaseMemObject(mem)
code GetSupportedImageFormats(context bits:flags uint:type uint:capacity ptr:formats ptr:count)
code GetMemObjectInfo(mem uint:query answer)
code GetImageInfo(mem uint:query answer)
sampler CreateSampler(context uint:normalized uint:addressing uint:filter errcode)
code RetainSampler(sampler)
code ReleaseSampler(sampler)
code GetSamplerInfo(sampler uint:query answer)
program CreateProgramWithSource(context uint:count ptr:strings ptr:lengths errcode)
program CreateProgramWithBinary(context device[] ptr:lengths ptr:binaries ptr:statuses errcode)
code RetainProgram(program)
code ReleaseProgram(program)
code BuildProgram(program device[] text:options callback)
code UnloadCompiler()
code GetProgramInfo(program uint:query answer)
code GetProgramBuildInfo(program device uint:query answer)
kernel CreateKernel(program text:name errcode)
code CreateKernelsInProgram(program uint:capacity ptr:kernels ptr:count)
code RetainKernel(kernel)
code ReleaseKernel(kernel)
code SetKernelArg(kernel uint:index size ptr:value)
code GetKernelInfo(kernel uint:query answer)
code GetKernelWorkGroupInfo(kernel device? uint:query answer)
code WaitForEvents(event[])
code GetEventInfo(event uint:query answer)
code RetainEvent(event)
code ReleaseEvent(event)
code GetEventProfilingInfo(event uint:query answer)
code Flush(queue)
code Finish(queue)
code EnqueueReadBuffer(queue mem blocking size:offset size ptr:host waits new_event)
code EnqueueWriteBuffer(queue mem blocking size:offset size ptr:host waits new_event)
code EnqueueCopyBuffer(queue mem:source mem:target size:source_offset size:target_offset size waits
    new_event)
code EnqueueReadImage(queue mem blocking ptr:origin ptr:region size:row_pitch size:slice_pitch
    ptr:host waits new_event)
code EnqueueWriteImage(queue mem blocking ptr:origin ptr:region size:row_pitch size:slice_pitch
    ptr:host waits new_event)
code EnqueueCopyImage(queue mem:source mem:target ptr:source_origin ptr:target_origin ptr:region
    waits new_event)
code EnqueueCopyImageToBuffer(queue mem:source mem:target ptr:origin ptr:region size:offset waits
    new_event)
code EnqueueCopyBufferToImage(queue mem:source mem:target size:offset ptr:origin ptr:region waits
    new_event)
ptr EnqueueMapBuffer(queue mem blocking bits:flags size:offset size waits new_event errcode)
ptr EnqueueMapImage(queue mem blocking bits:flags ptr:origin ptr:region ptr:row_pitch
    ptr:slice_pitch waits new_event errcode)
code EnqueueUnmapMemObject(queue mem ptr:mapped waits new_event)
code EnqueueNDRangeKernel(queue kernel uint:dimensions ptr:offset ptr:global_size ptr:local_size
    waits new_event)
code EnqueueTask(queue kernel waits new_event)
code EnqueueNativeKernel(queue ptr:function ptr:arguments size mem[] ptr:locations waits new_event)
code EnqueueMarker(queue ptr:new_event)
code EnqueueWaitForEvents(queue event[])
code EnqueueBarrier(queue)
ptr GetExtensionFunctionAddress(text:name)
mem CreateFromGLBuffer(context bits uint errcode)
mem CreateFromGLTexture2D(context bits uint int uint errcode)
mem CreateFromGLTexture3D(context bits uint int uint errcode)
mem CreateFromGLRenderbuffer(context bits uint errcode)
code GetGLObjectInfo(mem ptr ptr)
code GetGLTextureInfo(mem uint answer)
code EnqueueAcquireGLObjects(queue mem[] waits new_event)
code EnqueueReleaseGLObjects(queue mem[] waits new_event)
code GetGLContextInfoKHR(ptr uint answer)
code GetDeviceIDsFromD3D10KHR(platform uint ptr uint found)
mem CreateFromD3D10BufferKHR(context bits ptr errcode)
mem CreateFromD3D10Texture2DKHR(context bits ptr uint errcode)
mem CreateFromD3D10Texture3DKHR(context bits ptr uint errcode)
code EnqueueAcquireD3D10ObjectsKHR(queue mem[] waits new_event)
code EnqueueReleaseD3D10ObjectsKHR(queue mem[] waits new_event)
code SetEventCallback(event int:status callback)
mem CreateSubBuffer(mem bits:flags uint:type ptr:region errcode)
code SetMemObjectDestructorCallback(mem callback)
event CreateUserEvent(context errcode)
code SetUserEventStatus(event int:status)
code EnqueueReadBufferRect(queue mem blocking ptr:origin ptr:host_origin ptr:region size:row_pitch
    size:slice_pitch size:host_row_pitch size:host_slice_pitch ptr:host waits new_event)
code EnqueueWriteBufferRect(queue mem blocking ptr:origin ptr:host_origin ptr:region size:row_pitch
    size:slice_pitch size:host_row_pitch size:host_slice_pitch ptr:host waits new_event)
code EnqueueCopyBufferRect(queue mem:source mem:target ptr:source_origin ptr:target_origin
    ptr:region size:source_row_pitch size:source_slice_pitch size:target_row_pitch
    size:target_slice_pitch waits new_event)
code CreateSubDevicesEXT(device ptr:properties found)
code RetainDeviceEXT(device)
code ReleaseDeviceEXT(device)
event CreateEventFromGLsyncKHR(context ptr errcode)
code CreateSubDevices(device ptr:properties found)
code RetainDevice(device)
code ReleaseDevice(device)
mem CreateImage(context bits:flags ptr:format ptr:description ptr:host errcode)
program CreateProgramWithBuiltInKernels(context device[] text:names errcode)
code CompileProgram(program device[] text:options program[]:headers ptr:header_names callback)
program LinkProgram(context device[] text:options program[]:inputs callback errcode)
code UnloadPlatformCompiler(platform)
code GetKernelArgInfo(kernel uint:index uint:query answer)
code EnqueueFillBuffer(queue mem ptr:pattern size:pattern_size size:offset size waits new_event)
code EnqueueFillImage(queue mem ptr:colour ptr:origin ptr:region waits new_event)
code EnqueueMigrateMemObjects(queue mem[] bits:flags waits new_event)
code EnqueueMarkerWithWaitList(queue waits new_event)
code EnqueueBarrierWithWaitList(queue waits new_event)
ptr GetExtensionFunctionAddressForPlatform(platform text:name)
mem CreateFromGLTexture(context bits uint int uint errcode)
code GetDeviceIDsFromD3D11KHR(platform uint ptr uint found)
mem CreateFromD3D11BufferKHR(context bits ptr errcode)
mem CreateFromD3D11Texture2DKHR(context bits ptr uint errcode)
mem CreateFromD3D11Texture3DKHR(context bits ptr uint errcode)
mem CreateFromDX9MediaSurfaceKHR(context bits uint ptr uint errcode)
code EnqueueAcquireD3D11ObjectsKHR(queue mem[] waits new_event)
code EnqueueReleaseD3D11ObjectsKHR(queue mem[] waits new_event)
code GetDeviceIDsFromDX9MediaAdapterKHR(platform uint ptr ptr uint found)
code EnqueueAcquireDX9MediaSurfacesKHR(queue mem[] waits new_event)
code EnqueueReleaseDX9MediaSurfacesKHR(queue mem[] waits new_event)
mem CreateFromEGLImageKHR(context ptr ptr bits ptr errcode)
code EnqueueAcquireEGLObjectsKHR(queue mem[] waits new_event)
code EnqueueReleaseEGLObjectsKHR(queue mem[] waits new_event)
event CreateEventFromEGLSyncKHR(context ptr ptr errcode)
queue CreateCommandQueueWithProperties(context device ptr:properties errcode)
mem CreatePipe(context bits:flags uint:packet_size uint:packets ptr:properties errcode)
code GetPipeInfo(mem uint:query answer)
ptr SVMAlloc(context bits:flags size uint:alignment)
void SVMFree(context ptr)
code EnqueueSVMFree(queue uint:count ptr:pointers callback waits new_event)
code EnqueueSVMMemcpy(queue blocking ptr:target ptr:source size waits new_event)
code EnqueueSVMMemFill(queue ptr:target ptr:pattern size:pattern_size size waits new_event)
code EnqueueSVMMap(queue blocking bits:flags ptr size waits new_event)
code EnqueueSVMUnmap(queue ptr waits new_event)
sampler CreateSamplerWithProperties(context ptr:properties errcode)
code SetKernelArgSVMPointer(kernel uint:index ptr)
code SetKernelExecInfo(kernel uint:name size ptr:value)
code GetKernelSubGroupInfoKHR(kernel device? uint:query size:input_size ptr:input size:capacity
    ptr:value ptr:size_needed)
kernel CloneKernel(kernel errcode)
program CreateProgramWithIL(context ptr:il size errcode)
code EnqueueSVMMigrateMem(queue uint:count ptr:pointers ptr:sizes bits:flags waits new_event)
code GetDeviceAndHostTimer(device ptr:device_time ptr:host_time)
code GetHostTimer(device ptr:host_time)
code GetKernelSubGroupInfo(kernel device? uint:query size:input_size ptr:input size:capacity
    ptr:value ptr:size_needed)
code SetDefaultDeviceCommandQueue(context device queue?)
code SetProgramReleaseCallback(program callback)
code SetProgramSpecializationConstant(program uint:id size ptr:value)
mem CreateBufferWithProperties(context ptr:properties bits:flags size ptr:host errcode)
mem CreateImageWithProperties(context ptr:properties bits:flags ptr:format ptr:description ptr:host
    errcode)
code SetContextDestructorCallback(context callback)
code GetKernelSuggestedLocalWorkSize(queue kernel uint:dimensions ptr:offset ptr:global_size
    ptr:local_size)
"""


class Function(NamedTuple):
    """One entry point. `result` is `code`, `ptr`, `void` or one of `HANDLES`."""

    name: str
    result: str
    roles: tuple[str, ...]

    @property
    def parameters(self) -> list[Scalar]:
        return [scalar for role in self.roles for scalar in ROLES[role]]

    @property
    def returns(self) -> Scalar | None:
        if self.result == "void":
            return None
        return "int32" if self.result == "code" else "pointer"

    def position(self, role: str) -> int | None:
        """The index of the first C parameter that has this role, if one has."""
        if role not in self.roles:
            return None
        return sum(len(ROLES[earlier]) for earlier in self.roles[: self.roles.index(role)])


def _parse(entry: str) -> Function:
    result, name, *parameters = entry.replace("(", " ").split()
    return Function("cl" + name, result, tuple(word.partition(":")[0] for word in parameters))


FUNCTIONS = {function.name: function for function in map(_parse, _TABLE.split(")")[:-1])}

CALLBACKS: dict[str, tuple[Scalar, ...]] = {
    "context_error": ("pointer", "pointer", "size", "pointer"),
    "object": ("pointer", "pointer"),  # builds and destructors
    "event": ("pointer", "int32", "pointer"),
    "svm_free": ("pointer", "uint32", "pointer", "pointer"),
    "native_kernel": ("pointer",),
}
"""The parameters of the functions that a driver calls. None returns a value."""
