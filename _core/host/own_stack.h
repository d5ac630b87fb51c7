/* Tells whether an address lies on the current thread's stack. */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

static bool own_stack_holds(uintptr_t address) {
    /* For the main thread, glibc has to read a file in /proc, so each thread asks only once. */
    static _Thread_local struct { void *start; size_t size; } stack;
    pthread_attr_t attributes;
    if (!stack.size) {
        stack.size = SIZE_MAX; /* If the stack cannot be found, it may be anywhere. */
        if (!pthread_getattr_np(pthread_self(), &attributes)) {
            pthread_attr_getstack(&attributes, &stack.start, &stack.size);
            pthread_attr_destroy(&attributes);
        }
    }
    return address - (uintptr_t)stack.start < stack.size;
}
