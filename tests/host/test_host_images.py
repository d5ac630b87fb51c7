"""Images in the async API. tests/drivers runs these again on an installed driver."""

import numpy as np
import pytest
from host_support import refused

import aiocl
from aiocl import (
    AddressingMode,
    ChannelOrder,
    ChannelType,
    FilterMode,
    ImageFormat,
    ImageType,
    MapFlags,
    MemFlags,
    Sampler,
)

SOURCE = """
kernel void copy(read_only image2d_t from, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, read_imagef(from, at));
}
kernel void sample(read_only image2d_t image, sampler_t sampler, global float2 *at,
                   global float4 *out) {
    out[get_global_id(0)] = read_imagef(image, sampler, at[get_global_id(0)]);
}
kernel void of_a_row(read_only image1d_buffer_t row, global float4 *out) {
    out[get_global_id(0)] = read_imagef(row, (int)get_global_id(0));
}
"""
SHAPES = {
    ImageType.IMAGE1D: (21, 4),
    ImageType.IMAGE1D_ARRAY: (5, 21, 4),
    ImageType.IMAGE2D: (6, 21, 4),
    ImageType.IMAGE2D_ARRAY: (5, 6, 21, 4),
    ImageType.IMAGE3D: (5, 6, 21, 4),
}


@pytest.fixture
async def ctx():
    async with aiocl.open_context() as context:
        yield context


def is_nvidia(ctx):
    return "NVIDIA" in ctx.devices[0].vendor


def pixels(*shape, dtype=np.float32):
    return (np.arange(np.prod(shape)) % 251).astype(dtype).reshape(shape)


@pytest.mark.parametrize(
    ("shape", "dtype", "normalized", "type", "size", "format"),
    [
        ((7,), np.float32, False, "IMAGE1D", (7,), "R FLOAT"),
        ((3, 4), np.int16, False, "IMAGE2D", (4, 3), "R SIGNED_INT16"),
        ((3, 5, 1), np.uint32, False, "IMAGE2D", (5, 3), "R UNSIGNED_INT32"),
        ((3, 5, 4), np.uint8, True, "IMAGE2D", (5, 3), "RGBA UNORM_INT8"),
        ((3, 5, 4), np.int16, True, "IMAGE2D", (5, 3), "RGBA SNORM_INT16"),
        ((2, 3, 5), np.float32, False, "IMAGE3D", (5, 3, 2), "R FLOAT"),
        ((2, 3, 5, 4), np.float16, False, "IMAGE3D", (5, 3, 2), "RGBA HALF_FLOAT"),
    ],
)
async def test_an_array_says_what_the_image_is(ctx, shape, dtype, normalized, type, size, format):
    array = pixels(*shape, dtype=dtype)
    image = ctx.create_image(array, normalized=normalized)
    assert (image.type.name, image.size, str(image.format)) == (type, size, format)
    back = await ctx.create_queue().read(image)
    np.testing.assert_array_equal(back, array, strict=True)


@pytest.mark.parametrize("type", SHAPES)
async def test_every_command_takes_a_part_of_every_type(ctx, type):
    shape, queue = SHAPES[type], ctx.create_queue()
    first = (slice(1, 3),) * (len(shape) - 2) + (slice(2, 9),)
    second = (slice(3, 5),) * (len(shape) - 2) + (slice(-7, None),)
    image, expected = ctx.create_image(shape, np.float32, type=type), pixels(*shape)
    queue.enqueue_write(image, expected.copy())
    queue.enqueue_fill(image[first], (1, 2, 3, 4))
    expected[first] = 1, 2, 3, 4
    np.testing.assert_array_equal(await queue.read(image), expected)

    queue.enqueue_write(image[first], -expected[second])
    expected[first] = -expected[second]
    queue.enqueue_copy(image[second], image[first])
    expected[second] = expected[first]
    np.testing.assert_array_equal(await queue.read(image[second]), expected[second], strict=True)

    async with queue.map(image[first]) as mapped:
        np.testing.assert_array_equal(mapped, expected[first], strict=True)
        mapped += 0.5
    expected[first] += 0.5
    if type is ImageType.IMAGE1D_ARRAY and is_nvidia(ctx):
        return  # It copies only the first layer to a buffer.
    buffer = ctx.create_buffer(np.zeros(4 + expected[first].size, np.float32))
    queue.enqueue_copy(buffer, image[first], target_offset=16)
    queue.enqueue_copy(image[second], buffer, source_offset=16)
    expected[second] = expected[first]
    np.testing.assert_array_equal((await queue.read(buffer))[4:], expected[first].ravel())
    np.testing.assert_array_equal(await queue.read(image), expected)


