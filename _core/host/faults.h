/* The handler of SIGSEGV, which turns the host's access to a closed page into a *trip*.
 *
 * A fault is one of three things. If one of our own copies made it, that copy gives up. If it is in
 * a guard's pages, they are opened, a listening thread is told, and the program goes on. Any other
 * goes to the handler that was there before, so a real crash is still a crash.
 *
 * All but the handlers are called with the GIL. */
#include <Python.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <wchar.h>

/* A guard can split a mapping in three, and Linux allows a process about 65,000 mappings. */
enum { MOST_GUARDS = 1 << 14, STACK_DEPTH = 64, PATIENCE_MS = 5000, MOST_TRIPS = 1000 };

enum { UNUSED, IN_FORCE, LIFTED };

struct guard {
    uintptr_t start, end;
    _Atomic int state;
    bool spoils;       /* a trip fills the pages with garbage */
    _Atomic int trips; /* since the pages were last closed */
    uint64_t serial;
    void *object; /* the Python object, which this does not keep alive */
};

static struct guard guards[MOST_GUARDS];
static _Atomic int guards_used;

/* What the listening thread is told. With no guard, the process is about to die. */
static struct trip {
    struct guard *guard;
    uint64_t serial;
    uintptr_t address;
    int writes; /* or -1 if the processor does not say */
    unsigned long thread;
    int depth;
    void *stack[STACK_DEPTH];
} trip;

enum { NO_TRIP, BEING_WRITTEN, POSTED };
static _Atomic int trip_state;
static sem_t news;
static _Atomic pid_t listener; /* the process in which a thread listens; a fork has none */

/* The threads that make our own copies: the one with the GIL, and one that may help it. */
static struct copier {
    sigjmp_buf *volatile way_out; /* set while it copies */
    volatile pthread_t thread;
} copiers[2];

/* As an int it is -678491. As a float, or twice as a double, it is a NaN. */
static const union { uint32_t word; unsigned char bytes[4]; } GARBAGE = {0xFFF5A5A5};

static void fill_with_garbage(uintptr_t start, uintptr_t end) {
    for (; start < end && start % 4; start++) *(unsigned char *)start = GARBAGE.bytes[start % 4];
    wmemset((wchar_t *)start, GARBAGE.word, (end - start) / 4);
    start += (end - start) / 4 * 4;
    for (; start < end; start++) *(unsigned char *)start = GARBAGE.bytes[start % 4];
}

/* The first four bytes must be garbage, and each later one must equal the fourth before it. */
static bool is_garbage(uintptr_t start, uintptr_t end) {
    uintptr_t next = start;
    for (; next < end && next < start + 4; next++)
        if (*(unsigned char *)next != GARBAGE.bytes[next % 4]) return false;
    return !memcmp((void *)start, (void *)next, end - next);
}

/* Telling the listener */

static void describe_access(const ucontext_t *context) {
    void *at = NULL;
    trip.writes = -1;
#if defined(__x86_64__)
    at = (void *)context->uc_mcontext.gregs[REG_RIP];
    trip.writes = context->uc_mcontext.gregs[REG_ERR] >> 1 & 1;
#elif defined(__aarch64__)
    at = (void *)context->uc_mcontext.pc;
#endif
    int depth = backtrace(trip.stack, STACK_DEPTH), first = 0;
    while (first < depth && trip.stack[first] != at) first++;
    first = first < depth ? first : 0;
    for (trip.depth = 0; first < depth; first++) trip.stack[trip.depth++] = trip.stack[first];
    /* The other entries are return addresses, which lie just after their instruction. */
    trip.stack[0] = (char *)trip.stack[0] + 1;
}

static bool holds_the_gil(void) {
    PyThreadState *own = PyGILState_GetThisThreadState();
    return own && own == _PyThreadState_UncheckedGet();
}

static bool has_listener(void) { return listener == getpid() && Py_IsInitialized(); }

/* Waits for the answer, so that the listener sees this thread's Python frames as they are now, and
 * so that the finding is out before the garbage can crash the program. The wait is limited, since
 * the listener may need a lock that this thread holds. */
