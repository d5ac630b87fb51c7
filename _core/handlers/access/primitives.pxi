# What the loops over a kernel's memory need from the C compiler.

cdef extern from * nogil:
    """
    #define aiocl_prefetch_far(p) __builtin_prefetch(p, 0, 2)
    typedef uint16_t __attribute__((aligned(1))) aiocl_packed16;
    typedef uint32_t __attribute__((aligned(1))) aiocl_packed32;
    typedef uint64_t __attribute__((aligned(1))) aiocl_packed64;
    """
    # A kernel's addresses need not be aligned.
    ctypedef uint8_t cell1 "uint8_t"
    ctypedef uint16_t cell2 "aiocl_packed16"
    ctypedef uint32_t cell4 "aiocl_packed32"
    ctypedef uint64_t cell8 "aiocl_packed64"
    void prefetch_far "aiocl_prefetch_far"(const void *)  # to the second-level cache
    void keep_loop "aiocl_keep_loop"()

cdef extern from "gathers.h" nogil:
    void widen "aiocl_widen"(u32 *, const void *, int size)
    void gather_run "aiocl_gather_run"(u32 *, const char *data, const i32 *indices, i64 scale)
    void read_members "aiocl_read_members"(
        char **members, i64 at, int count, int size, const char *data, const i32 *indices, i64 scale
    )
    void write_members "aiocl_write_members"(
        char **members, i64 at, int count, int size, char *data, const i32 *indices, i64 scale
    )
