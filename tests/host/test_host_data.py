"""Every form of host data, at every way in: it arrives as the manual says, or is refused."""

import array
import collections
import ctypes
import enum
import mmap

import numpy as np
import pytest
from host_support import refused

import aiocl
from aiocl import MapFlags, MemFlags, Rect

FLOATS = np.array([1.5, -2, 3, 4], np.float32)
ITEM = np.dtype([("tag", "i1"), ("weight", "f8")], align=True)


class Item(ctypes.Structure):
    _fields_ = (("tag", ctypes.c_int8), ("weight", ctypes.c_double))


@pytest.fixture
async def ctx():
    async with aiocl.open_context() as context:
        yield context


@pytest.fixture
async def queue(ctx):
    return ctx.create_queue()


@pytest.fixture
async def shared(ctx):
    if not ctx.devices[0].svm_capabilities:
        pytest.skip("the device has no SVM")
    return ctx.svm_alloc((2, 2), np.float32)


async def content(queue, shared):
    await queue.enqueue_svm_copy(out := np.empty(shared.shape, shared.dtype), shared)
    return out.ravel().tolist()


def mapped_file(data):
    memory = mmap.mmap(-1, len(data))
    memory.write(data)
    return memory


WRITABLE_FORMS = {
    "bytearray": bytearray,
    "memoryview": lambda data: memoryview(bytearray(data)),
    "mmap": mapped_file,
    "array of bytes": lambda data: array.array("B", data),
    "ctypes chars": lambda data: ctypes.create_string_buffer(data, len(data)),
    "ctypes bytes": lambda data: (ctypes.c_ubyte * 16).from_buffer_copy(data),
    "memoryview of floats": lambda data: memoryview(bytearray(data)).cast("f"),
    "array of floats": lambda data: array.array("f", data),
    "ctypes floats": lambda data: (ctypes.c_float * 4).from_buffer_copy(data),
}
SOURCE_FORMS = WRITABLE_FORMS | {
    "bytes": bytes,
    "strided memoryview": lambda data: memoryview(data[::-1])[::-1],
    "big-endian ctypes": lambda data: (ctypes.c_float.__ctype_be__ * 4)(*FLOATS),
    "big-endian": lambda data: FLOATS.astype(">f4"),
    "backwards": lambda data: FLOATS[::-1].copy()[::-1],
    "Fortran": lambda data: np.asfortranarray(FLOATS.reshape(2, 2)),
    "list": lambda data: FLOATS.tolist(),
    "deque": lambda data: collections.deque(FLOATS.tolist()),
}


@pytest.mark.parametrize("form", SOURCE_FORMS)
async def test_every_source_gives_the_same_elements(ctx, queue, shared, form):
    data = SOURCE_FORMS[form](FLOATS.tobytes())
    written, filled, rect = (ctx.create_buffer(4, np.float32) for _ in range(3))
    queue.enqueue_write(written, data)
    queue.enqueue_fill(filled, data)
    queue.enqueue_copy_rect(rect, data, (8, 2))
    for buffer in (ctx.create_buffer(data, np.float32), written, filled, rect):
        assert (await queue.read(buffer)).ravel().tolist() == FLOATS.tolist()
    for enqueue in (queue.enqueue_svm_copy, queue.enqueue_svm_fill):
        queue.enqueue_svm_fill(shared, 0)
        enqueue(shared, data)
        assert await content(queue, shared) == FLOATS.tolist()


@pytest.mark.parametrize("form", WRITABLE_FORMS)
async def test_any_writable_memory_can_be_read_into_or_used_in_place(ctx, queue, shared, form):
    read, rect, copied = (WRITABLE_FORMS[form](bytes(16)) for _ in range(3))
    buffer = ctx.create_buffer(FLOATS)
    queue.enqueue_read(buffer, read)
    queue.enqueue_copy_rect(rect, buffer, (8, 2))
    queue.enqueue_svm_copy(shared, FLOATS)
    await queue.enqueue_svm_copy(copied, shared)
    assert {bytes(memoryview(out)) for out in (read, rect, copied)} == {FLOATS.tobytes()}
    in_place = ctx.create_buffer(read, np.float32, copy=False)
    assert (await queue.read(in_place)).tolist() == FLOATS.tolist()


