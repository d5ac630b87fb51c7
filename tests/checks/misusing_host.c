/* Each call with a comment must get the finding that the comment names, and no other call any.
 * The mistakes with NULL come before the probes, since a refused probe excuses that. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <semaphore.h>

static const char *source = "kernel void k(global int *x, int n) {}", *broken = "kernel void";
static const char *others = "kernel void lost() {} kernel void shrunk() {} kernel void grown() {}"
                            "kernel void wide() {} kernel void narrow() {}";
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
    clGetProgramInfo(held, CL_PROGRAM_NUM_KERNELS, sizeof data, data, NULL); /* released-handle */
    clReleaseProgram(held); /* released-handle */
    clRetainProgram(held); /* released-handle */
}

static void CL_CALLBACK use_event(cl_event event, cl_int status, void *called) {
    clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof status, &status, NULL);
    sem_post(called);
}

static void handles_that_others_hold(void) {
    cl_context own = clCreateContext(NULL, 1, &device, NULL, NULL, NULL), asked;
    cl_command_queue line = clCreateCommandQueueWithProperties(own, device, NULL, NULL);
    cl_event gate = clCreateUserEvent(own, NULL), event;
    sem_t called;
    sem_init(&called, 0, 0);
    clEnqueueMarkerWithWaitList(line, 1, &gate, &event);
    clSetEventCallback(event, CL_COMPLETE, use_event, &called);
    clReleaseEvent(event);
    clEnqueueMarkerWithWaitList(line, 1, &event, NULL); /* released-handle */
    clReleaseCommandQueue(line);
    clFlush(line); /* released-handle */
    clReleaseContext(own);
    clCreateBuffer(own, 0, 4, NULL, NULL); /* released-handle */
    clGetEventInfo(gate, CL_EVENT_CONTEXT, sizeof asked, &asked, NULL);
    clCreateBuffer(asked, 0, 4, NULL, NULL);
    clSetUserEventStatus(gate, CL_COMPLETE);
    sem_wait(&called);

    cl_mem parent = clCreateBuffer(context, 0, 8, NULL, NULL);
    clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 4}, NULL);
    cl_kernel kernel = new_kernel();
    clSetKernelArg(kernel, 0, sizeof parent, &parent);
    clReleaseMemObject(parent);
    size_t one = 1;
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL); /* released-handle */
    clEnqueueMigrateMemObjects(queue, 1, &parent, 0, 0, NULL, NULL); /* released-handle */
    clSetKernelArg(kernel, 0, sizeof parent, &parent); /* released-handle */
    clSetKernelArg(kernel, 0, sizeof x, &x);
    launch(kernel, 1, 1);
}

#define RUN(kernel, size) \
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){size}, &(size_t){size}, 0, NULL, NULL)

static void launches_past_a_limit(void) {
    cl_program all = clCreateProgramWithSource(context, 1, &others, NULL, NULL);
    clCreateKernel(all, "lost", NULL); /* refused-call */
    clCompileProgram(all, 0, NULL, "", 0, NULL, NULL, NULL, NULL);
    clCreateKernelsInProgram(all, 0, NULL, (cl_uint *)data); /* refused-call */
    clBuildProgram(all, 0, NULL, "", NULL, NULL);
    RUN(clCreateKernel(all, "lost", NULL), 1 << 20);
    RUN(clCreateKernel(all, "shrunk", NULL), 1 << 20);
    RUN(clCreateKernel(all, "shrunk", NULL), 1);
    RUN(clCreateKernel(all, "grown", NULL), 1);
    RUN(clCreateKernel(all, "grown", NULL), 1 << 20);
    for (int i = 0; i < 2; i++) RUN(clCreateKernel(all, i ? "narrow" : "wide", 0), i ? 1 : 1 << 20);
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
    char *missing = clSVMAlloc(context, 0, (size_t)1 << 60, 0), *inside = missing + (1 << 20);
    clEnqueueSVMMap(queue, CL_TRUE, 0, inside, 4, 0, NULL, NULL);
    clEnqueueSVMMigrateMem(queue, 1, (const void **)&inside, NULL, 0, 0, NULL, NULL);
    clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 4, missing, NULL);
}

static void mistakes_that_no_probe_explains(void) {
    void *svm = clSVMAlloc(context, 0, 64, 0), *host = data;
    cl_event garbage = (cl_event)(data + 8);
    clSVMFree(context, svm);
    clSVMFree(context, svm); /* refused-call */
    clEnqueueSVMMigrateMem(queue, 1, (const void **)&host, NULL, 0, 0, 0, 0); /* refused-call */
    clEnqueueUnmapMemObject(queue, x, data, 0, NULL, NULL); /* refused-call */
    clSetKernelArg(new_kernel(), 0, sizeof host, &host); /* refused-call */
    clEnqueueMarkerWithWaitList(queue, 1, &garbage, NULL); /* refused-call */
}

int main(void) {
    context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof data, data, NULL);
    released_handles();
    handles_that_others_hold();
    mistakes();
    launches_past_a_limit();
    probes();
    mistakes_that_no_probe_explains();
    return 0;
}
