/* Tells the embedded interpreter when the program forks, so that the child can use OpenCL too.
 *
 * A child has only the thread that called fork. Unless Python is told, the child may wait for a GIL
 * that a vanished thread holds, and the functions given to os.register_at_fork never run. One of
 * those empties trio's cache of idle threads, to which builds and callbacks are handed.
 *
 * These handlers do what os.fork does. system, posix_spawn and vfork do not run them. */
#include "fork.h"

#include <fenv.h>
#include <pthread.h>
#include <signal.h>

static const _Atomic int *is_stopped;

/* What before_fork leaves for after_fork, which runs on the same thread. */
static _Thread_local struct {
    bool took_gil;
    PyGILState_STATE gil;
    sigset_t signal_mask;
    fenv_t environment;
} forking;

static void before_fork(void) {
    /* If this thread has the GIL, it is Python that is forking, and it takes these steps itself. */
    if (*is_stopped || py.PyGILState_Check()) return;
    /* A signal for the child has to wait until the child has stopped passing them to its parent. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &forking.signal_mask);
    fegetenv(&forking.environment);
    fesetenv(FE_DFL_ENV);
    adopt_thread();
    forking.gil = py.PyGILState_Ensure();
    forking.took_gil = true;
    py.PyOS_BeforeFork();
}

static void after_fork(void (*tell_python)(void)) {
    if (!forking.took_gil) return;
    int fork_error = errno;
    tell_python();
    forking.took_gil = false;
    py.PyGILState_Release(forking.gil);
    fesetenv(&forking.environment);
    pthread_sigmask(SIG_SETMASK, &forking.signal_mask, NULL);
    errno = fork_error;
}

static void in_parent(void) { after_fork(py.PyOS_AfterFork_Parent); }

static void in_child(void) { after_fork(py.PyOS_AfterFork_Child); }

void watch_forks(const _Atomic int *stopped) {
    is_stopped = stopped;
    pthread_atfork(before_fork, in_parent, in_child);
}
