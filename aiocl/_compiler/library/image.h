// How pixels are found, read and written, for every type of image. image.cl has the built-ins.
//
// A kernel is compiled before anything is known of its images, so this code asks each image for
// its description. The answers are the same for all work-items, which makes a branch on them
// cheap. The code is inlined at every call, so it is written to be short rather than unrolled.

#pragma once

// A link turns Clang's types for images and samplers into 64-bit integers. Enums of that size, with
// these names, give each built-in the symbol that Clang calls it by.
typedef ulong Image;
typedef enum ocl_sampler : ulong { SOME_SAMPLER } Sampler;

ulong __translate_sampler_initializer(int bits) { return bits; }

PURE global uchar *__aiocl_image_pixels(Image);
PURE uint __aiocl_image_field(Image, uint field);
void __aiocl_image_alert(uint problem, ulong details);  // only for checked kernels

// aiocl/_core/bytecode/images.py explains these three lists, and gives them the same numbers.
enum {
    PARAMETER, SIZES, STEPS = SIZES + 3, ORDER = STEPS + 3, TYPE, ENCODING, UNIT, IS_ONE_UNIT,
    POSITIONS, READ_MASKS = POSITIONS + 4, WRITTEN_MASKS = READ_MASKS + 4,
};
enum { UNORM, SRGB, SNORM, HALF, FLOAT, SIGNED, UNSIGNED };
enum {
    OUTSIDE = 1, OUTSIDE_UNSAMPLED, NOT_FINITE, INTEGER_COORDINATES, REPEAT_UNNORMALIZED,
    INTEGERS_FILTERED, AS_FLOATS, AS_HALVES, AS_SIGNED, AS_UNSIGNED, BAD_SAMPLER,
};

#define FIELD(field) __aiocl_image_field(image, field)
#define FIELDS(first) ((uint4)(FIELD(first), FIELD(first + 1), FIELD(first + 2), FIELD(first + 3)))
#define BITS_AS(type, x) __builtin_astype(x, type)
#define TO(type, x) __builtin_convertvector(x, type)
#define IS_SAMPLER 0x100  // This tells any sampler from a read that has none.
#define ADDRESSING(sampler) ((sampler) & 0xe)
#define IS_LINEAR(sampler) (((sampler) & CLK_FILTER_LINEAR) != 0)

// Misuse

HELPER ulong details_of(uint axis, int value) { return (ulong)axis << 32 | (uint)value; }

HELPER void complain(bool holds, uint problem, Image image, uint axis, int value) {
#if CHECKED
    __aiocl_image_alert(holds * problem << 8, (ulong)FIELD(PARAMETER) << 40 | details_of(axis, value));
#endif
}

// `use` is the problem that there would be, and so says which built-in was called.
HELPER void check_suits(Image image, uint use) {
    uint encoding = FIELD(ENCODING);
    bool holds = use == AS_FLOATS   ? encoding <= FLOAT
                 : use == AS_HALVES ? encoding <= HALF
                                    : encoding == (use == AS_SIGNED ? SIGNED : UNSIGNED);
    complain(!holds, use, image, 0, 0);
}

// A sampler's bits, marked as those of one. Only a constant in the source can have wrong ones.
HELPER uint sampling(Image image, uint sampler) {
    bool has_two_modes = ADDRESSING(sampler) > CLK_ADDRESS_MIRRORED_REPEAT;
    complain(has_two_modes || sampler >= (CLK_FILTER_NEAREST | CLK_FILTER_LINEAR), BAD_SAMPLER, image, 0, sampler);
    return sampler | IS_SAMPLER;
}

// Channels as they are stored

#define AT(type, offset) (*(global type *)(__aiocl_image_pixels(image) + (uint)(offset)))
#define BY_UNIT(F) \
    if (FIELD(UNIT) == 4) F(uint); else if (FIELD(UNIT) == 1) F(uchar); else F(ushort)