async def test_an_index_drops_its_axis_and_a_strided_array_can_be_written(ctx):
    array, queue = pixels(4, 6, 4), ctx.create_queue()
    image = ctx.create_image(array)
    queue.enqueue_write(image[:, -1], array[::-1, 0])
    np.testing.assert_array_equal(await queue.read(image[:, 5]), array[::-1, 0], strict=True)
    np.testing.assert_array_equal(await queue.read(image[2, 3]), array[2, 3], strict=True)


async def test_a_kernel_converts_between_formats(ctx):
    array, queue = pixels(9, 33, 4, dtype=np.uint8), ctx.create_queue()
    source = ctx.create_image(array, format=ImageFormat(ChannelOrder.BGRA, ChannelType.UNORM_INT8))
    target = ctx.create_image(array.shape, np.float32)
    kernel = (await ctx.build_program(SOURCE)).create_kernel("copy")
    assert [one.access.name for one in kernel.parameters] == ["READ_ONLY", "WRITE_ONLY"]
    queue.enqueue_kernel(kernel, target.size, args=[source, target])
    np.testing.assert_allclose(await queue.read(target), array[..., [2, 1, 0, 3]] / 255, 1e-6)


async def test_a_sampler_is_a_value_and_a_binary_keeps_its_parameter(ctx):
    program = await ctx.load_program((await ctx.build_program(SOURCE)).binary).build()
    queue, image = ctx.create_queue(), ctx.create_image(np.float32([[[2] * 4, [6] * 4]]))
    at, out = ctx.create_buffer(np.float32([[1, 0.5], [-2, 0.5]])), ctx.create_buffer(8, np.float32)
    for sampler, expected in [
        (Sampler(), [6, 2]),
        (Sampler(AddressingMode.CLAMP, FilterMode.LINEAR), [4, 0]),
        (Sampler(AddressingMode.MIRRORED_REPEAT, normalized_coords=True), [6, 2]),
    ]:
        queue.enqueue_kernel(program.create_kernel("sample"), 2, args=[image, sampler, at, out])
        assert (await queue.read(out))[::4].tolist() == expected


async def test_an_image_can_use_an_array_in_place(ctx):
    array, queue = np.zeros((4, 16, 4), np.float32), ctx.create_queue()
    image = ctx.create_image(array, copy=False)
    queue.enqueue_fill(image[1:3], 7)
    async with queue.map(image[1:], MapFlags.READ) as mapped:
        assert np.shares_memory(mapped, array)
        assert array[1:, 0, 0].tolist() == [7, 7, 0]


async def test_an_image_can_use_a_buffers_memory(ctx):
    array, queue = pixels(12, 4), ctx.create_queue()
    buffer, out = ctx.create_buffer(array.shape, np.float32), ctx.create_buffer(array * 0)
    row = ctx.create_image(buffer, type=ImageType.IMAGE1D_BUFFER)
    assert (row.parent, row.size) == (buffer, (12,))
    queue.enqueue_write(buffer, array)
    kernel = (await ctx.build_program(SOURCE)).create_kernel("of_a_row")
    queue.enqueue_kernel(kernel, 12, args=[row, out])
    np.testing.assert_array_equal(await queue.read(out), array)


