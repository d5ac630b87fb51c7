/* Finds the process's Python interpreter, or starts the one that aiocl was installed into.
 *
 * A Python program, such as one that uses PyOpenCL, has an interpreter already, and the driver runs
 * in that. For any other program this file loads libpython and starts an "embedded" interpreter,
 * which must leave the program's signal handlers, locale and streams as they were. */
#include "python.h"

#include "leaks.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>

#define BUILT_FOR Py_STRINGIFY(PY_MAJOR_VERSION) "." Py_STRINGIFY(PY_MINOR_VERSION)

struct python py;
static pthread_key_t adopted; /* the Python state of each thread that adopt_thread has seen */

/* The file that aiocl._icd.vendors writes beside the link through which we were loaded. */
static struct {
    char *libpython, *executable, *search_path;
} installation;

/* Imports the driver. In the program's own interpreter, the program's packages come first on the
 * search path; in an embedded one, the installation's do. An embedded one also keeps hashlib from
 * using OpenSSL, which shuts down in an atexit function, while the driver may still be working.
 * Its garbage collector is off until the driver has started, since imports leave no garbage.
 * NumPy leaks as it loads, so under LeakSanitizer it cannot be left until it is needed. */
static const char BOOTSTRAP[] =
    "def prepare(search_path, embedded, has_leak_checks):\n"
    "    import gc, os, sys, threading\n"
    "    missing = [p for p in os.fsdecode(search_path).split(':') if p and p not in sys.path]\n"
    "    sys.path[:] = missing + sys.path if embedded else sys.path + missing\n"
    "    if embedded:\n"
    "        sys.modules['_hashlib'] = None\n"
    "        gc.disable()\n"
    "    if has_leak_checks:\n"
    "        import numpy\n"
    "    from aiocl._core.signals import uninterrupted\n"
    "    def start(platform, flags):\n"
    "        from aiocl._icd.driver import start\n"
    "        return start(platform, flags, bool(embedded))\n"
    "    return start if embedded else uninterrupted(start)\n";

__attribute__((format(printf, 1, 2))) static bool refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("aiocl: the OpenCL driver cannot start: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return false;
}

static bool read_installation(void) {
    Dl_info self;
    char *path;
    if (!dladdr(read_installation, &self) || asprintf(&path, "%s.python", self.dli_fname) < 0)
        return false;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file) return false;
    char **fields[] = {&installation.libpython, &installation.executable, &installation.search_path};
    bool complete = true;
    for (size_t i = 0, capacity = 0; i < 3 && complete; i++, capacity = 0)
        complete = getdelim(fields[i], &capacity, '\0', file) > 0;
    fclose(file);
    return complete;
}

