/* Holds Python's signal handlers back. This is the only file that uses CPython's internals.
 *
 * CPython runs a handler only on the thread that its runtime has noted as the main one. While that
 * note names no thread, signals wait. Nothing in the public API can do this. A signal mask only
 * sends the signal to another thread, and the handler then runs on the main one all the same. To
 * swap the handlers would take system calls for each signal, in every small command.
 *
 * Call these functions with the GIL. On any thread but the main one, they change nothing. */
#define Py_BUILD_CORE_MODULE
#include <Python.h>
#include <internal/pycore_runtime.h>

#include "main_thread.h"

/* The complement of an identifier names no thread, and still tells which thread is the main one. */
static bool replace_main_thread(unsigned long expected) {
    if (_PyRuntime.main_thread != expected) return false;
    _PyRuntime.main_thread = ~expected;
    return true;
}

bool hold_signals(void) { return replace_main_thread((unsigned long)pthread_self()); }

bool release_signals(void) { return replace_main_thread(~(unsigned long)pthread_self()); }

bool a_signal_is_waiting(void) {
#if PY_VERSION_HEX < 0x030C0000
    const void *flag = &_PyRuntime.ceval.signals_pending;
#else
    const void *flag = &_PyRuntime.signals.is_tripped;
#endif
    return __atomic_load_n((const int *)flag, __ATOMIC_RELAXED);
}
