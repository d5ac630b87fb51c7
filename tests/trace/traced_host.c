/* A host program that ends in the way its argument names. Tests find lines by their comments. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *SOURCE =
    "kernel void blur(volatile global int *x, int forever) {\n"
    "    x[1] = 1;\n"
    "    while (forever) x[0]++;\n"
    "}\n";

static void CL_CALLBACK open_gate(cl_event event, cl_int status, void *gate) {
    clSetUserEventStatus(gate, CL_COMPLETE);
}

int main(int count, char **words) {
    const char *ending = words[1];
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "blur", NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 8, NULL, NULL);
    int forever = 0;
    size_t one = 1;
    cl_event first;
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clSetKernelArg(kernel, 1, sizeof forever, &forever);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, &first); /* first */
    clFinish(queue);

    cl_event gate = clCreateUserEvent(context, NULL); /* gate */
    forever = !strcmp(ending, "spin");
    clSetKernelArg(kernel, 1, sizeof forever, &forever);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 1, &gate, NULL); /* second */
    if (!strcmp(ending, "kill")) raise(SIGKILL);
    if (!strcmp(ending, "return")) return 3;
    if (strcmp(ending, "hang")) clSetEventCallback(first, CL_COMPLETE, open_gate, gate);
    puts("waiting");
    fflush(stdout);
    clFinish(queue);
    if (!strcmp(ending, "idle")) sleep(1);
    return 0;
}
