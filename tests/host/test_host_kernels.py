import inspect
import signal
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import trio
from host_support import ENDLESS, SCALE, Trio, on_both_loops, refused, until

import aiocl
from aiocl import MemFlags
from aiocl._host.raw import set_svm_pointer_list

EVERY_KIND = """
typedef struct { char tag; double weight; } Item;
kernel void k(global double *restrict out, constant int *table, local int *scratch, uchar small,
              float real, int3 vector, Item item) {
    scratch[0] = table ? table[0] : -1;
    out[0] = scratch[0]; out[1] = small; out[2] = real; out[3] = vector.z;
    out[4] = item.tag + item.weight;
}
"""
INDIRECT = """
typedef struct { global int *p; } View;
kernel void k(View view) { view.p[0] += 1; }
"""
FINE = MemFlags.SVM_FINE_GRAIN_BUFFER | MemFlags.SVM_ATOMICS


@pytest.fixture
async def ctx():
    async with aiocl.open_context() as context:
        yield context


async def kernel_of(ctx, source, options=""):
    program = await ctx.build_program(source, options)
    return program.create_kernel(program.kernel_names[0])


def good_arguments(ctx):
    item = np.array((1, 0.5), np.dtype([("tag", "i1"), ("weight", "f8")], align=True))
    out, table = ctx.create_buffer(5, np.float64), ctx.create_buffer([4], np.int32)
    return [out, table, aiocl.Local(4), 255, 2, [1, 2, 3], item]


async def test_every_kind_of_argument_is_captured_at_enqueue(ctx):
    kernel, queue = await kernel_of(ctx, EVERY_KIND), ctx.create_queue()
    gate, args = ctx.create_user_event(), good_arguments(ctx)
    queue.enqueue_kernel(kernel, 1, args=args, wait_for=[gate])
    args[5][2], args[6]["tag"], args[1] = 9, 7, None
    gate.complete()
    assert (await queue.read(args[0])).tolist() == [4, 255, 2, 3, 1.5]
    kernel.set_args(*args)
    clone = kernel.clone()
    kernel.set_arg(3, 0)
    queue.enqueue_kernel(clone, 1)
    assert (await queue.read(args[0])).tolist() == [-1, 255, 2, 9, 7.5]


async def test_a_wrong_argument_is_refused_by_name(ctx):
    kernel, queue = await kernel_of(ctx, EVERY_KIND), ctx.create_queue()
    good = good_arguments(ctx)
    for index, value, code in [
        (0, np.zeros(5), "INVALID_MEM_OBJECT"),
        (0, 5, "INVALID_MEM_OBJECT"),
        (2, good[0], "INVALID_ARG_VALUE"),
        (2, aiocl.Local(0), "INVALID_ARG_SIZE"),
        (2, aiocl.Local(1 << 30), "OUT_OF_RESOURCES"),
        (3, 256, "INVALID_ARG_VALUE"),
        (3, -1, "INVALID_ARG_VALUE"),
        (3, 1.5, "INVALID_ARG_VALUE"),
        (3, np.float32(1), "INVALID_ARG_VALUE"),
        (3, b"12", "INVALID_ARG_SIZE"),
        (4, "1", "INVALID_ARG_VALUE"),
        (4, 1e300, "INVALID_ARG_VALUE"),
        (4, good[0], "INVALID_ARG_VALUE"),
        (5, [1, 2], "INVALID_ARG_SIZE"),
        (5, 1, "INVALID_ARG_VALUE"),
        (6, np.zeros((), [("tag", "i1"), ("weight", "f8")]), "INVALID_ARG_SIZE"),
        (6, np.zeros((), np.dtype([("weight", "f8"), ("tag", "i1")], True)), "INVALID_ARG_VALUE"),
    ]:
        with refused(code, f"parameter '{kernel.parameters[index].name}'"):
            queue.enqueue_kernel(kernel, 1, args=[*good[:index], value, *good[index + 1 :]])
    with refused("INVALID_KERNEL_ARGS", "nothing is given for 'item'"):
        queue.enqueue_kernel(kernel, 1, args=good[:-1])
    with refused("INVALID_KERNEL_ARGS", "parameter 'out'"):
        queue.enqueue_kernel(kernel, 1)
    with refused("INVALID_ARG_INDEX"):
        kernel.set_arg(7, 0)
    await queue.enqueue_kernel(kernel, 1, args=good)