STRIDED = {
    "transposed": lambda cube: cube.T,
    "column": lambda cube: cube[:, 1, 2],
    "backwards": lambda cube: cube[::-1, ::2, ::-1],
    "broadcast": lambda cube: np.broadcast_to(cube[0, 0], (3, cube.shape[2])),
    "big-endian": lambda cube: cube.view(">i4"),
}


@pytest.mark.parametrize("side", [4, 96], ids=["small", "large"])
@pytest.mark.parametrize("form", STRIDED)
async def test_a_strided_array_is_read_when_its_write_runs(ctx, queue, form, side):
    values = np.arange(side**3, dtype=np.int32).reshape(side, side, side)
    cube, gate = np.zeros_like(values), ctx.create_user_event()
    view, expected = STRIDED[form](cube), STRIDED[form](values)
    whole, part = ctx.create_buffer(view.shape, np.int32), ctx.create_buffer(2, np.int32)
    queue.enqueue_read(ctx.create_buffer(values), cube, wait_for=[gate])
    queue.enqueue_write(whole, view)
    queue.enqueue_copy_rect(part, view, (4, 2), source_rect=Rect((4,), 8))
    gate.complete()
    assert np.array_equal(await queue.read(whole), expected)
    assert np.array_equal(await queue.read(part), expected.ravel()[[1, 3]])


async def test_a_cancelled_strided_write_sends_nothing_but_the_arrays_values(ctx, queue):
    source = np.full((1024, 1024), 7, np.int32).T
    buffer = ctx.create_buffer(np.ones(source.shape, np.int32))
    queue.enqueue_write(buffer, source).cancel()
    await queue.finish()
    assert set(np.unique(await queue.read(buffer))) <= {1, 7}


async def test_memory_that_cannot_take_the_bytes_is_refused(ctx, queue, shared):
    buffer, square = ctx.create_buffer(FLOATS), np.zeros((2, 2), np.float32)
    frozen = shared.array
    frozen.flags.writeable = False
    unfit = [square.T, square[::-1], square.astype(">f4"), square[0, 0], [0.0] * 4, bytes(16)]
    unfit += [frozen, mmap.mmap(-1, 16, access=mmap.ACCESS_READ), memoryview(bytearray(32))[::2]]
    unfit += [ctypes.c_void_p(square.ctypes.data), ctypes.pointer(ctypes.c_float())]
    for out in [*unfit, array.array("i", bytes(16))]:
        with refused("INVALID_VALUE"):
            queue.enqueue_read(buffer, out)
        with refused("INVALID_VALUE"):
            queue.enqueue_copy_rect(out, buffer, (4,))
        with refused("INVALID_VALUE"):
            queue.enqueue_svm_copy(out, shared.array[1], 4)


