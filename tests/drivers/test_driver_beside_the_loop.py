"""Whatever a driver does, the event loop goes on."""

import gc
import os
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
from host_support import Trio, on_both_loops, resources, until
from loop_audit import audited

import aiocl
from aiocl._devices.driver import discovery, releases
from aiocl._devices.driver.api import loader

ADD = "kernel void add(global int *x, int n) { x[0] += n; }"

audit = pytest.fixture(audited, autouse=True)


@pytest.fixture(params=["as it is", "as NVIDIA's"])
def device(request, real_device, monkeypatch):
    if request.param != "as it is":
        monkeypatch.setattr(real_device.driver, "is_nvidia", True)
    return real_device


@on_both_loops
@pytest.mark.parametrize("way", ["find_devices", "name", "environment"])
async def test_drivers_are_loaded_on_a_thread(loop, way, real_device, audit, monkeypatch):
    monkeypatch.setattr(discovery, "_listed", None)
    monkeypatch.setenv("AIOCL_DEVICE", real_device.name if way == "environment" else "")

    async def find():
        if way == "find_devices":
            return await aiocl.find_devices()
        async with aiocl.open_context(real_device.name if way == "name" else None) as ctx:
            return ctx.devices

    with audit.driver_stuck():
        await loop.cancel_when(lambda: "clGetPlatformIDs" in audit.entered, find)
    assert real_device.name in [device.name for device in await find()]


@on_both_loops
async def test_a_context_that_was_given_up_on_is_closed(loop, real_device, audit):
    async def enter():
        async with aiocl.open_context(real_device):
            pass

    await enter()
    descriptors = resources()[2]
    with audit.driver_stuck():
        await loop.cancel_when(lambda: "clCreateContext" in audit.entered, enter)
    await until(loop, lambda: "clReleaseContext" in audit.entered and resources()[2] <= descriptors)


@on_both_loops
async def test_every_plain_call_returns_while_the_driver_is_stuck(loop, device, audit):
    async with aiocl.open_context(device) as ctx:
        program, used = await ctx.build_program(ADD), ctx.create_queue()
        borrowing = ctx.create_buffer(np.zeros(64, np.int32), copy=False)
        for _ in range(3):
            await used.enqueue_kernel(program.create_kernel("add"), 1, args=[borrowing, 1])
        with audit.driver_stuck():
            building = ctx.load_program(program.binary).start_build()
            await until(loop, lambda: audit.entered)
            del borrowing
            gc.collect()
            queue, add, data = ctx.create_queue(), program.create_kernel("add"), np.ones(64, "i4")
            whole = ctx.create_buffer(data)
            data[:] = 0  # the copy was made in the call
            first = queue.enqueue_kernel(add, 1, args=[whole.create_sub_buffer(0, 4), 10])
            last = used.enqueue_kernel(add, 1, args=[whole, 100], wait_for=[first])
            assert (last.status > 0, add.work_group_info().max_size > 0) == (True, True)
            await loop.cancel_when(lambda: True, last.wait)
        await building.wait()
        assert (await used.read(whole))[:2].tolist() == [111, 1]


async def test_borrowed_memory_outlives_the_drivers_buffer(device, audit):
    async with aiocl.open_context(device) as ctx:
        array, destroyed = np.zeros(64, np.int32), []
        buffer, alive = ctx.create_buffer(array, copy=False), weakref.ref(array)
        buffer.add_destructor_callback(lambda: destroyed.append(True))
        await ctx.create_queue().enqueue_fill(buffer, 1)
        await until(Trio, lambda: not releases.slow_calls.count and not releases.owed_callbacks)
        with audit.driver_stuck():
            del array, buffer
            await Trio.sleep(0.05)
            assert (alive() is not None, destroyed) == (True, [])
        await until(Trio, lambda: destroyed and alive() is None)


