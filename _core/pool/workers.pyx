"""Jobs, and the pool of worker threads that runs them. workers.pyi documents their methods.

Strands wait in *lines*, one for each share, and the lines take turns, all under one lock. A worker
takes the first strand of the next line, runs a slice of it, and puts it back at the end of that
line unless it has ended. When the last strand of a job ends, the job goes on a list of finished
work, and that *news* is announced: to the threads that sleep in the pool or, if there are none, to
the event loop through an eventfd. So workers never need the GIL.
"""

from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from posix.time cimport timespec
from posix.unistd cimport close, read, write

from aiocl._core cimport system as os_
from aiocl._core.system cimport now

import os


cdef extern from "sched.h" nogil:
    int sched_yield()

cdef extern from "float_environment.h" nogil:
    ctypedef struct FloatEnvironment:
        pass
    void enter_default_floats(FloatEnvironment *own)
    void leave_default_floats(const FloatEnvironment *own)


# A slice is long enough that taking the queue's lock costs little beside it, and short enough that
# other jobs hardly wait for an endless one.
cdef int64_t SLICE_NS = 1_000_000
# The next job of a chain comes within this time. Waking an idle processor could take half of it.
cdef int64_t LINGER_NS = 150_000


cdef class Share:
    pass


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

    cpdef bint fits(self, int64_t budget) noexcept:
        return self.work.least_cost <= budget

    def cancel(self):
        os_.atomic_exchange(&self.work.stop, 1)

    cpdef bint run(self, int64_t budget) except -1:
        cdef bint done
        self.claim()
        # To let go of the GIL wakes any thread that waits for it, which is in vain if it is taken
        # again at once. That thread would also never get to ask for its turn.
        if self.is_brief:
            done = self.run_slice(budget)
        else:
            with nogil:
                done = self.run_slice(budget)
        self.in_use = done
        return done

    cdef bint run_slice(self, int64_t budget) noexcept nogil:
        cdef FloatEnvironment callers
        if not self.work.started_ns:
            self.work.started_ns = now()
        enter_default_floats(&callers)
        cdef bint done = self.work.step(&self.first, budget)
        leave_default_floats(&callers)
        if done:
            self.work.ended_ns = now()
        return done

    cdef int claim(self) except -1:
        if self.work.step == NULL:
            raise TypeError("this job has no work")
        if self.in_use:
            raise RuntimeError("this job is running or has ended")
        self.in_use = True
        return 0


cdef struct PoolState:
    # What the workers share with the `Pool` object. `lock` guards all that changes.
    os_.pthread_mutex_t lock
    os_.pthread_cond_t has_work
    Line *first_waiting  # the round of the lines that have strands
    Line *last_waiting
    Work *first_finished
    Work *last_finished
    int submissions  # It changes with each job that comes.
    bint closing
    bint has_news  # `take_finished` is due
    int doorbell  # the eventfd
    bint has_rung  # it is readable
    int sleepers  # how many threads are in `sleep`
    uint32_t rousings  # what they sleep on: it changes to wake them
    int64_t workers_started


cdef inline void queue_line(PoolState *pool, Line *line) noexcept nogil:
    line.next = NULL
    if pool.first_waiting == NULL:
        pool.first_waiting = line
    else:
        pool.last_waiting.next = line
    pool.last_waiting = line


cdef inline void queue_strand(PoolState *pool, Line *line, Strand *strand) noexcept nogil:
    strand.next = NULL
    if line.first == NULL:
        line.first = strand
        queue_line(pool, line)
    else:
        line.last.next = strand
    line.last = strand


cdef inline void rouse_sleepers(PoolState *pool) noexcept nogil:
    pool.rousings += 1
    if pool.sleepers:
        os_.futex_wake_all(&pool.rousings)


