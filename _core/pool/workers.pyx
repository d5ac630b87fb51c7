"""Jobs that run in slices, and the threads that run them. Workers never take the GIL."""

from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec
from posix.unistd cimport close, getpid, read, write

from aiocl._core cimport system as os_

import os

# Long enough to hide the queue's lock, short enough that an endless job delays no other.
cdef int64_t SLICE_NS = 1_000_000


cdef inline int64_t now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec * 1_000_000_000 + time.tv_nsec


cdef class Job:
    def __cinit__(self):
        self.work.job = <void *>self
        self.work.width = 1
        self.work.worker = -1
        self.first.work = &self.work

    def __dealloc__(self):
        free(self.others)

    @property
    def started_ns(self):
        return self.work.started_ns

    @property
    def ended_ns(self):
        return self.work.ended_ns

    @property
    def worker(self):
        return self.work.worker

    @property
    def stopped(self):
        return self.work.stopped != 0

    def fits(self, int64_t budget):
        return self.work.least_cost <= budget

    def cancel(self):
        os_.swap(&self.work.stop, 1)

    def run(self, int64_t budget):
        cdef bint done
        cdef os_.fenv_t callers
        self.claim()
        with nogil:
            if not self.work.started_ns:
                self.work.started_ns = now()
            # The host program may have changed its rounding or flushes denormals.
            os_.fegetenv(&callers)
            os_.fesetenv(os_.FE_DFL_ENV)
            done = self.work.step(&self.first, budget)
            os_.fesetenv(&callers)
            if done:
                self.work.ended_ns = now()
        self.in_use = done
        return done

    cdef int claim(self) except -1:
        if self.work.step == NULL:
            raise TypeError("this job has no work")
        if self.in_use:
            raise RuntimeError("this job is running or has ended")
        self.in_use = True
        return 0


cdef struct Shared:
    os_.pthread_mutex_t lock
    os_.pthread_cond_t has_work
    Strand *first_waiting
    Strand *last_waiting
    Work *first_finished
    Work *last_finished
    bint closing
    bint signalled
    int reader
    int writer
    int64_t workers_started


cdef inline void queue_strand(Shared *pool, Strand *strand) noexcept nogil:
    strand.next = NULL
    if pool.first_waiting == NULL:
        pool.first_waiting = strand
    else:
        pool.last_waiting.next = strand
    pool.last_waiting = strand


cdef inline void signal_reader(Shared *pool) noexcept nogil:
    if not pool.signalled:
        pool.signalled = write(pool.writer, b"!", 1) == 1


cdef inline void report(Shared *pool, Work *work) noexcept nogil:
    work.ended_ns = now()
    work.next = NULL
    if pool.first_finished == NULL:
        pool.first_finished = work
    else:
        pool.last_finished.next = work
    pool.last_finished = work
    signal_reader(pool)


cdef void *serve(void *shared) noexcept nogil:
    cdef Shared *pool = <Shared *>shared
    cdef int worker = os_.take(&pool.workers_started, 1)
    cdef Strand *strand
    cdef Work *work
    cdef bint ended
    os_.fesetenv(os_.FE_DFL_ENV)
    os_.pthread_mutex_lock(&pool.lock)
    while pool.first_waiting != NULL or not pool.closing:
        strand = pool.first_waiting
        if strand == NULL:
            os_.pthread_cond_wait(&pool.has_work, &pool.lock)
            continue
        pool.first_waiting = strand.next
        work = strand.work
        if not work.started_ns:
            work.started_ns = now()
        os_.pthread_mutex_unlock(&pool.lock)
        ended = work.step(strand, SLICE_NS)
        os_.pthread_mutex_lock(&pool.lock)
        work.worker = worker
        if ended:
            work.strands_left -= 1
            if not work.strands_left:
                report(pool, work)
        else:
            queue_strand(pool, strand)
    os_.pthread_mutex_unlock(&pool.lock)
    return NULL


