/* LeakSanitizer, which is part of AddressSanitizer, reports each block from malloc that nothing
 * points to when the program ends. It does not look into the pages where Python keeps its small
 * objects, so it would report every larger one. The embedded interpreter is never finalised either.
 *
 * Under the sanitizer, Python therefore takes every object from malloc, marked as no leak. The
 * sanitizer looks inside such blocks, and so finds the native memory that they own.
 *
 * Two simpler ways would hide the program's own leaks. Pausing the checks for whole calls would cover
 * its callbacks too. Having the sanitizer search Python's pages would let a stale pointer in a freed
 * object keep one of the program's blocks alive. */
#include "python.h"

#include "leaks.h"

/* These are null unless the program has the sanitizer. */
__attribute__((weak, visibility("default"))) void __lsan_disable(void);
__attribute__((weak, visibility("default"))) void __lsan_enable(void);

bool has_leak_checks(void) { return __lsan_disable; }

void pause_leak_checks(void) {
    if (__lsan_disable) __lsan_disable();
}

void resume_leak_checks(void) {
    if (__lsan_enable) __lsan_enable();
}

/* Python requires a distinct pointer even for a size of 0. */
static void *reallocate(void *unused, void *block, size_t size) {
    pause_leak_checks();
    block = realloc(block, size ?: 1);
    resume_leak_checks();
    return block;
}

static void *allocate(void *unused, size_t size) { return reallocate(unused, NULL, size); }

static void *allocate_zeroed(void *unused, size_t count, size_t size) {
    pause_leak_checks();
    void *block = count && size ? calloc(count, size) : calloc(1, 1);
    resume_leak_checks();
    return block;
}

static void release(void *unused, void *block) { free(block); }

void exempt_python_objects(void) {
    if (!has_leak_checks()) return;
    PyMemAllocatorEx allocator = {NULL, allocate, allocate_zeroed, reallocate, release};
    py.PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &allocator);
    py.PyMem_SetAllocator(PYMEM_DOMAIN_MEM, &allocator);
    py.PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &allocator);
}