async def test_a_buffer_that_the_driver_refuses_fails_its_first_command(ctx, monkeypatch):
    def refuse(*arguments):
        arguments[-1]._obj.value = aiocl.ErrorCode.MEM_OBJECT_ALLOCATION_FAILURE

    queue, buffer = ctx.create_queue(), ctx.create_buffer([5], label="five")
    with monkeypatch.context() as patch:
        patch.setattr(loader(), "clCreateBuffer", refuse)
        with pytest.raises(aiocl.CommandError, match="allocate the buffer `five`") as caught:
            await queue.read(buffer)
    assert caught.value.code is aiocl.ErrorCode.MEM_OBJECT_ALLOCATION_FAILURE
    assert await queue.read(buffer) == 5


@pytest.mark.parametrize("piles_up", [False, True])
async def test_nvidia_gets_no_release_while_it_has_a_command(real_device, piles_up, monkeypatch):
    """That would lock `svm_alloc` and every launch out of the driver until the command ends."""
    monkeypatch.setattr(real_device.driver, "is_nvidia", True)
    monkeypatch.setattr(releases, "MOST_POSTPONED_BYTES", 0 if piles_up else 1 << 40)
    go, calls, cl = threading.Event(), [], loader()
    release, fill = cl.clReleaseMemObject, cl.clEnqueueFillBuffer
    monkeypatch.setattr(cl, "clReleaseMemObject", lambda m: calls.append("release") or release(m))
    async with aiocl.open_context(real_device) as ctx:
        queue, other = ctx.create_queue(), ctx.create_queue()
        dropped, kept, spare = (ctx.create_buffer([0]) for _ in range(3))
        await queue.read(dropped)
        monkeypatch.setattr(
            cl, "clEnqueueFillBuffer", lambda *a: calls.append("fill") or (go.wait(60) and fill(*a))
        )
        queue.enqueue_fill(kept, 1)
        await until(Trio, lambda: calls)
        del dropped
        if piles_up:
            await until(Trio, releases.releaser._admitting.locked)
        later = other.enqueue_read(spare, np.zeros(1, int))
        await (Trio.sleep(0.05) if piles_up else later)
        assert (calls, later.status > 0) == (["fill"], piles_up)
        go.set()
        await until(Trio, lambda: "release" in calls)


@on_both_loops
async def test_on_nvidia_an_awaited_launch_needs_no_other_thread(
    loop, real_device, audit, monkeypatch
):
    monkeypatch.setattr(real_device.driver, "is_nvidia", True)
    monkeypatch.setattr("aiocl._devices.driver.polled_queue.POLL_NS", 60 * 10**9)
    monkeypatch.setattr("aiocl._devices.driver.commands.QUICK_NS", 60 * 10**9)
    monkeypatch.setattr(releases.releaser, "_release", lambda *_: False)
    async with aiocl.open_context(real_device) as ctx:
        add = (await ctx.build_program(ADD)).create_kernel("add")
        queue, x = ctx.create_queue(), ctx.create_buffer([0], np.int32)
        await queue.enqueue_kernel(add, 1, args=[x, 1])
        await until(
            loop, lambda: not (queue._state.handle._with_feeder or releases.slow_calls.count)
        )
        await loop.sleep(0.05)  # for the threads to let go of that launch
        with audit.driver_stuck():
            queue.enqueue_kernel(add, 1, args=[x, 10])
            await (chained := queue.enqueue_kernel(add, 1, args=[x, 100]))
            await (alone := queue.enqueue_kernel(add, 1, args=[x, 1000]))
        times = [*chained.profile, *alone.profile]
        assert (times, await queue.read(x)) == (sorted(times), 1111)


def test_the_request_server_runs_on_a_real_device(real_device):
    example = Path(__file__).parents[2] / "examples" / "request_server.py"
    environment = dict(os.environ, AIOCL_DEVICE=real_device.name)
    output = subprocess.check_output([sys.executable, example], env=environment, text=True)
    assert f"serving from {real_device.name}\n" in output
    assert "a good filter: 200\n[10, 20, 30, 30]" in output
