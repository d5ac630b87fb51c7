import gc
import itertools
import weakref

import numpy as np
import pytest
from host_support import refused

import aiocl
from aiocl import MapFlags, MemFlags, Rect


@pytest.fixture
async def ctx():
    async with aiocl.open_context() as context:
        yield context


@pytest.fixture
async def queue(ctx):
    return ctx.create_queue()


async def test_a_buffer_is_a_copy_that_keeps_dtype_and_shape(ctx, queue):
    array = np.arange(24, dtype=np.int16).reshape(4, 6)
    for source in (array, array.T, array[::2], array.astype(">i2"), array[0, :1].reshape(())):
        expected, buffer = source.copy(), ctx.create_buffer(source)
        array += 1
        result = await queue.read(buffer)
        assert (result.dtype, result.shape) == (np.int16, expected.shape)
        assert np.array_equal(result, expected)


async def test_a_buffer_can_be_an_arrays_own_memory(ctx, queue):
    array = np.zeros(4, np.float32)
    await queue.enqueue_fill(ctx.create_buffer(array, copy=False), 2.5)
    assert array.tolist() == [2.5] * 4
    with refused("INVALID_VALUE", "contiguous"):
        ctx.create_buffer(array[::2], copy=False)
    array.flags.writeable = False
    with refused("INVALID_HOST_PTR"):
        ctx.create_buffer(array, copy=False)


async def test_offsets(ctx, queue):
    buffer, other = ctx.create_buffer(np.zeros(8, np.int32)), ctx.create_buffer(8, np.int32)
    queue.enqueue_write(buffer, [1, 2, 3], 4)
    queue.enqueue_fill(buffer, np.array([8, 9], np.int32), 16, 16)
    queue.enqueue_fill(other, -1)
    queue.enqueue_copy(other, buffer, 12, target_offset=20, source_offset=8)
    queue.enqueue_migrate([buffer, other], aiocl.MigrationFlags.HOST)
    assert (await queue.read(buffer)).tolist() == [0, 1, 2, 3, 8, 9, 8, 9]
    assert (await queue.read(other, 16)).tolist() == [-1, 2, 3, 8]
    assert (await queue.read(buffer, 4, 2)).tolist() == [1, 0]


async def test_rectangles(ctx, queue):
    cube = np.arange(4 * 5 * 6, dtype=np.int32).reshape(4, 5, 6)
    buffer, packed = ctx.create_buffer(cube), ctx.create_buffer((2, 3, 2), np.int32)
    inner, region, out = Rect((4, 2, 1), 24, 120), (8, 3, 2), np.zeros((2, 3, 2), np.int32)
    queue.enqueue_copy_rect(out, buffer, region, source_rect=inner)
    queue.enqueue_copy_rect(packed, buffer, region, source_rect=inner)
    queue.enqueue_copy_rect(buffer, np.full(12, -1, np.int32), region, target_rect=inner)
    assert np.array_equal(await queue.read(packed), cube[1:3, 2:5, 1:3])
    assert np.array_equal(out, cube[1:3, 2:5, 1:3])
    cube[1:3, 2:5, 1:3] = -1
    assert np.array_equal(await queue.read(buffer), cube)


async def test_a_rectangular_copy_is_refused_exactly_when_bytes_overlap(ctx, queue):
    buffer, region = ctx.create_buffer(200), (2, 2, 2)
    offsets = {x + 5 * y + 15 * z for x, y, z in itertools.product(range(2), repeat=3)}
    for start in range(80):
        rects = {"source_rect": Rect((40,), 5, 15), "target_rect": Rect((start,), 5, 15)}
        if {40 + offset for offset in offsets} & {start + offset for offset in offsets}:
            with refused("MEM_COPY_OVERLAP"):
                queue.enqueue_copy_rect(buffer, buffer, region, **rects)
        else:
            await queue.enqueue_copy_rect(buffer, buffer, region, **rects)


