// Integer functions, and the extended bit operations.

BUILTIN gentype min(gentype x, gentype y) { return MIN(x, y); }
BUILTIN gentype max(gentype x, gentype y) { return MAX(x, y); }
BUILTIN gentype clamp(gentype x, gentype low, gentype high) {
    return UNLESS(low > high, CLAMP_LIMITS, T, MIN(MAX(x, low), high));
}
#if N > 1
BUILTIN gentype min(gentype x, T y) { return MIN(x, (gentype)y); }
BUILTIN gentype max(gentype x, T y) { return MAX(x, (gentype)y); }
BUILTIN gentype clamp(gentype x, T low, T high) { return clamp(x, (gentype)low, (gentype)high); }
#endif

#if IS_SIGNED
BUILTIN ugentype abs(gentype x) { return CAST(U, ABS(x)); }
#else
BUILTIN ugentype abs(gentype x) { return x; }
#endif
BUILTIN ugentype abs_diff(gentype x, gentype y) { return CAST(U, MAX(x, y) - MIN(x, y)); }

BUILTIN gentype add_sat(gentype x, gentype y) { return __builtin_elementwise_add_sat(x, y); }
BUILTIN gentype sub_sat(gentype x, gentype y) { return __builtin_elementwise_sub_sat(x, y); }
BUILTIN gentype hadd(gentype x, gentype y) { return (x & y) + ((x ^ y) >> 1); }
BUILTIN gentype rhadd(gentype x, gentype y) { return (x | y) - ((x ^ y) >> 1); }

BUILTIN gentype clz(gentype x) { return __builtin_elementwise_clzg(x, (gentype)((T)BITS)); }
BUILTIN gentype ctz(gentype x) { return __builtin_elementwise_ctzg(x, (gentype)((T)BITS)); }
BUILTIN gentype popcount(gentype x) { return __builtin_elementwise_popcount(x); }
BUILTIN gentype rotate(gentype x, gentype count) { return __builtin_elementwise_fshl(x, x, count); }

BUILTIN gentype mul_hi(gentype x, gentype y) {
#if BITS < 32
    return CAST(T, CAST(U, CAST(uint, x) * CAST(uint, y) >> BITS));
#elif IS_SIGNED
    return MAP2(T, JOIN(__aiocl_mul_hi_i, BITS), x, y);
#else
    return MAP2(T, JOIN(__aiocl_mul_hi_u, BITS), x, y);
#endif
}

BUILTIN gentype mad_hi(gentype x, gentype y, gentype z) { return mul_hi(x, y) + z; }

BUILTIN gentype mad_sat(gentype x, gentype y, gentype z) {
#if BITS < 64
    VEC(WIDE) exact = CAST(WIDE, x) * CAST(WIDE, y) + CAST(WIDE, z);
    return CAST(T, CLAMP(exact, (WIDE)LOWEST, (WIDE)HIGHEST));
#elif IS_SIGNED
    gentype low = x * y + z;
    gentype high = mul_hi(x, y) + (z >> 63) + ONE_IF(T, AS(U, low) < AS(U, z));
    return high == low >> 63 ? low : (high >> 63) ^ HIGHEST;
#else
    return mul_hi(x, y) != 0 ? (gentype)HIGHEST : add_sat(x * y, z);
#endif
}

#if BITS < 64
BUILTIN VEC(WIDE) upsample(gentype high, ugentype low) {
    return CAST(WIDE, high) << BITS | CAST(WIDE, low);
}
#endif

#if BITS == 32
// The result for operands beyond 24 bits is ours to choose, and the full product costs least.
BUILTIN gentype mul24(gentype x, gentype y) {
    return UNLESS((x << 8 >> 8 != x) | (y << 8 >> 8 != y), MUL24, T, x * y);
}
BUILTIN gentype mad24(gentype x, gentype y, gentype z) { return mul24(x, y) + z; }
#endif

// Shift counts wrap, so a field of the full size needs its own case.
#define LOW_BITS(count) ((U)(count < BITS ? ((ulong)1 << count) - 1 : -1))
#define IN_FIELD(scalar, result) \
    UNLESS((igentype)((I)((ulong)offset + count > BITS)), BITFIELD, scalar, result)

BUILTIN gentype bitfield_insert(gentype base, gentype insert, uint offset, uint count) {
    T field = (T)((ulong)LOW_BITS(count) << offset);
    return IN_FIELD(T, (gentype)((base & (T)~field) | (insert << (T)offset & field)));
}

BUILTIN ugentype bitfield_extract_unsigned(gentype base, uint offset, uint count) {
    return IN_FIELD(U, (ugentype)(CAST(U, base) >> (U)offset & LOW_BITS(count)));
}

BUILTIN igentype bitfield_extract_signed(gentype base, uint offset, uint count) {
    U sign = LOW_BITS(count) ^ LOW_BITS(count) >> 1;
    return CAST(I, (bitfield_extract_unsigned(base, offset, count) ^ sign) - sign);
}

BUILTIN gentype bit_reverse(gentype x) { return __builtin_elementwise_bitreverse(x); }
