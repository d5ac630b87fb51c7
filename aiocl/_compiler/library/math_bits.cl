// Math functions whose result is made from bits, so that no wider type can stand in.

BUILTIN gentype nan(ugentype code) {
    return AS(T, (ugentype)(AS(U, (gentype)NAN) | (code & (U)(((U)1 << FRACTION_BITS) - 1))));
}

BUILTIN gentype nextafter(gentype x, gentype y) {
    igentype outward = (x < y) == (x > 0);
    gentype next = AS(T, (igentype)(AS(I, x) + (outward ? (igentype)1 : (igentype)-1)));
    gentype smallest = COPYSIGN(AS(T, (igentype)1), y);
    return IS_NAN(x) || IS_NAN(y) ? x + y : x == y ? y : x == 0 ? smallest : next;
}
