/* Gives a kernel's `long` parameter 4 bytes, unless given "fixed", and ignores the error code.
 *
 *     cc -g refused_call.c -o refused_call -lOpenCL
 *     aiocl run --check -- ./refused_call
 *     aiocl run --check -- ./refused_call fixed
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <string.h>

int main(int argc, char **argv) {
    int fixed = argc > 1 && strcmp(argv[1], "fixed") == 0;
    const char *source = "kernel void k(long count) {}";
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
    if (!context) return 2;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    cl_long count = 42;
    clSetKernelArg(kernel, 0, fixed ? sizeof count : sizeof(int), &count);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseContext(context);
    return 0;
}
