"""The clocks and the hazard search, against the plainest versions of both."""

import random

import pytest
from check_support import found, zeros

import aiocl
from aiocl._core.order import clocks, history, timeline
from aiocl._host import view_of
from aiocl._tools.checks import Checker


@pytest.mark.parametrize("seed", range(5))
def test_clocks_behave_as_dictionaries(seed):
    rng, made = random.Random(seed), [(clocks.EMPTY, {})]
    for position in range(1, 300):
        (first, ours), (second, theirs) = rng.choice(made), rng.choice(made)
        ahead = sorted((c for c in theirs if theirs[c] > ours.get(c, 0)), reverse=True)
        assert list(clocks.unseen(first, second)) == ahead
        assert clocks.covers(first, second) == (not ahead)
        chain = rng.randrange(rng.choice([4, 40, 400, 70_000]))
        clock = clocks.advanced(clocks.join(first, second), chain, position)
        model = ours | {c: theirs[c] for c in ahead} | {chain: position}
        assert all(clocks.position(clock, c) == model.get(c, 0) for c in [*model, chain + 1])
        made.append((clock, model))


def test_wide_clocks_are_compared_in_full_only_once():
    first = second = clocks.EMPTY
    for chain in range(50_000):
        first, second = clocks.advanced(first, chain, 1), clocks.advanced(second, chain, 1)

    def joins():
        return sum(memo.cache_info().misses for memo in clocks.JOINS.values())

    before = joins()
    for chain in range(50_000, 50_100):
        second = clocks.advanced(second, chain, 1)
        assert not clocks.covers(first, second)
    assert joins() - before < 5000


class RandomProgram:
    """Fills, with the set of all that comes before each command kept beside it."""

    def __init__(self, ctx, rng):
        self.ctx, self.rng, self.buffer = ctx, rng, zeros(ctx, 512)
        self.queues = {ctx.create_queue(out_of_order=loose): [] for loose in (False, False, True)}
        self.barriers, self.before, self.bytes, self.host, self.gates = {}, {}, {}, set(), []
        self.starts = rng.sample(range(480), 480)
        ctx._scheduler.locate = lambda: ("program", len(self.before))

    def step(self):
        rng, queue = self.rng, self.rng.choice(list(self.queues))
        earlier, roll = self.queues[queue], rng.random()
        waits = rng.sample(list(self.before), min(len(self.before), rng.choice([0, 0, 1, 3])))
        if roll < 0.05:
            self.gates.append(self.ctx.create_user_event())
            self.before[self.gates[-1]] = set()
        elif roll < 0.15:
            self.open_gates()
            aiocl.block_on(self.ctx.wait(waits) if waits else queue.finish())
            self.host |= set(waits or earlier)
        elif roll < 0.2:
            event = self.barriers[queue] = queue.enqueue_barrier()
            self.add(event, queue, earlier)
        else:
            # Of ordered commands on the very same bytes, only the last would be named.
            start, size = self.starts.pop(), rng.choice([1, 2, 8, 32])
            event = queue.enqueue_fill(self.buffer, 0, 4 * start, 4 * size, wait_for=waits)
            self.bytes[event] = set(range(start, start + size))
            barrier = [self.barriers[queue]] if queue in self.barriers else []
            self.add(event, queue, waits + (barrier if queue.out_of_order else earlier))

    def add(self, event, queue, after):
        self.before[event] = {*after, *self.host}
        self.queues[queue].append(event)

    def open_gates(self):
        while self.gates:
            self.before[self.gates[-1]] = set(self.host)
            self.gates.pop().complete()

    def hazards(self):
        ancestors = {}

        def of(event):
            if event not in ancestors:
                ancestors[event] = self.before[event].union(*map(of, self.before[event]))
            return ancestors[event]

        line = {event: number for number, event in enumerate(self.before)}
        return {
            (line[a], line[b])
            for a in self.bytes
            for b in self.bytes
            if line[a] < line[b] and self.bytes[a] & self.bytes[b]
            if a not in of(b) and b not in of(a)
        }


@pytest.mark.parametrize("seed", range(20))
def test_hazards_are_exactly_the_unordered_overlaps(seed, monkeypatch):
    for module in (history, timeline):
        monkeypatch.setattr(module, "FIRST_SWEEP", 2)
    expected = set()

    def scenario(ctx):
        program = RandomProgram(ctx, random.Random(seed))
        for _ in range(150):
            program.step()
        program.open_gates()
        expected.update(program.hazards())

    findings = found(scenario, semantics=aiocl.Semantics(ready_order="any"), seed=seed)
    assert {tuple(line for _, line in finding.locations) for finding in findings} == expected
    assert expected


def test_a_program_that_waits_is_checked_in_flat_memory():
    with aiocl.open_context(check=True) as ctx:
        queue, buffer = ctx.create_queue(), zeros(ctx, 4000)
        for index in range(4000):
            aiocl.block_on(queue.enqueue_fill(buffer, 0, 4 * index, 4))
        checker = view_of(ctx).observer(Checker)
        (memory,) = checker._commands._memories._allocations.values()
        assert len(checker._commands._steps.timeline.points) < 1100
        assert memory.history.size < 300