async def test_parameter_information(ctx):
    kernel = await kernel_of(ctx, EVERY_KIND)
    out, table, scratch, *_, item = kernel.parameters
    assert (out.type_name, out.qualifiers) == ("double*", aiocl.TypeQualifier.RESTRICT)
    spaces = [parameter.address_space.name for parameter in (out, table, scratch, item)]
    assert spaces == ["GLOBAL", "CONSTANT", "LOCAL", "PRIVATE"]
    assert item.dtype == np.dtype([("tag", "i1"), ("weight", "f8")], align=True)
    before = kernel.work_group_info().local_mem_size
    kernel.set_arg(2, aiocl.Local(64))
    assert kernel.work_group_info().local_mem_size == before + 64


async def test_work_sizes():
    device = aiocl.Device(max_work_group_size=64, max_work_item_sizes=(64, 64, 2))
    async with aiocl.open_context(device) as ctx:
        kernel, queue = await kernel_of(ctx, SCALE), ctx.create_queue()
        args = [ctx.create_buffer(np.ones(8, np.float32)), 2.0]
        for code, sizes, offset in [
            ("INVALID_WORK_DIMENSION", [()], None),
            ("INVALID_WORK_DIMENSION", [(1, 1, 1, 1)], None),
            ("INVALID_WORK_DIMENSION", [(8,), (1, 1)], None),
            ("INVALID_GLOBAL_WORK_SIZE", [(-1,)], None),
            ("INVALID_GLOBAL_WORK_SIZE", [(8.0,)], None),
            ("INVALID_GLOBAL_WORK_SIZE", [(2**40, 2**40)], None),
            ("INVALID_WORK_GROUP_SIZE", [(8,), (3,)], None),
            ("INVALID_WORK_GROUP_SIZE", [(8,), (0,)], None),
            ("INVALID_WORK_GROUP_SIZE", [(128,), (128,)], None),
            ("INVALID_WORK_ITEM_SIZE", [(1, 1, 4), (1, 1, 4)], None),
            ("INVALID_GLOBAL_OFFSET", [(8,)], (2**64 - 4,)),
        ]:
            with refused(code):
                queue.enqueue_kernel(kernel, *sizes, args=args, offset=offset)
        queue.enqueue_kernel(kernel, (0,), args=args)
        queue.enqueue_kernel(kernel, np.array([2]), args=args, offset=[1])
        queue.enqueue_kernel(await kernel_of(ctx, SCALE, "-cl-std=CL2.0"), 5, 3, args=args)
        assert (await queue.read(args[0])).tolist() == [2, 4, 4, 2, 2, 1, 1, 1]


async def test_a_required_work_group_size(ctx):
    source = """__attribute__((reqd_work_group_size(4, 1, 1)))
    kernel void k(global int *x) { x[0] = get_local_size(0); }"""
    kernel, queue = await kernel_of(ctx, source), ctx.create_queue()
    out = ctx.create_buffer(1, np.int32)
    with refused("INVALID_WORK_GROUP_SIZE", r"requires local_size \(4, 1, 1\)"):
        queue.enqueue_kernel(kernel, 8, 2, args=[out])
    queue.enqueue_kernel(kernel, 8, args=[out])
    assert ((await queue.read(out))[0], kernel.required_work_group_size) == (4, (4, 1, 1))


@on_both_loops
async def test_a_fault_says_where_and_the_context_goes_on(loop):
    async with aiocl.open_context() as ctx:
        kernel, queue = await kernel_of(ctx, "\n" + SCALE), ctx.create_queue()
        whole = ctx.create_buffer(np.ones(64, np.float32))
        line = inspect.currentframe().f_lineno + 1
        event = queue.enqueue_kernel(kernel, 9, args=[whole.create_sub_buffer(0, 32), 2.0])
        with pytest.raises(aiocl.KernelFault) as caught:
            await event
        fault = caught.value
        assert (fault.kernel, fault.line, fault.global_id) == ("scale", 2, (8, 0, 0))
        first, second, third, fourth = str(fault).splitlines()
        assert first.startswith("kernel 'scale' read 4 bytes past the end of 'x' (32 bytes)")
        assert second == f"  <source>:2   {SCALE}"
        assert third == f"  work-item (8, 0, 0), enqueued at test_host_kernels.py:{line}"
        assert fourth == "  the index is 8, and 'x' has 8 elements"
        assert set((await queue.read(whole))[8:]) == {1}
        for memory in (None, ctx.create_buffer(4, flags=MemFlags.READ_ONLY)):
            with pytest.raises(aiocl.KernelFault):
                await queue.enqueue_kernel(kernel, 1, args=[memory, 2.0])


