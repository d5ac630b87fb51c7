# Declares the C types and functions from which the loops over a kernel's memory are made.

cdef extern from * nogil:
    """
    typedef uint16_t __attribute__((aligned(1))) aiocl_unaligned16;
    typedef uint32_t __attribute__((aligned(1))) aiocl_unaligned32;
    typedef uint64_t __attribute__((aligned(1))) aiocl_unaligned64;
    """
    # Values of 1, 2, 4 and 8 bytes in a kernel's memory, whose addresses need not be aligned.
    ctypedef uint8_t unaligned1 "uint8_t"
    ctypedef uint16_t unaligned2 "aiocl_unaligned16"
    ctypedef uint32_t unaligned4 "aiocl_unaligned32"
    ctypedef uint64_t unaligned8 "aiocl_unaligned64"
    void do_not_vectorise "aiocl_do_not_vectorise"()

cdef extern from "gathers.h" nogil:
    void widen "aiocl_widen"(u32 *, const void *, int size)
    void gather_run "aiocl_gather_run"(u32 *, const char *data, const i32 *indices, i64 scale)
    void read_members "aiocl_read_members"(
        char **members, i64 at, int count, int size, const char *data, const i32 *indices, i64 scale
    )
    void write_members "aiocl_write_members"(
        char **members, i64 at, int count, int size, char *data, const i32 *indices, i64 scale
    )
