"""Memory outside a map: buffers, coarse-grained SVM, and the arrays of `copy=False`."""

import os
import tempfile
import warnings

import numpy as np
import pytest
from check_support import build, found, kinds, marked

import aiocl
from aiocl import MapFlags, MemFlags, block_on
from aiocl._devices import bytes_at
from aiocl._host import mapped_address

COUNT = 4096
SOURCE = """
kernel void bump(global int *x) { x[get_global_id(0)] += 1; }
kernel void set(global int *x) { x[get_global_id(0)] = 3; }
kernel void both(global int *scratch, global int *out) { *out = ++*scratch; }
kernel void follow(global int *global *table) { atomic_inc(table[0]); }
"""


class Rig:
    def __init__(self, ctx):
        self.ctx, self.queue = ctx, ctx.create_queue()
        self.kernel = build(ctx, SOURCE, "-cl-std=CL2.0")
        self.array = np.ones(COUNT, np.int32)

    def run(self, name, *args, count=COUNT):
        return self.queue.enqueue_kernel(self.kernel(name), count, args=args)

    def svm(self, **options):
        svm = self.ctx.svm_alloc(COUNT, np.int32, **options)
        self.queue.enqueue_svm_fill(svm, 1)
        return svm

    def lend(self, **options):
        return self.ctx.create_buffer(self.array, copy=False, **options)

    def read(self, buffer):
        return block_on(self.queue.read(buffer))


def check(scenario, **settings):
    return found(lambda ctx: scenario(Rig(ctx)), aiocl.Checks(**settings))


def silent(scenario):
    def test():
        assert check(scenario) == []

    return test


def finds(kind, words, *lines):
    def make(scenario):
        def test():
            (finding,) = check(scenario)
            assert (finding.kind, marked(finding)) == (kind, list(lines))
            assert words in finding.message

        return test

    return make


# Coarse-grained SVM


@finds("unmapped-access", "byte 20 of the SVM allocation", "use")
def test_svm_is_read_without_a_map(r):
    block_on(r.run("bump", svm := r.svm()))
    assert svm.array[5] != 2  # use


@finds("unmapped-access", "which is not mapped", "use")
def test_svm_is_written_without_a_map(r):
    svm = r.ctx.svm_alloc(COUNT, np.int32)
    svm.array[:] = 0  # use
    r.run("bump", svm)


@finds("unmapped-access", "not mapped", "use")
def test_svm_is_used_outside_the_mapped_pages(r):
    svm = r.svm()
    with r.queue.map(svm, size=4096), r.queue.map(svm, offset=8192, size=4) as other:
        other[0] = svm.array[1023]
        svm.array[1024] = 0  # use


def test_each_line_that_trips_is_found():
    def scenario(r):
        svm = r.svm()
        svm.array[0] = 1  # first
        block_on(r.run("bump", svm))
        svm.array[0] = 2  # second

    assert [marked(finding) for finding in check(scenario)] == [["first"], ["second"]]


@finds("svm-freed", "after it was freed", "use", "free")
def test_svm_is_used_after_its_free(r):
    array = (svm := r.ctx.svm_alloc(4)).array
    svm.free()  # free
    array[0] = 1  # use


@silent
def test_fine_grained_svm_needs_no_map(r):
    svm = r.svm(flags=MemFlags.SVM_FINE_GRAIN_BUFFER)
    r.queue.enqueue_read(r.ctx.create_buffer(r.array * 4), svm.array)
    block_on(r.run("bump", svm))
    assert (svm.array == 5).all()


@silent
def test_kernels_follow_the_hosts_pointers_into_svm(r):
    svm, table = r.svm(), r.ctx.svm_alloc(1, np.uint64)
    with r.queue.map(table) as pointers:
        pointers[0] = svm.address + 8
    (kernel := r.kernel("follow")).set_svm_pointers([svm])
    r.queue.enqueue_kernel(kernel, 10, args=[table.address])
    with r.queue.map(svm, MapFlags.READ) as view:
        assert view[:4].tolist() == [1, 1, 11, 1]