HELPER uint4 load_channels(Image image, uint offset) {
    uint4 bits, at = offset + FIELDS(POSITIONS) / 8;
#define LOAD_ONE(type) bits.x = AT(type, offset)
#define LOAD_EACH(type) bits = (uint4)(AT(type, at.x), AT(type, at.y), AT(type, at.z), AT(type, at.w))
    if (FIELD(IS_ONE_UNIT)) {
        BY_UNIT(LOAD_ONE);
        return bits.xxxx >> FIELDS(POSITIONS) & FIELDS(READ_MASKS);
    }
    BY_UNIT(LOAD_EACH);
    return bits;
}

HELPER void store_channels(Image image, uint offset, uint4 bits) {
    uint4 masks = FIELDS(WRITTEN_MASKS), at = offset + FIELDS(POSITIONS) / 8;
#define STORE_ONE(type) AT(type, offset) = bits.x | bits.y | bits.z | bits.w
#define STORE_EACH(type) \
    AT(type, at.x) = bits.x, AT(type, at.y) = bits.y, AT(type, at.z) = bits.z, AT(type, at.w) = bits.w
    if (FIELD(IS_ONE_UNIT)) {
        bits = (bits & masks) << FIELDS(POSITIONS);
        BY_UNIT(STORE_ONE);
    } else {
        // A channel that the format lacks has the first one's position, so it repeats that value.
        bits = masks != 0 ? bits : masks.x ? bits.xxxx : bits.wwww;
        BY_UNIT(STORE_EACH);
    }
}

HELPER int4 with_sign(Image image, uint4 bits) {
    uint4 sign = FIELDS(READ_MASKS) / 2 + 1;
    return BITS_AS(int4, (bits ^ sign) - sign);
}

// Channels as a kernel has them

// Normalized channels still have to be divided, which `as_floats` does only once for a blend.
HELPER float4 undivided(Image image, uint4 bits) {
    uint encoding = FIELD(ENCODING);
    if (encoding <= SRGB) {
        float4 whole = TO(float4, BITS_AS(int4, bits));
#define LINEAR(c) \
    (c <= 10 ? c / 12.92f : 255 * __aiocl_pow_f32((c + 0.055f * 255) / (255 + 0.055f * 255), 2.4f))
        if (encoding == SRGB) {
            whole.xyz = (float3)(LINEAR(whole.x), LINEAR(whole.y), LINEAR(whole.z));
        }
        return whole;
    }
    if (encoding >= FLOAT) return BITS_AS(float4, bits);
    if (encoding == HALF) return TO(float4, BITS_AS(half4, TO(ushort4, bits)));
    return TO(float4, MAX(with_sign(image, bits), -BITS_AS(int4, FIELDS(READ_MASKS) / 2)));
}

HELPER float4 scales(Image image, uint4 masks) {
    return TO(float4, BITS_AS(int4, masks >> (FIELD(ENCODING) == SNORM)));
}

HELPER float4 as_floats(Image image, float4 channels) {
    uint4 masks = FIELDS(READ_MASKS);
    if (FIELD(ENCODING) <= SNORM) {
        channels /= scales(image, masks);
    }
    return masks != 0 ? channels : (float4)(0, 0, 0, 1);
}

// Whoever takes a normalized channel for an integer must not get what they hoped for.
HELPER uint4 unless_integers(Image image, uint4 channels) {
    return channels ^ (FIELD(ENCODING) >= SIGNED ? 0 : 0x5a5a5a5a);
}

HELPER uint4 as_integers(Image image, uint4 bits) {
    if (FIELD(ENCODING) != UNSIGNED) {
        bits = unless_integers(image, BITS_AS(uint4, with_sign(image, bits)));
    }
    return FIELDS(READ_MASKS) != 0 ? bits : (uint4)(0, 0, 0, 1);
}

HELPER uint4 encoded(Image image, float4 colour) {
    uint encoding = FIELD(ENCODING);
    if (encoding >= FLOAT) return BITS_AS(uint4, colour);
    if (encoding == HALF) return TO(uint4, BITS_AS(ushort4, TO(half4, colour)));
    float4 lowest = encoding == SNORM ? -1 : 0;
    colour = colour > 1 ? 1 : colour >= lowest ? colour : colour < lowest ? lowest : 0;
    return BITS_AS(uint4, TO(int4, RINT(colour * scales(image, FIELDS(WRITTEN_MASKS)))));
}