static void tell_listener(struct guard *guard, uintptr_t address, const ucontext_t *context) {
    bool is_posted = false;
    PyThreadState *python = holds_the_gil() ? PyEval_SaveThread() : NULL;
    for (int waited = 0; waited < PATIENCE_MS && has_listener(); waited++) {
        int idle = NO_TRIP;
        if (is_posted && (trip_state == NO_TRIP || trip.thread != (unsigned long)pthread_self())) break;
        if (!is_posted && atomic_compare_exchange_strong(&trip_state, &idle, BEING_WRITTEN)) {
            trip.guard = guard, trip.serial = guard ? guard->serial : 0;
            trip.address = address, trip.thread = (unsigned long)pthread_self();
            if (guard) describe_access(context);
            trip_state = POSTED;
            is_posted = true;
            sem_post(&news);
        }
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    if (python) PyEval_RestoreThread(python);
}

static void tell_of_death(void) {
    if (has_listener() && !holds_the_gil()) tell_listener(NULL, 0, NULL);
}

/* The handlers */

/* Returns whether the access should be tried again. */
static bool open_guard_at(uintptr_t address, const ucontext_t *context) {
    struct guard *found = NULL, *lifted = NULL;
    for (struct guard *guard = guards; guard < guards + guards_used; guard++) {
        if (address < guard->start || address >= guard->end) continue;
        if (guard->state == LIFTED) lifted = guard;
        /* A read's target may lie in mapped memory, and is then the better explanation. */
        if (guard->state == IN_FORCE && (!found || guard->spoils)) found = guard;
    }
    if (!found) { /* Another thread may have lifted a guard since the fault. */
        int expected = LIFTED;
        return lifted && atomic_compare_exchange_strong(&lifted->state, &expected, UNUSED);
    }
    int trips = found->trips++;
    if (trips) { /* Another thread is opening the pages, or else opening them has not helped. */
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        return trips < MOST_TRIPS;
    }
    if (mprotect((void *)found->start, found->end - found->start, PROT_READ | PROT_WRITE)) return false;
    if (found->spoils) fill_with_garbage(found->start, found->end);
    tell_listener(found, address, context);
    return true;
}

static void die_of(int number, bool will_recur) {
    tell_of_death();
    signal(number, SIG_DFL);
    if (!will_recur) raise(number);
}

/* Does what the kernel would have done if `earlier` were still the action. */
static void pass_on(struct sigaction *earlier, int number, siginfo_t *info, void *context) {
    struct sigaction action = *earlier;
    bool is_fault = info->si_code > 0;
    if (action.sa_handler == SIG_IGN && !is_fault) return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return die_of(number, is_fault);
    if (action.sa_flags & SA_RESETHAND) earlier->sa_handler = SIG_DFL;
    if (!(action.sa_flags & SA_NODEFER)) sigaddset(&action.sa_mask, number);
    pthread_sigmask(SIG_BLOCK, &action.sa_mask, NULL);
    if (action.sa_flags & SA_SIGINFO) action.sa_sigaction(number, info, context);
    else action.sa_handler(number);
}

/* A program may protect pages itself and open them in its handler, as some garbage collectors do. */
static bool is_closed_by_program(const struct sigaction *earlier, const siginfo_t *info) {
    uintptr_t address = (uintptr_t)info->si_addr;
    if (info->si_code != SEGV_ACCERR || earlier->sa_handler == SIG_DFL) return false;
    for (struct guard *guard = guards; guard < guards + guards_used; guard++)
        if (guard->state == IN_FORCE && address >= guard->start && address < guard->end) return false;
    return true;
}

static void on_fault(struct sigaction *earlier, int number, siginfo_t *info, void *context) {
    for (struct copier *one = copiers; one < copiers + 2 && info->si_code > 0; one++) {
        bool is_our_copy = one->way_out && pthread_equal(one->thread, pthread_self());
        if (is_our_copy && !is_closed_by_program(earlier, info)) siglongjmp(*one->way_out, 1);
    }
    int error = errno;
    bool is_ours = info->si_code == SEGV_ACCERR && open_guard_at((uintptr_t)info->si_addr, context);
    errno = error;
    if (!is_ours) pass_on(earlier, number, info, context);
}

/* A program that sets a handler after ours may pass faults on to ours, and we then put ours back in
 * front of it. With one handler of ours, that would be a circle. So each action that we displace
 * gets a handler of its own, which passes faults on to that action alone. */
enum { HANDLERS = 8 };
static struct sigaction displaced[HANDLERS];
static int displaced_count;

#define HANDLER(n) \
    static void on_fault_##n(int number, siginfo_t *info, void *context) { \
        on_fault(&displaced[n], number, info, context); \
    }