@silent
def test_a_buffer_over_svm_shares_its_bytes(r):
    svm = r.svm()
    part = r.ctx.create_buffer(svm.array[32:], copy=False).create_sub_buffer(128, 16)
    r.run("bump", part, count=4)
    with r.queue.map(part) as view:
        assert view.ctypes.data == svm.address + 256
        view[0] += 5
    r.queue.enqueue_write(part, svm.array[:1], 12)
    block_on(r.queue.enqueue_svm_copy(r.array, svm))
    assert r.array[63:69].tolist() == [1, 7, 2, 2, 1, 1]


# Mapped buffers


@finds("unmapped-access", "not mapped any more", "use", "unmap")
def test_a_pointer_is_used_after_its_unmap(r):
    block_on((mapped := r.queue.map(x := r.ctx.create_buffer(r.array))).event)
    view = mapped.array
    r.queue.enqueue_unmap(mapped)  # unmap
    view[0] = 5  # use
    assert r.read(x)[0] == 1


@finds("unmapped-access", "not mapped any more", "use")
def test_an_unmapped_pointer_is_given_to_a_transfer(r):
    with r.queue.map(r.ctx.create_buffer(r.array)) as staging:
        pass
    r.queue.enqueue_write(r.ctx.create_buffer(r.array), staging)  # use


@finds("unmapped-access", "before it has learnt of the end of `map_buffer`", "use", "map")
def test_a_pointer_is_used_before_its_map_is_waited_for(r):
    mapped = r.queue.map(r.ctx.create_buffer([1]))  # map
    assert bytes_at(mapped_address(mapped), 1, None)[0] != 1  # use


@finds("pending-transfer", "byte 0 of the target", "use", "read")
def test_mapped_memory_as_a_small_target_is_closed_too(r):
    with r.queue.map(r.ctx.create_buffer(4, np.int32)) as pinned:
        r.queue.enqueue_read(r.ctx.create_buffer(r.array), pinned)  # read
        assert pinned[0] != 1  # use


@silent
def test_system_calls_work_on_mapped_memory(r):
    reader, writer = os.pipe()
    with r.queue.map(r.svm()) as svm, r.queue.map(r.ctx.create_buffer(8, np.int32)) as view:
        assert os.write(writer, svm[-8:]) == os.readv(reader, [view]) == 32
        assert view.tolist() == [1] * 8
    os.close(reader), os.close(writer)


@silent
def test_overlapping_maps_see_each_other(r):
    x = r.ctx.create_buffer(r.array)
    with r.queue.map(x, size=8) as view:
        view[0] = 5
        with r.queue.map(x, MapFlags.READ) as whole:
            assert whole[:3].tolist() == [5, 1, 1]
        view[1] = 6
    assert r.read(x)[:3].tolist() == [5, 6, 1]


@silent
def test_the_host_may_use_a_map_while_it_holds_the_unmap_back(r):
    x, gate = r.ctx.create_buffer(r.array), r.ctx.create_user_event()
    block_on((mapped := r.queue.map(x)).event)
    view = mapped.array
    r.queue.enqueue_unmap(mapped, wait_for=[gate])
    view[0] = 5
    gate.complete()
    assert r.read(x)[0] == 5


@silent
def test_an_invalidated_region_has_no_data(r):
    with r.queue.map(r.ctx.create_buffer(r.array), MapFlags.WRITE_INVALIDATE_REGION) as view:
        assert not (view == 1).any()


@silent
def test_thousands_of_maps_with_gaps(r):
    svm = r.ctx.svm_alloc(3000 * 8192)
    maps = [r.queue.map(svm, MapFlags.WRITE, 8192 * n, 1) for n in range(3000)]
    block_on(r.queue.finish())
    for mapped in maps:
        mapped.array[0] = 9
        r.queue.enqueue_unmap(mapped)
    block_on(r.queue.enqueue_svm_copy(first := np.zeros(1, np.uint8), svm.address + 8192, 1))
    assert first[0] == 9


def test_a_view_outlives_its_context():
    views = []

    def scenario(r):
        with r.queue.map(r.ctx.create_buffer(r.array)) as view:
            views.append(view)

    assert check(scenario) == []
    assert views[0][0] == 1


