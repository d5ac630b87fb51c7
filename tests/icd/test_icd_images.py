"""What only the C API says of images and samplers: descriptors, pitches, queries and handles."""

import ctypes as C
import struct

import numpy as np
import pytest
from c_api import words

from aiocl import AddressingMode, ChannelOrder, ChannelType, ErrorCode, ImageType, MemFlags
from aiocl._model.capi import IMAGE_DESCRIPTOR, IMAGE_FORMAT

RGBA = IMAGE_FORMAT.pack(ChannelOrder.RGBA, ChannelType.UNSIGNED_INT8)
COPY = MemFlags.COPY_HOST_PTR


def descriptor(type=ImageType.IMAGE2D, size=(20, 3, 2, 4), pitches=(0, 0), levels=0, mem=0):
    return IMAGE_DESCRIPTOR.pack(type, *size, *pitches, levels, 0, mem)


def new_image(cl, flags=0, host=None, **fields):
    return cl.new("CreateImage", cl.context, flags, RGBA, descriptor(**fields), host)


@pytest.mark.parametrize(
    ("type", "pitches", "region", "facts"),
    [
        (ImageType.IMAGE1D, (0, 0), (20, 1, 1), (80, 0, 0, 0, 0)),
        (ImageType.IMAGE1D_ARRAY, (96, 192), (20, 4, 1), (96, 192, 0, 0, 4)),
        (ImageType.IMAGE2D, (96, 0), (20, 3, 1), (96, 0, 3, 0, 0)),
        (ImageType.IMAGE2D_ARRAY, (0, 0), (20, 3, 4), (80, 240, 3, 0, 4)),
        (ImageType.IMAGE3D, (96, 384), (20, 3, 2), (96, 384, 3, 2, 0)),
    ],
)
def test_pitches_in_and_out(cl, type, pitches, region, facts):
    host = np.random.default_rng(1).integers(0, 256, 2048, np.uint8)
    image = new_image(cl, MemFlags.USE_HOST_PTR, host.ctypes.data, type=type, pitches=pitches)
    names = ("ROW_PITCH", "SLICE_PITCH", "HEIGHT", "DEPTH", "ARRAY_SIZE")
    assert tuple(cl.info(f"IMAGE_{name}", image) for name in names) == facts
    assert (cl.info("MEM_TYPE", image), cl.info("IMAGE_ELEMENT_SIZE", image)) == (type, 4)

    def rows(array, row, plane):
        steps = (0, plane) if type is ImageType.IMAGE1D_ARRAY else (plane, row)
        return np.ndarray((region[2], region[1], 80), np.uint8, array, strides=(*steps, 1))

    out, box = np.zeros(2048, np.uint8), (words(0, 0, 0), words(*region))
    wider = 100, 401 * bool(facts[1])
    cl.enqueue("ReadImage", image, True, *box, *wider, out.ctypes.data)
    np.testing.assert_array_equal(rows(out, *wider), rows(host, *facts[:2]))

    row, plane = words(7), words(7)
    address = cl.new("EnqueueMapImage", cl.queue, image, True, 1, *box, row, plane, 0, None, None)
    assert (address, row[0], plane[0]) == (host.ctypes.data, *facts[:2])
    cl.enqueue("UnmapMemObject", image, address)


def test_a_map_may_have_gaps_between_its_rows(cl):
    image, row = new_image(cl), words(0)
    cl.enqueue("FillImage", image, struct.pack("4I", 1, 2, 3, 999), words(0, 2, 0), words(20, 1, 1))
    box = words(0, 0, 0), words(20, 3, 1)
    address = cl.new("EnqueueMapImage", cl.queue, image, True, 1, *box, row, None, 0, None, None)
    assert row[0] > cl.info("IMAGE_ROW_PITCH", image) == 80
    assert C.string_at(address + 2 * row[0], 80) == bytes([1, 2, 3, 255]) * 20


def test_an_image_of_a_buffer_keeps_it_and_inherits_its_flags(cl):
    buffer = cl.buffer(1024, MemFlags.READ_ONLY | MemFlags.HOST_READ_ONLY)
    image = new_image(cl, pitches=(128, 0), mem=buffer)
    assert cl.info("IMAGE_BUFFER", image) == cl.info("MEM_ASSOCIATED_MEMOBJECT", image) == buffer
    assert cl.info("MEM_FLAGS", image) == MemFlags.READ_ONLY | MemFlags.HOST_READ_ONLY


