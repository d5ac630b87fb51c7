"""Chooses which run to try next."""

from __future__ import annotations

import itertools
import random
from collections import deque
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

from aiocl._explore.director import Question, QuestionKind, Strategy
from aiocl._explore.plan import Plan
from aiocl._explore.space import OPTIONS, Feature, quirky_drivers, random_fields
from aiocl._explore.strategies import FollowDecisions, HoldEverything, RandomPriorities

# The runs with these numbers are random, even while the search is still systematic.
_EARLY_SAMPLES = range(12, 100, 3)


class Attempt(NamedTuple):
    """A run to make. If it has a `seed`, `RandomPriorities` makes its decisions."""

    plan: Plan
    seed: int | None = None
    length: int = 0
    """How many questions the run is expected to ask."""
    holds_everything: bool = False

    def strategy(self) -> Strategy:
        if self.seed is not None:
            return RandomPriorities(self.seed, self.length)
        return HoldEverything() if self.holds_everything else FollowDecisions(self.plan.decisions)


class Sampler:
    """Draws attempts that have random semantics and a random schedule."""

    def __init__(self, root: Plan, seed: int, quirks: bool, threads: bool = False) -> None:
        self.drivers = list(quirky_drivers().values()) if quirks else []
        self.length = 1
        """The most questions that a run has asked."""
        self.features: set[Feature] = set()
        """What any run has done."""
        self._root = root
        self._threads = threads
        self._random = random.Random(seed)

    def draw(self) -> Attempt:
        generator = self._random
        if self.drivers and generator.random() < 0.4:
            fields = {"callback_timing": "any", **generator.choice(self.drivers)}
        elif generator.random() < 0.25:
            # Many fields rule out some orders, so a share of the runs has hardly any fields.
            fields = {"callback_timing": "any"}
        else:
            fields = random_fields(generator, self._threads, self.features)
        return Attempt(self._root.with_fields(fields), generator.getrandbits(32), self.length)


class ProgramSearch:
    """Yields the attempts for a whole program, without end. Call `learn` after each.

    Such runs are slow and few, so the likeliest come first: the default run, the quirky drivers,
    one in which everything is late, and each option that matters to the program, by itself.
    """

    def __init__(self, seed: int, quirks: bool, pinned: Mapping[str, Any] | None = None) -> None:
        self._root = root = Plan(pinned=pinned or {})
        self._sampler = Sampler(root, seed, quirks, threads=True)
        # The run in which everything is late stands for `callback_timing`.
        self._untried = [
            option for option in OPTIONS if option.field not in ("callback_timing", *root.pinned)
        ]

    def __iter__(self) -> Iterator[Attempt]:
        for fields in ({}, *self._sampler.drivers):
            yield Attempt(self._root.with_fields(fields))
        yield Attempt(self._root.with_fields({"callback_timing": "any"}), holds_everything=True)
        while True:
            # No option reorders commands, so every third run is random from the start.
            yield from itertools.islice(self._single_options(), 2)
            yield self._sampler.draw()

    def learn(self, questions: int, features: Set[Feature]) -> None:
        """Take in how many questions the last attempt was asked, and what it did."""
        self._sampler.length = max(self._sampler.length, questions)
        self._sampler.features |= features

    def _single_options(self) -> Iterator[Attempt]:
        for option in list(self._untried):
            if (option.matters_with or Feature.CALLBACKS) in self._sampler.features:
                self._untried.remove(option)
                yield Attempt(self._root.with_fields({option.field: option.value}))


class _Node(NamedTuple):
    plan: Plan
    next_option: int
    """Its children may add only the entries of `OPTIONS` from this index on."""


class Search:
    """Yields the attempts of one exploration. Call `learn` after each.

    The runs form a tree, in which a child has one departure more than its parent. The search walks
    it breadth first, for as long as all the runs that it knows of fit in the budget. After that,
    three runs in four are random.
    """

    def __init__(self, root: Plan, runs: int, seed: int, quirks: bool) -> None:
        self.exhausted = False
        self._root = root
        self._left = runs
        self._sampler = Sampler(root, seed, quirks)
        self._features: frozenset[Feature] = frozenset()
        self._frontier: deque[_Node] = deque()
        self._covers_all_runs = True
        """Whether the frontier leads to every run that has not been made yet."""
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
            if self._covers_all_runs and not self._frontier:
                self.exhausted = True
                return

    def learn(self, asked: Sequence[Question], features: Set[Feature]) -> None:
        """Take in what the last attempt was asked and what it did."""
        self._sampler.length = max(self._sampler.length, len(asked))
        self._sampler.features |= features
        node = self._current
        if node is None:
            return
        is_news = not features <= self._features
        self._features |= features
        if is_news and node.plan is not self._root and self._covers_all_runs:
            # The program did something new, so earlier runs have children that were left out.
            self._restart()
            return
        for child in self._children(node, asked):
            if len(self._frontier) >= self._left:
                self._covers_all_runs = False
                break
            self._frontier.append(child)
        if any(question.kind is QuestionKind.GROUPS for question in asked):
            self._covers_all_runs = False  # Seeds cannot enumerate the orders of work-groups.

    def _is_systematic(self, run: int) -> bool:
        if not self._covers_all_runs:
            return run % 4 == 0
        # A bug that needs several departures should not wait for all the runs with fewer.
        return run not in _EARLY_SAMPLES

    def _restart(self) -> None:
        drivers = [self._root.with_fields(fields) for fields in self._sampler.drivers]
        self._frontier = deque([_Node(self._root, 0)])
        self._frontier += [_Node(plan, len(OPTIONS)) for plan in drivers]

    def _children(self, node: _Node, asked: Sequence[Question]) -> Iterator[_Node]:
        """The runs with one more departure. It comes last, so that no run has two parents."""
        plan = node.plan
        for index, option in enumerate(OPTIONS[node.next_option :], node.next_option):
            is_free = option.field not in plan.fields and option.field not in plan.pinned
            if is_free and option.matters_with in self._features:
                yield _Node(plan.with_fields({option.field: option.value}), index + 1)
        departures = [i for i, question in enumerate(asked) if question.key in plan.decisions]
        for question in asked[departures[-1] + 1 if departures else 0 :]:
            for answer in range(1, 2 if question.kind is QuestionKind.GROUPS else question.answers):
                yield _Node(plan.with_decisions({question.key: answer}), len(OPTIONS))
