/* Decorators that hold signal handlers back, or let them in. holding.pyi documents them.
 *
 * A wrapper in Python could be interrupted itself, on its way in or out. One in Cython would add
 * its own lines to the traceback of every error that passes through it. */
#include <Python.h>
#include <stddef.h>

#include "main_thread.h"

static int postponed; /* how many exceptions raise_later has yet to raise */
static PyObject *gc_module;

static int check_signals(void *unused) { return PyErr_CheckSignals(); }

/* Python 3.11 collects garbage at an allocation, and a compiled caller allocates before it looks
 * for signals. The handler would then run in a finaliser, where its exception is lost. So the
 * collection comes now, and the next is far off. Later versions look for signals first. */
static void collect_before_handlers(void) {
#if PY_VERSION_HEX < 0x030C0000
    if (!PyGC_IsEnabled()) return;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    hold_signals();
    Py_XDECREF(PyObject_CallMethod(gc_module, "collect", "i", 0));
    release_signals();
    PyErr_Restore(type, error, traceback);
#endif
}

/* Returns whether `leave` is owed. */
static bool enter(bool holds) { return holds ? hold_signals() : release_signals(); }

static void leave(bool holds) {
    if (!holds) {
        hold_signals();
    } else if (release_signals() && (postponed || a_signal_is_waiting())) {
        /* To run the handlers here would lose the call's result, such as an open context. A pending
         * call has them run in the caller's code, as they would after any built-in function. */
        collect_before_handlers();
        Py_AddPendingCall(check_signals, NULL);
    }
}

/* The layout of both types below. A `Wrapper` is around a function. `Steps` is around a coroutine,
 * and is one itself. Each looks up the attributes that it lacks, such as a name, on `inner`. */
typedef struct {
    PyObject_HEAD
    PyObject *inner;
    bool holds;
    bool is_async;
    vectorcallfunc call;
} Around;

static PyTypeObject Steps, Wrapper;

static Around *around(PyTypeObject *type, PyObject *inner, bool holds) {
    Around *self = (Around *)type->tp_alloc(type, 0);
    if (self) self->inner = Py_NewRef(inner), self->holds = holds;
    return self;
}

static int traverse(Around *self, visitproc visit, void *arg) {
    Py_VISIT(self->inner);
    return 0;
}

