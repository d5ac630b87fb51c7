// Dot products of four 8-bit integers, as vectors and packed into a word.

#define DOT(signs, R, A, B)                                                                     \
    BUILTIN R dot(A a, B b) {                                                                   \
        int4 terms = __builtin_convertvector(a, int4) * __builtin_convertvector(b, int4);       \
        return terms.x + terms.y + terms.z + terms.w;                                           \
    }                                                                                           \
    BUILTIN R dot_acc_sat(A a, B b, R sum) {                                                    \
        return __builtin_elementwise_add_sat(dot(a, b), sum);                                   \
    }                                                                                           \
    BUILTIN R dot_4x8packed_##signs##_##R(uint a, uint b) { return dot(as_##A(a), as_##B(b)); } \
    BUILTIN R dot_acc_sat_4x8packed_##signs##_##R(uint a, uint b, R sum) {                      \
        return dot_acc_sat(as_##A(a), as_##B(b), sum);                                          \
    }

DOT(uu, uint, uchar4, uchar4)
DOT(ss, int, char4, char4)
DOT(us, int, uchar4, char4)
DOT(su, int, char4, uchar4)