async def test_a_flat_image_can_use_a_buffers_memory(ctx):
    array, queue = pixels(3, 256, 4, dtype=np.uint8), ctx.create_queue()
    buffer = ctx.create_buffer(array)
    if "cl_khr_image2d_from_buffer" not in ctx.devices[0].extensions:
        with refused("INVALID_OPERATION", "cl_khr_image2d_from_buffer"):
            ctx.create_image(buffer)
        return
    image = ctx.create_image(buffer, normalized=True)
    queue.enqueue_fill(image[1], 0.2)
    array[1] = 51
    np.testing.assert_array_equal(await queue.read(buffer), array)
    with refused("MEM_COPY_OVERLAP"):
        queue.enqueue_copy(image[0], buffer, source_offset=4)
    with refused("INVALID_IMAGE_FORMAT_DESCRIPTOR", "image_pitch_alignment"):
        ctx.create_image(ctx.create_buffer(array[:, :33].copy()))


async def test_a_view_has_the_same_pixels_in_another_order(ctx):
    queue, image = ctx.create_queue(), ctx.create_image((2, 32, 4), np.uint8, normalized=True)
    with refused("INVALID_IMAGE_FORMAT_DESCRIPTOR", "cannot be seen as BGRA"):
        image.view(ChannelOrder.BGRA)
    if ChannelOrder.sRGBA not in {one.order for one in ctx.image_formats(flags=MemFlags.READ_ONLY)}:
        with refused("IMAGE_FORMAT_NOT_SUPPORTED", "sRGBA"):
            image.view(ChannelOrder.sRGBA)
        return
    if is_nvidia(ctx):
        pytest.skip("the driver makes no image from another")
    queue.enqueue_fill(image.view(ChannelOrder.sRGBA), 0.2)
    assert (await queue.read(image[1, 0])).tolist() == [124, 124, 124, 51]


async def test_parts_that_lie_side_by_side_can_both_be_mapped(ctx):
    queue, image = ctx.create_queue(), ctx.create_image(np.zeros((4, 8, 4), np.float32))
    async with queue.map(image[:, :4]) as left, queue.map(image[:, 4:]) as right:
        left[:], right[:] = 1, 2
        assert image.map_count == 2
        with refused("INVALID_OPERATION", "already mapped"):
            queue.map(image[3:, 3:5])
    assert (await queue.read(image[1]))[:, 0].tolist() == [1] * 4 + [2] * 4


async def test_a_scope_releases_its_images(ctx):
    async with ctx.scope(label="frame") as scope:
        image = scope.create_image((4, 4, 4), np.uint8)
    with refused("INVALID_MEM_OBJECT", "the image .* was released: .*frame"):
        await ctx.create_queue().read(image)


FORMAT = "INVALID_IMAGE_FORMAT_DESCRIPTOR"


@pytest.mark.parametrize(
    ("data", "options", "code", "words"),
    [
        (np.zeros((4, 4, 3), np.uint8), {}, FORMAT, "1, 2 or 4 channels, not 3"),
        (np.zeros((4, 4)), {}, FORMAT, "not float64"),
        (np.zeros((4, 4), np.int32), {"normalized": True}, FORMAT, "8 or 16 bits, not int32"),
        ((4, 4, 2), {"format": ImageFormat(0x10B5, 0x10DE)}, FORMAT, "is 4 of float32, but"),
        ((2, 2, 2, 2, 2), {}, "INVALID_IMAGE_DESCRIPTOR", "wrong number of axes"),
        ((4,), {"type": ImageType.IMAGE1D_BUFFER}, "INVALID_IMAGE_DESCRIPTOR", "from a Buffer"),
        ((4,), {"type": "2d"}, "INVALID_IMAGE_DESCRIPTOR", "not a member of ImageType"),
        ((0, 4), {}, "INVALID_IMAGE_SIZE", "in y must be 1 to"),
        ((1, 1 << 20), {}, "INVALID_IMAGE_SIZE", "image2d_max_size"),
        ((4, 4), {"format": ImageFormat(0x10BA, 0x10DE)}, FORMAT, "is 2 of float32"),
        ((4, 4, 4), {"format": ImageFormat(0x10B6, 0x10DE)}, "IMAGE_FORMAT_NOT_SUPPORTED", "BGRA"),
    ],
)
async def test_a_bad_image_is_refused(ctx, data, options, code, words):
    with refused(code, words):
        ctx.create_image(data, **options)


