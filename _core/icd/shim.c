/* The library that an OpenCL loader opens, so that a program in any language can use aiocl.
 *
 * build.py generates an entry point for each function of the API, into entry_points.h. Each one
 * puts its arguments into an array of integers and calls `forward`, which takes the GIL and calls
 * the matching Python function of aiocl._icd. The rest of this file deals with the times when
 * Python cannot be called: while the loader lists its platforms, and while the process exits. */
#include "fork.h"
#include "python.h"

#include "../pool/float_environment.h"

#include <execinfo.h>
#include <pthread.h>
#include <stdatomic.h>

#define EXPORT __attribute__((visibility("default")))

enum {
    CL_DEVICE_NOT_FOUND = -1,
    CL_OUT_OF_RESOURCES = -5,
    CL_INVALID_VALUE = -30,
    CL_INVALID_PLATFORM = -32,
    CL_PLATFORM_NOT_FOUND_KHR = -1001,
};

#define CL_DEVICE_TYPE_CPU 2
#define CL_DEVICE_TYPE_GPU 4
#define CL_DEVICE_TYPE_ALL 0xFFFFFFFF

/* The answer to one query of clGetPlatformInfo. */
struct answer {
    uint32_t query;
    size_t size;
    const char *bytes;
};

static uint64_t forward(int index, const uint64_t *words, int count, bool returns_code,
                        int32_t *errcode);

#include "entry_points.h"

static const struct {
    void *const *dispatch;
} platform = {dispatch_table};

static bool has_python;
static PyObject *driver, *_Atomic handlers; /* a list with a Python function for each entry point */
static pid_t owner;                         /* the process that started the driver, not a fork */
static _Thread_local bool exiting;          /* this thread is the one that shuts the driver down */

/* Written by the driver; aiocl._icd.process.Flags has the same layout. */
static struct flags {
    _Atomic pthread_t last_thread; /* if set, Python is exiting, and would end any other thread */
    _Atomic int stopped;           /* it is shutting down, and Python may be gone */
} flags;

/* The OpenCL call that this thread is in, for aiocl._icd.call_site. If its return addresses are
 * sure to be needed, they are taken on the way in, where there are few frames to unwind. */
enum { STACK_DEPTH = 48, DRIVER_DEPTH = 128 };
static _Thread_local struct call {
    void *return_address;
    int depth; /* 0 until the addresses have been taken */
    void *stack[STACK_DEPTH];
} *current_call;

/* Takes the addresses from inside the driver, whose own frames are left out. */
static void take_stack_late(struct call *call) {
    void *all[DRIVER_DEPTH + STACK_DEPTH];
    int count = backtrace(all, DRIVER_DEPTH + STACK_DEPTH), first = 0;
    while (first < count && all[first] != call->return_address) first++;
    call->stack[0] = call->return_address;
    for (call->depth = 1; call->depth < STACK_DEPTH && first + call->depth < count; call->depth++)
        call->stack[call->depth] = all[first + call->depth];
}

/* Returns a hash of the addresses, and copies them too if `out` is not NULL. */
EXPORT uint64_t aiocl_call_stack(void **out) {
    struct call *call = current_call;
    if (call && !call->depth) take_stack_late(call);
    uint64_t hash = 0;
    for (int i = 0; call && i < call->depth; i++) {
        hash = (hash ^ hash >> 32 ^ (uintptr_t)call->stack[i]) * 0x9e3779b97f4a7c15;
        if (out) out[i] = call->stack[i];
    }
    return hash;
}

/* While one thread ends the process, others may still call OpenCL. If they were given an error they
 * might call exit as well, so they are blocked here until the process is gone. */
static void block_if_process_is_ending(void) {
    while (flags.stopped && py.embedded && !exiting) pause();
}

static bool python_is_out_of_reach(void) {
    return flags.stopped || (flags.last_thread && flags.last_thread != pthread_self());
}

/* A Python that is exiting ends each other thread that asks for the GIL, by unwinding its stack. If
 * a C++ destructor has called us, that aborts the process. So the thread stays here instead. */
