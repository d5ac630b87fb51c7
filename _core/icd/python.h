/* Python's C API, looked up at run time: the process may have an interpreter already, even one
 * linked into its executable, so this library must not bring in a second by linking to it. */
#pragma once

#include <Python.h>
#include <stdbool.h>

#undef Py_CompileString /* a macro outside the stable ABI */

/* All in the stable ABI, so that an interpreter of another version can be told apart safely. */
#define STABLE_FUNCTIONS(X) \
    X(Py_IsInitialized) X(Py_GetVersion) X(Py_DecRef) X(Py_AddPendingCall) X(Py_CompileString) \
    X(PyGILState_Ensure) X(PyGILState_Release) X(PyGILState_GetThisThreadState) \
    X(PyEval_SaveThread) X(PyEval_RestoreThread) X(PyEval_EvalCode) X(PyDict_GetItemString) \
    X(PyErr_Fetch) X(PyErr_Restore) X(PyErr_NormalizeException) \
    X(PyErr_SetObject) X(PyErr_WriteUnraisable) X(PyList_GetItem) X(PyDict_New) \
    X(PyImport_ImportModule) \
    X(PyObject_CallFunction) X(PyObject_CallMethod) X(PyObject_GetAttrString) \
    X(PyLong_FromUnsignedLongLong) X(PyLong_AsUnsignedLongLongMask) \
    X(PyOS_BeforeFork) X(PyOS_AfterFork_Parent) X(PyOS_AfterFork_Child)

/* Used only with the version that this library was built for. */
#define VERSIONED_FUNCTIONS(X) \
    X(PyObject_Vectorcall) X(PyPreConfig_InitIsolatedConfig) X(Py_PreInitialize) \
    X(PyConfig_InitIsolatedConfig) X(PyConfig_SetBytesString) X(PyConfig_Clear) \
    X(Py_InitializeFromConfig) X(PyGILState_Check) X(PyMem_SetAllocator)

#define DECLARE(name) __typeof__(name) *name;
struct python {
    STABLE_FUNCTIONS(DECLARE)
    VERSIONED_FUNCTIONS(DECLARE)
    bool embedded; /* started by this library rather than by the program */
};
#undef DECLARE

extern struct python py;

/* Finds or starts an interpreter, or prints why not. Runs no code in one that was there already. */
bool find_python(void);

/* Returns the aiocl._icd.driver.RunningIcd of this platform and these flags, or prints why not and
 * returns NULL. Call it with the GIL. */
PyObject *load_driver(const void *platform, void *flags);

/* Makes the calling thread's later PyGILState_Ensure calls cheap, if the interpreter is ours. */
void adopt_thread(void);
