/* A host program that forks after it has used OpenCL. Its first argument names what it does. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) \
    if (!(condition)) printf("line %d: %s\n", __LINE__, #condition), exit(99)
#define OK(call) REQUIRE((call) == CL_SUCCESS)

enum { SECONDS_FOR_A_CHILD = 60 };

static cl_context context;
static cl_command_queue queue;
static sem_t called;

static void open_context(void) {
    cl_platform_id platform;
    cl_device_id device;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    REQUIRE(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    REQUIRE(queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL));
}

static void close_context(void) {
    OK(clReleaseCommandQueue(queue));
    OK(clReleaseContext(context));
}

static void CL_CALLBACK on_built(cl_program program, void *data) { sem_post(&called); }

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *data) { sem_post(&called); }

/* Builds and runs a kernel, with a callback for each, and prints what the kernel wrote. */
static void compute(int number) {
    const char *source = "kernel void k(global int *p) { p[0] = NUMBER; }";
    char options[32];
    snprintf(options, sizeof options, "-DNUMBER=%d", number);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, options, on_built, NULL));
    sem_wait(&called);

    int result;
    cl_event event;
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof result, NULL, NULL);
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, &event));
    OK(clSetEventCallback(event, CL_COMPLETE, on_complete, NULL));
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL));
    sem_wait(&called);
    printf("%d\n", result);
    fflush(stdout);

    OK(clReleaseEvent(event));
    OK(clReleaseMemObject(buffer));
    OK(clReleaseKernel(kernel));
    OK(clReleaseProgram(program));
}

/* Returns the child's status, as `wait` gives it. A child that hangs is ended by an alarm. */
static int run_in_child(void (*work)(void)) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        alarm(SECONDS_FOR_A_CHILD);
        work();
        exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
}

static void compute_in_own_context(void) {
    open_context();
    compute(2);
    close_context();
}

static void *fork_and_compute(void *unused) {
    REQUIRE(run_in_child(compute_in_own_context) == 0);
    return NULL;
}

static void execute_another_program(void) {
    execl("/bin/sh", "sh", "-c", "exit 7", NULL);
}

static atomic_bool is_done;

static void *keep_busy(void *unused) {
    while (!is_done) {
        OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, NULL));
        OK(clFinish(queue));
    }
    return NULL;
}

static void start_programs_while_busy(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, keep_busy, NULL);
    for (int i = 0; i < 20; i++) {
        int forked = run_in_child(execute_another_program), spawned = system("exit 7");
        REQUIRE(WEXITSTATUS(forked) == 7 && WEXITSTATUS(spawned) == 7);
    }
    is_done = 1;
    pthread_join(thread, NULL);
}

/* Forks all through a build. The children do nothing, and stay until the build has ended. */
static void fork_during_a_build(void) {
    int ends[2], children = 0;
    REQUIRE(pipe(ends) == 0);
    const char *source = "kernel void beside_forks(void) {}";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, on_built, NULL));
    alarm(SECONDS_FOR_A_CHILD);
    for (; sem_trywait(&called) != 0; usleep(2000)) {
        if (children == 30) continue;
        children++;
        if (fork() == 0) close(ends[1]), _exit(read(ends[0], &(char){0}, 1));
    }
    alarm(0);
    close(ends[1]);
    while (children--) wait(NULL);
    REQUIRE(clCreateKernel(program, "beside_forks", NULL));
}

static void terminate(void) { raise(SIGTERM); }

int main(int argc, char **argv) {
    const char *what = argv[1];
    sem_init(&called, 0, 0);
    open_context();
    compute(1);
    if (!strcmp(what, "released")) {
        close_context();
        fork_and_compute(NULL);
        open_context();
    }
    if (!strcmp(what, "open")) fork_and_compute(NULL);
    if (!strcmp(what, "thread")) {
        pthread_t thread;
        pthread_create(&thread, NULL, fork_and_compute, NULL);
        pthread_join(thread, NULL);
    }
    if (!strcmp(what, "exec")) start_programs_while_busy();
    if (!strcmp(what, "build")) fork_during_a_build();
    if (!strcmp(what, "signal")) {
        int status = run_in_child(terminate);
        REQUIRE(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    }
    compute(3);
    close_context();
    return 0;
}
