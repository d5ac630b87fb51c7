"""The hazards that only strict checks report."""

import threading

import pytest
from check_support import found, kinds, zeros
from test_pending_transfers import by_a_callback, by_a_dependent, by_another_thread, by_polling

import aiocl
from aiocl import block_on

STRICT = aiocl.Checks(strict=True)


@pytest.mark.parametrize("earlier_commands", [0, 3000])
@pytest.mark.parametrize("learn", [by_polling, by_a_callback, by_another_thread, by_a_dependent])
def test_an_assumed_edge_orders_nothing(learn, earlier_commands):
    def scenario(ctx):
        x, queue, other = zeros(ctx), ctx.create_queue(), ctx.create_queue()
        for _ in range(earlier_commands // 2):
            block_on(queue.enqueue_fill(x, 0))
        learn(ctx, queue, queue.enqueue_fill(x, 1))
        other.enqueue_fill(x, 2)

    assert found(scenario) == []
    findings = found(scenario, STRICT)
    assert kinds(findings) == ([] if learn is by_a_dependent else ["hazard"])
    assert all("does not promise" in finding.message for finding in findings)


def test_a_callback_is_certain_to_follow_its_event():
    def scenario(ctx):
        x, done = zeros(ctx), threading.Event()
        event = ctx.create_queue().enqueue_fill(x, 1)
        event.add_callback(lambda *_: (ctx.create_queue().enqueue_fill(x, 2), done.set()))
        done.wait()

    assert found(scenario, STRICT) == []


def fill(queue, buffer, offset):
    return queue.enqueue_fill(buffer, 1, offset, 4)


def read(queue, buffer, offset):
    return queue.enqueue_copy(zeros(queue.context), buffer, 4, source_offset=offset)


@pytest.mark.parametrize(
    ("first", "second", "part", "is_ordered", "is_hazard"),
    [
        (fill, fill, None, False, True),
        (read, fill, None, False, True),
        (fill, fill, (128, 384), False, True),
        (read, read, None, False, False),
        (fill, fill, None, True, False),
        (fill, fill, (256, 384), False, False),
    ],
)
def test_a_buffer_and_its_sub_buffer(first, second, part, is_ordered, is_hazard):
    def scenario(ctx):
        whole, queue = zeros(ctx), ctx.create_queue(out_of_order=not is_ordered)
        first(queue, whole.create_sub_buffer(*part) if part else whole, 300)
        second(queue, whole.create_sub_buffer(0, 256), 0)

    assert found(scenario) == []
    assert kinds(found(scenario, STRICT)) == ["hazard"] * is_hazard
