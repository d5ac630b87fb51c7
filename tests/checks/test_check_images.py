"""What the checks find in the use of images and samplers, and what they leave alone."""

import numpy as np
import pytest
from check_support import build, found, kinds

import aiocl
from aiocl import MapFlags

PRELUDE = """
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define NEAREST CLK_FILTER_NEAREST
#define LINEAR CLK_FILTER_LINEAR
#define EDGE CLK_ADDRESS_CLAMP_TO_EDGE
#define READ(bits, where) ({ const sampler_t s = bits; read_imagef(in, s, where); })
#define SELF memory_order_acq_rel, memory_scope_work_item
#define FENCE atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, SELF)
"""
ZEROS = np.zeros((4, 8, 4), np.float32)


def kernel_of(ctx, body):
    source = f"""{PRELUDE}
    kernel void k(read_only image2d_t in, read_write image2d_t both, global float4 *out) {{
        int2 at = (int2)(get_global_id(0), get_global_id(1)), next = (int2)(at.x ^ 1, at.y);
        float2 centre = convert_float2(at) + 0.5f;
        out += get_global_linear_id();
        {body}
    }}"""
    return build(ctx, source, "-cl-std=CL3.0")("k")


def run(body, source=lambda ctx: ctx.create_image(ZEROS), **settings):
    def scenario(ctx):
        queue, both, out = ctx.create_queue(), ctx.create_image(ZEROS), ctx.create_buffer(ZEROS)
        queue.enqueue_kernel(kernel_of(ctx, body), (8, 4), (8, 4), args=[source(ctx), both, out])
        aiocl.block_on(queue.read(out))

    return found(scenario, aiocl.Checks(**settings))


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("*out = read_imagef(in, at - 1);", "out-of-bounds", "'in' (8 x 4, RGBA FLOAT), at x = -1"),
        ("*out = READ(NEAREST, at + (int2)(0, 1));", "out-of-bounds", "at y = 4"),
        ("*out = READ(LINEAR, centre + 0.25f);", "out-of-bounds", "no addressing mode"),
        ("*out = READ(EDGE | NEAREST, centre / 0.0f);", "image-misuse", "at x = inf"),
        ("*out = READ(EDGE | LINEAR, at);", "image-misuse", "CLK_FILTER_LINEAR"),
        ("*out = READ(EDGE | NEAREST | 1, at);", "image-misuse", "integer coordinates"),
        ("*out = READ(CLK_ADDRESS_REPEAT | NEAREST, centre);", "image-misuse", "normalized"),
        ("*out = READ(CLK_ADDRESS_CLAMP | 8 | NEAREST | 1, centre);", "image-misuse", "no sampler"),
        ("*out = READ(EDGE | NEAREST | LINEAR, centre);", "image-misuse", "one filter"),
        (
            "write_imagef(both, at, 1); read_mem_fence(4); *out = read_imagef(both, at);",
            "data-race",
            "IMAGE_MEM",
        ),
        ("*out = as_float4(read_imageui(in, at));", "image-misuse", "use read_imagef"),
        ("*out = convert_float4(read_imageh(in, at));", "image-misuse", "as halves"),
        ("write_imagei(both, at, 1);", "image-misuse", "'both' (8 x 4, RGBA FLOAT) as signed"),
        ("write_imagef(both, (int2)(3, 2), centre.x);", "data-race", "pixel (3, 2) of 'both'"),
        ("write_imagef(both, at, 1); *out = read_imagef(both, at);", "data-race", "IMAGE_MEM"),
        (
            "write_imagef(both, at, 1); FENCE; *out = read_imagef(both, next);",
            "data-race",
            "barrier(CLK_IMAGE_MEM_FENCE)",
        ),
        (
            "write_imagef(both, at, 1); barrier(3); *out = read_imagef(both, next);",
            "data-race",
            "CLK_IMAGE_MEM_FENCE",
        ),
        ("int2 unset; *out = READ(EDGE | NEAREST, unset);", "uninitialized-read", "'unset'"),
    ],
)
def test_a_kernels_misuse(body, kind, words):
    [finding] = run(body)
    assert (finding.kind, words in finding.message) == (kind, True), finding.message
    assert body in finding.message


@pytest.mark.parametrize(
    "body",
    [
        "*out = READ(EDGE | NEAREST, at - 9) + READ(CLK_ADDRESS_CLAMP | LINEAR, centre * 9);",
        "*out = READ(LINEAR, centre) + READ(NEAREST, centre + 0.49f);",
        "write_imagef(both, at, read_imagef(both, at) + 1);",
        "write_imagef(both, at, 1); write_imagef(both, at, 2); FENCE; *out=read_imagef(both, at);",
        "write_imagef(both, at, 1); barrier(CLK_IMAGE_MEM_FENCE); *out = read_imagef(both, next);",
    ],
)
def test_valid_code(body):
    assert run(body, strict=True) == []


def test_a_strict_check_takes_only_the_specified_image_fence():
    body = "write_imagef(both, at, 1); %s; *out = read_imagef(both, at);"
    assert run(body % "mem_fence(CLK_IMAGE_MEM_FENCE)") == run(body % "FENCE", strict=True) == []
    [finding] = run(body % "mem_fence(CLK_IMAGE_MEM_FENCE)", strict=True)
    assert finding.kind == "data-race"


def test_an_image_barrier_for_a_sub_group_orders_that_alone():
    body = """write_imagef(both, at, 1); work_group_barrier(4, memory_scope_sub_group);
        *out = read_imagef(both, (int2)(at.x, at.y ^ %d));"""
    assert run(body % 1) == []
    assert [finding.kind for finding in run(body % 2)] == ["data-race"]


