// The built-ins of one type of image, with one access qualifier. build.py describes it:
//   NAME, ACCESS         as in Clang's symbols, such as ocl_image2d_array_ro, and RO, WO or RW
//   DIMENSIONS, AXES     an array has one more axis than it has dimensions
//   IS_DEPTH, IS_BUFFER

#include "image.h"

#define RO 1
#define WO 2
#define RW 3

#define IMAGE enum NAME
IMAGE : ulong{JOIN(some_, NAME)};

// The type of coordinates, and a value of it as four components.
#if AXES == 1
#define COORDINATES(scalar) scalar
#define WIDENED(scalar, at) (scalar##4)(at, 0, 0, 0)
#elif AXES == 2
#define COORDINATES(scalar) scalar##2
#define WIDENED(scalar, at) (scalar##4)(at, 0, 0)
#else
#define COORDINATES(scalar) scalar##4
#define WIDENED(scalar, at) at
#endif

#if IS_DEPTH
#define READS(...) READ(f, float, AS_FLOATS, as_floats(image, blend(SOURCE)).x, __VA_ARGS__)
#else
#define READS(...)                                                                            \
    READ(f, float4, AS_FLOATS, as_floats(image, blend(SOURCE)), __VA_ARGS__)                  \
    READ(h, half4, AS_HALVES, TO(half4, as_floats(image, blend(SOURCE))), __VA_ARGS__)        \
    READ(i, int4, AS_SIGNED, BITS_AS(int4, as_integers(image, fetch(SOURCE))), __VA_ARGS__)   \
    READ(ui, uint4, AS_UNSIGNED, as_integers(image, fetch(SOURCE)), __VA_ARGS__)
#endif
#define SOURCE image, AXES, DIMENSIONS, bits, wide
#define READ(suffix, type, use, result, scalar, sampler_bits, ...)                 \
    BUILTIN type read_image##suffix(IMAGE image, __VA_ARGS__ COORDINATES(scalar) at) { \
        uint bits = sampler_bits;                                                  \
        scalar##4 wide = WIDENED(scalar, at);                                      \
        check_suits(image, use);                                                   \
        return result;                                                             \
    }

#if ACCESS != WO
READS(int, 0, )
#endif
#if ACCESS == RO && !IS_BUFFER
READS(int, sampling(image, sampler), Sampler sampler, )
READS(float, sampling(image, sampler), Sampler sampler, )
#endif

#define WRITE(suffix, type, use, channels)                                             \
    BUILTIN void write_image##suffix(IMAGE image, COORDINATES(int) at, type colour) {  \
        check_suits(image, use);                                                       \
        put(image, AXES, WIDENED(int, at), encoded(image, channels));                  \
    }

#if ACCESS != RO && IS_DEPTH
WRITE(f, float, AS_FLOATS, (float4)colour)
#elif ACCESS != RO
WRITE(f, float4, AS_FLOATS, colour)
WRITE(h, half4, AS_HALVES, TO(float4, colour))
WRITE(i, int4, AS_SIGNED, colour)
WRITE(ui, uint4, AS_UNSIGNED, colour)
#endif

BUILTIN int get_image_channel_order(IMAGE image) { return FIELD(ORDER); }
BUILTIN int get_image_channel_data_type(IMAGE image) { return FIELD(TYPE); }
BUILTIN int get_image_width(IMAGE image) { return size_in(image, 0); }
#if DIMENSIONS > 1
BUILTIN int get_image_height(IMAGE image) { return size_in(image, 1); }
#endif
#if DIMENSIONS == 2
BUILTIN int2 get_image_dim(IMAGE image) { return (int2)(size_in(image, 0), size_in(image, 1)); }
#elif DIMENSIONS == 3
BUILTIN int get_image_depth(IMAGE image) { return size_in(image, 2); }
BUILTIN int4 get_image_dim(IMAGE image) {
    return (int4)(size_in(image, 0), size_in(image, 1), size_in(image, 2), 0);
}
#endif
#if AXES > DIMENSIONS
BUILTIN size_t get_image_array_size(IMAGE image) { return size_in(image, DIMENSIONS); }
#endif

#undef COORDINATES
#undef WIDENED
#undef READS