cdef class Pool:
    cdef Shared shared
    cdef os_.pthread_t *threads
    cdef int workers
    cdef int thread_count
    cdef int process
    cdef bint is_open
    cdef set jobs

    def __cinit__(self, int workers):
        if workers < 1:
            raise ValueError(f"a pool needs at least one worker, not {workers}")
        self.threads = <os_.pthread_t *>calloc(workers, sizeof(os_.pthread_t))
        if self.threads == NULL:
            raise MemoryError
        os_.pthread_mutex_init(&self.shared.lock, NULL)
        os_.pthread_cond_init(&self.shared.has_work, NULL)
        self.shared.reader, self.shared.writer = os.pipe()
        self.workers = workers
        self.process = getpid()
        self.jobs = set()
        self.is_open = True

    def __del__(self):
        self.close()

    def __dealloc__(self):
        free(self.threads)

    def fileno(self):
        return self.shared.reader

    def submit(self, Job job not None):
        cdef int i, strands = max(1, min(job.work.width, self.workers))
        if not self.is_open:
            raise RuntimeError("the pool is closed")
        self.start_workers()
        job.claim()
        if strands > 1:
            job.others = <Strand *>calloc(strands - 1, sizeof(Strand))
            if job.others == NULL:
                raise MemoryError
        self.jobs.add(job)
        Py_INCREF(job)  # the workers' own, which the cycle collector must not break
        job.work.strands_left = strands
        os_.pthread_mutex_lock(&self.shared.lock)
        queue_strand(&self.shared, &job.first)
        for i in range(strands - 1):
            job.others[i].work = &job.work
            queue_strand(&self.shared, &job.others[i])
        os_.pthread_mutex_unlock(&self.shared.lock)
        if strands > 1:
            os_.pthread_cond_broadcast(&self.shared.has_work)
        else:
            os_.pthread_cond_signal(&self.shared.has_work)

    def take_finished(self):
        cdef char byte
        cdef list finished = []
        os_.pthread_mutex_lock(&self.shared.lock)
        cdef Work *work = self.shared.first_finished
        self.shared.first_finished = NULL
        if self.shared.signalled and self.is_open:
            self.shared.signalled = read(self.shared.reader, &byte, 1) != 1
        os_.pthread_mutex_unlock(&self.shared.lock)
        while work != NULL:
            job = <Job>work.job
            finished.append(job)
            self.jobs.discard(job)
            Py_DECREF(job)
            work = work.next
        return finished

    def wake(self):
        if self.is_open:
            os_.pthread_mutex_lock(&self.shared.lock)
            signal_reader(&self.shared)
            os_.pthread_mutex_unlock(&self.shared.lock)

    def close(self):
        cdef int i
        # A forked child has the pool's memory but none of its threads.
        if not self.is_open or self.process != getpid():
            return []
        self.is_open = False
        for job in list(self.jobs):
            job.cancel()
        with nogil:
            os_.pthread_mutex_lock(&self.shared.lock)
            self.shared.closing = True
            os_.pthread_cond_broadcast(&self.shared.has_work)
            os_.pthread_mutex_unlock(&self.shared.lock)
            for i in range(self.thread_count):
                os_.pthread_join(self.threads[i], NULL)
        close(self.shared.reader)
        close(self.shared.writer)
        return self.take_finished()

    cdef int start_workers(self) except -1:
        cdef os_.sigset_t everything, callers
        cdef int error = 0
        if self.thread_count:
            return 0
        # Threads inherit the mask, and signals belong to the host program's threads.
        os_.sigfillset(&everything)
        os_.pthread_sigmask(os_.SIG_SETMASK, &everything, &callers)
        while self.thread_count < self.workers and not error:
            error = os_.pthread_create(&self.threads[self.thread_count], NULL, serve, &self.shared)
            self.thread_count += not error
        os_.pthread_sigmask(os_.SIG_SETMASK, &callers, NULL)
        if not self.thread_count:
            raise OSError(error, f"cannot start a worker thread: {os.strerror(error)}")
        return 0
