"""A profile's limits: how they reach a device, and that each holds to the byte."""

import json
import subprocess
import sys

import numpy as np
import pytest

import aiocl
from aiocl import Device, ErrorCode, Local, Semantics
from aiocl._cli import main
from aiocl._explore.space import quirky_drivers
from aiocl._model import LIMIT_FIELDS

KIB, MIB = 1 << 10, 1 << 20


@pytest.fixture
async def strict():
    async with aiocl.open_context("interpreter", semantics="strict") as ctx:
        yield ctx


def under(semantics, **fields):
    with aiocl.open_context(Device(**fields), semantics=semantics) as ctx:
        return ctx.devices[0]


def source(parameters="", body="*out = 7;", before=""):
    return f"{before}\nkernel void k(global int *out{parameters}) {{ {body} }}"


async def launch(ctx, text, *args, size=1, group=None):
    """The number that the kernel writes."""
    kernel = (await ctx.build_program(text)).create_kernel("k")
    queue, out = ctx.create_queue(), ctx.create_buffer(np.zeros(1, np.int32))
    queue.enqueue_kernel(kernel, size, group, args=[out, *args])
    return (await queue.read(out))[0]


async def refusal(work, message):
    with pytest.raises(aiocl.Error, match=message) as caught:
        await work
    return caught.value.code


def with_local_array(size, parameters=""):
    return source(parameters, f"volatile local char own[{size}]; own[*out] = 7; *out = own[0];")


def with_tables(*sizes):
    tables = (f"constant char table{i}[{size}] = {{7}};" for i, size in enumerate(sizes))
    return source(body="*out = table0[*out];", before="".join(tables))


def with_struct(size):
    return source(", S s", "*out = s.bytes[0];", f"typedef struct {{ char bytes[{size}]; }} S;")


def with_many(kind, count):
    return source("".join(f", {kind} p{i}" for i in range(count)))


@pytest.mark.parametrize("name", [name for name in LIMIT_FIELDS if name != "max_work_item_sizes"])
def test_a_limit_only_lowers_the_devices_own(name):
    assert getattr(under(Semantics(**{name: 100}), **{name: 200}), name) == 100
    assert getattr(under(Semantics(**{name: 1 << 70}), **{name: 200}), name) == 200


def test_each_dimension_is_lowered_by_itself():
    semantics = Semantics(max_work_item_sizes=[8192, 4, 8192])
    assert under(semantics, max_work_item_sizes=(16, 16, 2)).max_work_item_sizes == (16, 4, 2)
    assert under(semantics, max_work_item_sizes=(16,)).max_work_item_sizes == (16,)


def test_a_device_within_the_limits_stays_the_same_object():
    device = under("strict")
    with aiocl.open_context(device, semantics="strict") as ctx:
        assert ctx.devices[0] is device


@pytest.mark.parametrize(
    ("allocation", "total"), [(32 * MIB, 128 * MIB), (1023 * MIB, 4092 * MIB), (1 << 30, 1 << 40)]
)
def test_global_memory_follows_the_formula_for_allocations(allocation, total):
    large = {"global_mem_size": 1 << 40, "max_mem_alloc_size": 1 << 39}
    assert under(Semantics(max_mem_alloc_size=allocation), **large).global_mem_size == total


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("local_mem_size", value) for value in (0, -1, 1.5, True, "48K", [1])),
        *(("max_work_item_sizes", value) for value in (64, [], [8, 8], [8, 8, 0], [8] * 4)),
    ],
)
def test_a_bad_limit_is_named(name, value):
    with pytest.raises(aiocl.Error, match=f"{name} must be .*whole numbers? above 0"):
        Semantics(**{name: value})


def test_exploration_leaves_the_limits_alone():
    assert not set(quirky_drivers()["nvidia"]) & set(LIMIT_FIELDS)


async def test_local_variables(strict):
    assert await launch(strict, with_local_array(32 * KIB)) == 7
    work = strict.build_program(with_local_array(32 * KIB + 1))
    message = "'k' needs 32769 bytes of local memory.*local_mem_size of 32768"
    assert await refusal(work, message) == ErrorCode.BUILD_PROGRAM_FAILURE


