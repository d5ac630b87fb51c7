/* A host program with one mistake for each argument: link, edge or flush. "good" has none. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

static int read_link_log(cl_context context, cl_device_id device) {
    const char *source = "void absent(void); kernel void k(void) { absent(); }";
    cl_program unit = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clCompileProgram(unit, 0, NULL, "", 0, NULL, NULL, NULL, NULL);
    cl_program linked = clLinkProgram(context, 0, NULL, "", 1, &unit, NULL, NULL, NULL);
    size_t size = 0;
    clGetProgramBuildInfo(linked, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    puts(size ? "a log" : "no log");
    return !size;
}

int main(int argc, char **argv) {
    const char *mistake = argv[argc - 1];
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    if (!strcmp(mistake, "link")) return read_link_log(context, device);

    cl_queue_properties unordered[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    cl_command_queue upload = clCreateCommandQueueWithProperties(context, device, unordered, NULL);
    cl_command_queue download = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_int code, values[] = {1, 2}, result = 0;
    cl_mem x = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof result, NULL, &code);
    if (code) {
        printf("error %d\n", code);
        return 3;
    }
    cl_event written[2];
    cl_uint edges = strcmp(mistake, "edge") != 0;
    clEnqueueWriteBuffer(upload, x, CL_FALSE, 0, 4, values, 0, NULL, written);
    clEnqueueWriteBuffer(upload, x, CL_FALSE, 0, 4, values + 1, edges, edges ? written : NULL,
                         written + 1);
    if (strcmp(mistake, "flush")) clFlush(upload);
    clEnqueueReadBuffer(download, x, CL_TRUE, 0, 4, &result, 2, written, NULL);
    printf("read %d\n", result);
    return result != 2;
}
