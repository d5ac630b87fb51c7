# ruff: noqa: E501
"""Unspecified values on their way from one command to the next, and to the host."""

import numpy as np
import pytest
from check_support import build, found, kinds, zeros

import aiocl

SOURCE = """kernel void spoil(global int *x) { int g = get_global_id(0), v; if (g < 32) v = 1;
    x[g] = v; }
kernel void copy(global int *to, global const int *from) { to[get_global_id(0)] = from[get_global_id(0)]; }
kernel void test(global int *x) { if (x[get_global_id(0)]) x[get_global_id(0)] = 2; }
kernel void set3(global int3 *x) { x[get_global_id(0)] = 1; }
kernel void bytes(global char *to, global const char *from) { *to = *from; }
"""


class Scene:
    """`x` has 64 elements, and a kernel has left garbage in the last 32."""

    def __init__(self, ctx, **options):
        self.ctx, self.queue, self.kernel = ctx, ctx.create_queue(), build(ctx, SOURCE)
        self.x, self.y = zeros(ctx, 64, **options), zeros(ctx, 64)
        self.launch("spoil", 64, self.x)

    def launch(self, name, count, *args):
        self.queue.enqueue_kernel(self.kernel(name), (count,), args=args)

    def read(self, buffer, count=64):
        self.queue.enqueue_read(buffer, np.empty(count, np.int32))
        aiocl.block_on(self.queue.finish())

    def map(self, flags):
        with self.queue.map(self.x, flags):
            pass

    def copy_rows(self, first):
        """Copy the two columns from `first` on, of 4 rows of 16, to the start of `y`."""
        rows = aiocl.Rect((4 * first, 0, 0), 64)
        self.queue.enqueue_copy_rect(self.y, self.x, (8, 4, 1), source_rect=rows)


HARMLESS = {
    "the-host-reads-the-good-part": lambda s: s.read(s.x, 32),
    "a-kernel-reads-the-good-part": lambda s: (s.launch("copy", 32, s.y, s.x), s.read(s.y)),
    "copied-on-and-left": lambda s: (s.launch("copy", 64, s.y, s.x), s.read(s.y, 32)),
    "filled": lambda s: (s.queue.enqueue_fill(s.x, 0), s.read(s.x)),
    "overwritten-by-a-kernel": lambda s: (s.launch("copy", 64, s.x, s.y), s.read(s.x)),
    "mapped-for-writing": lambda s: (s.map(aiocl.MapFlags.WRITE), s.read(s.x)),
    "good-rows-of-a-copy": lambda s: (s.copy_rows(3), s.read(s.y, 4)),
}
RESULTS = {
    "read": lambda s: s.read(s.x),
    "one-element-too-many": lambda s: s.read(s.x, 33),
    "mapped": lambda s: s.map(aiocl.MapFlags.READ),
    "never-fetched": lambda s: None,
    "released": lambda s: (aiocl.block_on(s.queue.finish()), delattr(s, "x")),
    "copied-by-a-transfer": lambda s: (s.queue.enqueue_copy(s.y, s.x), s.read(s.y)),
    "bad-rows-of-a-copy": lambda s: (s.copy_rows(3), s.read(s.y, 5)),
    "copied-by-a-kernel": lambda s: (s.launch("copy", 64, s.y, s.x), s.read(s.y)),
    "tested-by-a-kernel": lambda s: s.launch("test", 64, s.x),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_garbage_that_nothing_relies_on(name):
    assert found(lambda ctx: HARMLESS[name](Scene(ctx))) == []


@pytest.mark.parametrize("name", RESULTS)
def test_garbage_that_matters_is_traced_to_its_origin(name):
    (finding,) = found(lambda ctx: RESULTS[name](Scene(ctx)))
    assert finding.kind == "uninitialized-read"
    assert "spoil" in finding.kernels
    assert finding.locations[-1] == ("<source>", 1)
    assert "'v', which is read before it is set" in finding.message


def test_a_buffer_that_the_host_cannot_read_is_no_result():
    assert found(lambda ctx: Scene(ctx, flags=aiocl.MemFlags.HOST_NO_ACCESS)) == []


@pytest.mark.parametrize(
    ("kernel", "count", "expected"),
    [("copy", 64, []), ("copy", 63, ["partial-result"]), ("set3", 16, []), ("set3", 15, ["partial-result"])],
)  # fmt: skip
@pytest.mark.parametrize("reads", [False, True])
def test_a_result_that_is_only_partly_written(kernel, count, expected, reads):
    def scenario(ctx):
        queue, out = ctx.create_queue(), ctx.create_buffer(64, np.int32)
        args = [out, zeros(ctx)] if kernel == "copy" else [out]
        queue.enqueue_kernel(build(ctx, SOURCE)(kernel), (count,), args=args)
        if reads:
            aiocl.block_on(queue.read(out))

    assert found(scenario) == []
    assert kinds(found(scenario, aiocl.Checks(strict=True))) == expected


@pytest.mark.parametrize("flags", [0, aiocl.MemFlags.SVM_FINE_GRAIN_BUFFER])
@pytest.mark.parametrize(("written", "expected"), [(64, []), (63, ["uninitialized-read"])])
def test_svm_is_unwritten_until_the_host_stores_to_it(flags, written, expected):
    def scenario(ctx):
        queue, svm = ctx.create_queue(), ctx.svm_alloc(64, np.int32, flags=flags)
        with queue.map(svm, aiocl.MapFlags.WRITE) as array:
            array[:written] = 0
        queue.enqueue_kernel(build(ctx, SOURCE)("copy"), (64,), args=[zeros(ctx), svm])

    assert kinds(found(scenario)) == expected


def test_a_byte_that_the_host_stores_may_be_the_one_that_svm_had():
    def scenario(ctx):
        svm = ctx.svm_alloc(64, np.int8, flags=aiocl.MemFlags.SVM_FINE_GRAIN_BUFFER)
        svm.array[::8] = svm.array[0]
        args = [ctx.create_buffer(1, np.int8), svm]
        ctx.create_queue().enqueue_kernel(build(ctx, SOURCE)("bytes"), (1,), args=args)

    assert found(scenario) == []


def test_fine_grained_svm_reaches_the_host_at_once():
    def scenario(ctx):
        svm = ctx.svm_alloc(64, np.int32, flags=aiocl.MemFlags.SVM_FINE_GRAIN_BUFFER)
        scene = Scene(ctx)
        scene.read(scene.x, 1)
        scene.launch("spoil", 64, svm)
        scene.launch("copy", 1, scene.y, svm)

    (finding,) = found(scenario)
    assert "SVM" in finding.message