cdef inline void announce(PoolState *pool) noexcept nogil:
    cdef uint64_t one = 1
    pool.has_news = True
    if pool.sleepers:
        rouse_sleepers(pool)
    elif not pool.has_rung:
        pool.has_rung = write(pool.doorbell, &one, sizeof(one)) > 0


cdef inline void report_finished(PoolState *pool, Work *work) noexcept nogil:
    work.ended_ns = now()
    work.next = NULL
    if pool.first_finished == NULL:
        pool.first_finished = work
    else:
        pool.last_finished.next = work
    pool.last_finished = work
    announce(pool)


cdef int64_t linger(PoolState *pool) noexcept nogil:
    """Stay awake for a moment, unless a job comes. Returns when it is worth doing so again.

    If another thread takes the processor for long, it is better to sleep: the system runs a thread
    that it has just woken before one that has yielded.
    """
    cdef int seen = os_.atomic_load(&pool.submissions)
    cdef int64_t deadline = now() + LINGER_NS
    os_.pthread_mutex_unlock(&pool.lock)
    while os_.atomic_load(&pool.submissions) == seen and now() < deadline:
        sched_yield()
    os_.pthread_mutex_lock(&pool.lock)
    cdef int64_t overrun = now() - deadline
    return deadline + 10 * overrun if overrun > 2 * SLICE_NS else 0


cdef void *run_worker(void *state) noexcept nogil:
    cdef PoolState *pool = <PoolState *>state
    cdef int worker = os_.atomic_add(&pool.workers_started, 1)
    cdef Line *line
    cdef Strand *strand
    cdef Work *work
    cdef bint ended
    cdef int64_t next_linger = 0
    os_.fesetenv(os_.FE_DFL_ENV)
    os_.pthread_mutex_lock(&pool.lock)
    while pool.first_waiting != NULL or not pool.closing:
        line = pool.first_waiting
        if line == NULL:
            os_.pthread_cond_wait(&pool.has_work, &pool.lock)
            continue
        pool.first_waiting = line.next
        strand = line.first
        line.first = strand.next
        if line.first != NULL:
            queue_line(pool, line)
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
                report_finished(pool, work)
        else:
            queue_strand(pool, line, strand)
        if pool.first_waiting == NULL and not pool.closing and now() > next_linger:
            next_linger = linger(pool)
    os_.pthread_mutex_unlock(&pool.lock)
    return NULL


