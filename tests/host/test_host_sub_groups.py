"""The size of sub-groups: on a device, in a binary's new home, and on the command line."""

import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import trio

import aiocl
from aiocl import Device, ErrorCode
from aiocl._explore import ProgramSearch
from aiocl._explore.space import Feature
from aiocl._model import SUB_GROUP_EXTENSIONS

SOURCE = """kernel void k(global int *out) {
#ifdef cl_khr_subgroups
    out[get_global_id(0)] = sub_group_reduce_add(1);
#endif
}"""
ASSUMES_16 = f"""
import aiocl, numpy, trio

async def main():
    async with aiocl.open_context() as ctx:
        kernel = (await ctx.build_program({SOURCE!r})).create_kernel("k")
        queue, out = ctx.create_queue(), ctx.create_buffer(numpy.zeros(128, "i4"))
        queue.enqueue_kernel(kernel, 128, 128, args=[out])
        size = (await queue.read(out))[0]
    print("size", size)
    return size != 16

raise SystemExit(int(trio.run(main)))
"""


async def size_seen(ctx, program):
    queue, out = ctx.create_queue(), ctx.create_buffer(np.zeros(128, np.int32))
    queue.enqueue_kernel(program.create_kernel("k"), 128, 128, args=[out])
    return (await queue.read(out))[0]


@pytest.mark.parametrize(
    ("device", "semantics", "size"),
    [
        (Device(), "default", 16),
        (Device(sub_group_size=np.int64(64)), "default", 64),
        (Device(sub_group_size=64), "nvidia", 32),
        (Device(sub_group_size=0), "nvidia", 0),
        (Device(opencl_c_features=[]), "default", 0),
        (Device(), aiocl.Semantics(sub_group_size=0), 0),
    ],
)
async def test_the_size_comes_from_the_profile_or_else_the_device(device, semantics, size):
    async with aiocl.open_context([device], semantics=semantics) as ctx:
        (seen,) = ctx.devices
        assert seen.sub_group_size == size == await size_seen(ctx, await ctx.build_program(SOURCE))
    assert {name in seen.extensions for name in SUB_GROUP_EXTENSIONS} == {size > 0}
    assert ("__opencl_c_subgroups" in seen.opencl_c_features) == (size > 0)


@pytest.mark.parametrize("make", [Device, aiocl.Semantics])
@pytest.mark.parametrize("size", [-1, 3, 256, 8.0, True, "8"])
def test_a_size_that_cannot_be_run_is_refused(make, size):
    with pytest.raises(aiocl.Error, match="sub_group_size must be a power of two up to 128"):
        make(sub_group_size=size)


async def test_a_binary_takes_the_size_of_the_device_that_loads_it():
    async with aiocl.open_context() as ctx:
        binary = (await ctx.build_program(SOURCE)).binary
    async with aiocl.open_context([Device(sub_group_size=4)]) as ctx:
        assert await size_seen(ctx, await ctx.load_program(binary).build()) == 4


async def test_what_a_kernel_says_of_its_sub_groups():
    wide, none = Device(sub_group_size=32), Device(name="plain", sub_group_size=0)
    async with aiocl.open_context([wide, none]) as ctx:
        ask = (await ctx.build_program(SOURCE)).create_kernel("k").sub_group_info
        assert ask((10, 7), wide) == aiocl.SubGroupInfo(max_size=32, per_work_group=3)
        assert ask(5, wide) == (5, 1)
        for code, words, *arguments in [
            (ErrorCode.INVALID_DEVICE, "several devices", 8),
            (ErrorCode.INVALID_OPERATION, "'plain' has no sub-groups", 8, none),
            *((ErrorCode.INVALID_VALUE, "local_size", bad, wide) for bad in (0, -1, (), [2] * 4)),
        ]:
            with pytest.raises(aiocl.Error, match=words) as caught:
                ask(*arguments)
            assert caught.value.code == code


async def test_a_sub_group_that_never_ends_can_be_cancelled():
    source = """kernel void k(volatile global int *flag) {
        while (!sub_group_any(*flag)) sub_group_barrier(CLK_GLOBAL_MEM_FENCE); }"""
    async with aiocl.open_context() as ctx:
        kernel = (await ctx.build_program(source)).create_kernel("k")
        flag = ctx.create_buffer(np.zeros(1, np.int32))
        event = ctx.create_queue().enqueue_kernel(kernel, 64, 64, args=[flag])
        while event.status != aiocl.Status.RUNNING:
            await trio.sleep(0.001)
        event.cancel()
        with pytest.raises(aiocl.CommandCancelled):
            await event


def run(*options):
    command = [sys.executable, "-m", "aiocl", "run", *options, "--", sys.executable, "-c"]
    result = subprocess.run([*command, ASSUMES_16], capture_output=True, text=True, timeout=170)
    return result.returncode, result.stdout + result.stderr


def test_the_option_overrules_a_profile():
    assert run("--sub-group-size=8", "--semantics=nvidia") == (1, "size 8\n")
    status, output = run("--sub-group-size=24")
    assert (status, "--sub-group-size must be a power of two" in output) == (2, True)


@pytest.mark.parametrize(
    ("features", "sizes"), [({Feature.SUB_GROUPS}, {None, 4, 8, 32, 64, 128}), (set(), {None})]
)
def test_a_program_is_explored_with_other_sizes_if_it_uses_sub_groups(features, sizes):
    search = ProgramSearch(0, quirks=True)
    search.learn(1, features)
    assert {attempt.plan.semantics().sub_group_size for attempt in islice(search, 30)} == sizes


def test_the_option_keeps_exploration_from_varying_the_size():
    status, output = run("--explore=3", "--sub-group-size=16")
    assert (status, "no failure in 3 runs" in output) == (0, True), output


@pytest.mark.parametrize(("size", "is_right"), [(4, False), (16, False), (32, True), (64, True)])
async def test_a_size_that_is_tried_runs_sub_groups_one_at_a_time(size, is_right):
    source = """kernel void k(global int *out) {
        local int t[128], totals[4];
        int i = get_local_id(0);
        t[i] = i;
        for (int d = 16; d; d /= 2) {
            sub_group_barrier(CLK_LOCAL_MEM_FENCE);
            if (i % 32 < d) t[i] += t[i + d];
        }
        if (i % 32 == 0) totals[i / 32] = t[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = work_group_reduce_add(i < 4 ? totals[i] : 0);
    }"""
    async with aiocl.open_context(semantics=aiocl.Semantics(sub_group_size=size)) as ctx:
        program = await ctx.build_program(source, "-cl-std=CL3.0")
        assert (await size_seen(ctx, program) == sum(range(128))) == is_right
