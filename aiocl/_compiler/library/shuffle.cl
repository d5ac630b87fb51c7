// shuffle and shuffle2 from each input width to the width N.

#define PICK(component, width) x[mask component & (width - 1)]

#define SHUFFLES_FROM(width)                                                      \
    BUILTIN gentype shuffle(JOIN(T, width) x, ugentype mask) {                    \
        return (gentype)(EACH(PICK, width));                                      \
    }                                                                             \
    BUILTIN gentype shuffle2(JOIN(T, width) x, JOIN(T, width) y, ugentype mask) { \
        return (mask & (U)width) != (U)0 ? shuffle(y, mask) : shuffle(x, mask);   \
    }
SHUFFLES_FROM(2)
SHUFFLES_FROM(4)
SHUFFLES_FROM(8)
SHUFFLES_FROM(16)
