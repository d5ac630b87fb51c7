"""An explanation names the choice that matters, and is given only if repeats bear it out."""

import contextlib
import itertools

import numpy as np
import pytest
import trio

import aiocl
from aiocl._explore import reduction


def failure(scenario, **options):
    with pytest.raises(aiocl.ExplorationError) as caught:
        aiocl.explore(scenario, **options)
    return caught.value


def flaky(fails):
    """`fails` is given the number of the run, and whether the run has `needs_flush`."""
    numbers = itertools.count(1)

    async def scenario(ctx):
        await ctx.create_queue().enqueue_marker()
        assert not fails(next(numbers), ctx.semantics.needs_flush)

    return scenario


def test_a_confirmed_explanation_has_its_counts():
    error = failure(flaky(lambda run, flush: flush))
    assert error.confirmed
    assert error.diagnosis == (
        "fails when commands start only once their queue is flushed\n"
        "It failed in 5 of 5 such runs, and in 0 of 5 without that choice."
    )


def test_the_default_is_not_blamed_for_what_the_checks_do():
    async def scenario(ctx):
        queue, array = ctx.create_queue(), np.zeros(1, np.int32)
        read = queue.enqueue_read(ctx.create_buffer(np.full(1, 7, np.int32)), array)
        queue.flush()
        await trio.lowlevel.checkpoint()
        assert array[0] == 7
        await read

    diagnosis = failure(scenario, check=True).diagnosis
    assert diagnosis.startswith("fails under the checks, and not without them")
    assert diagnosis.endswith("and in 0 of 5 without the checks.")


def test_a_token_keeps_the_settings_of_the_checks():
    async def scenario(ctx):
        program = await ctx.build_program("kernel void k(global int *x) { x[9] = 1; }")
        x = ctx.create_buffer([0], "i4")
        with contextlib.suppress(aiocl.KernelFault):
            await ctx.create_queue().enqueue_kernel(program.create_kernel("k"), 1, args=[x])

    token = failure(scenario, check=aiocl.Checks(keep_going=True)).token
    with pytest.raises(aiocl.CheckError, match="out-of-bounds"):
        aiocl.replay(scenario, token)


@pytest.mark.parametrize("check", [None, True])
def test_the_default_is_blamed_only_after_repeats(check):
    error = failure(flaky(lambda run, flush: True), check=check)
    assert error.confirmed
    assert error.diagnosis == (
        "fails under the default semantics and order\nIt failed in 10 of 10 such runs."
    )


@pytest.mark.parametrize(
    ("fails", "doubt", "counts"),
    [
        (lambda run, flush: run == 1, "at times under the default", "1 of 10 runs with no choice"),
        (lambda run, flush: run % 2, "at times under the default", "5 of 10 runs with no choice"),
        (lambda run, flush: run == 2, "did not fail again", "and in 1 of 6 in which commands"),
        (lambda run, flush: run > 1, "at times under the default", "4 of 5 runs with no choice"),
        (lambda run, flush: flush and run != 4, "fails at times,", "4 of 5 in which"),
        (lambda run, flush: flush or run == 7, "at times under the default", "1 of 5 runs with no"),
        (lambda run, flush: 2 <= run <= 5, "fails at times,", "4 of 5 in which"),
    ],
)
def test_a_failure_that_comes_and_goes_gets_no_explanation(fails, doubt, counts):
    error = failure(flaky(fails))
    assert (error.confirmed, error.choices) == (False, ())
    assert doubt in error.diagnosis
    assert counts in error.diagnosis
    assert "fails when" not in str(error)
    assert "To repeat it" not in str(error)


def needs_two_choices(by_chance):
    """It needs `needs_flush`, and `builds_block` too except in the runs that `by_chance` picks."""
    has_failed, numbers = [], itertools.count(1)

    async def scenario(ctx):
        await ctx.compile_program("")
        await ctx.create_queue().enqueue_marker()
        flush, block = ctx.semantics.needs_flush, ctx.semantics.builds_block
        if flush and (block or (has_failed and by_chance(next(numbers)))):
            has_failed.append(True)
            raise ValueError

    return scenario


def test_each_choice_is_left_out_in_turn():
    error = failure(needs_two_choices(lambda number: False))
    assert len(error.choices) == 2
    assert "in 0 of 5 without each choice" in error.diagnosis


@pytest.mark.parametrize("chance", [1, 3])
def test_a_choice_without_which_it_fails_at_times_is_in_doubt(chance):
    error = failure(needs_two_choices(lambda number: number == chance))
    assert not error.confirmed
    assert "1 of 5 without the choice that a compile, link or build blocks" in error.diagnosis


def test_an_explanation_is_not_confirmed_if_time_runs_out(monkeypatch):
    monkeypatch.setattr(reduction, "MAX_SECONDS", 0)
    error = failure(needs_two_choices(lambda number: False))
    assert not error.confirmed
    assert "time ran out" in error.diagnosis


@pytest.mark.parametrize("late", ["read", "write", "map"])
@pytest.mark.parametrize("steps", [0, 2])
def test_a_late_transfer_is_not_blamed_on_the_commands_before_it(late, steps):
    async def scenario(ctx):
        queue, array = ctx.create_queue(), np.zeros(1, np.int32)
        x, y = ctx.create_buffer(np.ones(1, np.int32)), ctx.create_buffer(4)
        for _ in range(3):
            queue.enqueue_fill(y, 0)
        if late == "map":
            event = queue.map(x).event
        else:
            event = (
                queue.enqueue_read(x, array) if late == "read" else queue.enqueue_write(x, array)
            )
        queue.enqueue_marker()
        queue.flush()
        for _ in range(steps):
            await trio.lowlevel.checkpoint()
        assert event.status == aiocl.Status.COMPLETE

    (choice,) = failure(scenario).choices
    assert choice.startswith(f"`{late}_buffer`")


@pytest.mark.parametrize("hasty", ["compile", "link"])
def test_the_early_callback_that_matters_is_named(hasty):
    async def scenario(ctx):
        returned, early, called = set(), set(), trio.Semaphore(0)

        def notify(stage):
            return lambda _: (early.update({stage} - returned), called.release())

        unit = ctx.start_compile_program("kernel void k(void) {}", notify=notify("compile"))
        returned.add("compile")
        await called.acquire()
        ctx.start_link_program([unit], notify=notify("link"))
        returned.add("link")
        await called.acquire()
        assert hasty not in early

    error = failure(scenario)
    assert error.choices == (f"the {hasty} callback runs before `start_{hasty}_program` returns",)
    with pytest.raises(AssertionError):
        aiocl.replay(scenario, error.token)
