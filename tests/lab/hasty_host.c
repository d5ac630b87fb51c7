/* A host program that makes the mistake of timing that its argument names, or else none. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char *mistake;
static const char *source = "kernel void seven(global int *x) { *x = 7; }";
static cl_context context;
static cl_command_queue queue;
static sem_t called;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int compile_returned, registered, has_run;
static cl_program _Atomic linked;

static int makes(const char *name) { return !strcmp(mistake, name); }

/* A program that makes that mistake relies on the condition. */
static void assume(const char *name, int condition) {
    if (makes(name) && !condition) _Exit(1);
}

/* Works for 10 ms, so that a callback that merely raced with the caller would win. */
static void dawdle(void) {
    struct timespec began, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &began);
    do clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - began.tv_sec) * 1e9 + now.tv_nsec - began.tv_nsec < 1e7);
}

static void CL_CALLBACK on_compile(cl_program program, void *unused) {
    assume("compile", compile_returned);
    sem_post(&called);
}

static void CL_CALLBACK on_link(cl_program program, void *unused) {
    assume("link", linked != NULL);
    sem_post(&called);
}

static void CL_CALLBACK on_event(cl_event event, cl_int status, void *unused) {
    assume("register", registered);
    pthread_mutex_lock(&mutex);
    has_run++;
    pthread_mutex_unlock(&mutex);
}

static cl_kernel make_kernel(cl_device_id device) {
    cl_program unit = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clCompileProgram(unit, 0, NULL, "", 0, NULL, NULL, on_compile, NULL);
    cl_build_status status;
    clGetProgramBuildInfo(unit, device, CL_PROGRAM_BUILD_STATUS, sizeof status, &status, NULL);
    assume("unfinished", status == CL_BUILD_SUCCESS);
    dawdle();
    compile_returned = 1;
    sem_wait(&called);
    cl_program program = clLinkProgram(context, 0, NULL, "", 1, &unit, on_link, NULL, NULL);
    dawdle();
    linked = program;
    sem_wait(&called);
    return clCreateKernel(linked, "seven", NULL);
}

static void mark(void) {
    cl_event event;
    clEnqueueMarkerWithWaitList(queue, 0, NULL, &event);
    clSetEventCallback(event, CL_COMPLETE, on_event, NULL);
    dawdle();
    registered = 1;
}

static void use_callbacks(void) {
    mark();
    clFinish(queue);
    mark();
    clFinish(queue);
    assume("finish", has_run == 2);
    while (has_run < 2) {}
    /* This deadlocks on a driver whose waits outlast the callbacks. */
    if (makes("mutex")) pthread_mutex_lock(&mutex);
    mark();
    if (makes("mutex")) {
        clFinish(queue);
        pthread_mutex_unlock(&mutex);
    }
    clFlush(queue);
    while (has_run < 3) {}
}

static void use_memory(cl_kernel kernel) {
    static int result, input = 5;
    size_t one = 1;
    cl_mem x = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof result, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof x, &x);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL);
    clFinish(queue);
    clEnqueueReadBuffer(queue, x, CL_FALSE, 0, sizeof result, &result, 0, NULL, NULL);
    clEnqueueMarkerWithWaitList(queue, 0, NULL, NULL);
    assume("read", result == 7);
    clFinish(queue);

    clEnqueueMarkerWithWaitList(queue, 0, NULL, NULL);
    clEnqueueWriteBuffer(queue, x, CL_FALSE, 0, sizeof input, &input, 0, NULL, NULL);
    if (makes("write")) input = 6;
    clEnqueueReadBuffer(queue, x, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL);
    assume("write", result == 5);
}

int main(int argc, char **argv) {
    mistake = argv[argc - 1];
    sem_init(&called, 0, 0);
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    int is_about_events = makes("register") || makes("finish") || makes("mutex");
    if (is_about_events || makes("none")) use_callbacks();
    if (!is_about_events) use_memory(make_kernel(device));
    return 0;
}