static void block_if_python_is_ending(void *unused) {
    while (flags.last_thread && flags.last_thread != pthread_self()) pause();
}

/* The result of a call that Python could not answer. As the process ends, a call that only cleans
 * up, such as a release, succeeds. Every other call fails with CL_OUT_OF_RESOURCES. */
static uint64_t unanswered(int index, const uint64_t *words, bool returns_code, int32_t *errcode) {
    /* An event that can be waited for and released, since those calls only clean up too. */
    static const struct { void *const *dispatch; } finished_event = {dispatch_table};
    if (python_is_out_of_reach() && is_clean_up[index]) {
        int at = new_event_position[index];
        if (at && words[at]) *(const void **)words[at] = &finished_event;
        return 0;
    }
    if (errcode) *errcode = CL_OUT_OF_RESOURCES;
    return returns_code ? (uint64_t)CL_OUT_OF_RESOURCES : 0;
}

static int raise_again(void *exception) {
    py.PyErr_SetObject((PyObject *)Py_TYPE((PyObject *)exception), exception);
    py.Py_DecRef(exception);
    return -1;
}

/* The driver turns its own exceptions into error codes, so one that gets here came from a signal
 * handler. If the caller is a Python program, it is raised there once this call has returned. */
static void pass_exception_up(void) {
    PyObject *type, *value, *traceback;
    py.PyErr_Fetch(&type, &value, &traceback);
    py.PyErr_NormalizeException(&type, &value, &traceback);
    py.Py_DecRef(type);
    py.Py_DecRef(traceback);
    if (py.embedded || py.Py_AddPendingCall(raise_again, value) != 0) py.Py_DecRef(value);
}

/* Loads the Python side of the driver on first use. Call it with the GIL. */
static bool load_handlers(void) {
    PyObject *loaded = handlers ? NULL : load_driver(&platform, &flags);
    if (loaded) handlers = py.PyObject_GetAttrString(driver = loaded, "handlers");
    return handlers;
}

static bool call_handler(int index, const uint64_t *words, int count, uint64_t *result) {
    PyObject *arguments[MAX_PARAMETERS], *answer = NULL;
    int made = 0;
    while (made < count && (arguments[made] = py.PyLong_FromUnsignedLongLong(words[made]))) made++;
    if (made == count)
        answer = py.PyObject_Vectorcall(py.PyList_GetItem(handlers, index), arguments, count, NULL);
    while (made) py.Py_DecRef(arguments[--made]);
    if (!answer) {
        pass_exception_up();
        return false;
    }
    *result = py.PyLong_AsUnsignedLongLongMask(answer);
    py.Py_DecRef(answer);
    return true;
}

/* A loader holds a lock while it finds and describes its platforms. Another thread of a Python
 * program may be waiting for that lock while it holds the GIL, so taking the GIL now could
 * deadlock. These first queries are therefore answered in C. */
static int32_t describe_platform(const void *handle, uint32_t query, size_t capacity, void *value,
                                 size_t *size) {
    if (handle && handle != &platform) return CL_INVALID_PLATFORM;
    const struct answer *answer = platform_answers;
    while (answer->bytes && answer->query != query) answer++;
    if (!answer->bytes || (value && capacity < answer->size)) return CL_INVALID_VALUE;
    if (value) memcpy(value, answer->bytes, answer->size);
    if (size) *size = answer->size;
    return 0;
}

/* Whether a call of clGetDeviceIDs only counts devices, and can be answered in C. The ocl-icd
 * loader makes such calls to sort several platforms. aiocl then has exactly one device, a CPU: only
 * `aiocl run` can give it others, and that hides all other platforms. */
static bool counts_plain_devices(const uint64_t *words) {
    uint64_t type = words[1];
    return words[0] == (uintptr_t)&platform && !words[3] && words[4] && !getenv("AIOCL_RUN") &&
           (type == CL_DEVICE_TYPE_CPU || type == CL_DEVICE_TYPE_GPU || type == CL_DEVICE_TYPE_ALL);
}

