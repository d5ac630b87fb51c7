# Keeps the forms in which one kernel can run, and chooses among them by measured time.
#
# Tier 0 is the interpreter, and the others are native code. When the first is added, a *trial*
# begins: each claim of batches goes to one of the contenders at random, and is timed. A tier drops
# out as soon as it is clearly slower than another. Data can change, so the trial is repeated each
# time that the kernel's total time has grown fourfold.
#
# Native code cannot give up a batch, however slow it proves. So a second form, and each further
# trial, waits until one claim is a small part of what the kernel has run, unless claims are short.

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
    MOST_CLAIMS = 256  # This many end a contender's part in a trial, and so does that much time.
    LONGEST_PART_NS = 40_000_000
    CLAIMS_BETWEEN_TRIALS = 64
    SLIGHT_CLAIMS = 16  # A claim is not scored if the average one is this many times as long.
    SHORT_CLAIM_NS = 4_000_000
    # The interpreter gives up a batch once it has taken this many times as long as native code.
    PATIENCE = 4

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
    int finished  # those contenders that have had their part of the trial
    int best_native  # or INTERPRETER if there is none
    bint is_forced
    i64 claims  # this and the next are totals over all strands and launches
    i64 spent  # nanoseconds
    i64 claims_for_trial
    i64 next_trial  # this and the next are values of `spent`
    i64 due  # when to ring the alarm
    sem_t *alarm


cdef inline double mean_time(const Score *score) noexcept nogil:
    return <double>score.nanoseconds / score.lanes


cdef void begin_trial(TierState *tiers) noexcept nogil:
    memset(tiers.scores, 0, sizeof(tiers.scores))
    tiers.next_trial, tiers.finished = NEVER, 0
    atomic_exchange(&tiers.contenders, tiers.present)


cdef void narrow_trial(TierState *tiers, int contenders) noexcept nogil:
    # If the next trial is set already, a new form is waiting for it.
    if count_bits(contenders) == 1 and tiers.next_trial == NEVER:
        tiers.next_trial = 4 * tiers.spent + LONGEST_PART_NS
        tiers.claims_for_trial = tiers.claims + CLAIMS_BETWEEN_TRIALS
    atomic_exchange(&tiers.contenders, contenders)


cdef inline int choose_tier(TierState *tiers, bint *is_timed) noexcept nogil:
    cdef int choices = atomic_load(&tiers.contenders)
    cdef u64 ticket = atomic_add(&tiers.claims, 1)
    is_timed[0] = count_bits(choices) > 1
    if is_timed[0]:  # A fixed rotation could fall in step with a pattern in the launches.
        choices = (choices & ~atomic_load(&tiers.finished)) or choices
        for _ in range((ticket * 0x9E3779B97F4A7C15ULL >> 32) * count_bits(choices) >> 32):
            choices &= choices - 1
    return lowest_bit(choices)


cdef void score_claim(TierState *tiers, int tier, i64 lanes, i64 nanoseconds) noexcept nogil:
    cdef Score *score = tiers.scores + tier
    # If a few claims have nearly all the work, the rest say nothing about a tier.
    if nanoseconds * SLIGHT_CLAIMS < tiers.spent // tiers.claims:
        return
    pthread_mutex_lock(&tiers.lock)
    score.claims += 1
    score.lanes += lanes
    score.nanoseconds += nanoseconds
    if score.claims >= MOST_CLAIMS or score.nanoseconds > LONGEST_PART_NS:
        tiers.finished |= 1 << tier
    if count_bits(tiers.contenders) > 1:
        judge_trial(tiers)
    pthread_mutex_unlock(&tiers.lock)


cdef void judge_trial(TierState *tiers) noexcept nogil:
    cdef int tier, best = lowest_bit(tiers.contenders), left = 0
    cdef i64 claims = MOST_CLAIMS
    for tier in range(TIER_COUNT):
        if tiers.contenders >> tier & 1:
            claims = min(claims, tiers.scores[tier].claims)
            if claims == 0:
                return
            if mean_time(tiers.scores + tier) < mean_time(tiers.scores + best):
                best = tier
    if tiers.contenders & ~tiers.finished:
        if claims == 1:  # The first one may have found the caches cold.
            return
        # Claims differ in their work, so few of them prove only a large difference.
        for tier in range(TIER_COUNT):
            if tiers.contenders >> tier & 1:
                left |= (
                    mean_time(tiers.scores + tier)
                    <= mean_time(tiers.scores + best) * (1 + 8 / sqrt(claims))
                ) << tier
    if best != INTERPRETER:
        tiers.best_native = best
    narrow_trial(tiers, left | 1 << best)


cdef bint has_lost_patience(TierState *tiers, i64 lanes, i64 nanoseconds) noexcept nogil:
    """Whether the interpreter should give up a batch on which it has spent that long."""
    pthread_mutex_lock(&tiers.lock)
    cdef const Score *rival = tiers.scores + tiers.best_native
    cdef int others = tiers.contenders & ~(1 << INTERPRETER)
    cdef bint is_measured = rival.claims and others != tiers.contenders
    cdef bint gives_up = not is_measured or nanoseconds > PATIENCE * mean_time(rival) * lanes
    if is_measured and gives_up:
        if others:
            narrow_trial(tiers, others)
        else:  # It won the last trial, but the work has changed.
            begin_trial(tiers)
    pthread_mutex_unlock(&tiers.lock)
    return gives_up


cdef inline bint is_trial_due(const TierState *tiers) noexcept nogil:
    return tiers.spent >= tiers.next_trial and (
        tiers.claims >= tiers.claims_for_trial or tiers.spent < tiers.claims * SHORT_CLAIM_NS
    )


cdef inline void charge_slice(TierState *tiers, i64 nanoseconds) noexcept nogil:
    cdef i64 spent = atomic_add(&tiers.spent, nanoseconds) + nanoseconds
    if spent < tiers.due and not is_trial_due(tiers):
        return
    pthread_mutex_lock(&tiers.lock)
    if spent >= tiers.due:
        tiers.due = NEVER
        sem_post(tiers.alarm)
    if is_trial_due(tiers):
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
            NULL, len(image), code.width, code.lane_bytes, code.has_barriers, code.reorders_atomics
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
        state.forms[tier], state.is_forced = form, is_forced
        state.present = 1 << tier | (0 if is_forced else state.present)
        if state.best_native == INTERPRETER:
            begin_trial(state)
        else:
            state.next_trial, state.claims_for_trial = 0, CLAIMS_BETWEEN_TRIALS
        atomic_exchange(&state.best_native, state.best_native or tier)
        pthread_mutex_unlock(&state.lock)
