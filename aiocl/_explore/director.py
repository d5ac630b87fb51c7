"""Turns the scheduler's open choices into named questions, and records the answers.

A question is named after what it is about, not after its place in the run, so an answer keeps its
meaning when others are taken away. The answer 0 always gives the default behaviour.
"""

from __future__ import annotations

import enum
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from aiocl._explore.space import Feature
from aiocl._explore.wording import Wording
from aiocl._model import CommandType, Launch, Stage, Status
from aiocl._scheduler import (
    Call,
    CallKind,
    ChoicePoint,
    Chooser,
    Command,
    CommandKind,
    Observer,
)
from aiocl._tools import ContextView
from aiocl._tools.order import Predecessors

GROUP_SEEDS = 2**32


class Ask(enum.StrEnum):
    FIRST = "f"  # which of the actors goes first
    HOLD = "h"  # 1 to keep the actor back while the host takes a step
    GROUPS = "g"  # the seed of a launch's order of work-groups


class Question(NamedTuple):
    key: str
    ask: Ask
    answers: int
    """How many there are."""
    actors: Sequence[str]
    """The chains of commands, callbacks or tasks that it is about."""


class Strategy(Protocol):
    def answer(self, question: Question) -> int: ...


class Host(Protocol):
    """The program's own tasks or threads."""

    most_holds: int
    """How often one thing may be kept back, so that a program that polls gets on."""

    def can_act(self) -> bool:
        """Whether any of them could use the time that a hold gives it."""

    def begin_hold(self) -> Callable[[], bool]:
        """Returns a test for whether the host has yet to take its next step."""


class Director(Chooser, Observer):
    """One run's chooser. `on_departure(key, answer, words)` hears of each answer other than 0."""

    def __init__(
        self, strategy: Strategy, host: Host, on_departure: Callable[[str, int, str], None]
    ) -> None:
        self.asked: list[Question] = []
        self.features: set[Feature] = set()
        self.notified_stage = Stage.BUILD
        self.progress = 0
        self._strategy = strategy
        self._host = host
        self._on_departure = on_departure
        self._wording = Wording()
        self._predecessors = Predecessors()
        self._answers: dict[str, int] = {}
        # By serial: holding the objects would delay the program's destructors.
        self._names: dict[int, str] = {}
        self._chains: dict[int, str] = {}
        self._chain_ends: set[int] = set()
        self._counts: Counter[str] = Counter()
        self._holds: dict[ChoicePoint, Callable[[], bool]] = {}
        self._times_held: Counter[str] = Counter()

    def direct(self, view: ContextView) -> None:
        view.choose_with(self, deterministic=True)
        view.observe(self)

    # The scheduler's questions

    def pick(self, point: ChoicePoint, options: Sequence[Command] | Sequence[Call]) -> int:
        names = [self._name(option) for option in options]
        if point is not ChoicePoint.CALLBACK and self._is_holding(point):
            return 0  # none of them is going to start
        actors = [self._chains[option.serial] for option in options]
        return self.first_among(
            names, actors, lambda index: self._wording.overtaking(options, index)
        )

    def postpone(self, point: ChoicePoint, subject: Command | Call) -> bool:
        if self._is_holding(point):
            return True
        name = self._name(subject)
        times = self._times_held[name]
        if times == self._host.most_holds or not self._host.can_act():
            return False
        question = Question(
            f"{Ask.HOLD} {name} {times}", Ask.HOLD, 2, [self._chains[subject.serial]]
        )
        if not self._decide(question, lambda _: self._wording.lateness(subject)):
            return False
        self._times_held[name] += 1
        self._holds[point] = self._host.begin_hold()
        return True

    def group_seed(self, command: Command) -> int:
        launch: Launch = command.operation
        if math.prod(launch.global_size) <= math.prod(launch.local_size or (1,)):
            return 0
        question = Question(f"{Ask.GROUPS} {self._name(command)}", Ask.GROUPS, GROUP_SEEDS, ())
        return self._decide(question, lambda _: self._wording.shuffling(command))

    def first_among(
        self, names: Sequence[str], actors: Sequence[str], words: Callable[[int], str]
    ) -> int:
        key = f"{Ask.FIRST} {names[0]} {names[-1]} {len(names)}"
        return self._decide(Question(key, Ask.FIRST, len(names), actors), words)

    def _is_holding(self, point: ChoicePoint) -> bool:
        lasts = self._holds.get(point)
        return lasts is not None and lasts() and self._host.can_act()

    def _decide(self, question: Question, words: Callable[[int], str]) -> int:
        answer = self._answers.get(question.key)
        if answer is None:
            answer = self._answers[question.key] = (
                self._strategy.answer(question) % question.answers
            )
            self.asked.append(question)
            if answer:
                self._on_departure(question.key, answer, words(answer))
        return answer

    def _name(self, subject: Command | Call) -> str:
        name = self._names.get(subject.serial)
        if name is None:
            stem = "c"
            if isinstance(subject, Call):
                event = self._name(subject.command) if subject.command else "k"
                stem = f"{event}.{subject.trigger}."
            name = self._names[subject.serial] = f"{stem}{self._counts[stem]}"
            self._chains[subject.serial] = name
            self._counts[stem] += 1
        return name

    # What the program does

    def command_added(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        self._name(command)
        self._wording.note(command)
        # Commands that follow one another act as one thread does.
        for earlier in reversed(self._predecessors.add(command, wait_for, after_all)):
            if earlier in self._chain_ends:
                self._chain_ends.remove(earlier)
                self._chains[command.serial] = self._chains[earlier]
                break
        self._chain_ends.add(command.serial)
        if command.queue is not None:
            self.features.add(Feature.COMMANDS)
            if command.queue.out_of_order:
                self.features.add(Feature.OUT_OF_ORDER)
            if command.type is CommandType.SVM_FREE:
                self.features.add(Feature.SVM_FREE)
        elif command.kind is CommandKind.BUILD:
            self.features.add(Feature.BUILDS)

    def status_changed(self, command: Command) -> None:
        self.progress += 1

    def command_ended(self, command: Command) -> None:
        self.progress += 1
        if command.failure is not None:
            is_build = command.kind is CommandKind.BUILD
            self.features.add(Feature.FAILED_BUILDS if is_build else Feature.FAILED_COMMANDS)

    def build_refused(self) -> None:
        self.features.add(Feature.REFUSED_BUILDS)

    def call_started(self, call: Call) -> None:
        self.progress += 1
        if call.kind is not CallKind.FUNCTION:
            self.features.add(Feature.CALLBACKS)
        if call.kind is CallKind.EVENT:
            self.features.add(Feature.EVENT_CALLBACKS)
            if call.trigger != Status.COMPLETE:
                self.features.add(Feature.EARLY_CALLBACKS)
        elif call.kind is CallKind.DESTRUCTOR:
            self.features.add(Feature.DESTRUCTORS)
        elif call.kind is CallKind.BUILD and call.command and call.command.stage:
            self.features.add(Feature.BUILD_CALLBACKS)
            self.notified_stage = call.command.stage