async def test_sub_buffers(ctx, queue):
    step = ctx.devices[0].buffer_alignment
    parent = ctx.create_buffer(np.zeros(step, np.int32), flags=MemFlags.READ_ONLY)
    part, wider = parent.create_sub_buffer(step, 8), parent.create_sub_buffer(0, 2 * step)
    assert (part.parent, part.offset, part.shape) == (parent, step, (2,))
    assert MemFlags.READ_ONLY in part.flags
    queue.enqueue_fill(part, 7)
    assert np.flatnonzero(await queue.read(parent)).tolist() == [step // 4, step // 4 + 1]
    with refused("MEM_COPY_OVERLAP"):
        queue.enqueue_copy(wider, part, target_offset=step - 4)
    for code, make in [
        ("MISALIGNED_SUB_BUFFER_OFFSET", lambda: parent.create_sub_buffer(4, 4)),
        ("INVALID_VALUE", lambda: parent.create_sub_buffer(4 * step, 4)),
        ("INVALID_VALUE", lambda: parent.create_sub_buffer(0, 4, MemFlags.READ_WRITE)),
        ("INVALID_BUFFER_SIZE", lambda: parent.create_sub_buffer(0, 0)),
        ("INVALID_MEM_OBJECT", lambda: part.create_sub_buffer(0, 4)),
    ]:
        with refused(code):
            make()


async def test_maps(ctx, queue):
    buffer = ctx.create_buffer(np.zeros((2, 3), np.float32))
    async with queue.map(buffer) as view:
        view[1, 2] = 5
        assert buffer.map_count == 1
        with refused("INVALID_OPERATION", "already mapped"):
            queue.map(buffer, MapFlags.WRITE, 8, 4)
    async with queue.map(buffer, MapFlags.READ, 16) as view:
        assert (view.tolist(), view.flags.writeable) == ([0, 5], False)
    gate = ctx.create_user_event()
    mapped = queue.map(buffer, wait_for=[gate])
    with refused("INVALID_OPERATION", "not mapped yet"):
        _ = mapped.array
    gate.fail(-3)
    with pytest.raises(aiocl.DependencyError):
        await mapped.__aenter__()
    assert buffer.map_count == 0


async def test_bad_transfers_are_refused(ctx, queue):
    buffer, array = ctx.create_buffer(np.zeros(4, np.float32)), np.zeros(4, np.float32)
    hidden = ctx.create_buffer(array, flags=MemFlags.HOST_NO_ACCESS)
    released = ctx.create_buffer(4)
    released.release()
    for code, attempt in [
        ("INVALID_BUFFER_SIZE", lambda: ctx.create_buffer(np.zeros(0))),
        ("INVALID_BUFFER_SIZE", lambda: ctx.create_buffer(2**60)),
        ("INVALID_BUFFER_SIZE", lambda: ctx.create_buffer(-1)),
        ("INVALID_VALUE", lambda: ctx.create_buffer(None)),
        ("INVALID_VALUE", lambda: ctx.create_buffer("text")),
        ("INVALID_VALUE", lambda: ctx.create_buffer(4, flags=6)),
        ("INVALID_VALUE", lambda: ctx.create_buffer(4, flags=1 << 30)),
        ("INVALID_VALUE", lambda: queue.enqueue_write(buffer, array, 4)),
        ("INVALID_VALUE", lambda: queue.enqueue_write(buffer, array, -4)),
        ("INVALID_VALUE", lambda: queue.enqueue_write(buffer, np.zeros(2))),
        ("INVALID_VALUE", lambda: queue.enqueue_read(buffer, array[::2])),
        ("INVALID_VALUE", lambda: queue.enqueue_read(buffer, b"1234")),
        ("INVALID_VALUE", lambda: queue.enqueue_fill(buffer, b"123")),
        ("INVALID_VALUE", lambda: queue.enqueue_fill(buffer, 1.0, 2)),
        ("INVALID_VALUE", lambda: queue.enqueue_copy_rect(array, buffer, (8, 0))),
        ("INVALID_VALUE", lambda: queue.enqueue_copy_rect(array, buffer, (8, 3))),
        ("INVALID_VALUE", lambda: queue.enqueue_migrate([])),
        ("INVALID_VALUE", lambda: queue.enqueue_write(ctx.create_buffer(4), [1, 1.5])),
        ("INVALID_VALUE", lambda: queue.enqueue_fill(ctx.create_buffer(4), 0.5)),
        ("INVALID_VALUE", lambda: queue.map(buffer, size=0)),
        ("MEM_COPY_OVERLAP", lambda: queue.enqueue_copy(buffer, buffer, 8, target_offset=4)),
        ("INVALID_OPERATION", lambda: queue.enqueue_read(hidden, array)),
        ("INVALID_OPERATION", lambda: queue.enqueue_write(hidden, array)),
        ("INVALID_OPERATION", lambda: queue.map(hidden, MapFlags.READ)),
        ("INVALID_MEM_OBJECT", lambda: queue.enqueue_fill(array, 0)),
        ("INVALID_MEM_OBJECT", lambda: queue.enqueue_fill(released, 0)),
    ]:
        with refused(code):
            attempt()
    await queue.enqueue_copy(hidden, buffer)


async def test_pending_commands_keep_memory_alive_and_finished_ones_let_go(ctx, queue):
    gate, data, out, gone = ctx.create_user_event(), np.arange(1000), np.zeros(1000, int), []
    buffer, alive = ctx.create_buffer(1000, int), weakref.ref(data)
    for name in ("first", "second"):
        buffer.add_destructor_callback(lambda name=name: gone.append(name))
    events = [queue.enqueue_write(buffer, data, wait_for=[gate]), queue.enqueue_read(buffer, out)]
    del buffer, data
    gc.collect()
    await ctx.create_queue().enqueue_function(int)
    assert (gone, alive() is None) == ([], False)
    gate.complete()
    await ctx.wait(events)
    await queue.enqueue_function(int)
    await queue.enqueue_function(int)
    assert (out[-1], gone, alive()) == (999, ["second", "first"], None)


async def test_destructors_run_by_the_close_in_reverse_order():
    gone = []
    async with aiocl.open_context() as ctx:
        ctx.add_destructor_callback(lambda: gone.append("context 1"))
        ctx.add_destructor_callback(lambda: gone.append("context 2"))
        parent = ctx.create_buffer(256)
        part = parent.create_sub_buffer(0, 4)
        part.add_destructor_callback(lambda: gone.append("part"))
        parent.add_destructor_callback(lambda: gone.append("parent"))
    assert gone == ["part", "parent", "context 2", "context 1"]


async def test_svm_commands(ctx, queue):
    data = ctx.svm_alloc((2, 4), np.int32, alignment=1024)
    assert (data.address % 1024, data.array.ctypes.data) == (0, data.address)
    out = np.zeros(3, np.int32)
    queue.enqueue_svm_fill(data, 7)
    queue.enqueue_svm_copy(data.array[1], np.arange(4, dtype=np.int32))
    queue.enqueue_svm_migrate([data.address + 4], sizes=[8])
    await queue.enqueue_svm_copy(out, data.address + 12, 12)
    assert out.tolist() == [7, 0, 1]
    async with queue.map(data) as view:
        assert view.tolist() == [[7] * 4, [0, 1, 2, 3]]
    with refused("MEM_COPY_OVERLAP"):
        queue.enqueue_svm_copy(data, data.address + 4, 8)
    with refused("INVALID_VALUE", "do not fit"):
        queue.enqueue_svm_copy(data.address + 24, out)
    with refused("INVALID_VALUE", "not in an SVM allocation"):
        queue.enqueue_svm_fill(4096, 0, 4)


async def test_an_enqueued_free_waits_its_turn(ctx, queue):
    data, other, gate = ctx.svm_alloc(4), ctx.svm_alloc(4), ctx.create_user_event()
    given = []
    queue.enqueue_svm_free([data], wait_for=[gate])
    queue.enqueue_svm_free([other], given.extend)
    view = data.array
    gate.complete()
    await queue.finish()
    view[:] = 1  # a view outlives the free safely
    assert given == [other]
    with refused("INVALID_VALUE", "already freed"):
        data.free()
    other.free()


async def test_svm_follows_the_devices_capabilities():
    coarse = aiocl.Device(svm_capabilities=aiocl.SVMCapabilities.COARSE_GRAIN_BUFFER)
    async with aiocl.open_context(coarse) as ctx:
        with refused("INVALID_OPERATION"):
            ctx.svm_alloc(4, flags=MemFlags.SVM_FINE_GRAIN_BUFFER)
        with refused("INVALID_VALUE"):
            ctx.svm_alloc(4, flags=MemFlags.SVM_ATOMICS)
        with refused("INVALID_VALUE"):
            ctx.svm_alloc(4, alignment=3)


@pytest.mark.parametrize("other", [np.float64, np.int32, np.complex128, np.bool_, np.int8])
async def test_no_transfer_takes_numbers_of_another_type_for_their_bytes(other):
    async with aiocl.open_context() as ctx:
        queue, array = ctx.create_queue(), np.ones(1, other)
        buffer, shared = ctx.create_buffer(8, np.float32), ctx.svm_alloc(8, np.float32)
        for enqueue, target, source in (
            (queue.enqueue_write, buffer, array),
            (queue.enqueue_read, buffer, array),
            (queue.enqueue_fill, buffer, array[0]),
            (queue.enqueue_svm_fill, shared, array[0]),
            (queue.enqueue_svm_copy, shared, array),
        ):
            with refused("INVALID_VALUE", "does not convert"):
                enqueue(target, source)
        queue.enqueue_fill(buffer, np.complex64(1 + 2j))
        assert (await queue.read(buffer)).tolist() == [1, 2] * 4


@pytest.mark.parametrize("dtype", [">f4", "nonsense", [("a", "i4"), ("a", "i4")], object])
async def test_memory_of_an_impossible_type_is_refused(dtype):
    async with aiocl.open_context() as ctx:
        for allocate in (ctx.create_buffer, ctx.svm_alloc):
            with refused("INVALID_VALUE"):
                allocate(4, dtype)
