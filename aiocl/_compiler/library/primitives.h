// What the interpreter does in one instruction, beyond LLVM's own instructions and intrinsics.
#define PURE __attribute__((const))

PURE size_t __aiocl_global_id(uint dimension);
PURE size_t __aiocl_local_id(uint dimension);
PURE size_t __aiocl_group_id(uint dimension);
PURE size_t __aiocl_global_size(uint dimension);
PURE size_t __aiocl_local_size(uint dimension);
PURE size_t __aiocl_enqueued_local_size(uint dimension);
PURE size_t __aiocl_num_groups(uint dimension);
PURE size_t __aiocl_global_offset(uint dimension);
PURE uint __aiocl_work_dim(void);

__attribute__((convergent, noduplicate)) void __aiocl_barrier(void);

// Each of these is described with its instruction, in aiocl/_core/bytecode/instructions.py.
#define CONVERGENT __attribute__((convergent))
PURE uint __aiocl_sub_group_size(void);
CONVERGENT void __aiocl_sub_group_barrier(void);
CONVERGENT void __aiocl_sub_group_part(void);  // Lets a launch run its sub-groups one at a time.
CONVERGENT uint __aiocl_sub_group_exchange32(uint value, uint id);
CONVERGENT ulong __aiocl_sub_group_exchange64(ulong value, uint id);
#define DECLARE_COMBINATION(name, word)                                        \
    CONVERGENT word __aiocl_sub_group_reduce_##name(word, uint cluster_size);    \
    CONVERGENT word __aiocl_sub_group_inclusive_##name(word, uint cluster_size); \
    CONVERGENT word __aiocl_sub_group_exclusive_##name(word, uint cluster_size);
#define DECLARE_FOR_WORDS(name) DECLARE_COMBINATION(name##32, uint) DECLARE_COMBINATION(name##64, ulong)
#define DECLARE_FOR_FLOATS(name) DECLARE_COMBINATION(name##16, uint) DECLARE_FOR_WORDS(name)
#define INTEGER_COMBINATIONS(F) F(add) F(mul) F(and) F(or) F(xor) F(umin) F(umax) F(smin) F(smax)
#define FLOAT_COMBINATIONS(F) F(fadd) F(fmul) F(fmin) F(fmax)
INTEGER_COMBINATIONS(DECLARE_FOR_WORDS)
FLOAT_COMBINATIONS(DECLARE_FOR_FLOATS)

// In the built-ins of a checked kernel, NOTE(fence, ...) tells the watch what the next instructions
// are for. `Note` in aiocl/_core/bytecode/layout.py describes each.
#if CHECKED
#define NOTE(name, ...) __aiocl_note_##name(__VA_ARGS__)
#else
#define NOTE(...) ((void)0)
#endif
void __aiocl_note_barrier(uint flags, uint scope);
void __aiocl_note_legacy_barrier(uint flags);
void __aiocl_note_fence(uint flags, uint order, uint scope);
void __aiocl_note_legacy_fence(uint flags, uint order);
void __aiocl_note_order(uint success, uint failure, uint scope);
void __aiocl_note_collective(ulong scratch);
void __aiocl_note_broadcast(ulong x, ulong y, ulong z, uint dimensions);
#define COPY_PARAMETERS ulong to, ulong from, ulong count, ulong stride, event_t, ulong size, int pads
event_t __aiocl_note_copy_in(COPY_PARAMETERS);
event_t __aiocl_note_copy_out(COPY_PARAMETERS);
void __aiocl_note_copied(void);
void __aiocl_note_wait(int count);
void __aiocl_note_event(event_t);
void __aiocl_note_cluster(uint size, uint most, uint is_constant);
void __aiocl_note_sub_group_barrier(uint flags, uint scope);
void __aiocl_note_sub_group_broadcast(uint id, uint size);
void __aiocl_note_non_uniform_broadcast(uint id);
void __aiocl_note_inverse_ballot(uint x, uint y, uint z, uint w);
void __aiocl_note_rotate(long delta);

PURE uint __aiocl_is_constant(uint);  // once all calls are inlined

// Gives 0. In a checked kernel, whatever is computed from that is unspecified if `holds` is true.
// The causes are numbered as `Cause` is, in aiocl/_core/bytecode/layout.py.
enum { MUL24 = 6, CLAMP_LIMITS, SMOOTHSTEP, BITFIELD, NO_SUCH_LANE, INACTIVE_LANE, EMPTY_BALLOT };
enum { MIN_MAX = 32, MIX };
ulong __aiocl_unspecified_if(uint holds, uint cause);

void __aiocl_require_alignment(ulong address, uint alignment);  // only for checked kernels

// Local memory for collectives: 8 bytes for each work-item of the largest group.
PURE local void *__aiocl_scratch(void);

enum { PRIVATE_SPACE, GLOBAL_SPACE, CONSTANT_SPACE, LOCAL_SPACE };
PURE uint __aiocl_address_space(ulong address);

PURE int __aiocl_mul_hi_i32(int, int);
PURE uint __aiocl_mul_hi_u32(uint, uint);
PURE long __aiocl_mul_hi_i64(long, long);
PURE ulong __aiocl_mul_hi_u64(ulong, ulong);

// These mean what they do in C99.
#define UNARY_PRIMITIVES(F)                                                                   \
    F(exp) F(exp2) F(exp10) F(expm1) F(log) F(log2) F(log10) F(log1p) F(sin) F(cos) F(tan)    \
    F(asin) F(acos) F(atan) F(sinh) F(cosh) F(tanh) F(asinh) F(acosh) F(atanh) F(cbrt) F(erf) \
    F(erfc) F(tgamma) F(lgamma) F(rsqrt)
#define BINARY_PRIMITIVES(F) F(pow) F(atan2) F(hypot) F(fmod) F(remainder)

#define DECLARE_UNARY(name)                 \
    PURE float __aiocl_##name##_f32(float); \
    PURE double __aiocl_##name##_f64(double);
#define DECLARE_BINARY(name)                       \
    PURE float __aiocl_##name##_f32(float, float); \
    PURE double __aiocl_##name##_f64(double, double);
UNARY_PRIMITIVES(DECLARE_UNARY)
BINARY_PRIMITIVES(DECLARE_BINARY)

static inline size_t local_linear_id(void) {
    size_t row = __aiocl_local_id(2) * __aiocl_local_size(1) + __aiocl_local_id(1);
    return row * __aiocl_local_size(0) + __aiocl_local_id(0);
}

static inline size_t local_linear_size(void) {
    return __aiocl_local_size(0) * __aiocl_local_size(1) * __aiocl_local_size(2);
}
