"""Hazards, and the other findings about commands."""

import threading

import numpy as np
import pytest
from check_support import build, found, kinds, zeros

import aiocl
from aiocl import MapFlags, MemFlags, Rect, block_on

SOURCE = """global int total;
kernel void put(global int *x, int first, int step) { x[first + step * get_global_id(0)] = 1; }
kernel void get(global int *x, global int *y) { y[get_global_id(0)] = x[get_global_id(0)]; }
kernel void pointed(global ulong *p) { *(global int *)p[0] = 1; }
kernel void bump(void) { total++; }
"""


class Rig:
    def __init__(self, ctx):
        self.ctx, self.kernel = ctx, build(ctx, SOURCE, "-cl-std=CL2.0")
        self.a, self.b = ctx.create_queue(), ctx.create_queue()
        self.loose = ctx.create_queue(out_of_order=True)
        self.x = zeros(ctx, label="x")

    def put(self, queue, x=None, first=0, step=1, count=64, **options):
        args = [x or self.x, first, step]
        return queue.enqueue_kernel(self.kernel("put"), (count,), args=args, **options)

    def get(self, queue, x=None, **options):
        args = [x or self.x, zeros(self.ctx)]
        return queue.enqueue_kernel(self.kernel("get"), (64,), args=args, **options)

    def point_at(self, queue, svm, listed=True, **options):
        kernel = self.kernel("pointed")
        kernel.set_svm_pointers([svm] if listed else [])
        args = [self.ctx.create_buffer(np.uint64([svm.address]))]
        return queue.enqueue_kernel(kernel, (1,), args=args, **options)


def check(scenario, **options):
    return found(lambda ctx: scenario(Rig(ctx)), **options)


def expects(*expected):
    """Makes a test of a scenario that must give findings of exactly these kinds."""

    def make(scenario):
        def test():
            assert kinds(check(scenario)) == sorted(expected)

        return test

    return make


@pytest.mark.parametrize("writer_first", [True, False])
def test_a_hazard_is_found_whichever_ran_first(writer_first):
    def scenario(r):
        x, gates = (
            r.ctx.create_buffer(64, "i4", label="x"),
            [r.ctx.create_user_event() for _ in "ab"],
        )
        r.put(r.a, x, wait_for=gates[:1])
        r.get(r.b, x, wait_for=gates[1:])
        for gate in gates if writer_first else gates[::-1]:
            gate.complete()

    (hazard,) = check(scenario)
    assert (hazard.kind, hazard.kernels) == ("hazard", ("put", "get"))
    assert [file for file, _ in hazard.locations] == [__file__] * 2
    for text in ("bytes 0 to 255 of the buffer `x`", "add the event of `put` to wait_for"):
        assert text in hazard.message


@expects()
def test_reads_do_not_conflict(r):
    r.get(r.a), r.get(r.b)


@expects()
def test_interleaved_writes_do_not_conflict(r):
    r.put(r.a, step=2), r.put(r.b, first=1, step=2)


def test_only_the_shared_bytes_are_named():
    (hazard,) = check(lambda r: (r.put(r.a, step=2), r.put(r.b, step=3)))
    assert "88 of bytes 0 to 507 " in hazard.message


@expects()
def test_wait_lists_order_transitively(r):
    r.put(r.a)
    r.get(r.b, wait_for=[r.loose.enqueue_marker(wait_for=[r.a.enqueue_marker()])])


@expects("hazard")
def test_a_marker_holds_nothing_back(r):
    r.put(r.loose), r.loose.enqueue_marker(), r.get(r.loose)


@expects()
def test_a_barrier_orders(r):
    r.put(r.loose), r.loose.enqueue_barrier(), r.get(r.loose)


def polled(r, event):
    while event.status != aiocl.Status.COMPLETE:
        pass


def signalled(r, event):
    done = threading.Event()
    event.add_callback(lambda *_: done.set())
    done.wait()


