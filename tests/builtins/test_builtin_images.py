"""The image built-ins, against the specification's formulas in NumPy."""

import itertools

import numpy as np
import pytest
from builtin_harness import ENABLE_HALF

import aiocl
from aiocl import (
    AddressingMode,
    ChannelOrder,
    ChannelType,
    FilterMode,
    ImageFormat,
    ImageType,
    MemFlags,
    Sampler,
)

SCALARS = {"f": "float", "i": "int", "ui": "uint"}
MOVES = "".join(
    f"""
    kernel void read_{suffix}(read_only image2d_t image, global {scalar}4 *out) {{
        out[get_global_id(0)] = read_image{suffix}(image, (int2)(get_global_id(0), 0));
    }}
    kernel void write_{suffix}(write_only image2d_t image, global {scalar}4 *in) {{
        write_image{suffix}(image, (int2)(get_global_id(0), 0), in[get_global_id(0)]);
    }}"""
    for suffix, scalar in SCALARS.items()
)
# For red, green, blue and alpha: the stored channel that it is, or the constant that it reads as.
CHANNELS = {
    "R": "0--+", "A": "---0", "RG": "01-+", "RA": "0--1", "RGB": "012+", "RGBA": "0123",
    "BGRA": "2103", "ARGB": "1230", "ABGR": "3210", "INTENSITY": "0000", "LUMINANCE": "000+",
    "sRGBA": "0123", "sBGRA": "2103",
}  # fmt: skip
PACKED = {
    "UNORM_SHORT_565": [(11, 31), (5, 63), (0, 31)],
    "UNORM_SHORT_555": [(10, 31), (5, 31), (0, 31)],
    "UNORM_INT_101010": [(20, 1023), (10, 1023), (0, 1023)],
    "UNORM_INT_101010_2": [(22, 1023), (12, 1023), (2, 1023), (0, 3)],
}
COUNT = 256


@pytest.fixture(params=[False, True], ids=["plain", "checked"])
async def ctx(request):
    async with aiocl.open_context(check=request.param) as context:
        yield context


def stored_channels(format, array):
    """The channels of a row of pixels as integers or floats, and the highest value of each."""
    if fields := PACKED.get(format.type.name):
        channels = np.stack([array >> shift & most for shift, most in fields], -1)
        return channels, np.array([most for _, most in fields])
    highest = np.iinfo(array.dtype).max if array.dtype.kind != "f" else None
    return array.reshape(len(array), -1), highest


def as_read(format, array):
    channels, highest = stored_channels(format, array)
    if format.is_normalized:
        channels = np.maximum(channels.astype(np.float32) / np.float32(highest), -1)
    if format.is_srgb:
        c = channels[:, :3]
        channels[:, :3] = np.where(c <= 0.04045, c / 12.92, ((c + 0.055) / 1.055) ** 2.4)
    ones = np.ones_like(channels[:, 0])
    columns = dict(zip("0123", channels.T, strict=False)) | {"+": ones, "-": ones * 0}
    return np.stack([columns[key] for key in CHANNELS[format.order.name]], -1)


def as_stored(format, colours, like):
    keys = CHANNELS[format.order.name]
    channels, highest = stored_channels(format, like)
    values = colours[:, [keys.index(str(number)) for number in range(channels.shape[1])]]
    if format.is_normalized:
        lowest = -(like.dtype.kind == "i")
        return np.rint(np.clip(np.nan_to_num(values), lowest, 1) * np.float32(highest))
    if highest is None:
        with np.errstate(over="ignore"):
            return values.astype(like.dtype)
    return np.clip(values.astype(np.int64), np.iinfo(like.dtype).min, highest)


def random_pixels(format):
    dtype, generator = np.dtype(format.element), np.random.default_rng(format.type)
    shape = (COUNT, format.elements) if format.elements > 1 else (COUNT,)
    if dtype.kind == "f":
        array = generator.normal(0, 100, shape).astype(dtype)
        array[:4].T[:] = -0.0, np.inf, np.nan, np.finfo(dtype).smallest_subnormal
        return array
    array = generator.integers(0, 1 << 32, shape).astype(dtype)
    array[:2].T[:] = np.iinfo(dtype).min, np.iinfo(dtype).max
    return array


def random_colours(format):
    generator = np.random.default_rng(format.order)
    if format.suffix != "f":
        values = generator.integers(-(1 << 31), 1 << 31, (COUNT, 4))
        values >>= generator.integers(0, 32, values.shape)
        return values.astype(np.int32 if format.suffix == "i" else np.uint32)
    colours = generator.uniform(-1.2, 1.2, (COUNT, 4)).astype(np.float32)
    colours[:6].T[:] = np.nan, np.inf, -np.inf, 1e6, 0.5, 1
    return colours


def formats_of(ctx, flags):
    formats = [one for one in ctx.image_formats(flags=flags) if one.order is not ChannelOrder.DEPTH]
    assert {one.type for one in formats} == set(ChannelType)
    return formats


