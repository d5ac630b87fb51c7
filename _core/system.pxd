# What the native modules need from the C library and compiler.
from libc.stdint cimport int64_t


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_create(pthread_t *, void *, void *(*)(void *) noexcept nogil, void *)
    int pthread_join(pthread_t, void **)
    int pthread_mutex_init(pthread_mutex_t *, void *)
    int pthread_mutex_lock(pthread_mutex_t *)
    int pthread_mutex_unlock(pthread_mutex_t *)
    int pthread_cond_init(pthread_cond_t *, void *)
    int pthread_cond_wait(pthread_cond_t *, pthread_mutex_t *)
    int pthread_cond_signal(pthread_cond_t *)
    int pthread_cond_broadcast(pthread_cond_t *)


cdef extern from "<signal.h>" nogil:
    ctypedef struct sigset_t:
        pass
    enum: SIG_SETMASK
    int sigfillset(sigset_t *)
    int pthread_sigmask(int, const sigset_t *, sigset_t *)


cdef extern from "<fenv.h>" nogil:
    ctypedef struct fenv_t:
        pass
    const fenv_t *FE_DFL_ENV
    int fegetenv(fenv_t *)
    int fesetenv(const fenv_t *)


cdef extern from * nogil:
    """
    #define aiocl_peek(p) __atomic_load_n(p, __ATOMIC_RELAXED)
    #define aiocl_swap(p, v) __atomic_exchange_n(p, v, __ATOMIC_SEQ_CST)
    #define aiocl_take(p, n) __atomic_fetch_add(p, n, __ATOMIC_RELAXED)
    """
    int peek "aiocl_peek"(const int *flag)
    int swap "aiocl_swap"(int *flag, int value)
    int64_t take "aiocl_take"(int64_t *counter, int64_t amount)