async def test_a_bad_command_is_refused(ctx):
    queue, image = ctx.create_queue(), ctx.create_image(pixels(4, 6, 4))
    sealed = ctx.create_image(pixels(4, 6, 4), flags=MemFlags.HOST_NO_ACCESS)
    for code, words, attempt in [
        ("INVALID_VALUE", "not within", lambda: image[2:5]),
        ("INVALID_VALUE", "-5 is outside an axis of 4", lambda: image[-5]),
        ("INVALID_VALUE", "an index must be", lambda: image[None]),
        ("INVALID_VALUE", "is empty", lambda: image[2:2]),
        ("INVALID_VALUE", "no step", lambda: image[::2]),
        ("INVALID_VALUE", "whole pixels", lambda: image[0, 0, 0]),
        ("INVALID_VALUE", "not an array", lambda: np.asarray(image)),
        ("INVALID_VALUE", r"\(6, 4, 4\)", lambda: queue.enqueue_write(image, pixels(6, 4, 4))),
        ("INVALID_VALUE", "differ", lambda: queue.enqueue_write(image, np.zeros((4, 6, 4)))),
        ("INVALID_VALUE", "name a part", lambda: queue.enqueue_write(image, pixels(4, 6, 4), 16)),
        ("INVALID_VALUE", "one float32 or four", lambda: queue.enqueue_fill(image, (1, 2))),
        ("INVALID_VALUE", "parts of one size", lambda: queue.enqueue_copy(image, sealed[1:])),
        ("INVALID_VALUE", "do not fit", lambda: queue.enqueue_copy(ctx.create_buffer(8), image)),
        ("MEM_COPY_OVERLAP", "overlap", lambda: queue.enqueue_copy(image[:, 1:], image[:, :5])),
        ("INVALID_OPERATION", "HOST_NO_ACCESS", lambda: queue.map(sealed)),
        (
            "INVALID_MEM_OBJECT",
            "not Image",
            lambda: queue.enqueue_copy_rect(bytearray(8), image, [8]),
        ),
        ("INVALID_VALUE", "needs normalized", lambda: Sampler(AddressingMode.REPEAT)),
        (
            FORMAT,
            "would have 3 bytes",
            lambda: ImageFormat(ChannelOrder.RGB, ChannelType.UNORM_INT8),
        ),
        (
            "IMAGE_FORMAT_MISMATCH",
            "does not convert",
            lambda: queue.enqueue_copy(image, ctx.create_image((4, 6, 4), np.uint8)),
        ),
    ]:
        with refused(code, words):
            attempt()


async def test_a_bad_argument_is_refused(ctx):
    program = await ctx.build_program(SOURCE)
    copy, sample = program.create_kernel("copy"), program.create_kernel("sample")
    image, buffer = ctx.create_image((4, 4, 4), np.float32), ctx.create_buffer(16)
    for kernel, index, value, code, words in [
        (copy, 0, buffer, "INVALID_MEM_OBJECT", "'from' .* takes an Image, not Buffer"),
        (copy, 0, image[1:], "INVALID_MEM_OBJECT", "only a queue's commands take a part"),
        (copy, 0, ctx.create_image((2, 2, 2, 4)), "INVALID_ARG_VALUE", "is an image3d_t"),
        (copy, 1, ctx.create_image((2, 2, 4), flags=4), "INVALID_ARG_VALUE", "is READ_ONLY"),
        (copy, 0, ctx.create_image((2, 2, 4), flags=2), "INVALID_ARG_VALUE", "is WRITE_ONLY"),
        (sample, 1, 18, "INVALID_SAMPLER", "takes an aiocl.Sampler, not int"),
        (sample, 2, image, "INVALID_MEM_OBJECT", "takes a Buffer, .* not Image$"),
    ]:
        with refused(code, words):
            kernel.set_arg(index, value)