async def test_local_arguments_add_to_local_variables(strict):
    text = with_local_array(16 * KIB, ", local char *a, local char *b")
    assert await launch(strict, text, Local(8 * KIB), Local(8 * KIB)) == 7
    work = launch(strict, text, Local(8 * KIB), Local(8 * KIB + 1))
    message = "'b'.* 32769 bytes.*local_mem_size of 32768"
    assert await refusal(work, message) == ErrorCode.OUT_OF_RESOURCES


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize(
    ("size", "body", "argument", "fits"),
    [
        (33 * KIB, "own[0] = 7; *out = own[0];", 0, True),
        (33 * KIB, "int use = 0; if (use) { own[*out] = 1; out[1] = own[1]; } *out = 7;", 0, True),
        (17 * KIB, "own[0] = 7; *out = own[0];", 17 * KIB, True),
        (33 * KIB, "own[*out] = 7; *out = own[0];", 0, False),
        (17 * KIB, "own[*out] = 7; *out = own[0];", 17 * KIB, False),
    ],
)
async def test_the_checks_do_not_change_what_fits(size, body, argument, fits, check):
    text = source(", local char *more" if argument else "", f"local char own[{size}]; {body}")
    async with aiocl.open_context("interpreter", semantics="strict", check=check) as ctx:
        work = launch(ctx, text, *([Local(argument)] if argument else []))
        if fits:
            assert await work == 7
        else:
            await refusal(work, "local_mem_size of 32768")


@pytest.mark.parametrize("allocator", ["create_buffer", "svm_alloc"])
async def test_the_size_of_a_constant_argument(strict, allocator):
    text, allocate = source(", constant uchar *table"), getattr(strict, allocator)
    assert await launch(strict, text, allocate(64 * KIB)) == 7
    work = launch(strict, text, allocate(64 * KIB + 1))
    message = "'table'.* 65537 bytes.*max_constant_buffer_size of 65536"
    assert await refusal(work, message) == ErrorCode.OUT_OF_RESOURCES


async def test_constant_variables_add_up_even_if_unused(strict):
    assert await launch(strict, with_tables(24 * KIB, 40 * KIB)) == 7
    work = strict.build_program(with_tables(24 * KIB, 40 * KIB + 1))
    message = "65537 bytes.*max_constant_buffer_size of 65536.*'table1'"
    assert await refusal(work, message) == ErrorCode.BUILD_PROGRAM_FAILURE


async def test_constant_variables_add_up_across_units(strict):
    texts = [with_tables(40 * KIB), f"constant char other[{40 * KIB}] = {{1}};"]
    units = [await strict.compile_program(text) for text in texts]
    assert await refusal(strict.link_program(units), "81920") == ErrorCode.LINK_PROGRAM_FAILURE


async def test_only_what_the_source_declares_constant_counts():
    body = 'int own[4] = {7, 2, 3, 4}; if (*out) printf("a long format"); *out = own[*out];'
    text = source(body=body, before="const global int fixed[8] = {1};")
    semantics = Semantics(max_constant_buffer_size=1)
    async with aiocl.open_context("interpreter", semantics=semantics) as ctx:
        assert (await ctx.build_program(text, "-cl-std=CL2.0")).create_kernel("k")


async def test_the_number_of_constant_arguments(strict):
    tables = [strict.create_buffer(4)] * 9
    assert await launch(strict, with_many("constant uchar *", 8), *tables[:8]) == 7
    work = launch(strict, with_many("constant uchar *", 9), *tables)
    message = "9 constant arguments.*max_constant_args of 8"
    assert await refusal(work, message) == ErrorCode.OUT_OF_RESOURCES


async def test_the_size_of_all_arguments(strict):
    assert await launch(strict, with_struct(1016), b"\7" * 1016) == 7
    work = strict.build_program(with_struct(1017))
    message = "'k' takes 1025 bytes of arguments.*max_parameter_size of 1024"
    assert await refusal(work, message) == ErrorCode.BUILD_PROGRAM_FAILURE


async def test_the_least_size_of_arguments_limits_their_number(strict):
    assert await launch(strict, with_many("char", 127), *[1] * 127) == 7
    await refusal(strict.build_program(with_many("char", 128)), "129 arguments, past the 128")


