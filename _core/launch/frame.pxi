# Declares aiocl/_core/bytecode/frame.h, which documents all of this.

cdef extern from "frame.h" nogil:
    enum:
        NATIVE_WIDEST, NATIVE_COPY_PROLOGUE, NATIVE_COPY_ALL
        NATIVE_DONE, NATIVE_PAUSED, NATIVE_ARRIVED, NATIVE_TRAPPED
        NATIVE_WRITE, NATIVE_ATOMIC, NATIVE_REGIONS_VARY, NATIVE_ONLY_CHECK

    ctypedef struct NativeMoment:
        int depth
        int places[1]
        i64 turns[1]

    ctypedef struct NativeRegion:
        u64 start, size, writable_size
        char *data
        u64 unit

    ctypedef struct NativeFrame:
        int phase, next_phase, resume, trap
        i64 lane, end, fuel
        const u32 *mask
        u32 active
        NativeMoment moment
        char *vectors
        const u64 *scalars
        u32 *waiting
        const char *interpreter_vectors
        i64 interpreter_stride
        const u64 *geometry
        const NativeRegion *regions
        i64 private_step
        NativeRegion *flat_regions
        int (*serve)(NativeFrame *, int, int) noexcept nogil
        u32 (*space_of)(NativeFrame *, u64) noexcept nogil
        void *math32
        void *math64
        u64 addresses[1]
        u64 values[1]
        u32 numbers[1]