@pytest.mark.parametrize(
    "wait",
    [
        lambda r, event: block_on(event),
        lambda r, event: block_on(r.a.finish()),
        lambda r, event: block_on(r.a.read(zeros(r.ctx))),
        polled,
        signalled,
    ],
)
def test_the_host_orders_by_waiting(wait):
    assert check(lambda r: (wait(r, r.put(r.a)), r.get(r.b))) == []


@expects("hazard")
def test_a_wait_for_something_else_does_not_order(r):
    r.put(r.a), block_on(r.b.finish()), r.get(r.b)


@expects("hazard")
def test_a_wait_after_the_enqueue_does_not_order(r):
    gate = r.ctx.create_user_event()
    r.put(r.a), r.get(r.b, wait_for=[gate]), gate.complete(), block_on(r.a.finish())


@expects()
def test_a_user_event_carries_what_its_setter_knew(r):
    gate = r.ctx.create_user_event()
    r.get(r.b, wait_for=[gate])
    r.put(r.a).add_callback(lambda *_: gate.complete())


@expects()
def test_a_host_function_follows_its_wait_list(r):
    r.put(r.a), r.a.enqueue_function(lambda: block_on(r.get(r.b)))


@expects()
def test_what_follows_a_host_function_follows_its_waits(r):
    gate, put = r.ctx.create_user_event(), r.put(r.a)
    r.b.enqueue_function(lambda: block_on(put), wait_for=[gate])
    r.get(r.b), gate.complete()


def test_a_callback_that_does_nothing_orders_for_the_trace_and_the_checks_alike():
    def scenario(r):
        signalled(r, first := r.put(r.a))
        second = r.get(r.b)
        assert r.ctx.trace.happens_before(first, second)
        assert not r.ctx.trace.happens_before(first, second, certain_only=True)

    assert check(scenario, trace=True) == []


@expects()
def test_a_cancelled_command_touches_nothing_and_keeps_the_order(r):
    gate = r.ctx.create_user_event()
    r.put(r.a, wait_for=[gate])
    r.put(r.b, wait_for=[gate]).cancel()
    r.get(r.a).cancel()
    r.get(r.a), gate.complete()


@pytest.mark.parametrize(("first", "expected"), [(0, []), (1, ["hazard"])])
def test_sub_buffers_are_seen_through(first, expected):
    def scenario(r):
        r.put(r.a, first=first), r.put(r.b, r.x.create_sub_buffer(256, 256))

    assert kinds(check(scenario)) == expected


@pytest.mark.parametrize(("column", "expected"), [(8, []), (7, ["hazard"])])
def test_rectangles(column, expected):
    def scenario(r):
        for queue, left in ((r.a, 0), (r.b, column)):
            rect = Rect((left, 0, 0), 16)
            queue.enqueue_copy_rect(r.x, np.zeros(64, "u1"), (8, 8, 1), target_rect=rect)

    assert kinds(check(scenario)) == expected


@expects("hazard")
def test_a_host_array_between_two_transfers(r):
    array = np.zeros(256, "i4")
    r.a.enqueue_read(r.x, array), r.b.enqueue_write(zeros(r.ctx), array[:8])


@expects()
def test_temporary_arrays_are_not_one_memory(r):
    for _ in range(20):
        r.loose.enqueue_read(r.x, np.zeros(256, "i4"))


@expects("hazard")
def test_svm_reached_through_a_pointer(r):
    svm = r.ctx.svm_alloc(64, "i4")
    r.point_at(r.a, svm), r.b.enqueue_svm_fill(svm, 0)


@expects("hazard")
def test_a_buffer_over_svm(r):
    svm = r.ctx.svm_alloc(128, "i4")
    with r.a.map(svm) as array:
        array[:] = 0
    r.put(r.a, svm, first=1), r.get(r.b, r.ctx.create_buffer(svm.array[64:], copy=False))


@expects("hazard")
def test_program_scope_variables(r):
    for queue in (r.a, r.b):
        queue.enqueue_kernel(r.kernel("bump"), (1,), args=[])