static void destroy(Around *self) {
    PyObject_GC_UnTrack(self);
    Py_DECREF(self->inner);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *attribute(Around *self, PyObject *name) {
    PyObject *found = PyObject_GenericGetAttr((PyObject *)self, name);
    if (found || !PyErr_ExceptionMatches(PyExc_AttributeError)) return found;
    PyErr_Clear();
    return PyObject_GetAttr(self->inner, name);
}

static PyObject *call_inside(bool holds, PyObject *function, PyObject *const *arguments,
                             size_t count, PyObject *keywords) {
    bool entered = enter(holds);
    PyObject *result = PyObject_Vectorcall(function, arguments, count, keywords);
    if (entered) leave(holds);
    return result;
}

/* Steps */

static PyObject *step(Around *self, const char *name, PyObject *const *arguments, size_t count) {
    PyObject *method = PyObject_GetAttrString(self->inner, name);
    PyObject *result = method ? call_inside(self->holds, method, arguments, count, NULL) : NULL;
    Py_XDECREF(method);
    return result;
}

#define STEP_METHOD(name) \
    static PyObject *step_##name(Around *self, PyObject *const *arguments, Py_ssize_t count) { \
        return step(self, #name, arguments, count); \
    }
STEP_METHOD(send)
STEP_METHOD(throw)
STEP_METHOD(close)

static PyObject *next_step(Around *self) { return step(self, "send", &(PyObject *){Py_None}, 1); }

/* What `await` uses where it can. It spares making a StopIteration for the result. */
static PySendResult send_quickly(Around *self, PyObject *value, PyObject **result) {
    bool entered = enter(self->holds);
    PySendResult outcome = PyIter_Send(self->inner, value, result);
    if (entered) leave(self->holds);
    return outcome;
}

#define AROUND(name, flags) \
    PyVarObject_HEAD_INIT(NULL, 0) .tp_name = "aiocl._core.signals." name, \
    .tp_basicsize = sizeof(Around), .tp_flags = Py_TPFLAGS_HAVE_GC | (flags), \
    .tp_traverse = (traverseproc)traverse, .tp_dealloc = (destructor)destroy, \
    .tp_getattro = (getattrofunc)attribute

static PyTypeObject Steps = {
    AROUND("Steps", 0),
    .tp_as_async = &(PyAsyncMethods){.am_await = PyObject_SelfIter, .am_send = (sendfunc)send_quickly},
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = (iternextfunc)next_step,
    .tp_methods = (PyMethodDef[]){
        {"send", (PyCFunction)step_send, METH_FASTCALL},
        {"throw", (PyCFunction)step_throw, METH_FASTCALL},
        {"close", (PyCFunction)step_close, METH_FASTCALL},
        {NULL},
    },
};

/* Wrapper */

static PyObject *call(Around *self, PyObject *const *arguments, size_t count, PyObject *keywords) {
    PyObject *result = call_inside(self->holds, self->inner, arguments, count, keywords);
    if (result && self->is_async) Py_SETREF(result, (PyObject *)around(&Steps, result, self->holds));
    return result;
}

static PyObject *bind(PyObject *self, PyObject *instance, PyObject *type) {
    return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

static PyObject *wrapped(Around *self, void *unused) { return Py_NewRef(self->inner); }

static PyObject *doc(Around *self, void *unused) {
    return PyObject_GetAttrString(self->inner, "__doc__");
}

static PyTypeObject Wrapper = {
    AROUND("Wrapper", Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR),
    .tp_vectorcall_offset = offsetof(Around, call),
    .tp_call = PyVectorcall_Call,
    .tp_descr_get = bind,
    .tp_getset = (PyGetSetDef[]){{"__wrapped__", (getter)wrapped}, {"__doc__", (getter)doc}, {NULL}},
};

static PyObject *wrap(PyObject *function, bool holds) {
    /* A function that Cython has compiled is of another type, but it has a code object too. */
    PyObject *code = PyObject_GetAttrString(function, "__code__");
    if (!code) return NULL;
    bool is_async = PyCode_Check(code) && ((PyCodeObject *)code)->co_flags & CO_COROUTINE;
    Py_DECREF(code);
    Around *self = around(&Wrapper, function, holds);
    if (!self) return NULL;
    self->is_async = is_async;
    self->call = (vectorcallfunc)call;
    return (PyObject *)self;
}

/* The module's functions */

static PyObject *uninterrupted(PyObject *module, PyObject *function) { return wrap(function, true); }

static PyObject *interruptible(PyObject *module, PyObject *function) { return wrap(function, false); }

static PyObject *run_signal_handlers(PyObject *module, PyObject *unused) {
    bool was_held = release_signals();
    int failed = Py_MakePendingCalls();
    if (was_held) hold_signals();
    return failed ? NULL : Py_NewRef(Py_None);
}

static int raise_postponed(void *error) {
    postponed--;
    PyErr_SetObject((PyObject *)Py_TYPE((PyObject *)error), error);
    Py_DECREF((PyObject *)error);
    return -1;
}

static PyObject *raise_later(PyObject *module, PyObject *error) {
    postponed++;
    if (Py_AddPendingCall(raise_postponed, Py_NewRef(error)) == 0) Py_RETURN_NONE;
    raise_postponed(error); /* Python has room for only so many pending calls. */
    return NULL;
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "aiocl._core.signals.holding",
    .m_size = -1,
    .m_methods = (PyMethodDef[]){
        {"uninterrupted", uninterrupted, METH_O},
        {"interruptible", interruptible, METH_O},
        {"run_signal_handlers", run_signal_handlers, METH_NOARGS},
        {"raise_later", raise_later, METH_O},
        {NULL},
    },
};

PyMODINIT_FUNC PyInit_holding(void) {
    if (!(gc_module = PyImport_ImportModule("gc"))) return NULL;
    return PyType_Ready(&Steps) || PyType_Ready(&Wrapper) ? NULL : PyModule_Create(&definition);
}
