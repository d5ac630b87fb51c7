import struct

import numpy as np
import pytest

TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"long": "i8", "ulong": "u8", "float": "f4", "double": "f8"},
}
WIDTHS = (1, 2, 3, 4, 8, 16)


def signed(value, bits=64):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


@pytest.mark.parametrize("name", TYPES)
async def test_every_type_and_width_in_memory_and_as_an_argument(language, name):
    kinds = [name if width == 1 else f"{name}{width}" for width in WIDTHS]
    program = await language.build(
        "".join(
            f"kernel void k_{kind}(global {kind} *data, {kind} step) {{"
            f" size_t i = get_global_id(0); {kind} x = data[i];"
            f" data[i] = x > step ? x * step - step : x / step + x; }}\n"
            for kind in kinds
        )
    )
    for kind, width in zip(kinds, WIDTHS, strict=True):
        stored = 4 if width == 3 else width
        x = (np.arange(37 * stored).reshape(37, stored) * 7 % 120).astype(TYPES[name])
        step = np.arange(3, 3 + stored).astype(x.dtype)
        quotient = x / step if x.dtype.kind == "f" else x // step
        expected = np.where(x > step, x * step - step, quotient + x)
        data, queue = language.ctx.create_buffer(x), language.queue
        args = [data, step[0] if width == 1 else step[:width]]
        await queue.enqueue_kernel(program.create_kernel(f"k_{kind}"), (37,), args=args)
        assert (await queue.read(data))[:, :width].tolist() == expected[:, :width].tolist()


async def test_swizzles_and_vector_literals(language):
    await language.check(
        """int4 v = (int4)(i, (int2)(1, 2), 3); int8 w = (int8)(v.wzyx, v.hi, v.even);
        w.s07 = w.s70; w.lo.odd += 10; int3 t = v.xyz; t.zx = t.xy; t++;
        result = w.s0 + w.s3 * 10 + w.s7 * 1000 + t.z * 100000 + (!v).x + (v && v).y + w[i & 1];""",
        lambda i: 2 + (i + 10) * 10 + 3000 + (i + 1) * 100000 - (i == 0) - 1 + (2, 12)[i & 1],
    )


async def test_bool_enum_and_size_types(language):
    await language.check(
        """bool flags[2] = {i & 4, 0.5f}; enum colour c = i % 2 ? RED : BLUE;
        ptrdiff_t d = &out[i] - out; uintptr_t a = (uintptr_t)(out + i) - (uintptr_t)out;
        result = flags[i & 1] + c + d + a + sizeof(size_t) + sizeof(float3);""",
        lambda i: (1 - 5 if i & 1 else bool(i & 4) + 70) + 9 * i + 24,
        before="enum colour { RED = -5, BLUE = 70 };",
    )


async def test_half_as_storage(language):
    await language.check(
        """local ushort bits[150]; local half *halves = (local half *)bits;
        vstore_half(i * 0.3f, i, halves); result = vload_half(i, halves) * 4096 + bits[i];""",
        lambda i: int(float(h := np.float16(i * 0.3)) * 4096) + int(h.view(np.uint16)),
    )


async def test_unions(language):
    await language.check(
        """union { float f; uint u; uchar4 v; ushort s[2]; } p = {i};
        union { ulong2 wide; uint parts[4]; uchar bytes[16]; } q = {(ulong2)(i, 7)};
        p.v.x = 9; q.bytes[i % 16] ^= 1; q.bytes[i % 16] ^= 1;
        result = p.u + (long)p.s[i & 1] + q.parts[2] + q.wide.x;""",
        lambda i: (
            (u := struct.unpack("I", struct.pack("f", i))[0] | 9)
            + (u >> 16 * (i & 1) & 0xFFFF)
            + 7
            + i
        ),
    )


async def test_packed_structs_in_memory_and_as_an_argument(language):
    dtype = np.dtype([("tag", "u1"), ("wide", "i8"), ("real", "f4"), ("tail", "i2")])
    records = np.array([(i, i << 40, i / 2, -i) for i in range(150)], dtype)
    program = await language.build(
        """typedef struct __attribute__((packed)) {
            uchar tag; long wide; float real; short tail; } P;
        kernel void k(global long *out, global P *all, P one) {
            int i = get_global_id(0); P mine = all[i]; one.wide += i; all[i] = one;
            out[i] = mine.tag + mine.wide + (long)(mine.real * 2) + mine.tail; }"""
    )
    buffer = language.ctx.create_buffer(records)
    out = await language.launch(program, args=[buffer, records[3]])
    assert out == [(i << 40) + i for i in range(150)]
    after = await language.queue.read(buffer)
    assert after.tolist() == [(3, (3 << 40) + i, 1.5, -3) for i in range(150)]