static bool bind_functions(void *library) {
#define BIND(name) \
    if (!(py.name = dlsym(library, #name))) return refuse("this Python has no %s", #name);
    BIND(Py_GetVersion)
    const char *version = py.Py_GetVersion();
    if (strncmp(version, BUILT_FOR ".", strlen(BUILT_FOR ".")) != 0)
        return refuse("this process runs Python %.*s, but aiocl is installed for " BUILT_FOR
                      "; install aiocl into the program's own environment",
                      (int)strcspn(version, " "), version);
    STABLE_FUNCTIONS(BIND)
    VERSIONED_FUNCTIONS(BIND)
    return true;
#undef BIND
}

static void release_thread(void *state) {
    py.PyEval_RestoreThread(state);
    py.PyGILState_Release(PyGILState_UNLOCKED);
}

void adopt_thread(void) {
    if (!py.embedded || py.PyGILState_GetThisThreadState()) return;
    py.PyGILState_Ensure();
    pthread_setspecific(adopted, py.PyEval_SaveThread());
}

/* If the program has closed a standard stream, the loader's folder of drivers now has its number.
 * Python starts without a stream, but not with a folder in its place. */
static PyStatus start_without_folders_as_streams(const PyConfig *config) {
    int moved[3];
    struct stat file;
    for (int stream = 0; stream < 3; stream++) {
        bool is_folder = !fstat(stream, &file) && S_ISDIR(file.st_mode);
        moved[stream] = is_folder ? fcntl(stream, F_DUPFD_CLOEXEC, 3) : -1;
        if (moved[stream] >= 0) close(stream);
    }
    PyStatus status = py.Py_InitializeFromConfig(config);
    for (int stream = 0; stream < 3; stream++)
        if (moved[stream] >= 0) dup3(moved[stream], stream, O_CLOEXEC), close(moved[stream]);
    return status;
}

static bool initialize(const char *executable) {
    if (access(executable, X_OK) != 0)
        return refuse("%s is gone; run `aiocl icd-dir` again", executable);
    /* Before Python makes its own key, so that ours is destroyed while that one is still set. */
    pthread_key_create(&adopted, release_thread);

    struct sigaction on_interrupt;
    sigaction(SIGINT, NULL, &on_interrupt);

    /* Isolated: the program keeps its locale, signal handlers and standard streams. */
    PyPreConfig preconfig;
    py.PyPreConfig_InitIsolatedConfig(&preconfig);
    preconfig.utf8_mode = 1;
    PyStatus status = py.Py_PreInitialize(&preconfig);
    exempt_python_objects();
    PyConfig config;
    py.PyConfig_InitIsolatedConfig(&config);
    config.buffered_stdio = 0; /* the interpreter is never finalised, so nothing would flush */
    if (!status.err_msg) status = py.PyConfig_SetBytesString(&config, &config.executable, executable);
    if (!status.err_msg) status = start_without_folders_as_streams(&config);
    py.PyConfig_Clear(&config);
    if (status.err_msg) return refuse("%s did not initialise: %s", executable, status.err_msg);
    /* Importing `signal` takes over Ctrl-C even in an isolated interpreter. */
    py.Py_DecRef(py.PyImport_ImportModule("_signal"));
    sigaction(SIGINT, &on_interrupt, NULL);
    py.PyEval_SaveThread();
    return py.embedded = true;
}

bool find_python(void) {
    bool is_known = read_installation();
    bool loaded = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    if (loaded && !bind_functions(RTLD_DEFAULT)) return false;
    if (loaded && py.Py_IsInitialized()) return true;
    if (!is_known)
        return refuse("it does not know which Python to use; "
                      "use `aiocl run`, or set OCL_ICD_VENDORS=$(aiocl icd-dir)");
    if (!loaded) {
        /* Global, because extension modules expect Python's symbols to be there already. */
        void *library = dlopen(installation.libpython, RTLD_NOW | RTLD_GLOBAL);
        if (!library)
            return refuse("a program that is not Python needs the shared library of %s (%s). "
                          "Install it (libpython" BUILT_FOR " on Debian), or install aiocl into "
                          "a Python that was built with --enable-shared",
                          installation.executable, dlerror());
        if (!bind_functions(library)) return false;
    }
    return initialize(installation.executable);
}

PyObject *load_driver(const void *platform, void *flags) {
    const char *search_path = installation.search_path ?: "";
    pause_leak_checks(); /* Extension modules leak a little as they load. */
    PyObject *names = py.PyDict_New();
    PyObject *code = names ? py.Py_CompileString(BOOTSTRAP, "<aiocl>", Py_file_input) : NULL;
    PyObject *none = code ? py.PyEval_EvalCode(code, names, names) : NULL;
    PyObject *start = none ? py.PyObject_CallFunction(
        py.PyDict_GetItemString(names, "prepare"), "yii", search_path, (int)py.embedded,
        (int)has_leak_checks()) : NULL;
    PyObject *driver = start ? py.PyObject_CallFunction(
        start, "KK", (unsigned long long)platform, (unsigned long long)flags) : NULL;
    if (!driver) {
        refuse("Python raised this while loading it:");
        py.PyErr_WriteUnraisable(NULL);
    }
    py.Py_DecRef(start);
    py.Py_DecRef(none);
    py.Py_DecRef(code);
    py.Py_DecRef(names);
    resume_leak_checks();
    return driver;
}
