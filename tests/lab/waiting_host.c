/* A host program that waits on its own semaphore for the callback of an aborted command. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <semaphore.h>

static sem_t called;

static void CL_CALLBACK on_event(cl_event event, cl_int status, void *unused) { sem_post(&called); }

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    cl_event marker;
    sem_init(&called, 0, 0);
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_event gate = clCreateUserEvent(context, NULL);
    clEnqueueMarkerWithWaitList(queue, 1, &gate, &marker);
    clSetEventCallback(marker, CL_COMPLETE, on_event, NULL);
    clFlush(queue);
    clSetUserEventStatus(gate, -1);
    sem_wait(&called);
    return 0;
}