HANDLER(0) HANDLER(1) HANDLER(2) HANDLER(3) HANDLER(4) HANDLER(5) HANDLER(6) HANDLER(7)
static void (*const handlers[HANDLERS])(int, siginfo_t *, void *) = {
    on_fault_0, on_fault_1, on_fault_2, on_fault_3, on_fault_4, on_fault_5, on_fault_6, on_fault_7,
};

static void install(int handler) {
    /* SA_ONSTACK lets the earlier handler see a stack overflow. */
    struct sigaction ours = {.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK | SA_RESTART};
    ours.sa_sigaction = handlers[handler];
    sigaction(SIGSEGV, &ours, NULL);
}

/* Makes sure that a handler of ours is the first to get a fault. */
static void take_faults(void) {
    struct sigaction current;
    int same = displaced_count;
    sigaction(SIGSEGV, NULL, &current);
    for (int i = 0; i < displaced_count; i++) {
        /* A program that restores our handler with `signal` leaves out the flags that it needs. */
        if (current.sa_sigaction == handlers[i]) {
            if (!(current.sa_flags & SA_SIGINFO)) install(i);
            return;
        }
        if (current.sa_handler == displaced[i].sa_handler) same = i;
    }
    if (same == HANDLERS) return;
    displaced[same] = current;
    displaced_count += same == displaced_count;
    install(same);
}

static void on_abort(int number) { die_of(number, false); }

/* A failed `assert` skips the exit handlers, which would have explained the garbage that it saw. */
static void prepare_to_listen(void) {
    static bool is_prepared;
    struct sigaction current;
    void *unused;
    listener = getpid();
    if (is_prepared) return;
    is_prepared = true;
    sem_init(&news, 0, 0);
    backtrace(&unused, 1); /* Its first call loads a library, which a handler must not do. */
    sigaction(SIGABRT, NULL, &current);
    if (current.sa_handler == SIG_DFL) signal(SIGABRT, on_abort);
    void (*at_death)(void (*)(void)) = dlsym(RTLD_DEFAULT, "__sanitizer_set_death_callback");
    if (at_death) at_death(tell_of_death);
}

/* Copying */

struct errand {
    struct copier *copier;
    void (*work)(void *), *task;
};

/* Returns NULL if the work touched memory that is not there. */
static void *run_errand(void *argument) {
    struct errand *errand = argument;
    sigjmp_buf here;
    if (sigsetjmp(here, 0)) return errand->copier->way_out = NULL;
    errand->copier->thread = pthread_self(), errand->copier->way_out = &here;
    errand->work(errand->task);
    errand->copier->way_out = NULL;
    return errand;
}

/* Runs `work`, and returns false if it touched memory that is not there. Call `take_faults` first. */
static bool without_crashing(void (*work)(void *), void *task) {
    return run_errand(&(struct errand){copiers, work, task});
}

/* A worker that has just ended a job stays awake for a moment. Linux then finds no idle processor,
 * and would have the new thread wait for this one's. It fails if there is no other. */
static int start_elsewhere(pthread_t *thread, struct errand *errand, cpu_set_t processors) {
    pthread_attr_t attributes;
    CPU_CLR(sched_getcpu(), &processors);
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof processors, &processors);
    int error = pthread_create(thread, &attributes, run_errand, errand);
    pthread_attr_destroy(&attributes);
    return error;
}

/* The same for two tasks at once. */
static bool both_without_crashing(void (*work)(void *), void *first, void *second) {
    struct errand errand = {copiers + 1, work, second};
    pthread_t helper;
    sigset_t others, before;
    cpu_set_t processors = {0};
    void *result;
    sched_getaffinity(0, sizeof processors, &processors);
    sigfillset(&others), sigdelset(&others, SIGSEGV); /* The program's signals are not for it. */
    pthread_sigmask(SIG_SETMASK, &others, &before);
    int error = start_elsewhere(&helper, &errand, processors);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    bool is_there = without_crashing(work, first);
    if (error) return is_there && without_crashing(work, second);
    pthread_setaffinity_np(helper, sizeof processors, &processors); /* This one is free now. */
    pthread_join(helper, &result);
    return is_there && result;
}
