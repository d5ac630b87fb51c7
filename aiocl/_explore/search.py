"""Which run to try next."""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from aiocl._explore.director import Ask, Question
from aiocl._explore.plan import Plan
from aiocl._explore.space import OPTIONS, Feature, quirky_drivers, random_fields

_EARLY_SAMPLES = range(12, 100, 3)


class Attempt(NamedTuple):
    """A run to make. With a `seed`, `Priorities` makes its decisions."""

    plan: Plan
    seed: int | None = None
    length: int = 0


class Sampler:
    """Random semantics, each with a random schedule."""

    def __init__(self, root: Plan, seed: int, quirks: bool, threads: bool = False) -> None:
        self.drivers = list(quirky_drivers().values()) if quirks else []
        self.length = 1
        """The most questions that a run has asked."""
        self._root = root
        self._threads = threads
        self._random = random.Random(seed)

    def draw(self) -> Attempt:
        generator = self._random
        if self.drivers and generator.random() < 0.4:
            fields = {"callback_timing": "any", **generator.choice(self.drivers)}
        elif generator.random() < 0.25:
            fields = {"callback_timing": "any"}  # many fields take orders away
        else:
            fields = random_fields(generator, self._threads)
        return Attempt(self._root.with_fields(fields), generator.getrandbits(32), self.length)


class _Node(NamedTuple):
    plan: Plan
    next_option: int
    """Where in `OPTIONS` its children's further fields start."""


class Search:
    """Visits every run, fewest departures first, while all that are known fit in the budget.

    Once they do not, most runs are sampled. Each attempt must be answered with `learn`.
    """

    def __init__(self, root: Plan, runs: int, seed: int, quirks: bool) -> None:
        self.exhausted = False
        self._root = root
        self._left = runs
        self._sampler = Sampler(root, seed, quirks)
        self._features: frozenset[Feature] = frozenset()
        self._frontier: deque[_Node] = deque()
        self._is_whole = True  # whether the frontier leads to every run not yet made
        self._current: _Node | None = None
        self._restart()

    def __iter__(self) -> Iterator[Attempt]:
        for run in range(self._left):
            self._left -= 1
            if self._frontier and self._is_systematic(run):
                self._current = self._frontier.popleft()
                yield Attempt(self._current.plan)
            else:
                self._current = None
                yield self._sampler.draw()
            if self._is_whole and not self._frontier:
                self.exhausted = True
                return

    def learn(self, asked: Sequence[Question], features: Set[Feature]) -> None:
        """Take in what the last attempt was asked and what it did."""
        self._sampler.length = max(self._sampler.length, len(asked))
        node = self._current
        if node is None:
            return
        is_news = not features <= self._features
        self._features |= features
        if is_news and node.plan is not self._root and self._is_whole:
            self._restart()  # more fields matter than the runs so far have varied
            return
        for child in self._children(node, asked):
            if len(self._frontier) >= self._left:
                self._is_whole = False
                break
            self._frontier.append(child)
        if any(question.ask is Ask.GROUPS for question in asked):
            self._is_whole = False  # a seed cannot list the orders of work-groups

    def _is_systematic(self, run: int) -> bool:
        if not self._is_whole:
            return run % 4 == 0
        # A bug that needs several departures should not wait for all the runs with fewer.
        return run not in _EARLY_SAMPLES

    def _restart(self) -> None:
        drivers = [self._root.with_fields(fields) for fields in self._sampler.drivers]
        self._frontier = deque([_Node(self._root, 0)])
        self._frontier += [_Node(plan, len(OPTIONS)) for plan in drivers]

    def _children(self, node: _Node, asked: Sequence[Question]) -> Iterator[_Node]:
        """The runs with one more departure, after all of this one's: so none is reached twice."""
        plan = node.plan
        for index, option in enumerate(OPTIONS[node.next_option :], node.next_option):
            is_free = option.field not in plan.fields and option.field not in plan.pinned
            if is_free and option.matters_with in self._features:
                yield _Node(plan.with_fields({option.field: option.value}), index + 1)
        departures = [i for i, question in enumerate(asked) if question.key in plan.decisions]
        for question in asked[departures[-1] + 1 if departures else 0 :]:
            for answer in range(1, 2 if question.ask is Ask.GROUPS else question.answers):
                yield _Node(plan.with_decisions({question.key: answer}), len(OPTIONS))