async def test_printf(ctx, capfd):
    kernel = await kernel_of(ctx, 'kernel void k(int n) { printf("n is %d\\n", n); }')
    await ctx.create_queue().enqueue_kernel(kernel, 1, args=[3])
    assert capfd.readouterr().out == "n is 3\n"


@on_both_loops
async def test_an_endless_kernel_is_stopped_by_cancel_and_by_cancelling_its_context(loop):
    flags = np.zeros(2, np.int32)

    async def block():
        async with aiocl.open_context() as ctx:
            kernel, queue = await kernel_of(ctx, ENDLESS), ctx.create_queue()
            first = queue.enqueue_kernel(kernel, 1, args=[ctx.create_buffer(2, np.int32)])
            await loop.sleep(0.01)
            assert first.status is aiocl.Status.RUNNING
            first.cancel()
            with pytest.raises(aiocl.CommandCancelled):
                await first
            events.append(
                queue.enqueue_kernel(kernel, 1, args=[ctx.create_buffer(flags, copy=False)])
            )

    events = []
    await loop.cancel_when(lambda: flags[1], block)
    assert events[0].status < 0


@pytest.mark.parametrize("runner", ["trio.run(main)", "asyncio.run(main())", "blocking()"])
def test_ctrl_c_stops_a_kernel_and_says_what_was_waiting(runner):
    script = f"""
import aiocl, asyncio, trio
async def use(ctx):
    kernel = (await ctx.build_program({ENDLESS!r})).create_kernel("endless")
    queue = ctx.create_queue()
    queue.enqueue_kernel(kernel, 1, args=[ctx.create_buffer(8)])
    print(flush=True)
    await queue.finish()
async def main():
    async with aiocl.open_context() as ctx:
        await use(ctx)
def blocking():
    with aiocl.open_context() as ctx:
        aiocl.block_on(use(ctx))
{runner}
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            errors = child.communicate(timeout=30)[1]
        finally:
            child.kill()
    assert child.returncode == -signal.SIGINT
    assert "finish waits on `endless` (<string>:6), still running" in errors
    assert "ExceptionGroup" not in errors


async def test_the_host_talks_to_a_running_kernel_through_fine_grained_svm(ctx):
    flags = ctx.svm_alloc(2, np.int32, flags=FINE)
    event = ctx.create_queue().enqueue_kernel(await kernel_of(ctx, ENDLESS), 1, args=[flags])
    with trio.fail_after(30):
        await until(Trio, lambda: flags.array[1])
        flags.array[0] = 1
        await event


async def test_a_kernel_reaches_only_its_arguments_and_its_set_of_svm_pointers(ctx):
    kernel, queue = await kernel_of(ctx, INDIRECT, "-cl-std=CL2.0"), ctx.create_queue()
    data, other = ctx.svm_alloc(4, np.int32), ctx.svm_alloc(4, np.int32)
    args = [np.array((data.address,), kernel.parameters[0].dtype)]

    async def faults(kernel, why):
        with pytest.raises(aiocl.KernelFault, match=why):
            await queue.enqueue_kernel(kernel, 1, args=args)

    await faults(kernel, "neither an argument nor in the kernel's set")
    kernel.set_svm_pointers([data.address + 9])
    clone, gate = kernel.clone(), ctx.create_user_event()
    captured = queue.enqueue_kernel(kernel, 1, args=args, wait_for=[gate])
    kernel.set_svm_pointers([other])
    gate.complete()
    await captured
    await faults(kernel, "neither")
    with refused("INVALID_VALUE"):
        clone.set_svm_pointers([other, 12345])
    await queue.enqueue_kernel(clone, 1, args=args)
    kernel.set_svm_pointers([data])
    kernel.set_svm_pointers([])
    await faults(kernel, "neither")
    assert data.array[0] == 2
    data.free()
    await faults(clone, "already freed at test_host_kernels.py")
    with pytest.raises(aiocl.KernelFault, match="already freed"):
        await queue.enqueue_kernel(await kernel_of(ctx, SCALE), 1, args=[data.view("f4"), 1.0])


async def test_the_c_form_of_the_set_of_svm_pointers(ctx):
    kernel, queue = await kernel_of(ctx, INDIRECT, "-cl-std=CL3.0"), ctx.create_queue()
    data = ctx.svm_alloc(1, np.int32)
    pointers = np.array([data.address], np.uint64)
    kernel.set_arg(0, pointers.tobytes())
    set_svm_pointer_list(kernel, 8, pointers.ctypes.data)
    for size, address in [(0, pointers.ctypes.data), (8, 0), (7, pointers.ctypes.data)]:
        with refused("INVALID_VALUE"):
            set_svm_pointer_list(kernel, size, address)
    await queue.enqueue_kernel(kernel, 1)
    set_svm_pointer_list(kernel, 0, 0)
    with pytest.raises(aiocl.KernelFault):
        await queue.enqueue_kernel(kernel, 1)


async def test_pointers_in_struct_arguments_need_opencl_c_2(ctx):
    with pytest.raises(aiocl.BuildError, match="pointer"):
        await ctx.build_program(INDIRECT)
    kernel = await kernel_of(
        ctx, "kernel void k(global int *global *p) { **p = 5; }", "-cl-std=CL2.0"
    )
    table, cell = ctx.svm_alloc(1, np.uint64), ctx.svm_alloc(1, np.int32)
    table.array[0] = cell.address
    kernel.set_svm_pointers([cell])
    await ctx.create_queue().enqueue_kernel(kernel, 1, args=[table])
    assert cell.array[0] == 5


@pytest.mark.parametrize("size", [(4096,), (64, 64), (7, 9, 10)])
async def test_a_local_size_that_is_left_out_fits_a_small_device(size):
    device = aiocl.Device(max_work_group_size=16, max_work_item_sizes=(8, 4, 2))
    source = (
        "kernel void k(global int *x) { for (int d = 0; d < 3; d++) x[d] = get_local_size(d); }"
    )
    async with aiocl.open_context(device) as ctx:
        queue, out = ctx.create_queue(), ctx.create_buffer(3, np.int32)
        queue.enqueue_kernel(await kernel_of(ctx, source), size, args=[out])
        group = await queue.read(out)
    assert 1 < group.prod() <= 16
    assert (group <= (8, 4, 2)).all()
    assert not (np.array(size) % group[: len(size)]).any()


async def test_a_struct_with_the_right_names_must_have_the_right_types(ctx):
    source = "typedef struct { int n; struct { float x; } at; } S; kernel void k(S s) {}"
    kernel = await kernel_of(ctx, source)

    def struct(n, x, name="n"):
        return np.zeros((), [(name, n), ("at", [("x", x)])])[()]

    kernel.set_args(struct("u4", "f4"))
    kernel.set_args(struct("f4", "i4", name="other"))
    with refused("INVALID_ARG_VALUE", "'s'.* int32 in its field 'n', not float32"):
        kernel.set_args(struct("f4", "f4"))
    with refused("INVALID_ARG_VALUE", "float32 in its field 'x', not int32"):
        kernel.set_args(struct("i4", "i4"))
    with refused("INVALID_ARG_VALUE", "byte order"):
        kernel.set_args(struct(">i4", "f4"))
    with refused("INVALID_KERNEL_ARGS", "is a list"):
        ctx.create_queue().enqueue_kernel(kernel, 1, args={"s": struct("i4", "f4")})


async def test_a_fault_names_the_svm_allocation_that_a_pointer_ran_off(ctx):
    kernel = await kernel_of(ctx, INDIRECT.replace("[0]", "[4]"), "-cl-std=CL2.0")
    data = ctx.svm_alloc(4, np.int32, label="four")
    kernel.set_svm_pointers([data])
    view = np.array((data.address,), kernel.parameters[0].dtype)
    with pytest.raises(aiocl.KernelFault, match="just past the end of the SVM allocation `four`"):
        await ctx.create_queue().enqueue_kernel(kernel, 1, args=[view])


async def test_a_subclass_of_bytes_is_an_argument_like_bytes(ctx):
    kernel = await kernel_of(ctx, "kernel void k(global int *out, int a) { *out = a; }")
    queue, out = ctx.create_queue(), ctx.create_buffer(1, np.int32)
    queue.enqueue_kernel(kernel, 1, args=[out, np.bytes_(b"abcd")])
    assert (await queue.read(out)).tobytes() == b"abcd"


async def test_a_mock_restores_the_attributes_of_a_queue_and_a_kernel(ctx):
    queue, kernel = ctx.create_queue(label="mine"), await kernel_of(ctx, "kernel void k() {}")
    with mock.patch.object(queue, "label"), mock.patch.object(kernel, "name"):
        pass
    assert (queue.label, kernel.name) == ("mine", "k")