HELPER uint4 encoded(Image image, int4 colour) {
    int4 highest = BITS_AS(int4, FIELDS(WRITTEN_MASKS) / 2);
    return unless_integers(image, BITS_AS(uint4, MIN(MAX(colour, ~highest), highest)));
}

HELPER uint4 encoded(Image image, uint4 colour) {
    return unless_integers(image, MIN(colour, FIELDS(WRITTEN_MASKS)));
}

// Coordinates. The first `dimensions` of an image's `axes` are in space, and one more is its layer.

#define IN_BORDER (~0u)

HELPER int size_in(Image image, uint axis) { return FIELD(SIZES + axis); }
HELPER bool is_within(Image image, uint axis, int index) { return (uint)index < FIELD(SIZES + axis); }

// The bytes that an index adds to a pixel's offset. With no addressing mode, it is clamped too.
HELPER uint bytes_to(Image image, uint axis, int index, uint addressing) {
    int size = size_in(image, axis);
    if (addressing == CLK_ADDRESS_REPEAT) index += index < 0 ? size : index >= size ? -size : 0;
    uint bytes = CLAMP(index, 0, size - 1) * FIELD(STEPS + axis);
    return addressing == CLK_ADDRESS_CLAMP && !is_within(image, axis, index) ? IN_BORDER : bytes;
}

HELPER uint4 load_or_border(Image image, uint x, uint y, uint z, uint addressing) {
    bool is_in_border = addressing == CLK_ADDRESS_CLAMP && MAX(MAX(x, y), z) == IN_BORDER;
    return is_in_border ? (uint4)0 : load_channels(image, x + y + z);
}

HELPER uint bytes_along(Image image, uint axis, uint dimensions, int index, uint sampler) {
    bool is_layer = axis == dimensions;
    bool has_sampler = sampler & IS_SAMPLER;
    uint addressing = is_layer && has_sampler ? CLK_ADDRESS_CLAMP_TO_EDGE : ADDRESSING(sampler);
    bool is_outside = addressing == CLK_ADDRESS_NONE && !is_within(image, axis, index);
    complain(is_outside, has_sampler ? OUTSIDE : OUTSIDE_UNSAMPLED, image, axis, index);
    return bytes_to(image, axis, index, addressing);
}

HELPER uint4 fetch(Image image, uint axes, uint dimensions, uint sampler, int4 at) {
    bool is_for_floats = sampler & (CLK_NORMALIZED_COORDS_TRUE | CLK_FILTER_LINEAR);
    is_for_floats |= ADDRESSING(sampler) >= CLK_ADDRESS_REPEAT;
    complain(is_for_floats, INTEGER_COORDINATES, image, 0, sampler);
    uint x = bytes_along(image, 0, dimensions, at.x, sampler);
    uint y = axes > 1 ? bytes_along(image, 1, dimensions, at.y, sampler) : 0;
    uint z = axes > 2 ? bytes_along(image, 2, dimensions, at.z, sampler) : 0;
    return load_or_border(image, x, y, z, ADDRESSING(sampler));
}

// Along one axis: the two pixels that a linear filter blends, of which the nearest takes the first.
typedef struct {
    uint bytes[2];
    float weights[2];
} Taps;

HELPER int as_index(float whole) {
    return whole > 0x1p30f ? 1 << 30 : whole >= -0x1p30f ? (int)whole : -(1 << 30);
}

