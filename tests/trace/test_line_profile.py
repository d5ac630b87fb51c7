"""Instruction counts by source line, and disassembly."""

import numpy as np
import pytest
import trio

import aiocl
from aiocl._cli import main

SOURCE = """kernel void walk(global uint *x, int steps) {
    uint i = get_global_id(0), value = x[i];
    for (int step = 0; step < steps; step++)
        value = value * value + 12345;
    if (i < 8)
        x[i] = value;
}
"""


async def test_counts_follow_trips_work_items_and_branches():
    async with aiocl.open_context(line_profile=True) as ctx:
        walk = (await ctx.build_program(SOURCE, "-cl-opt-disable")).create_kernel("walk")
        queue, x = ctx.create_queue(), ctx.create_buffer(np.ones(1 << 16, np.uint32))
        shapes = [(64, 10), (64, 30), (1 << 16, 10)]
        events = [queue.enqueue_kernel(walk, (n,), args=[x, steps]) for n, steps in shapes]
        marker = queue.enqueue_marker()
    profile, body, store = ctx.line_profile, ("<source>", 4), ("<source>", 6)
    small, longer, wider = map(profile.counts, events)
    assert small[body] >= 64 * 10
    assert (longer[body], wider[body]) == (3 * small[body], 1024 * small[body])
    assert 0 < wider[store] < 1024 * small[store]
    assert profile.counts("walk")[body] == 1028 * small[body]
    assert "in 3 launches" in str(profile)
    assert "<source>:4  value = value * value + 12345;" in str(profile)
    with pytest.raises(aiocl.Error, match="has no counts"):
        profile.counts(marker)
    with pytest.raises(aiocl.Error, match="'run'"):
        profile.counts("run")


async def test_kernels_of_one_name_are_kept_apart():
    async with aiocl.open_context(line_profile=True) as ctx:
        for number in (1, 2):
            program = await ctx.build_program(f"kernel void k(global int *x) {{ *x = {number}; }}")
            x = ctx.create_buffer(1, np.int32)
            ctx.create_queue().enqueue_kernel(program.create_kernel("k"), (1,), args=[x])
    assert str(ctx.line_profile).count("in 1 launch\n") == 2


async def test_the_command_and_the_api_give_one_disassembly(tmp_path, capsys):
    path = tmp_path / "walk.cl"
    path.write_text(SOURCE.replace("12345", "STEP"))
    async with aiocl.open_context() as ctx:
        listing = (await ctx.build_program(path, "-DSTEP=4321")).create_kernel("walk").disassemble()
    assert "walk.cl:4   value = value * value + STEP;" in listing
    assert "#4321" in listing
    assert await trio.to_thread.run_sync(main, ["disassemble", str(path), "-DSTEP=4321"]) == 0
    assert capsys.readouterr().out == f"{listing}\n"


@pytest.mark.parametrize(
    ("source", "kernels", "message"),
    [(SOURCE, ["run"], "walk"), ("int x(", [], "error:"), ("", [], "has no kernels")],
)
def test_disassemble_names_what_is_wrong(tmp_path, capsys, source, kernels, message):
    (tmp_path / "k.cl").write_text(source)
    assert main(["disassemble", str(tmp_path / "k.cl"), *kernels]) == 2
    assert message in capsys.readouterr().err
