# Keeps the forms in which one kernel can run, and chooses among them by measured time.
#
# Tier 0 is the interpreter, and the others are native code. When a tier is added, a *trial* begins:
# each claim of batches goes to one of the contenders at random, and is timed. A tier drops out as
# soon as it is clearly slower than another. Data can change, so the trial is repeated each time
# that the kernel's total time has grown fourfold.

from libc.math cimport sqrt
from posix.mman cimport (
    MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE, mmap, mprotect,
    munmap,
)

cdef extern from * nogil:
    void clear_cache "__builtin___clear_cache"(char *start, char *end)

cdef enum:
    INTERPRETER = 0
    TIER_COUNT = 3
    # A trial ends when each contender has had this many claims, or a few that took this long.
    MOST_CLAIMS = 256
    FEWEST_CLAIMS = 4
    LONGEST_TRIAL_NS = 50_000_000

cdef struct Form:
    int (*enter)(NativeFrame *) noexcept nogil
    size_t size  # of the code
    int width
    i64 lane_bytes
    bint has_barriers
    bint reorders_atomics

cdef struct Score:
    i64 claims
    i64 lanes
    i64 nanoseconds

cdef struct TierState:
    pthread_mutex_t lock  # for the trial
    Form forms[TIER_COUNT]
    Score scores[TIER_COUNT]
    int present  # a bit for each tier
    int contenders  # the same; it has several only during a trial
    int best_native  # or INTERPRETER if there is none
    bint is_forced
    i64 tickets
    i64 spent  # nanoseconds, over all strands and launches
    i64 next_trial  # this and the next are values of `spent`
    i64 due  # when to ring the alarm
    sem_t *alarm


cdef inline double mean_time(const Score *score) noexcept nogil:
    return <double>score.nanoseconds / score.lanes


cdef void begin_trial(TierState *tiers) noexcept nogil:
    memset(tiers.scores, 0, sizeof(tiers.scores))
    tiers.next_trial = 4 * tiers.spent + LONGEST_TRIAL_NS
    atomic_exchange(&tiers.contenders, tiers.present)


cdef inline int choose_tier(TierState *tiers, bint *is_timed) noexcept nogil:
    cdef int contenders = atomic_load(&tiers.contenders)
    cdef u64 ticket
    is_timed[0] = contenders & (contenders - 1) != 0
    if is_timed[0]:  # A fixed rotation could fall in step with a pattern in the launches.
        ticket = <u64>atomic_add(&tiers.tickets, 1) * 0x9E3779B97F4A7C15ULL >> 32
        for _ in range(ticket * count_bits(contenders) >> 32):
            contenders &= contenders - 1
    return lowest_bit(contenders)


cdef void score_claim(TierState *tiers, int tier, i64 lanes, i64 nanoseconds) noexcept nogil:
    cdef int other, best = tier
    cdef i64 claims = MOST_CLAIMS, total = 0
    pthread_mutex_lock(&tiers.lock)
    cdef int contenders = tiers.contenders
    tiers.scores[tier].claims += 1
    tiers.scores[tier].lanes += lanes
    tiers.scores[tier].nanoseconds += nanoseconds
    for other in range(TIER_COUNT):
        if contenders >> other & 1:
            claims = min(claims, tiers.scores[other].claims)
            total += tiers.scores[other].nanoseconds
    if claims > 1 and contenders >> tier & 1:
        for other in range(TIER_COUNT):
            if contenders >> other & 1:
                if mean_time(tiers.scores + other) < mean_time(tiers.scores + best):
                    best = other
        # Claims differ in their work, so few of them prove only a large difference.
        for other in range(TIER_COUNT):
            if contenders >> other & 1:
                if mean_time(tiers.scores + other) > mean_time(tiers.scores + best) * (
                    1 + 8 / sqrt(claims)
                ):
                    contenders ^= 1 << other
        if claims == MOST_CLAIMS or (claims >= FEWEST_CLAIMS and total > LONGEST_TRIAL_NS):
            contenders = 1 << best
        tiers.best_native = best or tiers.best_native
        atomic_exchange(&tiers.contenders, contenders)
    pthread_mutex_unlock(&tiers.lock)


cdef void drop_interpreter(TierState *tiers) noexcept nogil:
    """Its batches are too long to wait for, so it cannot be timed."""
    pthread_mutex_lock(&tiers.lock)
    atomic_exchange(&tiers.contenders, tiers.contenders & ~1 or 1 << tiers.best_native)
    pthread_mutex_unlock(&tiers.lock)


cdef inline void charge_slice(TierState *tiers, i64 nanoseconds) noexcept nogil:
    cdef i64 spent = atomic_add(&tiers.spent, nanoseconds) + nanoseconds
    if spent < min(tiers.due, tiers.next_trial):
        return
    pthread_mutex_lock(&tiers.lock)
    if spent >= tiers.due:
        tiers.due = NEVER
        sem_post(tiers.alarm)
    if spent >= tiers.next_trial:
        begin_trial(tiers)
    pthread_mutex_unlock(&tiers.lock)


cdef i64 NEVER = 1LL << 62


cdef class Alarm:
    cdef sem_t rings

    def __cinit__(self):
        sem_init(&self.rings, 0, 0)

    def ring(self):
        sem_post(&self.rings)

    def wait(self):
        with nogil:
            sem_wait(&self.rings)


cdef class Tiers:
    cdef TierState state
    cdef Alarm alarm

    def __cinit__(self, Alarm alarm not None):
        pthread_mutex_init(&self.state.lock, NULL)
        self.alarm, self.state.alarm = alarm, &alarm.rings
        self.state.present = self.state.contenders = 1 << INTERPRETER
        self.state.due = self.state.next_trial = NEVER

    def __dealloc__(self):
        cdef int tier
        for tier in range(TIER_COUNT):
            if self.state.forms[tier].enter != NULL:
                munmap(<void *>self.state.forms[tier].enter, self.state.forms[tier].size)

    @property
    def spent_ns(self):
        return self.state.spent

    def ring_at(self, i64 spent_ns):
        pthread_mutex_lock(&self.state.lock)
        self.state.due = spent_ns
        pthread_mutex_unlock(&self.state.lock)

    def add(self, code, bint is_forced=False):
        cdef TierState *state = &self.state
        cdef int tier = count_bits(state.present | 1)
        cdef bytes image = code.image
        if tier == TIER_COUNT or not 0 < code.width <= NATIVE_WIDEST or CHUNK % code.width:
            raise ValueError("cannot add this native code")
        cdef Form form = Form(
            NULL, len(image), code.width, code.lane_bytes, code.has_barriers,
            code.reorders_atomics and not is_forced,
        )
        cdef char *memory = <char *>mmap(
            NULL, form.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0
        )
        if memory == MAP_FAILED:
            raise OSError(errno, "cannot map native code")
        memcpy(memory, <char *>image, form.size)
        clear_cache(memory, memory + form.size)
        if mprotect(memory, form.size, PROT_READ | PROT_EXEC):
            error = OSError(errno, "cannot make native code executable")
            munmap(memory, form.size)
            raise error
        form.enter = <int (*)(NativeFrame *) noexcept nogil>memory
        pthread_mutex_lock(&state.lock)
        state.forms[tier] = form
        state.present = 1 << tier | (0 if is_forced else state.present)
        begin_trial(state)
        atomic_exchange(&state.best_native, state.best_native or tier)
        pthread_mutex_unlock(&state.lock)