@pytest.mark.parametrize(
    "data",
    [array.array("d", [1]), (ctypes.c_int * 2)(), np.zeros(1, "M8[s]"), np.zeros(4, ">i4")[::2]],
)
async def test_typed_memory_of_another_type_is_refused(ctx, queue, shared, data):
    buffer = ctx.create_buffer(FLOATS)
    for enqueue, target in (
        (queue.enqueue_write, buffer),
        (queue.enqueue_fill, buffer),
        (queue.enqueue_svm_copy, shared),
        (queue.enqueue_svm_fill, shared),
    ):
        with refused("INVALID_VALUE", "does not convert"):
            enqueue(target, data)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([1.5], "i4"),
        ([np.nan], "i4"),
        ([300], "u1"),
        ([-1], "u4"),
        ([2**64], "u8"),
        ([2], "?"),
        ([1e300], "f4"),
        ([70000], "f2"),
        ([1j], "f8"),
        (["1"], "i4"),
        ([None], "f4"),
        ([(1.5, 2)], ITEM),
        ([(1, 1e300)], [("a", "i4"), ("b", "f4")]),
    ],
)
async def test_a_conversion_that_changes_a_value_is_refused(ctx, queue, values, dtype):
    buffer = ctx.create_buffer(4, dtype)
    for attempt in (
        lambda: ctx.create_buffer(values, dtype),
        lambda: ctx.create_buffer(np.array(values), dtype),
        lambda: queue.enqueue_write(buffer, values),
        lambda: queue.enqueue_fill(buffer, values[0]),
    ):
        with refused("INVALID_VALUE"):
            attempt()


async def test_conversions_that_keep_the_values(ctx, queue):
    swapped = np.array([(0.5, 1)], [("weight", ">f4"), ("tag", "i8")])
    for data, dtype, expected in [
        (np.array([0.1, np.inf]), "f4", [float(np.float32(0.1)), np.inf]),
        (np.array([1.0, -2.0]), "i2", [1, -2]),
        (np.array([1, 255], np.uint8), "f4", [1, 255]),
        (array.array("d", [1.5]), "f4", [1.5]),
        ([2**64 - 1, 1], "u8", [2**64 - 1, 1]),
        ([2**70], "f4", [2**70]),
        (FLOATS.astype(">f4").tobytes(), ">f4", FLOATS.tolist()),
        (FLOATS.tobytes(), ("f4", 2), [[1.5, -2], [3, 4]]),
        ([(1, 0.5)], ITEM, [(1, 0.5)]),
        (swapped, ITEM, [(1, 0.5)]),
        ((Item * 1)((1, 0.5)), None, [(1, 0.5)]),
        (Item(1, 0.5), None, (1, 0.5)),
    ]:
        buffer = ctx.create_buffer(data, dtype)
        assert buffer.dtype.isnative
        assert (await queue.read(buffer)).tolist() == expected
    with refused("INVALID_VALUE", "not a whole number"):
        ctx.create_buffer(memoryview(b"12345"), np.float32)


async def test_any_python_number_is_one_element_of_a_pattern(ctx, queue):
    seven = enum.IntEnum("Level", {"HIGH": 7}).HIGH
    for dtype, pattern, element in [("u1", seven, 7), ("c8", 1j, 1j), (ITEM, 0, (0, 0))]:
        queue.enqueue_fill(buffer := ctx.create_buffer(8, dtype), pattern)
        assert (await queue.read(buffer)).tolist() == [element] * 8


async def test_the_byte_order_of_a_field_that_is_an_array_counts(ctx, queue):
    data = np.array([([1, 2],)], [("pair", ">i4", (2,))])
    buffer = ctx.create_buffer(data)
    assert (await queue.read(buffer.view(np.int32))).tolist() == [1, 2]
    with refused("INVALID_VALUE", "byte order"):
        queue.enqueue_read(buffer, data)


async def test_a_struct_with_the_memorys_field_names_must_have_its_layout(ctx, queue):
    buffer = ctx.create_buffer(4, ITEM)
    longer = {"names": ITEM.names, "formats": ["i1", "f8"], "offsets": [0, 8], "itemsize": 32}
    retyped = np.dtype([("tag", "i1"), ("weight", "i8")], align=True)
    for dtype in ([("tag", "i1"), ("weight", "f8")], retyped, longer):
        with refused("INVALID_VALUE", "the memory's struct has"):
            queue.enqueue_write(buffer, np.zeros(2, dtype))
    await queue.enqueue_write(buffer, (Item * 2)())


