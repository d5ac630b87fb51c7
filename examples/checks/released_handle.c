/* A helper releases a buffer that it does not own. It retains it first only if given "fixed".
 *
 *     cc -g released_handle.c -o released_handle -lOpenCL
 *     aiocl run --check -- ./released_handle
 *     aiocl run --check -- ./released_handle fixed
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <string.h>

static void borrow(cl_mem buffer, int retains) {
    if (retains) clRetainMemObject(buffer);
    clReleaseMemObject(buffer);
}

int main(int argc, char **argv) {
    int fixed = argc > 1 && strcmp(argv[1], "fixed") == 0;
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
    if (!context) return 2;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 1024, NULL, NULL);
    borrow(buffer, fixed);
    clReleaseMemObject(buffer);
    clReleaseContext(context);
    return 0;
}
