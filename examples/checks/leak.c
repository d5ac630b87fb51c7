/* Makes a buffer in each turn of a loop, and releases it only if given the argument "fixed".
 *
 *     cc -g leak.c -o leak -lOpenCL
 *     aiocl run --check -- ./leak
 *     aiocl run --check -- ./leak fixed
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <string.h>

int main(int argc, char **argv) {
    int fixed = argc > 1 && strcmp(argv[1], "fixed") == 0;
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
    if (!context) return 2;
    for (int turn = 0; turn < 20; turn++) {
        cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 1024, NULL, NULL);
        if (fixed) clReleaseMemObject(buffer);
    }
    clReleaseContext(context);
    return 0;
}
