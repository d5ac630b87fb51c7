"""Turns the scheduler's open choices into named questions, and records the answers.

A question is named after what it is about, not after its place in the run, so an answer keeps its
meaning when others are taken away. The answer 0 always gives the default behaviour.

Replay tokens store these names, so their spelling is a released format. For example:

    f c1 c2 2    Which goes first of two, the oldest being command 1 and the newest command 2?
    h c1.0.0 0   Is the first COMPLETE callback of command 1 held back, for the first time?
    h x0 1       Is the end of the first `asyncio.to_thread` held back, for the second time?
    h x0s 0      Is its start held back, for the first time?
    g c3         What seed orders the work-groups of command 3?
    i link       Do the callbacks of links run inside the calls that begin them?
"""

from __future__ import annotations

import enum
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from aiocl._explore.record import Record
from aiocl._explore.space import Feature, field_words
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
# These three hold for a scenario under either event loop.
MOST_TASK_HOLDS = 16
TASK_WINDOW = 8  # The next task or thread is chosen among this many of the oldest.
SCHEDULER_TASK = "aiocl"  # The scheduler gives this name to its own tasks.


class QuestionKind(enum.StrEnum):
    FIRST = "f"  # The answer is the index of the actor that goes first.
    HOLD = "h"  # The answer 1 holds the actor back while the host takes a step.
    GROUPS = "g"  # The answer is the seed for the order of a launch's work-groups.
    INSIDE = "i"  # The answer 1 is `build_callback = "before_return"`, for one stage alone.


def hold_key(name: str, times: int) -> str:
    return f"{QuestionKind.HOLD} {name} {times}"


def inside_key(stage: str) -> str:
    return f"{QuestionKind.INSIDE} {stage}"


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


class _Hold(NamedTuple):
    """It is named after one subject, but stops everything at its choice point while it lasts."""

    subject: str
    lasts: Callable[[], bool]


class Director(Chooser, Observer):
    """One run's chooser. It notes in `record` what it decides and what the program does."""

    def __init__(self, strategy: Strategy, host: HostSteps, record: Record) -> None:
        self.asked: list[Question] = []
        """The questions whose answers a search may vary."""
        self.progress = 0
        """A count that grows whenever a command or a callback gets anywhere."""
        self._strategy = strategy
        self._host = host
        self._record = record
        self._wording = DecisionWords()
        self._predecessors = Predecessors()
        self._answers: dict[str, int] = {}
        # These are keyed by serial, as keeping the objects would delay the program's destructors.
        self._names: dict[int, str] = {}
        self._chains: dict[int, str] = {}
        self._chain_ends: set[int] = set()
        self._counts: Counter[str] = Counter()
        self._holds: dict[ChoicePoint, _Hold] = {}
        self._unstarted: defaultdict[ChoicePoint, dict[str, None]] = defaultdict(dict)
        self._ever_held: set[str] = set()
        self._times_held: Counter[str] = Counter()

    def direct(self, view: ContextView) -> None:
        view.choose_with(self, deterministic=True)
        view.observe(self)

    # The scheduler's questions

    def pick(self, point: ChoicePoint, options: Sequence[Command] | Sequence[Call]) -> int:
        names = [self._name(option) for option in options]
        self._unstarted[point] |= dict.fromkeys(names)
        if point is not ChoicePoint.CALLBACK and self._holds_back(point, ()):
            return 0  # None of them is going to start, so there is nothing to ask.
        actors = [self._chains[option.serial] for option in options]
        return self.first_among(
            names, actors, lambda index: self._wording.overtaking(options, index)
        )

    def postpone(self, point: ChoicePoint, subject: Command | Call) -> bool:
        if self._holds_back(point, [subject]):
            return True
        name = self._name(subject)
        self._unstarted[point].pop(name, None)
        if not self.holds(
            name, self._chains[subject.serial], lambda: self._wording.lateness(subject)
        ):
            return False
        self._ever_held.add(name)
        self._holds[point] = _Hold(name, self._host.begin_hold())
        self._note_held_along(point)
        return True

    def notifies_inside(self, stage: Stage) -> bool:
        question = Question(inside_key(stage), QuestionKind.INSIDE, 2, ())
        return bool(
            self._decide(question, lambda _: field_words("build_callback", "before_return"))
        )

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

    def holds(self, name: str, actor: str, words: Callable[[], str]) -> bool:
        """Whether to hold something back once more, while the host takes a step."""
        times = self._times_held[name]
        if times == self._host.most_holds or not self._host.can_act():
            return False
        question = Question(hold_key(name, times), QuestionKind.HOLD, 2, [actor])
        is_held = bool(self._decide(question, lambda _: words()))
        self._times_held[name] += is_held
        return is_held

    def _holds_back(self, point: ChoicePoint, subjects: Sequence[Command | Call]) -> bool:
        """Whether a hold is in force. If so, `subjects` are among those that it delays."""
        hold = self._holds.get(point)
        if hold is None or not hold.lasts() or not self._host.can_act():
            return False
        self._unstarted[point] |= dict.fromkeys(map(self._name, subjects))
        self._note_held_along(point)
        return True

    def _note_held_along(self, point: ChoicePoint) -> None:
        if names := [
            name for name in self._unstarted.pop(point, ()) if name not in self._ever_held
        ]:
            self._ever_held.update(names)
            self._record.add("held", self._holds[point].subject, names)

    def _decide(self, question: Question, words: Callable[[int], str]) -> int:
        answer = self._answers.get(question.key)
        if answer is None:
            answer = self._answers[question.key] = (
                self._strategy.answer(question) % question.answers
            )
            if question.kind is not QuestionKind.INSIDE:  # The search varies the field instead.
                self.asked.append(question)
            if answer:
                self._record.add("decision", question.key, answer, words(answer))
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

    def _note(self, feature: Feature) -> None:
        self._record.add("feature", feature.name)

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
            self._unstarted[ChoicePoint.COMMAND][self._name(command)] = None
            self._note(Feature.COMMANDS)
            if command.queue.out_of_order:
                self._note(Feature.OUT_OF_ORDER)
            if command.type is CommandType.SVM_FREE:
                self._note(Feature.SVM_FREE)
            launch = command.operation
            if isinstance(launch, Launch) and launch.artifact.uses_sub_groups(command.name):
                self._note(Feature.SUB_GROUPS)
        elif command.kind is CommandKind.BUILD:
            self._note(Feature.BUILDS)

    def status_changed(self, command: Command) -> None:
        self.progress += 1

    def command_ended(self, command: Command) -> None:
        self.progress += 1
        if command.failure is not None:
            is_build = command.kind is CommandKind.BUILD
            self._note(Feature.FAILED_BUILDS if is_build else Feature.FAILED_COMMANDS)

    def build_refused(self) -> None:
        self._note(Feature.REFUSED_BUILDS)

    def call_started(self, call: Call) -> None:
        self.progress += 1
        if call.kind is not CallKind.FUNCTION:
            self._note(Feature.CALLBACKS)
        if call.kind is CallKind.EVENT:
            self._note(Feature.EVENT_CALLBACKS)
            if call.trigger != Status.COMPLETE:
                self._note(Feature.EARLY_CALLBACKS)
        elif call.kind is CallKind.DESTRUCTOR:
            self._note(Feature.DESTRUCTORS)
        elif call.kind is CallKind.BUILD and call.command and call.command.stage:
            self._note(Feature.BUILD_CALLBACKS)
            self._record.add("notified", call.command.stage.value)
