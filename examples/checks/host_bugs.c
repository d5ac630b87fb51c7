/* Bugs of the host's own: with its memory, its handles and its threads.
 *
 *     cc -g host_bugs.c -o host_bugs -lOpenCL -lpthread
 *     aiocl run --check -- ./host_bugs early_result          runs with the bug
 *     aiocl run --check -- ./host_bugs early_result fixed    runs without it
 *
 * Each bug prints whether its data came out right. Without arguments, it lists the bugs. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 1 << 18, BYTES = COUNT * sizeof(int) };

static int fixed;
static cl_context context;
static cl_command_queue queue;
static cl_kernel add_one;

static void need(cl_int code) {
    if (code == CL_SUCCESS) return;
    printf("refused with %d\n", code);
    exit(0);
}

static int *array_of(int value) {
    int *array = malloc(BYTES);
    for (int i = 0; i < COUNT; i++) array[i] = value;
    return array;
}

static cl_mem buffer_of(int value) {
    int *array = array_of(value);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, array, NULL);
    free(array);
    return buffer;
}

static void launch(cl_kernel kernel) {
    size_t size = COUNT;
    need(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL));
}

static void add_one_to(cl_mem buffer) {
    need(clSetKernelArg(add_one, 0, sizeof buffer, &buffer));
    launch(add_one);
}

/* Reads the first element, and releases the buffer. */
static int first_of(cl_mem buffer) {
    int value;
    need(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    clReleaseMemObject(buffer);
    return value;
}

/* Pending transfers */

static int early_result(void) {
    int *result = array_of(0);
    cl_mem buffer = buffer_of(1);
    add_one_to(buffer);
    need(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, BYTES, result, 0, NULL, NULL));
    if (fixed) clFinish(queue);
    int seen = result[COUNT / 2]; /* early_result */
    clFinish(queue);
    clReleaseMemObject(buffer);
    free(result);
    return seen == 2;
}

static int no_wait(void) {
    static int result;
    cl_mem buffer = buffer_of(1);
    add_one_to(buffer);
    need(clEnqueueReadBuffer(queue, buffer, fixed, 0, 4, &result, 0, NULL, NULL)); /* no_wait */
    clReleaseMemObject(buffer);
    return result == 2;
}

static int refilled_source(void) {
    int *source = array_of(1);
    cl_mem buffer = buffer_of(0);
    add_one_to(buffer);
    need(clEnqueueWriteBuffer(queue, buffer, fixed, 0, BYTES, source, 0, NULL, NULL)); /* refilled_source */
    source[0] = 9;
    int seen = first_of(buffer);
    free(source);
    return seen == 1;
}

static int freed_source(void) {
    int *source = array_of(1);
    cl_mem buffer = buffer_of(0);
    add_one_to(buffer);
    need(clEnqueueWriteBuffer(queue, buffer, fixed, 0, BYTES, source, 0, NULL, NULL)); /* freed_source */
    free(source);
    return first_of(buffer) == 1;
}

/* Memory outside a map */

static int unmapped_svm(void) {
    int *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0), one = 1;
    need(shared ? CL_SUCCESS : CL_INVALID_OPERATION);
    need(clEnqueueSVMMemFill(queue, shared, &one, sizeof one, BYTES, 0, NULL, NULL));
    need(clSetKernelArgSVMPointer(add_one, 0, shared));
    launch(add_one);
    clFinish(queue);
    if (fixed) need(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, shared, BYTES, 0, NULL, NULL));
    int seen = shared[0]; /* unmapped_svm */
    if (fixed) need(clEnqueueSVMUnmap(queue, shared, 0, NULL, NULL));
    clFinish(queue);
    clSVMFree(context, shared);
    return seen == 2;
}

static int early_map(void) {
    cl_mem buffer = buffer_of(1);
    add_one_to(buffer);
    int *view = clEnqueueMapBuffer(queue, buffer, fixed, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, NULL);
    int seen = view[0]; /* early_map */
    need(clEnqueueUnmapMemObject(queue, buffer, view, 0, NULL, NULL));
    clFinish(queue);
    clReleaseMemObject(buffer);
    return seen == 2;
}

static int after_unmap(void) {
    cl_mem buffer = buffer_of(1);
    int *view = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL, NULL);
    if (fixed) view[0] = 5;
    need(clEnqueueUnmapMemObject(queue, buffer, view, 0, NULL, NULL));
    clFinish(queue);
    if (!fixed) view[0] = 5; /* after_unmap */
    return first_of(buffer) == 5;
}

static int changed_array(void) {
    int *array = array_of(1);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, array, NULL); /* changed_array */
    add_one_to(buffer);
    clFinish(queue);
    array[0] = 10;
    if (fixed) need(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 4, array, 0, NULL, NULL));
    add_one_to(buffer);
    int seen = first_of(buffer);
    free(array);
    return seen == 11;
}

