"""Other libraries' arrays as host data, and aiocl's memory as their arrays."""

import ctypes
import gc
import weakref

import numpy as np
import pytest
from host_support import refused

import aiocl
from aiocl import block_on

FINE = aiocl.MemFlags.SVM_FINE_GRAIN_BUFFER
old_numpy = np.lib.NumpyVersion(np.__version__) < "2.3.0"  # It may take DLPack as read-only.


class Tensor:
    """Each subclass has one protocol. If it `copies`, it does so without saying."""

    def __init__(self, values, dtype=np.float32, copies=False):
        self.values, self.copies = np.asarray(values, dtype), copies

    def exported(self):
        return self.values.copy() if self.copies else self.values


class ByDLPack(Tensor):
    device = 1

    def __dlpack__(self, **options):
        return self.exported().__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device, 0


class ByOldDLPack(ByDLPack):
    """The first version of DLPack cannot say that memory is writable."""

    def __dlpack__(self, stream=None):
        return self.exported().__dlpack__()


class ByInterface(Tensor):
    @property
    def __array_interface__(self):
        interface = self.values.__array_interface__
        return interface | {"data": bytearray(self.values)} if self.copies else interface


class ByStruct(Tensor):
    @property
    def __array_struct__(self):
        return self.exported().__array_struct__


class ByMethod(Tensor):
    def __array__(self, dtype=None, copy=None):
        return self.exported()


class ByOldMethod(Tensor):
    def __array__(self, dtype=None):
        return self.exported()


class CachesItsCopy(Tensor):
    def __array__(self, dtype=None, copy=None):
        if copy is False:
            raise ValueError("a copy cannot be avoided")
        return self.values


class SharesOnlyByDLPack(ByDLPack):
    def __array__(self, dtype=None, copy=None):
        return self.values.copy()


class LikeTorch(ByDLPack, ByOldMethod):
    pass


PROTOCOLS = [ByDLPack, ByInterface, ByStruct, ByMethod, ByOldMethod]


@pytest.fixture(scope="module")
def ctx():
    with aiocl.open_context() as context:
        yield context


@pytest.fixture
def queue(ctx):
    return ctx.create_queue()


@pytest.fixture(scope="module")
def store(ctx):
    source = """
        typedef struct { float a; } One;
        kernel void store(global float *x, float a, float2 v, One s) {
            x[0] = a, x[1] = v.y, x[2] = s.a;
        }"""
    return block_on(ctx.build_program(source)).create_kernel("store")


def content(queue, buffer):
    return block_on(queue.read(buffer)).tolist()


@pytest.mark.parametrize("copies", [False, True])
@pytest.mark.parametrize("kind", [*PROTOCOLS, ByOldDLPack, CachesItsCopy])
def test_a_tensor_is_a_source_wherever_an_array_is(ctx, queue, kind, copies):
    x = ctx.create_buffer(kind([[1, 2], [3, 4]], copies=copies))
    assert (x.dtype, content(queue, x)) == (np.float32, [[1, 2], [3, 4]])
    queue.enqueue_fill(x, kind(5, copies=copies))
    queue.enqueue_write(x, kind([6], copies=copies), 4)
    queue.enqueue_copy_rect(x, kind([7], copies=copies), [4], target_rect=aiocl.Rect([8]))
    assert content(queue, x) == [[5, 6], [7, 5]]
    svm = ctx.svm_alloc(2, np.float32)
    queue.enqueue_svm_fill(svm, kind(8, copies=copies))
    block_on(queue.enqueue_svm_copy(svm, kind([9], copies=copies)))
    assert svm.array.tolist() == [9, 8]


@pytest.mark.parametrize("kind", PROTOCOLS)
def test_a_tensor_keeps_its_strides_and_its_type(ctx, queue, kind):
    x = ctx.create_buffer(kind(np.arange(4, dtype=np.float32).reshape(2, 2).T))
    assert content(queue, x) == [[0, 2], [1, 3]]
    with refused("INVALID_VALUE", "float64 and float32 differ"):
        queue.enqueue_write(x, kind([1], np.float64))
    pixels = kind([1, 2, 3, 4], np.uint8)  # They are numbers, and not the bytes of one float.
    assert content(queue, ctx.create_buffer(pixels, np.float32)) == [1, 2, 3, 4]