def test_a_bad_image_gets_the_specified_code(cl):
    host, buffer = C.create_string_buffer(4096), cl.buffer(256, MemFlags.READ_ONLY)
    srgb = IMAGE_FORMAT.pack(ChannelOrder.sRGBA, ChannelType.UNORM_INT8)
    row = ImageType.IMAGE1D_BUFFER
    for code, flags, format, described, pointer in [
        ("INVALID_IMAGE_FORMAT_DESCRIPTOR", 0, None, descriptor(), None),
        ("INVALID_IMAGE_FORMAT_DESCRIPTOR", 0, IMAGE_FORMAT.pack(1, 2), descriptor(), None),
        ("INVALID_IMAGE_FORMAT_DESCRIPTOR", 0, RGBA, descriptor(mem=buffer), None),
        ("INVALID_IMAGE_DESCRIPTOR", 0, RGBA, None, None),
        ("INVALID_IMAGE_DESCRIPTOR", 0, RGBA, descriptor(0x10F0), None),
        ("INVALID_IMAGE_DESCRIPTOR", 0, RGBA, descriptor(levels=1), None),
        ("INVALID_IMAGE_DESCRIPTOR", 0, RGBA, descriptor(pitches=(80, 0)), None),
        ("INVALID_IMAGE_DESCRIPTOR", COPY, RGBA, descriptor(pitches=(82, 0)), host),
        ("INVALID_IMAGE_DESCRIPTOR", COPY, RGBA, descriptor(0x10F2, pitches=(80, 250)), host),
        ("INVALID_IMAGE_DESCRIPTOR", 0, RGBA, descriptor(row), None),
        ("INVALID_IMAGE_DESCRIPTOR", 0, RGBA, descriptor(row, mem=cl.queue), None),
        ("INVALID_IMAGE_DESCRIPTOR", 0, RGBA, descriptor(ImageType.IMAGE3D, mem=buffer), None),
        ("INVALID_IMAGE_SIZE", 0, RGBA, descriptor(size=(0, 1, 0, 0)), None),
        ("INVALID_IMAGE_SIZE", COPY, RGBA, descriptor(size=(0, 1, 0, 0)), host),
        ("INVALID_IMAGE_SIZE", 0, RGBA, descriptor(size=(1, 2**63, 0, 0)), None),
        ("INVALID_IMAGE_SIZE", 0, RGBA, descriptor(row, (65, 0, 0, 0), mem=buffer), None),
        ("INVALID_HOST_PTR", COPY, RGBA, descriptor(), None),
        ("INVALID_HOST_PTR", 0, RGBA, descriptor(), host),
        ("INVALID_VALUE", 3, RGBA, descriptor(), None),
        ("INVALID_VALUE", MemFlags.READ_WRITE, RGBA, descriptor(row, mem=buffer), None),
        ("INVALID_VALUE", MemFlags.ALLOC_HOST_PTR, RGBA, descriptor(row, mem=buffer), None),
        ("IMAGE_FORMAT_NOT_SUPPORTED", MemFlags.WRITE_ONLY, srgb, descriptor(), None),
        ("MEM_OBJECT_ALLOCATION_FAILURE", 0, RGBA, descriptor(0x10F2, (2048,) * 4), None),
    ]:
        result = cl.attempt("CreateImage", cl.context, flags, format, described, pointer)
        assert result == (None, ErrorCode[code]), (code, flags, described)
    size = ErrorCode.INVALID_IMAGE_SIZE
    assert cl.attempt("CreateImage2D", cl.context, COPY, RGBA, 4, 4, 8, host) == (None, size)
    assert cl.attempt("CreateImage3D", cl.context, 0, RGBA, 4, 4, 1, 0, 0, None) == (None, size)


def test_images_and_buffers_are_not_taken_for_each_other(cl):
    image, buffer, host = new_image(cl), cl.buffer(), C.create_string_buffer(4096)
    box, end = (words(0, 0, 0), words(1, 1, 1)), (0, None, None)
    kernel = cl.kernel("kernel void k(read_only image2d_t image, global int *buffer) {}")
    assert {
        cl.EnqueueReadBuffer(cl.queue, image, True, 0, 4, host, *end),
        cl.EnqueueCopyBuffer(cl.queue, buffer, image, 0, 0, 4, *end),
        cl.EnqueueReadImage(cl.queue, buffer, True, *box, 0, 0, host, *end),
        cl.EnqueueCopyImageToBuffer(cl.queue, image, image, *box, 0, *end),
        cl.GetImageInfo(buffer, 0x1119, 0, None, None),
        cl.attempt("CreateSubBuffer", image, 0, 0x1220, words(0, 4))[1],
        cl.SetKernelArg(kernel, 0, 8, words(buffer)),
        cl.SetKernelArg(kernel, 0, 8, words(0)),
        cl.SetKernelArg(kernel, 1, 8, words(image)),
    } == {ErrorCode.INVALID_MEM_OBJECT}
    for origin, region, pitches in [
        ((0, 0, 1), (1, 1, 1), (0, 0)),
        ((0, 0, 0), (1, 1, 0), (0, 0)),
        ((2**64 - 1, 0, 0), (2, 1, 1), (0, 0)),
        ((0, 0, 0), (2, 1, 1), (7, 0)),
        ((0, 0, 0), (2, 1, 1), (0, 64)),
    ]:
        arguments = words(*origin), words(*region), *pitches, host
        assert cl.EnqueueReadImage(cl.queue, image, True, *arguments, *end) == -30


def test_samplers_and_their_parameters(cl):
    properties = [0x1153, AddressingMode.REPEAT, 0]
    sampler = cl.new("CreateSamplerWithProperties", cl.context, words(*properties))
    names = ("NORMALIZED_COORDS", "ADDRESSING_MODE", "FILTER_MODE", "PROPERTIES")
    assert [cl.info(f"SAMPLER_{name}", sampler) for name in names] == [
        1,
        0x1133,
        0x1140,
        properties,
    ]
    for modes in (0, 0x1133, 0x1140), (0, 0x1140, 0x1140), (2, 0x1130, 0x1140):
        assert cl.attempt("CreateSampler", cl.context, *modes) == (None, ErrorCode.INVALID_VALUE)
    kernel = cl.kernel("kernel void k(sampler_t sampler, write_only image2d_t image) {}")
    assert [cl.info("KERNEL_ARG_ACCESS_QUALIFIER", kernel, i) for i in (0, 1)] == [0x11A3, 0x11A1]
    assert cl.SetKernelArg(kernel, 0, 8, words(sampler)) == 0
    assert cl.SetKernelArg(kernel, 0, 4, words(sampler)) == ErrorCode.INVALID_ARG_SIZE
    assert cl.SetKernelArg(kernel, 0, 8, words(0x12)) == ErrorCode.INVALID_SAMPLER
    assert cl.SetKernelArg(kernel, 0, 8, None) == ErrorCode.INVALID_SAMPLER