static uint64_t forward(int index, const uint64_t *words, int count, bool returns_code,
                        int32_t *errcode) {
    block_if_process_is_ending();
    if (!handlers && index == clGetPlatformInfo_index)
        return describe_platform((void *)words[0], words[1], words[2], (void *)words[3],
                                 (size_t *)words[4]);
    if (!handlers && index == clGetDeviceIDs_index && counts_plain_devices(words)) {
        *(uint32_t *)words[4] = words[1] != CL_DEVICE_TYPE_GPU;
        return words[1] == CL_DEVICE_TYPE_GPU ? CL_DEVICE_NOT_FOUND : 0;
    }
    if (!has_python || python_is_out_of_reach())
        return unanswered(index, words, returns_code, errcode);
    /* Small kernels run on this thread, and new threads inherit from it: neither may see the
     * program's rounding mode, traps or flush-to-zero. */
    FloatEnvironment environment;
    enter_default_floats(&environment);
    struct call call, *outer_call = current_call;
    call.return_address = __builtin_return_address(0);
    call.depth = py.embedded && has_call_site[index] ? backtrace(call.stack, STACK_DEPTH) : 0;
    current_call = &call;
    adopt_thread();
    uint64_t result;
    pthread_cleanup_push(block_if_python_is_ending, NULL);
    PyGILState_STATE gil = py.PyGILState_Ensure();

    /* A destructor can call us while an exception is on its way through a Python program. */
    PyObject *type, *value, *traceback;
    py.PyErr_Fetch(&type, &value, &traceback);
    if (!load_handlers() || !call_handler(index, words, count, &result))
        result = unanswered(index, words, returns_code, errcode);
    py.PyErr_Restore(type, value, traceback);

    py.PyGILState_Release(gil);
    pthread_cleanup_pop(false);
    current_call = outer_call;
    leave_default_floats(&environment);
    block_if_process_is_ending();
    return result;
}

static void start(void) {
    FloatEnvironment environment;
    enter_default_floats(&environment);
    owner = getpid();
    has_python = find_python();
    if (py.embedded) { /* on this thread, which Python takes for its main one */
        PyGILState_STATE gil = py.PyGILState_Ensure();
        has_python = load_handlers();
        py.PyGILState_Release(gil);
        if (has_python) watch_forks(&flags.stopped);
    }
    leave_default_floats(&environment);
}

/* A destructor runs after the program's atexit functions and static destructors, which may all
 * use OpenCL. A Python program shuts the driver down itself, before its interpreter goes. */
__attribute__((destructor)) static void stop(void) {
    if (!handlers || !py.embedded || getpid() != owner) return;
    block_if_process_is_ending();
    exiting = true;
    fflush(NULL);
    PyGILState_STATE gil = py.PyGILState_Ensure();
    PyObject *none = py.PyObject_CallMethod(driver, "shut_down", NULL);
    if (!none) py.PyErr_WriteUnraisable(driver);
    py.Py_DecRef(none);
    py.PyGILState_Release(gil);
}

EXPORT int32_t clIcdGetPlatformIDsKHR(uint32_t capacity, const void **platforms, uint32_t *count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (platforms ? !capacity : !count) return CL_INVALID_VALUE;
    if (count) *count = has_python;
    if (!has_python) return CL_PLATFORM_NOT_FOUND_KHR;
    if (platforms) *platforms = &platform;
    return 0;
}

EXPORT int32_t clGetPlatformInfo(void *handle, uint32_t query, size_t capacity, void *value,
                                 size_t *size) {
    return forward_clGetPlatformInfo(handle, query, capacity, value, size);
}

EXPORT void *clGetExtensionFunctionAddress(char *name) {
    if (name && strcmp(name, "clIcdGetPlatformIDsKHR") == 0) return clIcdGetPlatformIDsKHR;
    if (name && strcmp(name, "clGetPlatformInfo") == 0) return forward_clGetPlatformInfo;
    return NULL;
}
