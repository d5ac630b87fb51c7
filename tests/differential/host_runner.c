// Runs a generated kernel with the host's C compiler. Each work-item is a coroutine, and a barrier
// switches to the next one. Reads the inputs from standard input, and writes the outputs.
#include <stdio.h>
#include <stdlib.h>
#include <tgmath.h>
#include <ucontext.h>

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef __int128 exact;

#define VECTOR(T, n) typedef T T##n __attribute__((vector_size(n * sizeof(T))));
#define VECTORS(T) VECTOR(T, 2) VECTOR(T, 4) VECTOR(T, 8)
VECTORS(char) VECTORS(uchar) VECTORS(short) VECTORS(ushort) VECTORS(int) VECTORS(uint)
VECTORS(long) VECTORS(ulong) VECTORS(float)

#define kernel
#define global
#define constant const
#define SHARED static
#define PART(v, i) (v)[i]
#define MAKE(T, ...) ((T){__VA_ARGS__})
#define CONVERT(T, v) __builtin_convertvector(v, T)
#define REINTERPRET(T, v) ((T)(v))
#define CHOOSE(T, mask, a, b) (((T)(mask) & (a)) | (~(T)(mask) & (b)))
#define SWIZZLE2(v, ...) __builtin_shufflevector(v, (__typeof__(v)){0}, __VA_ARGS__)
#define SWIZZLE4 SWIZZLE2
#define SWIZZLE8 SWIZZLE2

// The integer built-ins, computed exactly and then narrowed.
#define CALL(name, T, a, b) ((T)exact_##name(8 * sizeof(T), (T)-1 < 0, (T)(a), (T)(b)))
#define CALL1(name, T, a) CALL(name, T, a, 0)
#define EXACT(name) static exact exact_##name(int bits, int is_signed, exact a, exact b)
#define PATTERN ((ulong)a & ~0UL >> (64 - bits))
EXACT(min) { return a < b ? a : b; }
EXACT(max) { return a > b ? a : b; }
EXACT(abs) { return a < 0 ? -a : a; }
EXACT(hadd) { return (a + b) >> 1; }
EXACT(mul_hi) { return (exact)((unsigned __int128)a * b) >> bits; }
EXACT(popcount) { return __builtin_popcountl(PATTERN); }
EXACT(clz) { return a ? __builtin_clzl(PATTERN) - (64 - bits) : bits; }
EXACT(rotate) {
    int count = b & (bits - 1);
    return count ? PATTERN << count | PATTERN >> (bits - count) : a;
}
EXACT(add_sat) {
    exact highest = ((exact)1 << (bits - is_signed)) - 1, lowest = is_signed ? -highest - 1 : 0;
    return a + b > highest ? highest : a + b < lowest ? lowest : a + b;
}
EXACT(sub_sat) { return exact_add_sat(bits, is_signed, a, -b); }

#define atomic_add(p, value) (*(p) += (value))
#define atomic_xor(p, value) (*(p) ^= (value))
#define atomic_or(p, value) (*(p) |= (value))
static void atomic_max(uint *p, uint value) { *p = *p > value ? *p : value; }

static const size_t global_size[] = {GLOBAL_SIZE}, local_size[] = {LOCAL_SIZE}, offset[] = {OFFSET};
static size_t group_id[3];
static struct item {
    ucontext_t context;
    size_t id[3];
    int done;
    char stack[1 << 17];
} items[300], *current;
static ucontext_t scheduler;

static size_t get_group_id(int d) { return group_id[d]; }
static size_t get_local_id(int d) { return current->id[d]; }
static size_t get_global_offset(int d) { return offset[d]; }
static size_t get_global_size(int d) { return global_size[d]; }
static size_t get_global_id(int d) { return offset[d] + group_id[d] * local_size[d] + current->id[d]; }
static size_t get_local_size(int d) {
    size_t left = global_size[d] - group_id[d] * local_size[d];
    return left < local_size[d] ? left : local_size[d];
}
#define barrier(flags) swapcontext(&current->context, &scheduler)

#include "common.h"
#include "kernel.cl"

static struct {
    long longs[INPUT_LENGTH];
    uint words[INPUT_LENGTH];
    float reals[INPUT_LENGTH];
    short shorts[INPUT_LENGTH];
    uchar bytes[INPUT_LENGTH];
} in;
static ulong out[OUTPUT_LENGTH];
static uint counters[COUNTERS];

static void run_item(void) {
    test(in.words, in.bytes, in.shorts, in.reals, in.longs, out, counters, N, SALT);
    current->done = 1;
}

static void run_group(void) {
    size_t width = get_local_size(0), height = get_local_size(1);
    size_t count = width * height * get_local_size(2), running = count;
    for (size_t i = 0; i < count; i++) {
        struct item *item = &items[i];
        item->id[0] = i % width, item->id[1] = i / width % height, item->id[2] = i / width / height;
        item->done = 0;
        getcontext(&item->context);
        item->context.uc_stack = (stack_t){.ss_sp = item->stack, .ss_size = sizeof item->stack};
        item->context.uc_link = &scheduler;
        makecontext(&item->context, run_item, 0);
    }
    while (running) {
        for (current = items; current < items + count; current++) {
            if (current->done) continue;
            swapcontext(&scheduler, &current->context);
            running -= current->done;
        }
    }
}

#define EACH_GROUP(d) for (group_id[d] = 0; group_id[d] * local_size[d] < global_size[d]; group_id[d]++)

int main(void) {
    if (fread(&in, sizeof in, 1, stdin) != 1) return 1;
    EACH_GROUP(2) EACH_GROUP(1) EACH_GROUP(0) run_group();
    fwrite(out, sizeof out, 1, stdout);
    fwrite(counters, sizeof counters, 1, stdout);
    return 0;
}