def test_integers_cannot_be_filtered():
    body = "const sampler_t s = EDGE | LINEAR; *out = as_float4(read_imageui(in, s, centre));"
    [finding] = run(body, lambda ctx: ctx.create_image(ZEROS.astype(np.uint8)))
    assert (finding.kind, "CLK_FILTER_NEAREST" in finding.message) == ("image-misuse", True)


def test_a_launch_can_go_on_after_a_write_outside():
    [finding] = run("write_imagef(both, at + (int2)(0, 1), 1);", keep_going=True)
    assert (finding.kind, "at y = 4" in finding.message) == ("out-of-bounds", True)


def all_but_a_column(dtype):
    def make(ctx):
        image = ctx.create_image(ZEROS.shape, dtype, normalized=dtype is np.uint8)
        aiocl.block_on(ctx.create_queue().enqueue_fill(image[:, :7], 1).wait())
        return image

    return make


def test_unwritten_pixels_count_only_if_they_are_used():
    [finding] = run("*out = read_imagef(in, at);", all_but_a_column(np.float32))
    assert (finding.kind, "pixel (7, 0) of 'in'" in finding.message) == ("uninitialized-read", True)
    exactly = "if (at.x < 7) *out = READ(EDGE | LINEAR, centre);"
    assert run(exactly, all_but_a_column(np.uint8)) == []
    # The next pixel has no weight, but it could be a NaN.
    assert kinds(run(exactly, all_but_a_column(np.float32))) == ["uninitialized-read"]


@pytest.mark.parametrize("shape", [(4, 8), (4, 8, 4)])
def test_a_channel_that_was_never_set_spoils_no_other(shape):
    source = """
    kernel void set(write_only image2d_t image) {
        float4 colour; colour.x = 0.5f;
        write_imagef(image, (int2)(get_global_id(0), get_global_id(1)), colour);
    }
    kernel void get(read_only image2d_t image, global float *out) {
        *out = read_imagef(image, (int2)1).x;
    }"""

    def scenario(ctx):
        queue, kernels = ctx.create_queue(), build(ctx, source)
        image, out = ctx.create_image(shape, np.uint8, normalized=True), ctx.create_buffer(1, "f4")
        queue.enqueue_kernel(kernels("set"), image.size, args=[image])
        queue.enqueue_kernel(kernels("get"), 1, args=[image, out])
        assert aiocl.block_on(queue.read(out)) == np.float32(128) / 255

    assert found(scenario) == []


def test_one_image_cannot_be_both_the_source_and_the_target():
    def scenario(ctx):
        image, out = ctx.create_image(ZEROS), ctx.create_buffer(ZEROS)
        kernel = kernel_of(ctx, "write_imagef(both, at, read_imagef(in, at) + 1);")
        ctx.create_queue().enqueue_kernel(kernel, image.size, args=[image, image, out])

    [finding] = found(scenario, aiocl.Checks(strict=True))
    assert (finding.kind, "'in' is read_only" in finding.message) == ("aliasing", True)


@pytest.mark.parametrize(("columns", "expected"), [(slice(4, 8), []), (slice(3, 8), ["hazard"])])
def test_hazards_are_between_pixels(columns, expected):
    def scenario(ctx):
        image = ctx.create_image(ZEROS)
        ctx.create_queue().enqueue_fill(image[:, :4], 1)
        ctx.create_queue().enqueue_write(image[:, columns], ZEROS[:, columns].copy())

    findings = found(scenario)
    assert kinds(findings) == expected
    assert all("4 of the pixels (3, 0) to (3, 3)" in finding.message for finding in findings)


def test_an_image_shares_its_hazards_with_its_buffer():
    def scenario(ctx):
        buffer = ctx.create_buffer(ZEROS.ravel())
        ctx.create_queue().enqueue_fill(ctx.create_image(buffer), 1)
        ctx.create_queue().enqueue_fill(buffer, 2)

    assert kinds(found(scenario)) == ["hazard"]


def test_a_mapped_image():
    def used_by_a_command(ctx):
        queue, image = ctx.create_queue(), ctx.create_image(ZEROS)
        with queue.map(image[:1]):
            aiocl.block_on(queue.read(image[2:]))

    def written_between_the_rows(ctx):
        with ctx.create_queue().map(ctx.create_image(ZEROS)[:, :2]) as mapped:
            np.lib.stride_tricks.as_strided(mapped[0], (3, 4))[:] = 1

    def used_after_its_unmap(ctx):
        with ctx.create_queue().map(ctx.create_image(ZEROS), MapFlags.READ) as mapped:
            pass
        mapped.sum()

    assert kinds(found(used_by_a_command)) == ["mapped-buffer"]
    assert kinds(found(written_between_the_rows)) == ["unmapped-access"]
    assert kinds(found(used_after_its_unmap)) == ["unmapped-access"]


def test_maps_side_by_side_each_write_back_only_their_own_pixels():
    def scenario(ctx):
        queue, image = ctx.create_queue(), ctx.create_image(ZEROS)
        with queue.map(image[:, :4]) as left:
            with queue.map(image[:, 4:], MapFlags.WRITE_INVALIDATE_REGION) as right:
                left[:], right[:] = 1, 2
            left += 2
        assert aiocl.block_on(queue.read(image))[3, :, 0].tolist() == [3] * 4 + [2] * 4

    assert found(scenario) == []
