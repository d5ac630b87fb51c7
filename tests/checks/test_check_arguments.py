"""Kernels' arguments that are released or replaced before the launch."""

import asyncio
import threading

import pytest
import trio
from check_support import build, found, kinds, marked, zeros

import aiocl

SOURCE = "kernel void k(global int *x, int by) { *x += by; }"


def on_a_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments)
    thread.start(), thread.join()


def test_a_buffer_is_released_before_the_enqueue():
    def scenario(ctx):
        kernel = build(ctx, SOURCE)("k")
        kernel.set_args(x := zeros(ctx), 1)
        clone = kernel.clone()
        x.release()  # release
        ctx.create_queue().enqueue_kernel(clone, 1)  # launch

    (finding,) = found(scenario)
    assert (finding.kind, marked(finding)) == ("released-handle", ["launch", "release"])
    assert "argument 0 ('x')" in finding.message


def test_releases_that_are_in_order():
    def scenario(ctx):
        kernel, queue, x = build(ctx, SOURCE)("k"), ctx.create_queue(), zeros(ctx)
        kernel.set_args(x, 1)
        x.view("u4").release()
        queue.enqueue_kernel(kernel, 1)
        x.release()
        kernel.set_arg(0, zeros(ctx))  # Python's objects live as long as the kernel needs them.
        queue.enqueue_kernel(kernel, 1)

    assert found(scenario) == []


@pytest.mark.parametrize(("other", "expected"), [(2, [["launch", "own", "other"]]), (1, [])])
def test_another_thread_replaces_an_argument(other, expected):
    def scenario(ctx):
        kernel, queue = build(ctx, SOURCE)("k"), ctx.create_queue()

        def intrude():
            kernel.set_arg(1, other)  # other
            queue.enqueue_kernel(kernel, 1)

        kernel.set_args(zeros(ctx), 1)  # own
        on_a_thread(intrude)
        queue.enqueue_kernel(kernel, 1)  # launch

    assert [marked(finding) for finding in found(scenario)] == expected


def test_threads_may_take_turns_and_share_what_stays_the_same():
    def scenario(ctx):
        kernel, queue = build(ctx, SOURCE)("k"), ctx.create_queue()

        def launch(by):
            kernel.set_arg(1, by)
            queue.enqueue_kernel(kernel, 1)

        kernel.set_args(zeros(ctx), 0)
        on_a_thread(launch, 1)
        launch(2)
        on_a_thread(launch, 3)
        queue.enqueue_kernel(kernel, 1)

    assert found(scenario) == []


async def test_tasks_share_a_kernel_across_an_await():
    async def launch(by):
        kernel.set_arg(1, by)
        await trio.testing.wait_all_tasks_blocked()
        queue.enqueue_kernel(kernel, 1)

    with pytest.raises(aiocl.CheckError) as caught:  # noqa: PT012
        async with aiocl.open_context(check=True) as ctx, trio.open_nursery() as nursery:
            kernel, queue = (await ctx.build_program(SOURCE)).create_kernel("k"), ctx.create_queue()
            kernel.set_arg(0, zeros(ctx))
            nursery.start_soon(launch, 1)
            nursery.start_soon(launch, 2)
    assert kinds(caught.value.findings) == ["shared-kernel"]


@pytest.mark.parametrize("helper", ["thread", "trio task", "asyncio task"])
def test_a_helper_that_has_ended_may_set_a_kernel_up(helper):
    async def set_up(kernel):
        kernel.set_arg(1, 5)

    def scenario(ctx):
        kernel = build(ctx, SOURCE)("k")
        kernel.set_args(zeros(ctx), 1)
        if helper == "thread":
            on_a_thread(kernel.set_arg, 1, 5)
        elif helper == "trio task":
            trio.run(set_up, kernel)
        else:
            asyncio.run(set_up(kernel))
        ctx.create_queue().enqueue_kernel(kernel, 1)

    assert found(scenario) == []