@pytest.mark.parametrize("rule", ["mapped-buffer:bump", "unmapped-access,mapped-buffer"])
def test_memory_stays_shared_if_its_misuse_is_suppressed(rule):
    def scenario(r):
        with r.queue.map(x := r.ctx.create_buffer(r.array)) as view:
            block_on(r.run("bump", x))
            assert view[0] == 2

    assert check(scenario, suppress=rule.split(",")) == []


# Lent arrays


@finds("unmapped-access", "first difference is in byte 12")
def test_a_lent_array_is_changed(r):
    x = r.lend()
    r.array[3] = 9
    r.run("bump", x)
    assert r.read(x)[3] == 2


@finds("unmapped-access", "changed the array")
def test_a_lent_array_is_changed_before_the_wait(r):
    event = r.queue.enqueue_copy(r.ctx.create_buffer(COUNT, np.int32), x := r.lend(), 4)
    r.array[0] = 9
    block_on(event)
    x.release()


@finds("unmapped-access", "changed the array")
def test_a_lent_array_is_filled_from_another_buffer(r):
    x = r.lend()
    block_on(r.queue.enqueue_read(r.ctx.create_buffer(r.array * 2), r.array))
    r.read(x)


@pytest.mark.parametrize("by_system_call", [False, True])
@pytest.mark.parametrize(
    "write",
    [
        lambda r, x: [r.run("bump", x), block_on(r.run("bump", x))],
        lambda r, x: [block_on(r.run("bump", x)), block_on(r.run("bump", x))],
        lambda r, x: [r.run("bump", x), r.read(x)],
        lambda r, x: block_on(r.queue.enqueue_fill(x, 2)),
        lambda r, x: block_on(r.queue.enqueue_write(x, r.array + 1)),
    ],
)
def test_a_lent_array_is_read_stale(write, by_system_call, tmp_path):
    def scenario(r):
        write(r, x := r.lend())
        if by_system_call:
            assert (tmp_path / "out").write_bytes(r.array) == 4 * COUNT
        else:
            assert r.array[COUNT // 3] < 2
        r.read(x)

    (finding,) = check(scenario)
    assert finding.kind == "unmapped-access"
    assert "the host read the array behind the buffer" in finding.message


@silent
def test_a_lent_file_keeps_its_content(r):
    with tempfile.TemporaryFile() as file:
        r.array = np.memmap(file, np.int32, "w+", shape=COUNT)
        r.array[:] = 1
        block_on(r.run("bump", x := r.lend()))
        block_on(r.run("bump", x))
        assert (r.read(x) == 3).all()


@silent
def test_a_stale_array_that_is_refilled_before_a_fork_was_not_read(r):
    block_on(r.run("bump", x := r.lend()))
    r.array[: COUNT // 2] = 0
    keeps_child, lets_go = os.pipe()
    with warnings.catch_warnings(action="ignore"):
        if not (child := os.fork()):
            os._exit(len(os.read(keeps_child, 1)))
    block_on(r.queue.enqueue_write(x, r.array[: COUNT // 2]))
    os.write(lets_go, b"x")
    os.waitpid(child, 0), os.close(keeps_child), os.close(lets_go)


@pytest.mark.parametrize("is_svm", [False, True])
@pytest.mark.parametrize("where", ["past its end", "after its unmap"])
def test_a_write_beside_a_map(where, is_svm):
    def scenario(r):
        x = r.svm() if is_svm else r.ctx.create_buffer(r.array)
        maps = [r.queue.map(x, size=64, offset=offset) for offset in (0, 64)]
        block_on(r.queue.finish())
        memory = bytes_at(mapped_address(maps[0]), 256, None).view(np.int32)
        r.queue.enqueue_unmap(maps[0])
        assert memory[[0, 16, 32]].tolist() == [-678491, 1, -678491]
        memory[32 if where == "past its end" else 0] = 5
        r.queue.enqueue_unmap(maps[1])

    (finding,) = check(scenario)
    assert finding.kind == "unmapped-access"
    assert "that were not mapped" in finding.message


def test_unused_results_count_if_the_program_fails_or_the_checks_are_strict():
    def scenario(r, expected=1):
        block_on(r.run("bump", r.lend(), count=1))
        assert r.array[0] == expected

    assert check(scenario) == []
    assert kinds(check(scenario, strict=True)) == ["unmapped-access"]
    with pytest.raises(AssertionError) as caught:
        check(lambda r: scenario(r, 2))
    assert "nothing ever mapped or read them" in caught.value.__notes__[0]


@silent
def test_a_stale_array_may_be_refilled(r):
    block_on(r.run("bump", x := r.lend()))
    r.array[:] = 5
    r.queue.enqueue_write(x, r.array)
    block_on(r.run("bump", x))
    with open("/dev/zero", "rb", buffering=0) as file:
        assert file.readinto(r.array) == 4 * COUNT
    r.queue.enqueue_write(x, r.array)
    r.run("bump", x)
    assert (r.read(x) == 1).all()


@silent
def test_a_map_or_a_transfer_brings_the_array_up_to_date(r):
    r.run("bump", x := r.lend())
    with r.queue.map(x) as view:
        assert view.ctypes.data == r.array.ctypes.data
        view += 1
    r.run("bump", x)
    block_on(r.queue.enqueue_read(x, r.array))
    r.array += 1
    r.queue.enqueue_write(x, r.array)
    r.run("bump", x)
    r.queue.enqueue_unmap(r.queue.map(x, MapFlags.READ))
    block_on(r.queue.finish())
    assert (r.array == 6).all()


@silent
def test_changes_that_no_command_reads_are_harmless(r):
    x = r.lend()
    r.array[:] = 0
    r.run("set", x)
    assert r.read(x)[0] == 3
    r.array[8:] = 5
    block_on(r.queue.read(x, 0, 32))


@silent
def test_a_lent_array_may_be_scratch(r):
    r.run("both", r.lend(), out := r.ctx.create_buffer(1, np.int32), count=1)
    assert r.read(out)[0] == 2


@silent
def test_read_only_memory_can_be_lent_and_mapped(r):
    x = r.ctx.create_buffer(b"abcd", copy=False, flags=MemFlags.READ_ONLY)
    with r.queue.map(x, MapFlags.READ) as view:
        assert view.tobytes() == b"abcd"


@finds("overlapping-buffers", "wrote the same host memory")
def test_two_buffers_over_one_array(r):
    one, other = r.lend(), r.ctx.create_buffer(r.array[100:], copy=False)
    r.run("bump", one)
    assert r.read(other)[0] == 1


@silent
def test_two_buffers_may_share_what_neither_writes(r):
    one, other = r.lend(), r.ctx.create_buffer(r.array[100:], copy=False)
    r.run("bump", one, count=100)
    assert (r.read(one).sum(), r.read(other).sum()) == (COUNT + 100, COUNT - 100)


def test_a_suppressed_array_is_used_in_place():
    def scenario(r):
        block_on(r.run("bump", r.lend()))
        assert r.array[0] == 2

    assert kinds(check(scenario, suppress="unmapped-access@test_host_views.py")) == []


@silent
def test_two_contexts_may_each_fill_their_half_of_an_array(r):
    r.array = np.ones(4 * COUNT, np.int32)
    block_on(r.run("set", x := r.lend(), count=2 * COUNT))

    def inner(other):
        other.array = r.array
        block_on(other.queue.enqueue_fill(y := other.lend(), 4, offset=8 * COUNT))
        block_on(other.queue.enqueue_read(y, r.array[2 * COUNT :], 8 * COUNT))

    assert check(inner) == []
    block_on(r.queue.enqueue_read(x, r.array[: 2 * COUNT]))
    assert r.array.sum() == 14 * COUNT


@silent
def test_an_array_is_the_hosts_again_once_its_buffer_is_released(r):
    gate = r.ctx.create_user_event()
    filled = r.queue.enqueue_fill(x := r.lend(), 2, wait_for=[gate])
    x.release()
    gate.complete()
    block_on(filled)
    assert r.array.copy().size == COUNT