async def test_the_default_device_takes_large_and_many_arguments():
    async with aiocl.open_context("interpreter") as ctx:
        assert await launch(ctx, with_struct(64 * KIB), b"\7" * 64 * KIB) == 7
        tables = [ctx.create_buffer(4)] * 511
        assert await launch(ctx, with_many("constant uchar *", 511), *tables) == 7


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (with_local_array(33 * KIB), "local_mem_size"),
        (with_tables(65 * KIB), "max_constant_buffer_size"),
        (with_struct(2 * KIB), "max_parameter_size"),
    ],
    ids=["local", "constant", "arguments"],
)
async def test_a_build_under_other_limits_is_no_way_round(strict, text, limit):
    async with aiocl.open_context("interpreter") as roomy:
        binary = (await roomy.build_program(text)).binary
    await refusal(strict.build_program(text), limit)
    await refusal(strict.load_program(binary).build(), limit)


@pytest.mark.parametrize("allocator", ["create_buffer", "svm_alloc"])
async def test_allocations(strict, allocator):
    getattr(strict, allocator)(32 * MIB)
    with pytest.raises(aiocl.Error, match="33554432 bytes, not 33554433") as caught:
        getattr(strict, allocator)(32 * MIB + 1)
    assert caught.value.code == ErrorCode.INVALID_BUFFER_SIZE


async def test_group_sizes():
    semantics = Semantics(max_work_group_size=48, max_work_item_sizes=(32, 32, 2))
    items = source(body="*out = get_local_size(0) * get_local_size(1) * get_local_size(2);")
    required = items.replace("void", "__attribute__((reqd_work_group_size(8, 8, 1))) void")
    async with aiocl.open_context("interpreter", semantics=semantics) as ctx:
        assert (await ctx.build_program(items)).create_kernel("k").work_group_info().max_size == 48
        assert await launch(ctx, items, size=(24, 1, 2), group=(24, 1, 2)) == 48
        assert await launch(ctx, items, size=1024) == 32
        assert await launch(ctx, items, size=(16, 12)) == 48
        for work in [
            launch(ctx, items, size=(7, 7), group=(7, 7)),
            launch(ctx, required, size=(8, 8)),
        ]:
            code = await refusal(work, "max_work_group_size of 48")
            assert code == ErrorCode.INVALID_WORK_GROUP_SIZE
        code = await refusal(launch(ctx, items, size=4, group=0), r"local_size \(0,\) has a 0")
        assert code == ErrorCode.INVALID_WORK_GROUP_SIZE
        work = launch(ctx, items, size=(1, 1, 3), group=(1, 1, 3))
        code = await refusal(work, r"max_work_item_sizes of \(32, 32, 2\)")
        assert code == ErrorCode.INVALID_WORK_ITEM_SIZE


async def test_a_limit_never_enlarges_the_group_that_aiocl_picks():
    async with aiocl.open_context("interpreter", semantics="nvidia") as ctx:
        assert await launch(ctx, source(body="*out = get_local_size(0);"), size=4096) == 256
        assert await launch(ctx, source(body="*out = get_local_size(2);"), size=(1, 1, 256)) == 64


def test_info_shows_a_profiles_limits(capsys):
    assert main(["info", "--json", "--semantics", "nvidia"]) == 0
    shown = json.loads(capsys.readouterr().out)[0]
    assert (shown["local_mem_size"], shown["max_work_item_sizes"]) == (48 * KIB, [1024, 1024, 64])


HOST = """
import pyopencl as cl

(device,) = cl.get_platforms()[0].get_devices()
print(device.max_constant_args, device.max_parameter_size)
context = cl.Context([device])
kernel = cl.Program(context, "kernel void k(local int *p) {}").build().k
for attempt in [
    lambda: kernel(cl.CommandQueue(context), (1,), None, cl.LocalMemory(40_000)).wait(),
    lambda: cl.Buffer(context, cl.mem_flags.READ_WRITE, 40_000_000),
]:
    try:
        attempt()
    except cl.Error as error:
        print(cl.status_code.to_string(error.code))
"""


@pytest.mark.parametrize(
    ("profile", "output"),
    [
        ("default", "65536 4096"),
        ("nvidia", "9 32764"),
        ("strict", "8 1024 OUT_OF_RESOURCES INVALID_BUFFER_SIZE"),
    ],
)
def test_the_c_api_reports_and_enforces_them(profile, output):
    pytest.importorskip("pyopencl")
    run = [sys.executable, "-m", "aiocl", "run", "--semantics", profile]
    printed = subprocess.check_output([*run, "--", sys.executable, "-c", HOST], text=True)
    assert printed.split() == output.split()