async def test_a_view_of_svm_with_gaps_is_not_taken_for_its_address(ctx, queue, shared):
    program = await ctx.build_program("kernel void k(global float *x) {}")
    kernel, square = program.create_kernel("k"), shared.array
    for view in (square[:, 1], square.T, square[::-1], square.view(">f4")):
        with refused("INVALID_ARG_VALUE", "'x'.*C-contiguous"):
            kernel.set_args(view)
        for attempt in (
            queue.map,
            lambda view: queue.enqueue_svm_fill(view, 0),
            lambda view: queue.enqueue_svm_copy(view, FLOATS, 4),
            lambda view: queue.enqueue_svm_copy(FLOATS.copy(), memoryview(view), 4),
            lambda view: queue.enqueue_svm_migrate([view], sizes=[4]),
        ):
            with refused("INVALID_VALUE", "C-contiguous"):
                attempt(view)
        kernel.set_svm_pointers([view])
    kernel.set_args(square[1:, 1])
    async with queue.map(square[0], offset=2, size=4) as view:
        assert view.dtype == np.uint8


POINTERS = """
typedef float real;
typedef real sample;
typedef float4 colour;
typedef struct { int n; } Record;
struct Unknown;
kernel void k(global float *plain, constant sample *named, global colour *vector, global int *whole,
              global char *text, global uchar4 *pixels, global void *any, global Record *record,
              global struct Unknown *unknown) {}
"""
FLOAT_TYPES = {"f4", "c8"}
NUMBER_TYPES = FLOAT_TYPES | {"f8", "c16", "f2", "i4", "u4", "i8", "i1", "?"}


async def test_a_pointer_takes_only_memory_whose_type_agrees(ctx, shared):
    kernel = (await ctx.build_program(POINTERS)).create_kernel("k")
    agreeing = [FLOAT_TYPES] * 3 + [{"i4", "u4"}] + [NUMBER_TYPES] * 5
    buffer = ctx.create_buffer(16)
    for index, types in enumerate(agreeing):
        kernel.set_arg(index, shared.address)
        for dtype in [*sorted(NUMBER_TYPES), "u1", ITEM]:
            svm = shared.view(dtype)
            for memory in (buffer.view(dtype), svm, svm.array):
                if dtype in types or dtype not in NUMBER_TYPES:
                    kernel.set_arg(index, memory)
                    continue
                name, wanted = kernel.parameters[index].name, kernel.parameters[index].dtype.base
                with refused("INVALID_ARG_VALUE", rf"'{name}'.*\.view\(np\.{wanted}\)"):
                    kernel.set_arg(index, memory)


async def test_pointers_to_arrays_and_atomics_have_the_type_of_their_numbers(ctx):
    source = "typedef float row[4]; kernel void k(global row *rows, global atomic_uint *count) {}"
    kernel = (await ctx.build_program(source, "-cl-std=CL3.0")).create_kernel("k")
    assert [parameter.dtype for parameter in kernel.parameters] == [np.float32, np.uint32]


@pytest.mark.parametrize(
    ("parameter", "dtype"),
    [
        ("enum E *p", "u4"),
        ("Bare *p", "i4"),
        ("float (*p)[4]", "f4"),
        ("const unsigned short (*p)[2][3]", "u2"),
    ],
)
async def test_pointers_to_enums_and_rows_refuse_other_types(ctx, parameter, dtype):
    source = f"enum E {{A}}; typedef enum {{B = -1}} Bare; kernel void k(global {parameter}) {{}}"
    kernel = (await ctx.build_program(source)).create_kernel("k")
    kernel.set_args(ctx.create_buffer(12, dtype))
    with refused("INVALID_ARG_VALUE", f"points to {np.dtype(dtype)}"):
        kernel.set_args(ctx.create_buffer(12, np.float64))


async def test_a_sub_buffer_that_cuts_an_element_keeps_its_type_for_kernels(ctx):
    kernel = (await ctx.build_program("kernel void k(global float *p) {}")).create_kernel("k")
    part = ctx.create_buffer(np.zeros(4)).create_sub_buffer(0, 12)
    with refused("INVALID_ARG_VALUE", "a buffer of float64"):
        kernel.set_args(part)
    kernel.set_args(part.view(np.float32))


