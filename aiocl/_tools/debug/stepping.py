"""Decides when a launch stops for the prompt.

A stop is a call from the launch's worker, which waits for it to return. The work-items of a group
run in step, so all of them stand still together. Groups run one after another.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from aiocl._compiler import Frame
from aiocl._core.bytecode import Reason, Tap
from aiocl._core.taps import Stop, catch_interrupts, forget_interrupt, release_interrupts
from aiocl._devices.interpreter import InterpretedLaunch, InterpretedProgram
from aiocl._model import Artifact, Finding, Launch, Tapping, Taps, key_of, printable_lines
from aiocl._scheduler import Command, Probes
from aiocl._tools.debug.breakpoints import Breakpoint, Lines
from aiocl._tools.debug.elements import NotFound
from aiocl._tools.debug.group import Group
from aiocl._tools.debug.inspection import Inspection, LaunchTool, launch_title
from aiocl._tools.debug.source_files import SourceFiles
from aiocl._tools.debug.stores import Item
from aiocl._tools.debug.terminal import Console, Exchange
from aiocl._tools.view import ContextView, Finder

_MOST_EXCHANGES = 10_000


class Goal(NamedTuple):
    """Where a work-item is to stop next. With no `item`, it is the first one that gets there."""

    item: Item | None
    accepts: Callable[[Frame, int], bool]
    """It is given a line, and the number of calls that lead there."""
    heeds_breakpoints: bool = True
    passes: int = -1
    """The tap of the line at which it waits now, which must not count as its next line."""


class Session:
    """What lasts from one stop to the next, in all the contexts that share a prompt."""

    def __init__(
        self,
        console: Console,
        converse: Callable[[Run, Group, int], None],
        end_program: Callable[[ContextView], None],
    ) -> None:
        self.console, self.converse, self.end_program = console, converse, end_program
        self.lock = threading.RLock()
        """It is held during a stop, so launches take turns at the prompt."""
        self.lines = Lines()
        self.breakpoints: list[Breakpoint] = []
        self.breakpoints_made = 0
        self.kernels: frozenset[str] | None = None
        """Those whose launches stop as they begin. None stands for all."""
        self.is_over = False
        self.last_command = ""
        self.transcript = deque([Exchange("")], _MOST_EXCHANGES)
        self.runs: set[Run] = set()
        self.shown: set[object] = set()
        self.news: deque[Finding] = deque()

    def say(self, text: str) -> None:
        text = f"{printable_lines(text)}\n"
        self.transcript[-1].output += text
        self.console.write(text)

    def is_new(self, key: object) -> bool:
        count = len(self.shown)
        self.shown.add(key)
        return len(self.shown) > count


class Run:
    """One launch under the prompt."""

    def __init__(
        self,
        session: Session,
        view: ContextView,
        command: Command,
        number: int,
        inspection: Inspection,
    ) -> None:
        self.session, self.view, self.inspection = session, view, inspection
        self.launch: Launch = command.operation
        self.title = f"{launch_title(command.name, number)}, enqueued at {command.place}"
        self._command = command
        is_caught = session.kernels is None or command.name in session.kernels
        self.goal = Goal(None, lambda frame, depth: True) if is_caught else None
        self.item: Item | None = None
        """The work-item that the user was last looking at."""
        self.catches_interrupts = True
        catch_interrupts()
        inspection.on_stop = self._stopped
        self.set_stops()

    def release_interrupts(self) -> None:
        if self.catches_interrupts:
            self.catches_interrupts = False
            release_interrupts()

    def set_stops(self) -> None:
        inspection, code = self.inspection, self.inspection.code
        places = {one.place.key for one in self.session.breakpoints}
        flags = bytearray(len(inspection.points))
        for number, point in enumerate(inspection.points if places or self.goal else ()):
            if point.kind in (Tap.STEP, Tap.CALL):
                is_break = inspection.locate(code.frames[point.frame]).key in places
                flags[number] = is_break or self._is_goal(point.frame)
        inspection.stop_at(bytes(flags))

    def _is_goal(self, frame: int) -> bool:
        stack = self.inspection.code.stack(frame)
        return self.goal is not None and self.goal.accepts(stack[0], len(stack) - 1)

    def _stopped(self, stop: Stop) -> None:
        session = self.session
        if session.is_over or (stop.reason == Reason.GROUP_ENDED and self.goal is None):
            return
        group = Group(stop, self.inspection)
        with session.lock:
            if session.is_over or (cause := self._cause(group)) is None:
                return
            while session.news:
                if session.is_new(key_of(finding := session.news.popleft())):
                    session.say(f"since the last stop, {finding}")
            for text in filter(None, ["" if self.item else self.title, cause[1]]):
                session.say(text)
            self.goal = None
            session.converse(self, group, cause[0])
            forget_interrupt()
            for run in self.view.locked(list, session.runs):
                run.set_stops()
                if session.is_over:
                    self.view.locked(run.release_interrupts)

    def _cause(self, group: Group) -> tuple[int, str] | None:
        """The lane to look at and what to say, or None if the launch is to go on."""
        stop, goal = group.stop, self.goal
        aim = group.lane_of(goal.item) if goal and goal.item else None
        if stop.reason == Reason.POINT:
            return self._at_point(group, aim)
        if stop.reason == Reason.GROUP_ENDED:
            return None if aim is None else (aim, "")
        if stop.reason == Reason.INTERRUPTED:
            return self._preferred(group, group.concerned.tolist()), "\ninterrupted"
        text = "\n".join(self.view.locked(lambda: list(self._bugs(stop))))
        return (stop.lane, text) if text else None

    def _at_point(self, group: Group, aim: int | None) -> tuple[int, str] | None:
        from aiocl._tools.debug.expressions import Evaluator

        goal, code, lanes = self.goal, self.inspection.code, group.concerned
        number = code.frame_of(group.stop.instruction)
        if goal and goal.item:  # The other work-items run on meanwhile.
            lanes = lanes[lanes == aim]
        if goal and len(lanes) and goal.passes == group.stop.instruction:
            self.goal = goal._replace(passes=-1)
            return None
        if goal and len(lanes) and self._is_goal(number):
            return int(lanes[0]), ""
        key = self.inspection.locate(code.frames[number]).key
        for one in self.session.breakpoints if goal is None or goal.heeds_breakpoints else ():
            hits = lanes if one.item is None else lanes[lanes == group.lane_of(one.item)]
            if one.place.key != key or not len(hits):
                continue
            try:
                if one.condition is not None:
                    hits = hits[Evaluator(group, hits, code.frames[number]).holds(one.condition)]
            except NotFound as error:
                return int(hits[0]), f"{one}, which cannot be tested: {error}"
            if len(hits):
                others = f", with {len(hits) - 1} more of this group" if len(hits) > 1 else ""
                return self._preferred(group, hits.tolist()), f"{one}{others}"
        return None

    def _preferred(self, group: Group, lanes: list[int]) -> int:
        last = self.item and group.lane_of(self.item)
        return last if last is not None and last in lanes else lanes[0]

    def _bugs(self, stop: Stop) -> Iterator[str]:
        session = self.session
        if stop.reason == Reason.FAULT and (ran := InterpretedLaunch.of(self._command)):
            yield str(ran.describe_fault(stop.fault | {"values": None}, self.view.find_svm))
        elif stop.reason == Reason.LEFT:
            frame = self.inspection.code.frames[self.inspection.code.frame_of(stop.instruction)]
            if session.is_new(self.inspection.locate(frame).key):
                yield "this line stores an unspecified value, which is a finding if it is ever used"
        elif checks := self.view.observer(Finder):  # type: ignore[type-abstract]
            yield from (str(one) for one in checks.early_findings() if session.is_new(key_of(one)))


class Stepping(LaunchTool[Run]):
    is_interactive = True

    def __init__(self, view: ContextView, files: SourceFiles, session: Session) -> None:
        super().__init__(view, files, Tapping(Taps.LINES | Taps.VARIABLES, None))
        self._view, self._session = view, session

    def program_built(self, artifact: Artifact) -> None:
        self._session.lines.add(InterpretedProgram.of(artifact), self._files)

    def finding_made(self, finding: Finding) -> None:
        self._session.news.append(finding)

    def begin(self, command: Command, number: int, probes: Probes) -> Run | None:
        if self._session.is_over or (inspection := self.inspection(command, probes)) is None:
            return None
        probes.listener = inspection
        run = Run(self._session, self._view, command, number, inspection)
        self._session.runs.add(run)
        return run

    def end(self, command: Command, kept: Run) -> None:
        kept.release_interrupts()
        kept.inspection.on_stop = lambda stop: None  # That would keep the launch's memory alive.
        self._session.runs.remove(kept)
        if kept.goal and kept.goal.item and command.failure is None:
            self._session.say(f"the launch has ended; work-item {kept.goal.item} had run already")