HELPER Taps taps_along(Image image, uint axis, uint dimensions, float at, uint sampler) {
    uint addressing = ADDRESSING(sampler);
    complain(!(ABS(at) < INFINITY), NOT_FINITE, image, axis, BITS_AS(int, at));
    if (axis == dimensions) {
        return (Taps){{bytes_to(image, axis, as_index(RINT(at)), CLK_ADDRESS_CLAMP_TO_EDGE)}, {1}};
    }
    if (addressing == CLK_ADDRESS_REPEAT) at -= FLOOR(at);
    if (addressing == CLK_ADDRESS_MIRRORED_REPEAT) at = ABS(at - 2 * RINT(0.5f * at));
    if (sampler & CLK_NORMALIZED_COORDS_TRUE) at *= size_in(image, axis);
    if (IS_LINEAR(sampler)) at -= 0.5f;
    int index = as_index(FLOOR(at));
    float part = IS_LINEAR(sampler) ? at - FLOOR(at) : 0;
    int farthest = index + (index >= 0 && part > 0);
    bool is_outside = addressing == CLK_ADDRESS_NONE && !is_within(image, axis, farthest);
    complain(is_outside && ABS(at) < INFINITY, OUTSIDE, image, axis, farthest);
    // A pixel with no weight cannot change the blend unless it is a NaN, which only a float can be.
    // Otherwise it may be unwritten or in use elsewhere, so the checks must not see it read.
    bool is_skipped = CHECKED && part == 0 && FIELD(ENCODING) <= SNORM;
    return (Taps){
        {bytes_to(image, axis, index, addressing), bytes_to(image, axis, index + !is_skipped, addressing)},
        {1 - part, part},
    };
}

#define TAPS_OF(at, sampler)                                                       \
    complain(ADDRESSING(sampler) >= CLK_ADDRESS_REPEAT && !(sampler & CLK_NORMALIZED_COORDS_TRUE), \
             REPEAT_UNNORMALIZED, image, 0, sampler);                              \
    Taps none = {{0}, {1}}, x = taps_along(image, 0, dimensions, at.x, sampler);   \
    Taps y = axes > 1 ? taps_along(image, 1, dimensions, at.y, sampler) : none;    \
    Taps z = axes > 2 ? taps_along(image, 2, dimensions, at.z, sampler) : none

HELPER uint4 fetch(Image image, uint axes, uint dimensions, uint sampler, float4 at) {
    complain(IS_LINEAR(sampler), INTEGERS_FILTERED, image, 0, sampler);
    sampler &= ~CLK_FILTER_LINEAR;
    TAPS_OF(at, sampler);
    return load_or_border(image, x.bytes[0], y.bytes[0], z.bytes[0], ADDRESSING(sampler));
}

HELPER float4 blend(Image image, uint axes, uint dimensions, uint sampler, float4 at) {
    TAPS_OF(at, sampler);
    float4 sum = -0.0f;  // Adding to this changes nothing, not even the sign of a zero.
    uint corner = 0, corners = IS_LINEAR(sampler) ? 1 << dimensions : 1;
#define TAP(values, axis) (axis < dimensions && corner >> axis & 1 ? values[1] : values[0])
    do {
        uint4 bits = load_or_border(image, TAP(x.bytes, 0), TAP(y.bytes, 1), TAP(z.bytes, 2),
                                    ADDRESSING(sampler));
        float4 weight = TAP(x.weights, 0) * TAP(y.weights, 1) * TAP(z.weights, 2);
        sum = FMA(weight, undivided(image, bits), sum);
    } while (++corner < corners);
    return sum;
}

HELPER float4 blend(Image image, uint axes, uint dimensions, uint sampler, int4 at) {
    return undivided(image, fetch(image, axes, dimensions, sampler, at));
}

// A write outside the image becomes a store far beyond its memory, which is a fault like any other.
// The distance tells the message which coordinate was wrong.
HELPER void put(Image image, uint axes, int4 at, uint4 bits) {
    at = (int4)(at.x, axes > 1 ? at.y : 0, axes > 2 ? at.z : 0, 0);
    uint axis = !is_within(image, 0, at.x)               ? 0
                : axes > 1 && !is_within(image, 1, at.y) ? 1
                : axes > 2 && !is_within(image, 2, at.z) ? 2
                                                         : axes;
    if (axis == axes) {
        uint offset = at.x * FIELD(STEPS) + at.y * FIELD(STEPS + 1) + at.z * FIELD(STEPS + 2);
        store_channels(image, offset, bits);
    } else {
        int index = axis == 0 ? at.x : axis == 1 ? at.y : at.z;
        __aiocl_image_pixels(image)[1L << 40 | details_of(axis, index)] = 0;
    }
}
