/* Has a hazard, blocks in a callback, and ends without running its exit handlers. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <semaphore.h>
#include <unistd.h>

static sem_t called;

static void finish(cl_event event, cl_int status, void *queue) {
    clFinish(queue); /* blocks */
    sem_post(&called);
}

int main(void) {
    cl_device_id device;
    cl_event filled;
    int value = 1;
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
    cl_command_queue a = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_command_queue b = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_mem buffer = clCreateBuffer(context, 0, 4, NULL, NULL);
    clEnqueueFillBuffer(a, buffer, &value, 4, 0, 4, 0, NULL, &filled); /* writes */
    clEnqueueReadBuffer(b, buffer, CL_TRUE, 0, 4, &value, 0, NULL, NULL); /* reads */
    sem_init(&called, 0, 0);
    clSetEventCallback(filled, CL_COMPLETE, finish, b);
    sem_wait(&called);
    _exit(0);
}