static int stale_array(void) {
    int *array = array_of(1);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, array, NULL); /* stale_array */
    add_one_to(buffer);
    if (fixed) need(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, BYTES, array, 0, NULL, NULL));
    clFinish(queue);
    int seen = array[COUNT / 2];
    clReleaseMemObject(buffer);
    free(array);
    return seen == 2;
}

static int freed_array(void) {
    int *array = array_of(1);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, array, NULL); /* freed_array */
    if (!fixed) free(array);
    add_one_to(buffer);
    int seen = first_of(buffer);
    if (fixed) free(array);
    return seen == 2;
}

static int two_buffers(void) {
    int *array = array_of(1);
    cl_mem one = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, array, NULL), other = one;
    if (fixed) clRetainMemObject(one);
    else other = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, array, NULL); /* two_buffers */
    add_one_to(one);
    add_one_to(other);
    int seen = first_of(other);
    clReleaseMemObject(one);
    free(array);
    return seen == 3;
}

/* Handles and arguments */

static int released_twice(void) {
    cl_mem buffer = buffer_of(1);
    if (fixed) clRetainMemObject(buffer);
    int seen = first_of(buffer);
    clReleaseMemObject(buffer); /* released_twice */
    return seen == 1;
}

static int released_argument(void) {
    cl_mem buffer = buffer_of(1);
    need(clSetKernelArg(add_one, 0, sizeof buffer, &buffer));
    if (!fixed) clReleaseMemObject(buffer); /* released_argument */
    cl_mem bystander = buffer_of(7);
    launch(add_one);
    if (fixed) clReleaseMemObject(buffer);
    return first_of(bystander) == 7;
}

static pthread_barrier_t both_have_set;

struct work {
    cl_kernel kernel;
    cl_mem buffer;
};

static void *set_and_launch(void *data) {
    static pthread_mutex_t setting = PTHREAD_MUTEX_INITIALIZER;
    struct work *work = data;
    pthread_mutex_lock(&setting);
    need(clSetKernelArg(work->kernel, 0, sizeof(cl_mem), &work->buffer)); /* shared_kernel */
    pthread_mutex_unlock(&setting);
    pthread_barrier_wait(&both_have_set);
    launch(work->kernel);
    return NULL;
}

static int shared_kernel(void) {
    cl_kernel clone = clCloneKernel(add_one, NULL);
    struct work first = {add_one, buffer_of(1)}, second = {fixed ? clone : add_one, buffer_of(1)};
    pthread_t thread;
    pthread_barrier_init(&both_have_set, NULL, 2);
    pthread_create(&thread, NULL, set_and_launch, &first);
    set_and_launch(&second);
    pthread_join(thread, NULL);
    if (clone) clReleaseKernel(clone);
    return (first_of(first.buffer) == 2) & (first_of(second.buffer) == 2);
}

static int ignored_error(void) {
    cl_mem buffer = buffer_of(1);
    size_t size = COUNT;
    clSetKernelArg(add_one, 0, fixed ? sizeof buffer : sizeof(int), &buffer); /* ignored_error */
    clEnqueueNDRangeKernel(queue, add_one, 1, NULL, &size, NULL, 0, NULL, NULL);
    return first_of(buffer) == 2;
}

#define BUG(name) {#name, name}
static const struct {
    const char *name;
    int (*run)(void);
} bugs[] = {
    BUG(early_result), BUG(no_wait),        BUG(refilled_source),   BUG(freed_source),
    BUG(unmapped_svm), BUG(early_map),      BUG(after_unmap),       BUG(changed_array),
    BUG(stale_array),  BUG(freed_array),    BUG(two_buffers),       BUG(released_twice),
    BUG(released_argument), BUG(shared_kernel), BUG(ignored_error),
};

static void run(int (*bug)(void)) {
    const char *source = "kernel void add_one(global int *x) { x[get_global_id(0)] += 1; }";
    cl_platform_id platform;
    cl_device_id device;
    need(clGetPlatformIDs(1, &platform, NULL));
    need(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    need(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    add_one = clCreateKernel(program, "add_one", NULL);
    puts(bug() ? "right data" : "wrong data");
    fflush(stdout);
    clReleaseKernel(add_one);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

int main(int argc, char **argv) {
    fixed = argc > 2 && strcmp(argv[2], "fixed") == 0;
    for (size_t i = 0; i < sizeof bugs / sizeof *bugs; i++) {
        if (argc == 1) puts(bugs[i].name);
        else if (strcmp(argv[1], bugs[i].name) == 0) return run(bugs[i].run), 0;
    }
    if (argc > 1) fprintf(stderr, "no bug is called %s\n", argv[1]);
    return argc > 1 ? 2 : 0;
}