@pytest.mark.parametrize(
    "make", [lambda data: array.array("b", data), (ctypes.c_byte * 4).from_buffer_copy]
)
async def test_signed_bytes_that_are_not_numpys_are_raw(ctx, queue, make):
    buffer, data = ctx.create_buffer(2, np.float32), np.float32(-1.5).tobytes()
    queue.enqueue_fill(buffer, make(data))
    queue.enqueue_write(buffer, make(bytes(4)))
    assert (await queue.read(buffer)).tolist() == [0, -1.5]
    await queue.enqueue_read(buffer, out := make(bytes(4)), offset=4)
    assert bytes(out) == data
    with refused("INVALID_VALUE", "int8 and float32 differ"):
        queue.enqueue_write(buffer, np.zeros(4, np.int8))


async def test_a_struct_that_stands_for_a_vector_must_have_its_components(ctx):
    kernel = (await ctx.build_program("kernel void k(float2 at) {}")).create_kernel("k")
    kernel.set_args(np.zeros((), "f4,f4")[()])
    for dtype in ("i4,i4", ">f4,>f4", [("whole", "f8")], [("pointer", "O")]):
        with refused("INVALID_ARG_VALUE", "'at'"):
            kernel.set_args(np.zeros((), dtype)[()])


async def test_a_view_is_the_same_memory(ctx, queue):
    buffer = ctx.create_buffer(np.zeros((2, 3), np.float32), flags=MemFlags.READ_ONLY)
    shapes = [buffer.view(dtype).shape for dtype in ("i4", "u1", "f8", ("f4", 3))]
    assert shapes == [(2, 3), (2, 12), (3,), (2, 1, 3)]
    for dtype in ("c16", ">f4", object, "V0"):
        with refused("INVALID_VALUE"):
            buffer.view(dtype)
    bits = buffer.view(np.uint32)
    queue.enqueue_fill(bits, 0x3FC00000)
    mapped = queue.map(bits, MapFlags.WRITE)
    assert (bits.flags, buffer.map_count) == (buffer.flags, 1)
    with refused("INVALID_OPERATION", "already mapped"):
        queue.map(buffer)
    bits.release()
    queue.enqueue_unmap(mapped)
    assert buffer.map_count == 0
    assert (await queue.read(buffer)).tolist() == [[1.5] * 3] * 2
    with refused("INVALID_MEM_OBJECT"):
        bits.view(np.float32)


async def test_a_list_of_numbers_takes_the_type_of_its_first_kernel():
    source = """kernel void halve(global float *x) { x[get_global_id(0)] /= 2; }
        kernel void negate(global int *x) { x[get_global_id(0)] *= -1; }"""
    async with aiocl.open_context() as ctx:
        program, queue = await ctx.build_program(source), ctx.create_queue()
        halve, negate = program.create_kernel("halve"), program.create_kernel("negate")
        x, y = ctx.create_buffer([[1], [3]]), ctx.create_buffer([1, 3])
        queue.enqueue_kernel(halve, 2, args=[x])
        queue.enqueue_kernel(negate, 2, args=[y])
        assert (await queue.read(x)).tolist() == [[0.5], [1.5]]
        assert (await queue.read(y)).tolist() == [-1, -3]
        queue.enqueue_fill(used := ctx.create_buffer([1, 3]), 0)
        for typed in (x, used, ctx.create_buffer([np.int64(1)]), ctx.create_buffer([1], "i8")):
            with refused("INVALID_ARG_VALUE", "points to int32, but was given a buffer"):
                negate.set_arg(0, typed)
        with refused("INVALID_VALUE", "parameter 'x'.*int32 cannot hold 0.5"):
            negate.set_arg(0, ctx.create_buffer([0.5]))