def test_a_tensor_is_a_kernels_value_but_not_its_pointer(ctx, queue, store):
    x, one = ctx.create_buffer(3, np.float32), ByMethod((4,), [("a", np.float32)])
    queue.enqueue_kernel(store, 1, args=[x, ByDLPack(1), ByInterface([2, 3]), one])
    assert content(queue, x) == [1, 3, 4]
    with refused("INVALID_MEM_OBJECT", "not ByDLPack; copy it with create_buffer"):
        store.set_arg(0, ByDLPack([1]))
    for value in (ByDLPack([1, 2]), x, ctx.svm_alloc((), np.float32)):
        with refused("INVALID_ARG_VALUE", f"takes a number, not {type(value).__name__}"):
            store.set_arg(1, value)


@pytest.mark.parametrize("kind", [*PROTOCOLS, SharesOnlyByDLPack, LikeTorch])
def test_a_tensor_that_shares_its_memory_is_a_target_or_used_in_place(ctx, queue, kind):
    if old_numpy and kind in (ByDLPack, SharesOnlyByDLPack):
        pytest.skip("needs a newer NumPy")
    tensor, x = kind([0, 0, 0]), ctx.create_buffer([1, 2, 3], np.float32)
    block_on(queue.enqueue_read(x, tensor))
    assert tensor.values.tolist() == [1, 2, 3]
    block_on(queue.enqueue_fill(ctx.create_buffer(tensor, copy=False), 4))
    queue.enqueue_copy_rect(tensor, x, [8])
    block_on(queue.enqueue_svm_copy(tensor, np.float32([5])))
    assert tensor.values.tolist() == [5, 2, 4]


def uses_in_place(ctx, queue):
    x = ctx.create_buffer(2, np.float32)
    return [
        lambda tensor: ctx.create_buffer(tensor, copy=False),
        lambda tensor: queue.enqueue_read(x, tensor),
        lambda tensor: queue.enqueue_copy_rect(tensor, x, [4]),
        lambda tensor: queue.enqueue_svm_copy(tensor, np.float32([1])),
        lambda tensor: queue.enqueue_svm_fill(tensor, 1),
    ]


@pytest.mark.parametrize("kind", [*PROTOCOLS, CachesItsCopy])
def test_a_tensor_that_gives_a_copy_is_never_written_to(ctx, queue, kind):
    for use in uses_in_place(ctx, queue):
        with refused("INVALID_VALUE", f"this {kind.__name__} .*cannot be used in place"):
            use(kind([1, 2], copies=True))


@pytest.mark.parametrize("kind", [ByOldDLPack, ByInterface, ByStruct, ByMethod])
def test_a_read_only_tensor_is_used_in_place_only_for_reading(ctx, queue, kind):
    tensor = kind([1, 2])
    tensor.values.flags.writeable = kind is ByOldDLPack
    for use in uses_in_place(ctx, queue):
        with pytest.raises(aiocl.Error, match="read-only"):
            use(tensor)
    x = ctx.create_buffer(tensor, copy=False, flags=aiocl.MemFlags.READ_ONLY)
    assert content(queue, x) == [1, 2]


def test_a_command_keeps_its_tensor_alive_and_reads_it_when_it_runs(ctx, queue):
    tensor, x, gate = ByDLPack([1]), ctx.create_buffer(1, np.float32), ctx.create_user_event()
    queue.enqueue_write(x, tensor, wait_for=[gate])
    memory = weakref.ref(tensor.values)
    del tensor
    memory()[0] = 2
    gate.complete()
    assert content(queue, x) == [2]
    assert memory() is None


def test_memory_with_the_buffer_protocol_is_shared_whatever_else_it_exports(ctx, queue):
    class Both(ctypes.c_float * 1):
        def __array__(self, dtype=None, copy=None):
            return np.float32(list(self))

    block_on(queue.enqueue_read(ctx.create_buffer([3], np.float32), both := Both()))
    assert both[0] == 3