async def test_every_format_is_read(ctx):
    program, queue = await ctx.build_program(MOVES), ctx.create_queue()
    for format in formats_of(ctx, MemFlags.READ_ONLY):
        array = random_pixels(format)
        image = ctx.create_image(array[None], format=format)
        out = ctx.create_buffer((COUNT, 4), {"f": "f4", "i": "i4", "ui": "u4"}[format.suffix])
        queue.enqueue_kernel(
            program.create_kernel(f"read_{format.suffix}"), COUNT, args=[image, out]
        )
        got, expected = await queue.read(out), as_read(format, array).astype(out.dtype)
        if format.is_srgb:
            np.testing.assert_allclose(got, expected, 2e-6)
            assert got[:2].tolist() == [[0] * 4, [1] * 4]
        else:
            np.testing.assert_array_equal(got, expected, str(format))
            assert (np.signbit(got) == np.signbit(expected)).all(), format


async def test_every_format_is_written_and_filled_alike(ctx):
    program, queue = await ctx.build_program(MOVES), ctx.create_queue()
    for format in formats_of(ctx, MemFlags.WRITE_ONLY):
        colours, like = random_colours(format), random_pixels(format)
        written, filled = (ctx.create_image(like[None], format=format) for _ in range(2))
        kernel = program.create_kernel(f"write_{format.suffix}")
        queue.enqueue_kernel(kernel, COUNT, args=[written, ctx.create_buffer(colours)])
        for x in range(8):
            queue.enqueue_fill(filled[0, x], colours[x])
        got = await queue.read(written[0])
        expected = as_stored(format, colours, like)
        np.testing.assert_array_equal(stored_channels(format, got)[0], expected, str(format))
        np.testing.assert_array_equal(await queue.read(filled[0, :8]), got[:8], str(format))


def sampled(array, dimensions, sampler, point):
    """One read, as the specification words it. The array's first axis may be layers."""
    if array.ndim - 1 > dimensions:
        array = array[int(np.clip(np.rint(point[dimensions]), 0, len(array) - 1))]
    mode, is_linear, taps = sampler.addressing, sampler.filter is FilterMode.LINEAR, []
    for s, size in zip(point, reversed(array.shape[:-1]), strict=False):
        if mode is AddressingMode.REPEAT:
            s -= np.floor(s)
        elif mode is AddressingMode.MIRRORED_REPEAT:
            s = abs(s - 2 * np.rint(s / 2))
        u = s * np.float32(size if sampler.normalized_coords else 1) - is_linear / np.float32(2)
        first, part = int(np.floor(u)), (u - np.floor(u)) * is_linear
        indices = np.array([first, first + 1])
        if mode is AddressingMode.REPEAT:
            indices %= size
        elif mode is not AddressingMode.CLAMP:
            indices = indices.clip(0, size - 1)
        taps.append(
            [(i, w * (0 <= i < size)) for i, w in zip(indices, (1 - part, part), strict=True)]
        )
    return sum(
        np.prod([weight for _, weight in corner]) * array[tuple(i for i, _ in reversed(corner))]
        for corner in itertools.product(*taps)
        if all(weight for _, weight in corner)
    ) + np.zeros(4)


@pytest.mark.parametrize(
    ("type", "shape", "components"),
    [
        (ImageType.IMAGE1D, (7, 4), "x"),
        (ImageType.IMAGE1D_ARRAY, (3, 7, 4), "xy"),
        (ImageType.IMAGE2D, (5, 7, 4), "xy"),
        (ImageType.IMAGE2D_ARRAY, (3, 5, 7, 4), "xyzw"),
        (ImageType.IMAGE3D, (3, 5, 7, 4), "xyzw"),
    ],
)
async def test_every_sampler_on_every_type(ctx, type, shape, components):
    source = f"""
    kernel void sample(read_only {type.name.lower()}_t image, sampler_t sampler, int is_whole,
                       global float4 *points) {{
        global float4 *point = points + get_global_id(0);
        *point = is_whole ? read_imagef(image, sampler, convert_int4(*point).{components})
                          : read_imagef(image, sampler, point->{components});
    }}"""
    kernel, queue = (await ctx.build_program(source)).create_kernel("sample"), ctx.create_queue()
    generator, dimensions = np.random.default_rng(type), int(type.name[5])
    array = generator.uniform(1, 2, shape).astype(np.float32)
    image = ctx.create_image(array, type=type)
    for mode, filter, normalized in itertools.product(AddressingMode, FilterMode, (False, True)):
        if mode >= AddressingMode.REPEAT and not normalized:
            continue
        sampler = Sampler(mode, filter, normalized)
        points = generator.integers(-24, 72, (24, 4)).astype(np.float32) / 8
        if mode is AddressingMode.NONE:
            points[:, :dimensions] = points[:, :dimensions].clip(0.5, 2.5)
        points[:, :dimensions] /= 8 if normalized else 1
        if normalized and mode is AddressingMode.NONE:
            points[:, :dimensions] += 0.25
        for is_whole in (0, 1) if filter is FilterMode.NEAREST and not normalized else (0,):
            points = np.floor(points) if is_whole else points
            buffer = ctx.create_buffer(points)
            queue.enqueue_kernel(kernel, len(points), args=[image, sampler, is_whole, buffer])
            expected = [sampled(array, dimensions, sampler, point) for point in points]
            np.testing.assert_allclose(
                await queue.read(buffer), expected, 1e-6, err_msg=str(sampler)
            )


