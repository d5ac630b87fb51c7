"""Random work under random mixes of semantics, with real workers: every callback runs once."""

import asyncio
import dataclasses
import random
from collections import Counter

import pytest
import trio

import aiocl
from aiocl._model.semantics import field_choices

# These can take a callback or a queue away.
KEPT = {"dependent_callback", "failure_fires_early_callbacks", "out_of_order_queues"}
COMMANDS = 30


def mixed_semantics(rng):
    names = [field.name for field in dataclasses.fields(aiocl.Semantics) if field.name not in KEPT]
    changes = {
        n: rng.choice(field_choices(n)) for n in names if field_choices(n) and rng.random() < 0.4
    }
    return aiocl.Semantics(callback_delay=rng.choice([0, 0, 0.001]), **changes)


async def random_work(ctx, rng, sleep, calls):
    queues = [ctx.create_queue(out_of_order=rng.random() < 0.5) for _ in range(3)]
    large, small, events = ctx.create_buffer(2 << 20), ctx.create_buffer(4), []
    ctx.add_error_callback(repr)
    makers = [
        lambda queue, after: ctx.create_user_event(),
        lambda queue, after: queue.enqueue_fill(large, 1, wait_for=after),
        lambda queue, after: queue.enqueue_fill(small, 1, wait_for=after),
        lambda queue, after: queue.enqueue_function(sleep, 0.0005, wait_for=after),
        lambda queue, after: queue.enqueue_function(divmod, 1, 0, wait_for=after),
        lambda queue, after: queue.enqueue_marker(wait_for=after),
        lambda queue, after: queue.enqueue_barrier(wait_for=after),
    ]
    for number, make in enumerate(rng.choices(makers, [3, 9, 6, 3, 1, 4, 4], k=COMMANDS)):
        after = rng.sample(events, min(len(events), rng.randrange(3)))
        events.append(make(rng.choice(queues), after))

        def callback(event, status, number=number):
            calls[number] += 1
            return sleep(0) if number % 3 == 0 else None

        events[-1].add_callback(callback, rng.randrange(3))
        if rng.random() < 0.05:
            rng.choice(events).cancel()
    for event in events:
        if isinstance(event, aiocl.UserEvent) and event.status > 0:
            event.complete()
    if rng.random() < 0.3:
        raise KeyError


@pytest.mark.parametrize("way", ["trio", "asyncio", "blocking"])
def test_every_callback_runs_once_and_the_context_closes(way):
    async def main(block, *arguments):
        async with block as ctx:
            await random_work(ctx, *arguments)

    for seed in range(25):
        rng, calls = random.Random(f"{way} {seed}"), Counter()
        block = aiocl.open_context(semantics=mixed_semantics(rng), seed=seed)
        try:
            if way == "trio":
                trio.run(main, block, rng, trio.sleep, calls)
            elif way == "asyncio":
                asyncio.run(main(block, rng, asyncio.sleep, calls))
            else:
                with block as ctx:
                    aiocl.block_on(random_work(ctx, rng, trio.sleep, calls))
        except* (KeyError, ZeroDivisionError):  # the second, if it was raised while being stopped
            pass
        assert calls == Counter(range(COMMANDS)), seed
