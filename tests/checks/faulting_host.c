/* A C program whose own faults, handlers and stack meet the pages that the checks close. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 1 << 14 };

static cl_command_queue queue;
static cl_mem sevens;
static int *heap;
static volatile char *own_page;
static struct sigaction earlier;

static void start_read(int *target, size_t count) {
    clEnqueueReadBuffer(queue, sevens, CL_FALSE, 0, 4 * count, target, 0, NULL, NULL); /* read */
}

/* It serves one page, as a garbage collector does, and passes every other fault on. */
static void on_fault(int number, siginfo_t *info, void *context) {
    if (info->si_addr == own_page) mprotect((void *)own_page, 1, PROT_READ | PROT_WRITE);
    else if (earlier.sa_flags & SA_SIGINFO) earlier.sa_sigaction(number, info, context);
    else signal(number, SIG_DFL);
}

static void set_handler(void) {
    own_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, &earlier);
}

static void read_into_the_stack(int waits) {
    int local[COUNT];
    start_read(local, COUNT);
    if (waits) clFinish(queue), printf("%d\n", local[COUNT / 2]);
}

static void take(const char *step) {
#define STEP(name) if (strcmp(step, name) == 0)
    STEP("handler") set_handler();
    STEP("own_fault") printf("%d\n", ++*own_page);
    STEP("read") start_read(heap, COUNT);
    STEP("small_read") start_read(heap, 2);
    STEP("finish") clFinish(queue);
    STEP("use") printf("%d\n", heap[COUNT / 2]); /* use */
    STEP("assert") assert(heap[0] == 7);
    STEP("crash") *(volatile int *)8 = 0;
    STEP("signal") raise(SIGSEGV);
    STEP("stack") read_into_the_stack(1);
    STEP("dead_stack") read_into_the_stack(0);
    STEP("fork") fork() ? wait(NULL) : (_exit(heap[COUNT / 2] & 0), 0);
    fflush(stdout);
}

int main(int argc, char **argv) {
    cl_device_id device;
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    heap = calloc(COUNT, 4);
    sevens = clCreateBuffer(context, 0, 4 * COUNT, NULL, NULL);
    clEnqueueFillBuffer(queue, sevens, &(int){7}, 4, 0, 4 * COUNT, 0, NULL, NULL);
    for (int i = 1; i < argc; i++) take(argv[i]);
    clReleaseMemObject(sevens);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}
