/* Each call with a comment must get the finding that the comment names, and no other call any.
 * The mistakes come first, since a refused probe can excuse what follows from it. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

static const char *source = "kernel void k(global int *x, int n) {}", *broken = "kernel void";
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_mem x;
static int data[64];

static cl_kernel new_kernel(void) {
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    clSetKernelArg(kernel, 0, sizeof x, &x);
    clSetKernelArg(kernel, 1, sizeof *data, data);
    return kernel;
}

static void launch(cl_kernel kernel, size_t items, size_t group) {
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL);
}

static void released_handles(void) {
    cl_mem buffer = clCreateBuffer(context, 0, 4, NULL, NULL);
    cl_event event = clCreateUserEvent(context, NULL);
    cl_program held = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(held, 0, NULL, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(held, "k", NULL);
    clSetUserEventStatus(event, CL_COMPLETE);
    clReleaseMemObject(buffer);
    clReleaseEvent(event);
    clReleaseProgram(held);
    clRetainMemObject(buffer); /* released-handle */
    clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof data, data, NULL); /* released-handle */
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer); /* released-handle */
    launch(kernel, 1, 1);
    clEnqueueMarkerWithWaitList(queue, 1, &event, NULL); /* released-handle */
    clWaitForEvents(1, &event); /* released-handle */
    clGetProgramInfo(held, CL_PROGRAM_NUM_KERNELS, sizeof data, data, NULL);
    clReleaseProgram(held); /* released-handle */
}

static void mistakes(void) {
    cl_context other = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_mem foreign = clCreateBuffer(other, 0, 4, NULL, NULL);
    cl_mem hidden = clCreateBuffer(context, CL_MEM_HOST_NO_ACCESS, 4, NULL, NULL);
    cl_kernel kernel = new_kernel(), unset = clCreateKernel(program, "k", NULL);
    cl_event none = NULL, user = clCreateUserEvent(context, NULL);
    char *svm = clSVMAlloc(context, 0, 64, 0);
    size_t ten = 10, three = 3;
    clSetUserEventStatus(user, CL_COMPLETE);
    clSetUserEventStatus(user, CL_COMPLETE); /* refused-call */
    clEnqueueNDRangeKernel(queue, unset, 1, NULL, &ten, NULL, 0, NULL, NULL); /* refused-call */
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &ten, &three, 0, NULL, NULL); /* refused-call */
    clEnqueueNDRangeKernel(queue, kernel, 0, NULL, &ten, NULL, 0, NULL, NULL); /* refused-call */
    clSetKernelArg(unset, 2, 4, data); /* refused-call */
    clSetKernelArg(unset, 1, 8, data); /* refused-call */
    clSetKernelArg(unset, 1, 4, NULL); /* refused-call */
    clSetKernelArg(unset, 0, sizeof queue, &queue); /* refused-call */
    launch(unset, 1, 1);
    clEnqueueReadBuffer(queue, x, CL_TRUE, 4, sizeof data, data, 0, NULL, NULL); /* refused-call */
    clEnqueueReadBuffer(queue, foreign, CL_TRUE, 0, 4, data, 0, NULL, NULL); /* refused-call */
    clEnqueueReadBuffer(queue, hidden, CL_TRUE, 0, 4, data, 0, NULL, NULL); /* refused-call */
    clEnqueueCopyBuffer(queue, x, x, 0, 4, 8, 0, NULL, NULL); /* refused-call */
    clEnqueueMarkerWithWaitList(queue, 1, NULL, NULL); /* refused-call */
    clEnqueueMarkerWithWaitList(queue, 1, &none, NULL); /* refused-call */
    clEnqueueUnmapMemObject(queue, x, data, 0, NULL, NULL); /* refused-call */
    clSVMFree(context, svm + 8); /* refused-call */
    clCreateBuffer(context, 0, 4, data, NULL); /* refused-call */
    clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, NULL, NULL); /* refused-call */
}

static void probes(void) {
    cl_queue_properties on_device[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_ON_DEVICE, 0};
    cl_program failed = clCreateProgramWithSource(context, 1, &broken, NULL, NULL);
    cl_kernel kernel = new_kernel();
    cl_event unset = (cl_event)data;
    size_t huge = 1 << 20, four = 4;
    clGetDeviceInfo(device, 0x4000, sizeof data, data, NULL);
    clGetDeviceInfo(device, CL_DEVICE_NAME, 1, data, NULL);
    clCreateCommandQueueWithProperties(context, device, on_device, NULL);
    clCreateBuffer(context, 1 << 30, 4, NULL, NULL);
    clCreateKernel(program, "missing", NULL);
    clBuildProgram(failed, 0, NULL, "", NULL, NULL);
    clCreateKernel(failed, "k", NULL);
    clCreateProgramWithBinary(context, 1, &device, &four, (void *)&broken, NULL, NULL);
    clCreateSampler(context, 0, 0, 0, NULL);
    launch(kernel, huge + 1, huge);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &huge, &huge, 0, NULL, &unset);
    clEnqueueMarkerWithWaitList(queue, 1, &unset, NULL);
    cl_mem none = clCreateBuffer(context, 0, (size_t)1 << 60, NULL, NULL);
    clEnqueueReadBuffer(queue, none, CL_TRUE, 0, 4, data, 0, NULL, NULL);
    clEnqueueUnmapMemObject(
        queue, x, clEnqueueMapBuffer(queue, none, CL_TRUE, 0, 0, 4, 0, NULL, NULL, NULL), 0, 0, 0);
    clEnqueueSVMMap(queue, CL_TRUE, 0, clSVMAlloc(context, 0, (size_t)1 << 60, 0), 4, 0, 0, 0);
}

int main(void) {
    context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof data, data, NULL);
    released_handles();
    mistakes();
    probes();
    return 0;
}
