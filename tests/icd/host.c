/* An ordinary OpenCL host program. Its first argument names what it does. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <errno.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) \
    if (!(condition)) printf("line %d: %s\n", __LINE__, #condition), exit(99)
#define OK(call) REQUIRE((call) == CL_SUCCESS)

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static sem_t called;

static void open_device(cl_device_type type) {
    cl_platform_id platform;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, type, 1, &device, NULL));
    REQUIRE(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    REQUIRE(queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL));
}

static cl_program from_source(const char *text) {
    return clCreateProgramWithSource(context, 1, &text, NULL, NULL);
}

static cl_event launch(const char *text, cl_mem buffer) {
    cl_program program = from_source(text);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    cl_event event;
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, &event));
    OK(clFlush(queue));
    return event;
}

static cl_mem new_buffer(void) {
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 16, (int[4]){1}, NULL);
}

static void CL_CALLBACK on_built(cl_program program, void *status) {
    OK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_STATUS, 4, status, NULL));
    sem_post(&called);
}

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *count) {
    OK(status);
    OK(clReleaseEvent(event));
    __atomic_fetch_add((int *)count, 1, __ATOMIC_SEQ_CST);
    sem_post(&called);
}

enum { ROUNDS = 50, ITEMS = 64 };
static int completions;

static void *add_repeatedly(void *program) {
    cl_command_queue own = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "add", NULL);
    int *data = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, ITEMS * sizeof *data, 0);
    memset(data, 0, ITEMS * sizeof *data);
    OK(clSetKernelArgSVMPointer(kernel, 0, data));
    for (int round = 0; round < ROUNDS; round++) {
        cl_event event;
        OK(clEnqueueNDRangeKernel(own, kernel, 1, NULL, &(size_t){ITEMS}, NULL, 0, NULL, &event));
        OK(clSetEventCallback(event, CL_COMPLETE, on_complete, &completions));
    }
    OK(clFinish(own));
    for (int i = 0; i < ITEMS; i++) REQUIRE(data[i] == ROUNDS * 2 * i);
    clSVMFree(context, data);
    OK(clReleaseKernel(kernel));
    OK(clReleaseCommandQueue(own));
    return NULL;
}

/* Compiles and links with callbacks, then runs the result over SVM from two threads. */
static void tour(void) {
    cl_program units[] = {
        from_source("int twice(int x) { return 2 * x; }"),
        from_source("int twice(int);"
                    "kernel void add(global int *p) { int i = get_global_id(0); p[i] += twice(i); }"),
    };
    cl_build_status statuses[3] = {CL_BUILD_NONE, CL_BUILD_NONE, CL_BUILD_NONE};
    for (int i = 0; i < 2; i++)
        OK(clCompileProgram(units[i], 0, NULL, NULL, 0, NULL, NULL, on_built, &statuses[i]));
    for (int i = 0; i < 2; i++) sem_wait(&called);
    cl_int code;
    cl_program program = clLinkProgram(context, 0, NULL, NULL, 2, units, on_built, &statuses[2], &code);
    OK(code);
    sem_wait(&called);
    for (int i = 0; i < 3; i++) REQUIRE(statuses[i] == CL_BUILD_SUCCESS);

    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, add_repeatedly, program);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < 2 * ROUNDS; i++) sem_wait(&called);
    printf("%d callbacks\n", completions);

    for (int i = 0; i < 2; i++) OK(clReleaseProgram(units[i]));
    OK(clReleaseProgram(program));
    OK(clReleaseCommandQueue(queue));
    OK(clReleaseContext(context));
}

static const char ENDLESS[] = "kernel void k(volatile global int *p) { while (p[0]) p[1]++; }";

static void CL_CALLBACK complain(cl_event event, cl_int status, void *data) {
    puts("called back after main returned");
}

static void leave_work_pending(void) {
    OK(clSetEventCallback(launch(ENDLESS, new_buffer()), CL_COMPLETE, complain, NULL));
    cl_event gate = clCreateUserEvent(context, NULL);
    OK(clEnqueueMarkerWithWaitList(queue, 1, &gate, NULL));
    static cl_build_status status;
    OK(clBuildProgram(from_source("kernel void late() {}"), 0, NULL, NULL, on_built, &status));
}

static void read_at_exit(void) {
    cl_mem buffer = new_buffer();
    int value;
    launch("kernel void k(global int *p) { p[0] += 41; }", buffer);
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    printf("%d\n", value);
}

/* The driver neither changes the process's settings nor computes with them. */
static void keep_settings(void) {
    fesetround(FE_UPWARD);
    cl_mem buffer = new_buffer();
    float sum;
    launch("kernel void k(global int *p) { p[0] = as_int(p[0] + 1e-20f); }", buffer);
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof sum, &sum, 0, NULL, NULL));
    REQUIRE(sum == 1);
    REQUIRE(fegetround() == FE_UPWARD);
    REQUIRE(signal(SIGINT, SIG_DFL) == SIG_DFL && signal(SIGPIPE, SIG_DFL) == SIG_DFL);
    REQUIRE(strcmp(setlocale(LC_ALL, NULL), "C") == 0);

    int status;
    if (fork() == 0) exit(7);
    REQUIRE(wait(&status) > 0 && WEXITSTATUS(status) == 7);
}

/* The streams whose numbers are given were closed at the start, and must still be of no use. */
static void use_closed_streams(const char *numbers) {
    char byte;
    for (; *numbers; numbers++) {
        REQUIRE(write(*numbers - '0', "12345678", 8) < 0 && errno == EBADF);
        REQUIRE(read(*numbers - '0', &byte, 1) < 0 && errno == EBADF);
    }
}

static void print_bytes(void) {
    printf("<");
    launch("kernel void k(global int *p) { printf(\"caf\\xc3\\xa9 %c\", 0xff); }", new_buffer());
    OK(clFinish(queue));
    printf(">");
}

static void CL_CALLBACK leak_in_callback(cl_event event, cl_int status, void *data) {
    for (int i = 0; i < 10; i++) REQUIRE(malloc(77));
    sem_post(&called);
}

/* Leaks 10 blocks that the driver has written to, and 10 in a callback. */
static void leak(void) {
    cl_mem buffer = new_buffer();
    cl_event event;
    for (int i = 0; i < 10; i++)
        OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 16, malloc(16), 0, NULL, &event));
    OK(clSetEventCallback(event, CL_COMPLETE, leak_in_callback, NULL));
    sem_wait(&called);
}

int main(int argc, char **argv) {
    const char *what = argv[1];
    sem_init(&called, 0, 0);
    signal(SIGINT, SIG_DFL);
    if (!strcmp(what, "atexit")) atexit(read_at_exit);
    open_device(strcmp(what, "gpu") ? CL_DEVICE_TYPE_ALL : CL_DEVICE_TYPE_GPU);
    if (!strcmp(what, "tour")) tour();
    if (!strcmp(what, "closed")) tour(), use_closed_streams(argv[2]);
    if (!strcmp(what, "pending")) leave_work_pending();
    if (!strcmp(what, "settings")) keep_settings();
    if (!strcmp(what, "printf")) print_bytes();
    if (!strcmp(what, "leak")) leak();
    if (!strcmp(what, "fault")) {
        launch("kernel void k(global int *p) { p[4] = 1; }", new_buffer());
        clFinish(queue);
    }
    if (!strcmp(what, "endless")) {
        launch(ENDLESS, new_buffer());
        puts("running");
        fflush(stdout);
        clFinish(queue);
    }
    return 0;
}