async def test_the_border_is_opaque_only_if_the_image_has_no_alpha(ctx):
    source = """
    constant sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    kernel void k(read_only image2d_t image, global float4 *out) {
        *out = read_imagef(image, border, (int2)(-1, 0));
    }"""
    kernel, queue = (await ctx.build_program(source)).create_kernel("k"), ctx.create_queue()
    out = ctx.create_buffer(4, np.float32)
    for order, alpha in {"R": 1, "RG": 1, "LUMINANCE": 1, "A": 0, "RA": 0, "INTENSITY": 0}.items():
        format = ImageFormat(ChannelOrder[order], ChannelType.FLOAT)
        image = ctx.create_image(
            np.full((1, 1, format.elements), np.nan, np.float32), format=format
        )
        queue.enqueue_kernel(kernel, 1, args=[image, out])
        assert (await queue.read(out)).tolist() == [0, 0, 0, alpha], order


async def test_depth_half_volume_and_read_write_images(ctx):
    source = """
    kernel void k(read_write image2d_array_depth_t depths, read_only image2d_t halves,
                  write_only image3d_t volume, global int *facts) {
        int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
        write_imagef(depths, at, read_imagef(depths, at) + 1);
        atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
        write_imageh(volume, at, read_imageh(halves, at.xy) * (half)read_imagef(depths, at));
        if (any(at != 0)) return;
        vstore4(get_image_dim(volume), 0, facts);
        vstore2(get_image_dim(depths), 2, facts);
        facts[6] = get_image_array_size(depths);
        facts[7] = get_image_channel_order(depths) == CLK_DEPTH
            && get_image_channel_data_type(volume) == CLK_HALF_FLOAT;
    }"""
    program = await ctx.build_program(ENABLE_HALF + source, "-cl-std=CL3.0")
    depth = ImageFormat(ChannelOrder.DEPTH, ChannelType.FLOAT)
    array = np.arange(30, dtype=np.float32).reshape(2, 3, 5)
    halves = np.linspace(-3, 3, 60, dtype=np.float16).reshape(3, 5, 4)
    depths = ctx.create_image(array, type=ImageType.IMAGE2D_ARRAY, format=depth)
    volume, facts = ctx.create_image((2, 3, 5, 4), np.float16), ctx.create_buffer(8, np.int32)
    queue, arguments = ctx.create_queue(), [depths, ctx.create_image(halves), volume, facts]
    queue.enqueue_kernel(program.create_kernel("k"), volume.size, args=arguments)
    np.testing.assert_array_equal(await queue.read(depths), array + 1)
    expected = halves * (array + 1).astype(np.float16)[..., None]
    np.testing.assert_array_equal(await queue.read(volume), expected)
    assert (await queue.read(facts)).tolist() == [5, 3, 2, 0, 5, 3, 2, 1]


async def test_work_items_can_choose_between_images_of_different_formats(ctx):
    source = """
    float first(read_only image2d_t image, int x) { return read_imagef(image, (int2)(x, 0)).x; }
    kernel void k(read_only image2d_t even, read_only image2d_t odd, global float *out) {
        int x = get_global_id(0);
        if (x % 2) out[x] = first(odd, x) + get_image_width(odd);
        else out[x] = first(even, x) + get_image_width(even);
    }"""
    kernel, queue = (await ctx.build_program(source)).create_kernel("k"), ctx.create_queue()
    even = ctx.create_image(np.full((1, 40, 4), 255, np.uint8), normalized=True)
    odd, out = ctx.create_image(np.full((1, 50), 0.5, np.float16)), ctx.create_buffer(40, "f4")
    queue.enqueue_kernel(kernel, 40, args=[even, odd, out])
    assert (await queue.read(out)).tolist() == [41, 50.5] * 20


async def test_a_write_outside_an_image_is_a_fault_even_if_it_would_land_in_another_row():
    async with aiocl.open_context() as ctx:
        kernel = (await ctx.build_program(MOVES)).create_kernel("write_f")
        arguments = [ctx.create_image((3, 8), np.float32), ctx.create_buffer(64, np.float32)]
        words = r"wrote outside the image 'image' \(8 x 3, R FLOAT\), at x = 8\n.*:6 .*write_imagef"
        with pytest.raises(aiocl.KernelFault, match=words):
            await ctx.create_queue().enqueue_kernel(kernel, 9, args=arguments)


async def test_the_wrong_built_in_does_not_give_the_value_that_was_meant():
    async with aiocl.open_context() as ctx:
        program, queue = await ctx.build_program(MOVES), ctx.create_queue()
        for suffix, dtype, normalized in ("f", np.float32, False), ("ui", np.uint32, True):
            image = ctx.create_image(np.full((1, 1, 4), 9, np.uint8), normalized=normalized)
            out = ctx.create_buffer(4, dtype)
            queue.enqueue_kernel(program.create_kernel(f"read_{suffix}"), 1, args=[image, out])
            assert 9 not in await queue.read(out)
