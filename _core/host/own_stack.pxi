# Tells whether an address lies on the current thread's stack.

cdef extern from "<pthread.h>":
    ctypedef struct pthread_attr_t:
        pass
    ctypedef unsigned pthread_key_t
    unsigned long pthread_self()
    int pthread_getattr_np(unsigned long thread, pthread_attr_t *attributes)
    int pthread_attr_getstack(pthread_attr_t *attributes, void **start, size_t *size)
    int pthread_attr_destroy(pthread_attr_t *attributes)
    int pthread_key_create(pthread_key_t *key, void *destructor)
    void *pthread_getspecific(pthread_key_t key)
    int pthread_setspecific(pthread_key_t key, void *value)

# Each thread keeps its answer, since glibc reads a file in /proc to find the main thread's stack.
# C's own thread-local variables will not do: in a loaded library they can crash LeakSanitizer.
cdef pthread_key_t stack_start, stack_size
if pthread_key_create(&stack_start, NULL) or pthread_key_create(&stack_size, NULL):
    raise MemoryError


cpdef bint is_on_own_stack(size_t address) noexcept:
    if pthread_getspecific(stack_size) == NULL:
        find_own_stack()
    cdef size_t start = <size_t>pthread_getspecific(stack_start)
    return address - start < <size_t>pthread_getspecific(stack_size)


cdef void find_own_stack() noexcept:
    cdef pthread_attr_t attributes
    cdef void *start = NULL
    cdef size_t size = <size_t>-1  # If it cannot be found, it may be anywhere.
    if not pthread_getattr_np(pthread_self(), &attributes):
        pthread_attr_getstack(&attributes, &start, &size)
        pthread_attr_destroy(&attributes)
    pthread_setspecific(stack_start, start)
    pthread_setspecific(stack_size, <void *>size)
