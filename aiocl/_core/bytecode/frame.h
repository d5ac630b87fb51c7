/* What the interpreter and a kernel's native code share. docs/architecture.md explains the ideas.
 *
 * Native code has one entry. Each call runs one *phase* of a batch, from the kernel's start or a
 * barrier to the next barrier or the end, for one *slab* of lanes after another. */
#pragma once

enum {
    NATIVE_WIDEST = 32,  /* lanes in a slab */
    NATIVE_DEEPEST = 12, /* loops inside each other */
    /* These stand in the place of a phase. They copy registers from the interpreter: those
     * that the prologue has filled, or all. */
    NATIVE_COPY_PROLOGUE = -1,
    NATIVE_COPY_ALL = -2,
};

/* Why a call returned. For all but the first, `lane` is the start of the slab that it is about. */
enum NativeEvent {
    NATIVE_DONE,    /* Every slab has left the kernel, or is at a barrier that all must reach. */
    NATIVE_PAUSED,  /* The fuel has run out. The next call goes on from `resume`. */
    NATIVE_ARRIVED, /* The `active` lanes are at a barrier that others may miss. */
    NATIVE_TRAPPED, /* They have reached the trap `trap`, whose index is `values[0]`. */
    NATIVE_FAULTED, /* `serve` has refused an access. */
};

/* The flags above the size of an access that `serve` is asked for. */
enum { NATIVE_WRITE = 16, NATIVE_ATOMIC = 32, NATIVE_REGIONS_VARY = 64, NATIVE_ONLY_CHECK = 128 };

/* When the interpreter, which runs all lanes in step, would have run an instruction. */
typedef struct {
    int depth;
    int places[NATIVE_DEEPEST + 1]; /* the start of each loop around it, then the instruction */
    long turns[NATIVE_DEEPEST]; /* counted from the start of the phase */
} NativeMoment;

typedef struct {
    unsigned long start, size;
    unsigned long writable_size; /* 0 if it is read-only */
    char *data;
    unsigned long unit; /* of the interleaving in private memory, and otherwise 0 */
} NativeRegion;

typedef struct NativeFrame {
    int phase;      /* its first instruction */
    int next_phase; /* set at a barrier that all lanes must reach */
    int resume;     /* the start of the loop at which the slab at `lane` has paused, or 0 */
    int trap;
    long lane, end;
    long fuel; /* rough nanoseconds */
    const unsigned *mask;
    unsigned active; /* a bit for each lane of the slab */
    NativeMoment moment;

    char *vectors; /* each slab's registers that outlive a phase or a pause */
    const unsigned long *scalars; /* the interpreter's own */
    unsigned *waiting; /* by instruction: the lanes of a paused slab that wait there */

    const char *interpreter_vectors;
    long interpreter_stride;
    const unsigned long *geometry;

    /* A slab's private arrays lie together, and start `lane * private_step` copies from the first.
     * The step is 0 if each slab has ended before the next begins. */
    const NativeRegion *regions;
    long private_step;
    /* The same regions, with the private ones empty. Before the first comes the one that an address
     * of unknown origin last led to. */
    NativeRegion *flat_regions;

    /* Checks and makes an access that the quick paths have declined, for the `active` lanes. For an
     * atomic it only turns `addresses` into the host's. It gives 0 on a fault. */
    int (*serve)(struct NativeFrame *, int instruction, int size_and_flags);
    unsigned (*space_of)(struct NativeFrame *, unsigned long address);
    /* These replace `a` with a function of `a` and `b`. The count is 1, or a multiple of 8. */
    void (*math32)(int function, float *a, const float *b, int count);
    void (*math64)(int function, double *a, const double *b, int count);
    unsigned long addresses[NATIVE_WIDEST], values[NATIVE_WIDEST];
    unsigned numbers[NATIVE_WIDEST]; /* of the regions */
} NativeFrame;