def test_a_tensor_of_python_numbers_is_converted(ctx, queue):
    assert content(queue, ctx.create_buffer(ByMethod([1, 2], object), np.int32)) == [1, 2]


def cannot_export(*_, **__):
    raise BufferError("it is sparse")


@pytest.mark.parametrize(
    ("base", "attributes", "reason"),
    [
        (LikeTorch, {"device": 2}, "is on a GPU"),
        (Tensor, {"__cuda_array_interface__": {}}, "is on a GPU"),
        (LikeTorch, {"requires_grad": True}, r"needs gradients.*\.detach\(\)"),
        (LikeTorch, {"is_neg": lambda _: True}, "is a negated view"),
        (ByDLPack, {"__dlpack__": cannot_export}, "cannot be .*: it is sparse"),
    ],
)
def test_an_unusable_tensor_is_refused_with_the_reason(ctx, queue, store, base, attributes, reason):
    tensor, x = type("Odd", (base,), attributes)(1), ctx.create_buffer(1, np.float32)
    for use in (
        ctx.create_buffer,
        lambda data: queue.enqueue_write(x, data),
        lambda data: queue.enqueue_fill(x, data),
        lambda data: store.set_arg(1, data),
        *uses_in_place(ctx, queue),
    ):
        with pytest.raises(aiocl.Error, match=f"this Odd {reason}"):
            use(tensor)


def test_one_protocol_stands_in_for_another_that_fails(ctx, queue):
    for broken in ("__array__", "__dlpack__", "__dlpack_device__"):
        tensor = type("Odd", (LikeTorch,), {broken: cannot_export})([1])
        assert content(queue, ctx.create_buffer(tensor)) == [1]


# Going out


def test_asarray_of_svm_is_its_array(ctx):
    svm = ctx.svm_alloc((2, 3), np.int16)
    array = np.asarray(svm)
    assert (array.ctypes.data, array.dtype, array.shape) == (svm.address, np.int16, (2, 3))
    array[:] = 7
    assert np.sum(svm) == 42
    assert not np.shares_memory(np.array(svm), array)
    assert np.asarray(svm, np.float32).tolist() == [[7] * 3] * 2
    svm.free()
    for export in (np.asarray, np.from_dlpack):
        with refused("INVALID_VALUE", "already freed"):
            export(svm)


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack])
def test_an_export_of_svm_shares_the_memory_and_keeps_it_alive(export, check):
    with aiocl.open_context(check=check) as ctx:
        svm = ctx.svm_alloc(1 << 16, np.int32, flags=FINE)
        array, memory = export(svm), weakref.ref(svm._storage)
        assert svm.__dlpack_device__() == (1, 0)
        block_on(ctx.create_queue().enqueue_svm_fill(svm, 3))
    del svm, ctx
    gc.collect(1)
    assert memory() is not None
    assert (array == 3).all()
    del array
    assert memory() is None


def test_a_tensor_over_svm_is_a_pointer_in_a_copy(ctx, queue):
    svm = ctx.svm_alloc(4, np.float32)
    block_on(queue.enqueue_svm_copy(ByMethod(np.asarray(svm)[2:]), np.float32([1, 2])))
    assert svm.array.tolist() == [0, 0, 1, 2]


def test_asarray_of_a_buffer_says_how_to_read_it(ctx, queue):
    x = ctx.create_buffer(2, np.float32, label="image")
    with pytest.raises(TypeError, match=r"`image`.* is device memory.*queue\.read") as caught:
        np.asarray(x)
    assert isinstance(caught.value, aiocl.Error)
    with pytest.raises(TypeError, match="is device memory"):
        np.from_dlpack(x)
    aiocl.block_on((mapped := queue.map(x)).event)
    assert np.asarray(mapped).ctypes.data == mapped.array.ctypes.data
    queue.enqueue_unmap(mapped)
    with refused("INVALID_VALUE", "is device memory"):
        queue.enqueue_write(ctx.create_buffer(2, np.float32), x)
