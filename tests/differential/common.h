// What generated kernels may use, for OpenCL C and for the host's GNU C alike.
#ifdef __OPENCL_VERSION__
#pragma OPENCL FP_CONTRACT OFF
#define SHARED local
#define PART(v, i) (v).s##i
#define MAKE(T, ...) ((T)(__VA_ARGS__))
#define CONVERT(T, v) convert_##T(v)
#define REINTERPRET(T, v) as_##T(v)
#define CHOOSE(T, mask, a, b) ((mask) ? (a) : (b))
#define SWIZZLE2(v, a, b) (v).s##a##b
#define SWIZZLE4(v, a, b, c, d) (v).s##a##b##c##d
#define SWIZZLE8(v, a, b, c, d, e, f, g, h) (v).s##a##b##c##d##e##f##g##h
#define CALL(name, T, a, b) name((T)(a), (T)(b))
#define CALL1(name, T, a) name((T)(a))
#endif

constant uint primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
constant short squares[12] = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100, 121};
constant uint *constant landmarks[3] = {primes + 5, primes, &primes[7]};

struct record {
    char tag;
    long big;
    short small[3];
    union { uint word; uchar bytes[4]; } pun;
};

static inline struct record turned(struct record r) {
    struct record result = {r.small[0], r.pun.word, {r.small[1], r.small[2], r.tag}, {r.big}};
    return result;
}

// All NaNs count as one.
static inline ulong bits_of(double x) {
    union { double real; ulong bits; } pun = {x};
    return x != x ? 1 : pun.bits;
}

static inline int truncated_float(float x) { return x > -1e9f && x < 1e9f ? (int)x : 7; }
static inline long truncated_double(double x) { return x > -1e18 && x < 1e18 ? (long)x : 7; }

#define DIVIDE(T) \
    static inline T divide_##T(T a, T b) { return b == 0 || b == (T)-1 ? a : a / b; }
DIVIDE(char) DIVIDE(uchar) DIVIDE(short) DIVIDE(ushort)
DIVIDE(int) DIVIDE(uint) DIVIDE(long) DIVIDE(ulong)
