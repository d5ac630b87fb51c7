"""The one place where orders and timings that OpenCL leaves open are decided."""

from __future__ import annotations

import enum
import itertools
import random
from collections import deque
from collections.abc import Sequence
from typing import TypeVar

from aiocl._model import Semantics, Stage
from aiocl._scheduler.graph.call import Call
from aiocl._scheduler.graph.command import Command
from aiocl._scheduler.graph.failure import Failure

Subject = TypeVar("Subject", Command, Call)

# A choice is among the oldest few, or working through a long backlog would take quadratic time.
WINDOW = 64


class ChoicePoint(enum.StrEnum):
    COMMAND = "ready command"
    CALLBACK = "callback"
    BUILD = "build completion"


class Chooser:
    """Decides wherever the semantics say "any". Subclass it for another strategy."""

    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)

    def pick(self, point: ChoicePoint, options: Sequence[Command] | Sequence[Call]) -> int:
        """The index of the one that goes next, among two or more, oldest first."""
        return self._random.randrange(len(options))

    def postpone(self, point: ChoicePoint, subject: Command | Call) -> bool:
        """Whether to let the host's tasks run first, and then be asked again."""
        return self._random.random() < 0.5

    def group_seed(self, command: Command) -> int:
        """What shuffles a launch's work-groups; 0 leaves them ascending."""
        return self._random.randrange(1, 2**32)

    # The rest are asked only in a deterministic context.

    def notifies_inside(self, stage: Stage) -> bool:
        """Whether builds of this stage call back before they return, whatever the semantics say."""
        return False

    def lets_callback_start(self, due: Sequence[Call]) -> bool:
        """Whether a thread may take one of these now. If not, it asks again shortly."""
        return True

    def lets_wait_return(self, due: Sequence[Call]) -> bool:
        """The same for a thread whose wait is over, while other threads run the callbacks."""
        return True


class Choices:
    """Applies a `Semantics` and a `Chooser`. Each `next_*` removes what it returns."""

    def __init__(self, semantics: Semantics, chooser: Chooser) -> None:
        self.semantics = semantics
        self.chooser = chooser
        self.deterministic = False
        """Whether builds and jobs run one at a time, on the thread that makes them ready, so that
        the chooser alone decides the order of things."""
        self._commands_in_order = (semantics.ready_order, semantics.start_timing) == (
            "oldest",
            "prompt",
        )
        self._shuffles_groups = semantics.work_group_order == "any"
        self.holds_early_callbacks = (
            semantics.callback_order_across_statuses != "in_order"
            or semantics.callback_status == "current"
        )
        self._callbacks_in_order = (
            semantics.callback_order_within_status == "registered"
            and semantics.callback_order_across_statuses == "in_order"
            and semantics.callback_order_across_events == "in_order"
        )

    def next_command(self, ready: deque[Command]) -> Command | None:
        """The command to start, or None to let the host go first."""
        if self._commands_in_order:
            return ready.popleft()
        if self.semantics.ready_order == "newest":
            command = ready[-1]
        else:
            command = self._choose(ChoicePoint.COMMAND, _window(ready), self.semantics.ready_order)
        if self.semantics.start_timing == "any" and self.chooser.postpone(
            ChoicePoint.COMMAND, command
        ):
            return None
        return _take(ready, command)

    def next_build(self, finished: deque[Command]) -> Command | None:
        """The build whose end is seen next, or None for none yet."""
        build = self._choose(ChoicePoint.BUILD, _window(finished), self.semantics.build_order)
        if self.semantics.build_order == "any" and self.chooser.postpone(ChoicePoint.BUILD, build):
            return None
        return _take(finished, build)

    def next_callback(self, due: deque[Call], may_postpone: bool) -> Call | None:
        """The callback to run, or None to let the host go first."""
        call = due[0] if self._callbacks_in_order else self._reordered(due)
        if (
            may_postpone
            and self.semantics.callback_timing == "any"
            and self.chooser.postpone(ChoicePoint.CALLBACK, call)
        ):
            return None
        return _take(due, call)

    def group_seed(self, command: Command) -> int:
        return self.chooser.group_seed(command) if self._shuffles_groups else 0

    def dependent_code(self, failure: Failure) -> int:
        code = self.semantics.dependent_status
        return failure.error.code if code == "inherited" else code

    def callback_status(self, command: Command, trigger: int) -> int | None:
        """What a callback registered for `trigger` is given, or None if it is not called."""
        failure, semantics = command.failure, self.semantics
        if failure is None:
            return command.state.status if semantics.callback_status == "current" else trigger
        if trigger:
            if command.started_ns:
                return trigger
            if not semantics.failure_fires_early_callbacks:
                return None
        if failure.origin == command.serial:
            return command.code
        return {
            "status": command.code,
            "inherited": failure.error.code,
            "complete": 0,
            "never": None,
        }[semantics.dependent_callback]

    def _reordered(self, due: deque[Call]) -> Call:
        semantics, point = self.semantics, ChoicePoint.CALLBACK
        window = _window(due)
        firsts: dict[object, Call] = {}
        for call in window:
            firsts.setdefault(call.command, call)
        first = self._choose(point, [*firsts.values()], semantics.callback_order_across_events)
        if first.command is None:
            return first  # Destructors have an order of their own.
        calls = [call for call in window if call.command is first.command]
        across = semantics.callback_order_across_statuses
        if across == "registered":
            first = min(calls, key=lambda call: call.serial)
        else:
            by_status = {call.trigger: call for call in reversed(calls)}
            statuses = [by_status[status] for status in sorted(by_status, reverse=True)]
            first = self._choose(point, statuses, across)
        calls = [call for call in calls if call.trigger == first.trigger]
        return self._choose(point, calls, semantics.callback_order_within_status)

    def _choose(self, point: ChoicePoint, options: list[Subject], order: str) -> Subject:
        if order == "any" and len(options) > 1:
            return options[self.chooser.pick(point, options)]
        return options[-1 if order == "reversed" else 0]


def _window(backlog: deque[Subject]) -> list[Subject]:
    return list(itertools.islice(backlog, WINDOW))


def _take(backlog: deque[Subject], chosen: Subject) -> Subject:
    if backlog[-1] is chosen:
        backlog.pop()
    else:
        backlog.remove(chosen)
    return chosen
