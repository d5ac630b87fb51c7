# Declares what the native modules need from the C library and the C compiler: threads, clocks,
# signal masks, the floating-point environment, atomic operations, and futexes.

from libc.stdint cimport int64_t, uint32_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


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


cdef extern from "<semaphore.h>" nogil:
    ctypedef struct sem_t:
        pass
    int sem_init(sem_t *, int is_shared, unsigned int value)
    int sem_post(sem_t *)
    int sem_wait(sem_t *)


cdef inline int64_t time_on(int clock) noexcept nogil:
    cdef timespec time
    clock_gettime(clock, &time)
    return time.tv_sec * 1_000_000_000 + time.tv_nsec


cdef inline int64_t now() noexcept nogil:
    return time_on(CLOCK_MONOTONIC)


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
    static inline void aiocl_flush_denormals(void) {
    #if defined(__x86_64__)
        __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);  /* the bits FTZ and DAZ */
    #elif defined(__aarch64__)
        unsigned long control;
        __asm__ volatile("mrs %0, fpcr" : "=r"(control));
        __asm__ volatile("msr fpcr, %0" : : "r"(control | 1 << 24));  /* the bit FZ */
    #endif
    }
    """
    # From now on this thread takes denormal operands and results as zero.
    void flush_denormals "aiocl_flush_denormals"()


cdef extern from * nogil:
    """
    #define aiocl_atomic_load(p) __atomic_load_n(p, __ATOMIC_RELAXED)
    #define aiocl_atomic_exchange(p, v) __atomic_exchange_n(p, v, __ATOMIC_SEQ_CST)
    #define aiocl_atomic_add(p, n) __atomic_fetch_add(p, n, __ATOMIC_RELAXED)
    """
    # The last two return the old value. Only the exchange orders other accesses to memory.
    int atomic_load "aiocl_atomic_load"(const int *flag)
    int atomic_exchange "aiocl_atomic_exchange"(int *flag, int value)
    int64_t atomic_add "aiocl_atomic_add"(int64_t *counter, int64_t amount)


cdef extern from * nogil:
    """
    #include <linux/futex.h>
    #include <sys/syscall.h>
    #define aiocl_futex_wait(p, v, t) syscall(SYS_futex, p, FUTEX_WAIT_PRIVATE, v, t)
    #define aiocl_futex_wake_all(p) syscall(SYS_futex, p, FUTEX_WAKE_PRIVATE, INT_MAX)
    """
    # Sleeps only if the word still has that value. Unlike a condition, it returns on a signal.
    long futex_wait "aiocl_futex_wait"(uint32_t *word, uint32_t value, const timespec *at_most)
    long futex_wake_all "aiocl_futex_wake_all"(uint32_t *word)
