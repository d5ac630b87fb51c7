"""Turns the scheduler's open choices into named questions, and records the answers.

A question is named after what it is about, not after its place in the run, so an answer keeps its
meaning when others are taken away. The answer 0 always gives the default behaviour.

Replay tokens store these names, so their spelling is a released format. For example:

    f c1 c2 2    Which goes first of two, the oldest being command 1 and the newest command 2?
    h c1.0.0 0   Is the first COMPLETE callback of command 1 held back, for the first time?
    g c3         What seed orders the work-groups of command 3?
"""

from __future__ import annotations

import enum
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from aiocl._explore.space import Feature
from aiocl._explore.wording import DecisionWords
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


class QuestionKind(enum.StrEnum):
    FIRST = "f"  # The answer is the index of the actor that goes first.
    HOLD = "h"  # The answer 1 holds the actor back while the host takes a step.
    GROUPS = "g"  # The answer is the seed for the order of a launch's work-groups.


class Question(NamedTuple):
    key: str
    kind: QuestionKind
    answers: int
    """How many answers are possible. They count from 0."""
    actors: Sequence[str]
    """Who it is about. An actor is a task, a callback, or a chain of dependent commands."""


class Strategy(Protocol):
    def answer(self, question: Question) -> int: ...


class HostSteps(Protocol):
    """Follows the program's own tasks or threads, so that work can be held back for a step."""

    most_holds: int
    """How often one command or callback may be held. Without a limit, polling would never end."""

    def can_act(self) -> bool:
        """Whether the host is able to take a step. If it is blocked, a hold is pointless."""

    def begin_hold(self) -> Callable[[], bool]:
        """Return a function that is true until the host has taken its next step."""


class Director(Chooser, Observer):
    """One run's chooser. It calls `on_departure(key, answer, words)` for each answer but 0."""

    def __init__(
        self, strategy: Strategy, host: HostSteps, on_departure: Callable[[str, int, str], None]
    ) -> None:
        self.asked: list[Question] = []
        self.features: set[Feature] = set()
        self.notified_stage = Stage.BUILD
        """The stage of the last build that called back."""
        self.progress = 0
        """A count that grows whenever a command or a callback gets anywhere."""
        self._strategy = strategy
        self._host = host
        self._on_departure = on_departure
        self._wording = DecisionWords()
        self._predecessors = Predecessors()
        self._answers: dict[str, int] = {}
        # These are keyed by serial, as keeping the objects would delay the program's destructors.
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
            return 0  # None of them is going to start, so there is nothing to ask.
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
            f"{QuestionKind.HOLD} {name} {times}",
            QuestionKind.HOLD,
            2,
            [self._chains[subject.serial]],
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
        question = Question(
            f"{QuestionKind.GROUPS} {self._name(command)}", QuestionKind.GROUPS, GROUP_SEEDS, ()
        )
        return self._decide(question, lambda _: self._wording.shuffling(command))

    def first_among(
        self, names: Sequence[str], actors: Sequence[str], words: Callable[[int], str]
    ) -> int:
        key = f"{QuestionKind.FIRST} {names[0]} {names[-1]} {len(names)}"
        return self._decide(Question(key, QuestionKind.FIRST, len(names), actors), words)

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
        # A command that follows the end of a chain joins it, and the chain is one actor.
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