async def test_structs_are_passed_returned_and_copied_by_value(language):
    await language.check(
        """big a = {.n = i, .inner = {[1] = {(float2)(2, 3), 'x'}}}, b = changed(a, i % 30), c[2];
        c[i & 1] = i % 3 ? a : b; local big shared[150]; shared[i] = c[i & 1];
        result = a.n + shared[i].n * 1000 + shared[i].table[i % 30] + b.inner[1].v.y
            + (big){.n = 4}.n;""",
        lambda i: i + (i * 1000 if i % 3 else (i + 1) * 1000 + ord("x")) + 7,
        before="""typedef struct {
            int n; struct { float2 v; char c; } inner[2]; short table[30]; } big;
        big changed(big s, int at) { s.n++; s.table[at] = s.inner[1].c; return s; }""",
    )


async def test_private_arrays_strings_and_constant_tables(language):
    await language.check(
        """int grid[3][5] = {{1, 2}, {3}}; char text[] = "kernel"; grid[i % 3][i % 5] += i;
        for (int *p = grid[i % 3]; p != grid[i % 3] + 5; p++) result += *p;
        result += text[i % 7] + names[i % 2][1] + "abc"[i % 3] + table[i % 2].y;""",
        lambda i: (
            (3, 3, 0)[i % 3] + i + b"kernel\0"[i % 7] + b"nw"[i % 2] + 97 + i % 3 + 2 + i % 2 * 2
        ),
        before="""constant char *constant names[] = {"one", "two"};
        constant int2 table[] = {(int2)(1, 2), (int2)(3, 4)};""",
    )


async def test_signed_overflow_wraps_and_pointers_may_alias(language):
    await language.check(
        """int x = INT_MAX - 75 + i; float f = 1; *(int *)&f += i << 23;
        result = (x + 1 > x) + (long)(x * 1103515245) + (f > 4);""",
        lambda i: (i != 75) + signed((2**31 - 76 + i) * 1103515245, 32) + (2 < i <= 128),
    )


async def test_shift_counts_wrap(language):
    await language.check(
        "result = (1u << i) + (0x100000000L >> i) + ((uchar2)(1) << (uchar2)(i)).y;",
        lambda i: (1 << i % 32) + (2**32 >> i % 64) + (1 << i % 8),
    )


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


LONG_LONG = {
    "x * 6364136223846793005ULL + 1": lambda i, x, w, s: x * 6364136223846793005 + 1,
    "(w + x - 5) >> 64": lambda i, x, w, s: (w + x - 5) >> 64,
    "(w << i % 128) >> 40": lambda i, x, w, s: (w << i % 128) >> 40,
    "(s >> i % 128) + (w >> i % 128)": lambda i, x, w, s: (s >> i % 128) + (w >> i % 128),
    "w % 1000000007ULL + w / (x | 1)": lambda i, x, w, s: w % 1000000007 + w // (x | 1),
    "x % 7ULL + x / 9LL": lambda i, x, w, s: x % 7 + x // 9,
    "s / -77 + s % 5": lambda i, x, w, s: truncated(s, -77) + s - truncated(s, 5) * 5,
    "(s < 0) + 2 * (w > x) + 4 * !w": lambda i, x, w, s: (s < 0) + 2 * (w > x) + 4 * (not w),
    "as_long((double)s)": lambda i, x, w, s: int(np.float64(float(s)).view(np.int64)),
    "(long long)(i * -1e19) >> 9": lambda i, x, w, s: int(i * -1e19) >> 9,
}


@pytest.mark.parametrize("expression", LONG_LONG)
async def test_long_long_has_128_bits(language, expression):
    def expected(i):
        x = i * 0x9E3779B97F4A7C15 % 2**64
        return signed(LONG_LONG[expression](i, x, x * x, signed(x * x, 128)))

    await language.check(
        "ulong x = i * 0x9E3779B97F4A7C15UL; unsigned long long w = x * 1ULL * x; long long s = w;"
        f"result = {expression};",
        expected,
    )
