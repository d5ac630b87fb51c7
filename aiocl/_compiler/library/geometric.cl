// Geometric functions, for widths up to four.

#define DOT_1(p, q) (p * q)
#define DOT_2(p, q) (p.x * q.x + p.y * q.y)
#define DOT_3(p, q) (DOT_2(p, q) + p.z * q.z)
#define DOT_4(p, q) (DOT_3(p, q) + p.w * q.w)
#define DOT JOIN(DOT_, N)

BUILTIN T dot(gentype p, gentype q) { return DOT(p, q); }

#if N == 3
BUILTIN gentype cross(gentype p, gentype q) { return p.yzx * q.zxy - p.zxy * q.yzx; }
#elif N == 4
BUILTIN gentype cross(gentype p, gentype q) { return (gentype)(cross(p.xyz, q.xyz), 0); }
#endif

// Below this, a sum of squares may have lost precision to underflow. The two scales bring a vector
// whose sum is that small, or is infinite, back into range.
#define SMALL_SUM ((T)(BITS == 32 ? 0x1p-100 : 0x1p-900))
#define SCALE_UP ((T)(BITS == 32 ? 0x1p100 : 0x1p600))
#define SCALE_DOWN ((T)(BITS == 32 ? 0x1p-80 : 0x1p-600))

BUILTIN T length(gentype p) {
#if N == 1
    return ABS(p);
#elif BITS == 32
    doublen wide = CAST(double, p);
    return (float)SQRT(DOT(wide, wide));
#else
    T sum = dot(p, p);
    T scale = sum < SMALL_SUM ? SCALE_UP : sum == INFINITY ? SCALE_DOWN : 1;
    return SQRT(dot(p * scale, p * scale)) / scale;
#endif
}

BUILTIN T distance(gentype p, gentype q) { return length(p - q); }

#if N == 1
BUILTIN gentype normalize(gentype p) { return ABS(p) > 0 ? COPYSIGN(1, p) : p; }
#else
HELPER gentype normalize_extreme(gentype p, T sum) {
    T scale = sum < SMALL_SUM ? SCALE_UP : SCALE_DOWN;
    gentype scaled = p * scale;
    T scaled_sum = dot(scaled, scaled);
    gentype infinite = IS_INFINITE(p) ? COPYSIGN(1, p) : 0 * p;
    gentype at_infinity = infinite * PRIMITIVE(rsqrt)(dot(infinite, infinite));
    // Scaling down comes last, or small components would pass through the denormals.
    T factor = PRIMITIVE(rsqrt)(scaled_sum);
    gentype finite = sum < SMALL_SUM ? scaled * factor : p * factor * scale;
    return scaled_sum == 0 ? p : scaled_sum == INFINITY ? at_infinity : finite;
}

// One test that no work-item takes costs far less than the selects for every extreme.
BUILTIN gentype normalize(gentype p) {
    T sum = dot(p, p);
    gentype unit = p * PRIMITIVE(rsqrt)(sum);
    if ((sum < SMALL_SUM) | (sum == INFINITY)) unit = normalize_extreme(p, sum);
    return unit;
}
#endif

#if BITS == 32
BUILTIN T fast_length(gentype p) { return SQRT(dot(p, p)); }
BUILTIN T fast_distance(gentype p, gentype q) { return fast_length(p - q); }

BUILTIN gentype fast_normalize(gentype p) {
    T sum = dot(p, p);
    return p * __aiocl_rsqrt_f32(sum == 0 ? 1 : sum);
}
#endif
