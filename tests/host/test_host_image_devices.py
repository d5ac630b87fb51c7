"""A device's limits on images, a device without them, and what a trace says of them."""

import numpy as np
import pytest
from host_support import refused

import aiocl
from aiocl import Device, ImageType

FALLBACK = """
#ifdef __IMAGE_SUPPORT__
kernel void with_images(read_only image2d_t image) {}
#else
kernel void with_buffers(global float *pixels) {}
#endif
"""


@pytest.mark.parametrize(("support", "name"), [(True, "with_images"), (False, "with_buffers")])
async def test_a_source_can_tell_whether_the_device_has_images(support, name):
    async with aiocl.open_context(Device(image_support=support)) as ctx:
        assert list((await ctx.build_program(FALLBACK)).kernel_names) == [name]
        assert bool(ctx.image_formats()) == support


async def test_a_device_without_images_refuses_them():
    async with aiocl.open_context(Device(image_support=False)) as ctx:
        with refused("INVALID_OPERATION", "no device of this context has images"):
            ctx.create_image((2, 2), np.float32)
        with refused("BUILD_PROGRAM_FAILURE", "image"):
            await ctx.build_program("kernel void k(read_only image2d_t image) {}")


@pytest.mark.parametrize(
    ("missing", "declaration", "words"),
    [
        ("cl_khr_depth_images", "read_only image2d_depth_t", "depth images"),
        ("__opencl_c_read_write_images", "read_write image2d_t", "read_write images"),
    ],
)
async def test_a_build_error_names_the_part_that_is_missing(missing, declaration, words):
    device = Device(
        extensions=[name for name in Device().extensions if name != missing],
        opencl_c_features=[name for name in Device().opencl_c_features if name != missing],
    )
    source = f"kernel void k({declaration} image) {{ read_imagef(image, (int2)0); }}"
    async with aiocl.open_context(device) as ctx:
        with refused("BUILD_PROGRAM_FAILURE", f"does not support {words}"):
            await ctx.build_program(source, "-cl-std=CL2.0")


@pytest.mark.parametrize(
    ("field", "limit", "type", "largest", "too_large"),
    [
        ("image2d_max_size", (8, 6), ImageType.IMAGE2D, (6, 8), (7, 8)),
        ("image2d_max_size", (8, 6), ImageType.IMAGE1D, (8,), (9,)),
        ("image3d_max_size", (8, 6, 2), ImageType.IMAGE3D, (2, 6, 8), (3, 6, 8)),
        ("image_max_array_size", 3, ImageType.IMAGE2D_ARRAY, (3, 6, 8), (4, 6, 8)),
    ],
)
async def test_a_limit_on_size_is_enforced(field, limit, type, largest, too_large):
    async with aiocl.open_context(Device(**{field: limit})) as ctx:
        assert ctx.create_image(largest, np.float32, type=type).shape == largest
        with refused("INVALID_IMAGE_SIZE", field):
            ctx.create_image(too_large, np.float32, type=type)


@pytest.mark.parametrize(
    ("field", "declaration"),
    [
        ("max_read_image_args", "read_only image2d_t"),
        ("max_write_image_args", "write_only image2d_t"),
        ("max_read_write_image_args", "read_write image2d_t"),
        ("max_samplers", "sampler_t"),
    ],
)
async def test_a_limit_on_parameters_is_enforced(field, declaration):
    source = "kernel void one(T a) {} kernel void two(T a, T b) {}".replace("T", declaration)
    async with aiocl.open_context(Device(**{field: 1})) as ctx:
        program, queue = await ctx.build_program(source, "-cl-std=CL3.0"), ctx.create_queue()
        value = aiocl.Sampler() if field == "max_samplers" else ctx.create_image((2, 2), "f4")
        await queue.enqueue_kernel(program.create_kernel("one"), 1, args=[value])
        with refused("OUT_OF_RESOURCES", f"2 parameters .* {field} of 1"):
            queue.enqueue_kernel(program.create_kernel("two"), 1, args=[value, value])


async def test_each_use_checks_the_image_against_the_queues_device():
    devices = [Device(), Device(image2d_max_size=(4, 4)), Device(image_support=False)]
    async with aiocl.open_context(devices) as ctx:
        image = ctx.create_image((8, 8), np.float32)
        able, small, unable = map(ctx.create_queue, devices)
        await able.enqueue_fill(image, 1.0)
        with refused("INVALID_IMAGE_SIZE", "image2d_max_size"):
            small.enqueue_fill(image, 1.0)
        with refused("INVALID_OPERATION", "has no images"):
            unable.enqueue_fill(image, 1.0)


async def test_a_saved_trace_has_the_commands_on_images(tmp_path):
    async with aiocl.open_context(trace=tmp_path / "run.json") as ctx:
        image, queue = ctx.create_image((4, 8), np.float32, label="picture"), ctx.create_queue()
        queue.enqueue_fill(image, 1.0)
        await queue.read(image[1:3])
    records = aiocl.Trace.load(tmp_path / "run.json").records
    fill, read = (record for record in records if record.kind == "command")
    assert (fill.name, fill.detail) == ("fill_image", "128 bytes")
    assert (read.name, read.detail) == ("read_image", "64 bytes")
    assert ["picture" in access.name for access in (*fill.writes, *read.reads)] == [True, True]
