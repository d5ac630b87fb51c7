/* The manual's ./app: an ordinary OpenCL program, which makes the mistake that its argument names.
 *
 *     cc -g examples/app.c -o app -lOpenCL
 *     aiocl run --check -- ./app [hazard | overrun | hang | size | link]
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 256 };

static const char *KERNELS = "kernel void produce(global int *x) {\n"
                             "    x[get_global_id(0)] = 1;\n"
                             "}\n"
                             "kernel void consume(global int *x, int by) {\n"
                             "    x[get_global_id(0)] *= by;\n"
                             "}\n";
static const char *UNLINKABLE = "void absent(void); kernel void k(void) { absent(); }";

/* Takes for granted that a failed link returns a program. */
static int read_link_log(cl_context context, cl_device_id device) {
    cl_program unit = clCreateProgramWithSource(context, 1, &UNLINKABLE, NULL, NULL);
    clCompileProgram(unit, 0, NULL, "", 0, NULL, NULL, NULL, NULL);
    cl_program linked = clLinkProgram(context, 0, NULL, "", 1, &unit, NULL, NULL, NULL);
    size_t size = 0;
    clGetProgramBuildInfo(linked, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    puts(size ? "a log" : "no log");
    clReleaseProgram(linked);
    clReleaseProgram(unit);
    return !size;
}

static int compute(cl_context context, cl_device_id device, const char *mistake) {
    cl_command_queue first = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_command_queue second = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &KERNELS, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    cl_kernel produce = clCreateKernel(program, "produce", NULL);
    cl_kernel consume = clCreateKernel(program, "consume", NULL);
    cl_int values[COUNT] = {0};
    cl_mem x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    cl_event gate = clCreateUserEvent(context, NULL), produced;

    cl_long by = 42;
    size_t count = COUNT, items = strcmp(mistake, "overrun") ? COUNT : COUNT + 1;
    cl_uint waits = strcmp(mistake, "hazard") ? 1 : 0;
    clSetKernelArg(produce, 0, sizeof x, &x);
    clSetKernelArg(consume, 0, sizeof x, &x);
    clSetKernelArg(consume, 1, strcmp(mistake, "size") ? sizeof(cl_int) : sizeof by, &by);
    if (strcmp(mistake, "hang")) clSetUserEventStatus(gate, CL_COMPLETE);
    clEnqueueNDRangeKernel(first, produce, 1, NULL, &items, NULL, 1, &gate, &produced);
    clFlush(first);
    clEnqueueNDRangeKernel(second, consume, 1, NULL, &count, NULL, waits, waits ? &produced : NULL,
                           NULL);
    clEnqueueReadBuffer(second, x, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL);

    clReleaseEvent(produced);
    clReleaseEvent(gate);
    clReleaseMemObject(x);
    clReleaseKernel(consume);
    clReleaseKernel(produce);
    clReleaseProgram(program);
    clReleaseCommandQueue(second);
    clReleaseCommandQueue(first);
    return values[0] != by;
}

int main(int argc, char **argv) {
    const char *mistake = argc > 1 ? argv[1] : "";
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 2;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    int status = strcmp(mistake, "link") ? compute(context, device, mistake)
                                         : read_link_log(context, device);
    clReleaseContext(context);
    return status;
}