def test_findings_merge_by_line():
    (hazard,) = check(lambda r: [r.put(r.loose) for _ in range(4)])
    assert hazard.count == 6


# Unwritten memory


@expects("uninitialized-read")
def test_reading_back_what_nothing_wrote(r):
    block_on(r.a.read(r.ctx.create_buffer(64, "i4")))


@pytest.mark.parametrize(("count", "expected"), [(64, []), (63, ["uninitialized-read"])])
def test_a_copy_passes_its_gaps_on(count, expected):
    def scenario(r):
        first, second = (r.ctx.create_buffer(128, "i4") for _ in range(2))
        r.put(r.a, first, first=8, count=count)
        r.a.enqueue_copy(second, first, source_offset=32)
        r.a.enqueue_read(second, np.zeros(128, "i4")), r.get(r.a, second)

    assert kinds(check(scenario)) == expected


# Maps


@pytest.mark.parametrize(
    ("flags", "use", "expected"),
    [
        (MapFlags.READ, Rig.get, []),
        (MapFlags.READ, Rig.put, ["mapped-buffer"]),
        (MapFlags.WRITE, Rig.get, ["mapped-buffer"]),
    ],
)
@pytest.mark.parametrize("late", [False, True])
def test_use_of_a_mapped_buffer(flags, use, expected, late):
    def scenario(r):
        unmapped = r.ctx.create_user_event()
        with r.a.map(r.x, flags):
            use(r, r.b, wait_for=[unmapped] if late else [])
        unmapped.complete()

    assert kinds(check(scenario)) == ([] if late else expected)


@expects("hazard")
def test_a_kernel_that_does_not_wait_for_the_unmap(r):
    mapped = r.a.map(r.x)
    block_on(mapped.event), r.a.enqueue_unmap(mapped), r.get(r.b)


@expects()
def test_maps_of_other_sub_buffers_and_of_fine_grained_svm(r):
    svm = r.ctx.svm_alloc(64, "i4", flags=MemFlags.SVM_FINE_GRAIN_BUFFER)
    with r.a.map(r.x.create_sub_buffer(256, 256)), r.a.map(svm):
        r.put(r.a), r.put(r.a, svm)


@expects("read-only-write")
def test_the_host_writes_through_a_map_for_reading(r):
    svm = r.ctx.svm_alloc(64, "i4")
    with r.a.map(svm, MapFlags.READ):
        svm.array[3] = 1


# Freeing SVM


@expects("svm-freed")
def test_free_under_a_waiting_kernel(r):
    svm, gate = r.ctx.svm_alloc(64, "i4"), r.ctx.create_user_event()
    r.point_at(r.a, svm, wait_for=[gate]), svm.free(), gate.complete()


@pytest.mark.parametrize("kernel_first", [True, False])
def test_free_in_another_queue(kernel_first):
    def scenario(r):
        svm, gate = r.ctx.svm_alloc(64, "i4"), r.ctx.create_user_event()
        r.put(r.a, svm, wait_for=[] if kernel_first else [gate])
        r.b.enqueue_svm_free([svm]), gate.complete()

    (finding,) = check(scenario)
    assert (finding.kind, finding.count) == ("svm-freed", 1)


@expects("svm-freed")
def test_a_dangling_pointer(r):
    svm = r.ctx.svm_alloc(64, "i4")
    svm.free(), r.point_at(r.a, svm, listed=False)


@pytest.mark.parametrize("when", ["before_completion", "after_completion"])
def test_frees_in_order(when):
    def scenario(r):
        first, second, third = (r.ctx.svm_alloc(64, "i4") for _ in range(3))
        block_on(r.put(r.a, first)), first.free()
        r.put(r.a, second), r.a.enqueue_svm_free([second])
        r.put(r.a, third), r.a.enqueue_svm_free([third], lambda pointers: third.free())

    assert check(scenario, semantics=aiocl.Semantics(svm_free_callback=when)) == []
