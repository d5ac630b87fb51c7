/* A driver of the version that PLATFORM_VERSION and DEVICE_VERSION name. It has only what a test
 * needs to allocate SVM and pass a marker through a queue. Any other call crashes, as does a call
 * that a real driver is too old for. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_icd_dispatch table;
static struct { cl_icd_dispatch *dispatch; } object = {&table}; /* serves as every handle */

#define ANSWER size_t capacity, void *value, size_t *size
#define TEXT(text) give(text, strlen(text) + 1, capacity, value, size)
#define VALUE(type, ...) give(&(type){__VA_ARGS__}, sizeof(type), capacity, value, size)

static cl_int give(const void *data, size_t length, ANSWER) {
    if (value && capacity < length) return CL_INVALID_VALUE;
    if (value) memcpy(value, data, length);
    if (size) *size = length;
    return CL_SUCCESS;
}

static cl_int platform_info(void *platform, cl_uint name, ANSWER) {
    if (name == CL_PLATFORM_VERSION) return TEXT(getenv("PLATFORM_VERSION"));
    return TEXT(name == CL_PLATFORM_EXTENSIONS ? "cl_khr_icd" : "old");
}

static cl_int device_info(void *device, cl_uint name, ANSWER) {
    switch (name) {
    case CL_DEVICE_VERSION: return TEXT(getenv("DEVICE_VERSION"));
    case CL_DEVICE_OPENCL_C_VERSION:
        return strstr(getenv("DEVICE_VERSION"), "1.0") ? CL_INVALID_VALUE : TEXT("OpenCL C 1.1");
    case CL_DEVICE_NAME: case CL_DEVICE_VENDOR: case CL_DEVICE_EXTENSIONS: case CL_DRIVER_VERSION:
        return TEXT("old");
    case CL_DEVICE_PLATFORM: return VALUE(void *, &object);
    case CL_DEVICE_TYPE: return VALUE(cl_ulong, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: return VALUE(size_t[3], 1, 1, 1);
    case CL_DEVICE_MAX_COMPUTE_UNITS: case CL_DEVICE_MEM_BASE_ADDR_ALIGN: case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_MAX_CONSTANT_ARGS:
        return VALUE(cl_uint, 1);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: case CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE:
    case CL_DEVICE_LOCAL_MEM_SIZE: case CL_DEVICE_QUEUE_ON_HOST_PROPERTIES:
    case CL_DEVICE_MAX_PARAMETER_SIZE:
        return VALUE(cl_ulong, 1024);
    case CL_DEVICE_SVM_CAPABILITIES: return VALUE(cl_ulong, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int event_info(void *event, cl_uint name, ANSWER) { return VALUE(cl_int, CL_COMPLETE); }

static cl_int list(cl_uint capacity, void **handles, cl_uint *count) {
    if (handles) *handles = &object;
    if (count) *count = 1;
    return CL_SUCCESS;
}

static cl_int devices(void *platform, cl_ulong type, cl_uint n, void **handles, cl_uint *count) {
    return list(n, handles, count);
}

static void *new_context(void *p, cl_uint n, void *ids, void *notify, void *data, cl_int *code) {
    return *code = CL_SUCCESS, &object;
}

static void *new_queue(void *context, void *device, cl_ulong properties, cl_int *code) {
    return *code = CL_SUCCESS, &object;
}

static cl_int marker(void *queue, cl_uint n, void *waits, void **event) {
    return list(1, event, NULL);
}

static cl_int migrate(void *queue, cl_uint n, void *pointers, void *sizes, cl_ulong flags,
                      cl_uint wait_count, void *waits, void **event) {
    dprintf(1, "migrated\n");
    return list(1, event, NULL);
}

static cl_int when_complete(void *event, cl_int status, void call(void *, int, void *), void *data) {
    return call(event, CL_COMPLETE, data), CL_SUCCESS;
}

static void *svm_alloc(void *context, cl_ulong flags, size_t size) { return malloc(size); }
static cl_int succeed(void) { return CL_SUCCESS; }
static cl_int no_times(void) { return CL_PROFILING_INFO_NOT_AVAILABLE; }

#define HAS(name, function) table.name = (void *)function

void *clGetExtensionFunctionAddress(const char *name) {
    const char *version = getenv("PLATFORM_VERSION");
    HAS(clGetPlatformInfo, platform_info), HAS(clGetDeviceIDs, devices);
    HAS(clGetDeviceInfo, device_info), HAS(clCreateContext, new_context);
    HAS(clCreateCommandQueue, new_queue), HAS(clGetEventInfo, event_info);
    HAS(clSetEventCallback, when_complete), HAS(clGetEventProfilingInfo, no_times);
    HAS(clFlush, succeed), HAS(clReleaseEvent, succeed);
    HAS(clReleaseCommandQueue, succeed), HAS(clReleaseContext, succeed);
    if (strcmp(version, "OpenCL 1.2") >= 0) HAS(clEnqueueMarkerWithWaitList, marker);
    if (strcmp(version, "OpenCL 2.0") >= 0) HAS(clSVMAlloc, svm_alloc), HAS(clSVMFree, succeed);
    if (strcmp(version, "OpenCL 2.1") >= 0) HAS(clEnqueueSVMMigrateMem, migrate);
    if (!strcmp(name, "clGetPlatformInfo")) return platform_info;
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : list;
}