cdef class Pool:
    cdef PoolState state
    cdef os_.pthread_t *threads
    cdef int workers
    cdef int thread_count
    cdef bint is_open
    cdef set jobs
    cdef Share own_share

    def __cinit__(self, int workers):
        if workers < 1:
            raise ValueError(f"a pool needs at least one worker, not {workers}")
        self.threads = <os_.pthread_t *>calloc(workers, sizeof(os_.pthread_t))
        if self.threads == NULL:
            raise MemoryError
        os_.pthread_mutex_init(&self.state.lock, NULL)
        os_.pthread_cond_init(&self.state.has_work, NULL)
        self.state.doorbell = os.eventfd(0)
        self.workers = workers
        self.jobs = set()
        self.own_share = Share()
        self.is_open = True

    def __del__(self):
        self.close()

    def __dealloc__(self):
        free(self.threads)

    def fileno(self):
        return self.state.doorbell

    def submit(self, Job job not None, Share share=None):
        cdef int i, strands = max(1, min(job.work.width, self.workers))
        if not self.is_open or self.state.closing:
            raise RuntimeError("the pool is closed")
        self.start_workers()
        job.claim()
        if strands > 1:
            job.others = <Strand *>calloc(strands - 1, sizeof(Strand))
            if job.others == NULL:
                raise MemoryError
        job.share = self.own_share if share is None else share
        self.jobs.add(job)
        # This reference is the workers'. The cycle collector could clear `jobs`, but not this.
        Py_INCREF(job)
        job.work.strands_left = strands
        os_.pthread_mutex_lock(&self.state.lock)
        queue_strand(&self.state, &job.share.line, &job.first)
        for i in range(strands - 1):
            job.others[i].work = &job.work
            queue_strand(&self.state, &job.share.line, &job.others[i])
        os_.pthread_mutex_unlock(&self.state.lock)
        os_.atomic_exchange(&self.state.submissions, (self.state.submissions + 1) & 0xFFFF)
        if strands > 1:
            os_.pthread_cond_broadcast(&self.state.has_work)
        else:
            os_.pthread_cond_signal(&self.state.has_work)

    def take_finished(self):
        cdef uint64_t rings
        cdef list finished = []
        os_.pthread_mutex_lock(&self.state.lock)
        cdef Work *work = self.state.first_finished
        self.state.first_finished = NULL
        self.state.has_news = False
        if self.state.has_rung and self.is_open:
            self.state.has_rung = read(self.state.doorbell, &rings, sizeof(rings)) < 0
        os_.pthread_mutex_unlock(&self.state.lock)
        while work != NULL:
            job = <Job>work.job
            finished.append(job)
            self.jobs.discard(job)
            Py_DECREF(job)
            work = work.next
        return finished

    def wake(self):
        if self.is_open:
            os_.pthread_mutex_lock(&self.state.lock)
            announce(&self.state)
            os_.pthread_mutex_unlock(&self.state.lock)

    def ticket(self):
        return self.state.rousings

    def sleep(self, uint32_t ticket, double seconds):
        cdef timespec at_most
        cdef bint has_news
        at_most.tv_sec = <long>seconds
        at_most.tv_nsec = <long>((seconds - at_most.tv_sec) * 1e9)
        with nogil:
            os_.pthread_mutex_lock(&self.state.lock)
            if not self.state.has_news:
                self.state.sleepers += 1
                os_.pthread_mutex_unlock(&self.state.lock)
                os_.futex_wait(&self.state.rousings, ticket, &at_most)
                os_.pthread_mutex_lock(&self.state.lock)
                self.state.sleepers -= 1
            has_news = self.state.has_news
            os_.pthread_mutex_unlock(&self.state.lock)
        return has_news

    def rouse(self):
        os_.pthread_mutex_lock(&self.state.lock)
        rouse_sleepers(&self.state)
        os_.pthread_mutex_unlock(&self.state.lock)

    def disown(self):
        os_.pthread_mutex_init(&self.state.lock, NULL)  # A vanished worker may have held it.
        self.state.first_finished = NULL
        if self.is_open:
            self.is_open = False
            close(self.state.doorbell)

    def halt(self):
        cdef int i
        if not self.is_open or self.state.closing:
            return
        for job in list(self.jobs):
            job.cancel()
        os_.pthread_mutex_lock(&self.state.lock)
        self.state.closing = True
        os_.pthread_cond_broadcast(&self.state.has_work)
        os_.pthread_mutex_unlock(&self.state.lock)
        with nogil:
            for i in range(self.thread_count):
                os_.pthread_join(self.threads[i], NULL)

    def close(self):
        self.halt()
        if self.is_open:
            self.is_open = False
            close(self.state.doorbell)
        return self.take_finished()

    cdef int start_workers(self) except -1:
        cdef os_.sigset_t everything, callers
        cdef int error = 0
        if self.thread_count:
            return 0
        # Signals are for the host program's threads. New threads inherit this mask, and get none.
        os_.sigfillset(&everything)
        os_.pthread_sigmask(os_.SIG_SETMASK, &everything, &callers)
        while self.thread_count < self.workers and not error:
            error = os_.pthread_create(
                &self.threads[self.thread_count], NULL, run_worker, &self.state
            )
            self.thread_count += not error
        os_.pthread_sigmask(os_.SIG_SETMASK, &callers, NULL)
        if not self.thread_count:
            raise OSError(error, f"cannot start a worker thread: {os.strerror(error)}")
        return 0
