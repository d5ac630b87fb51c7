"""The prompt's commands. Each `do_` method is one, and its docstring is its help."""

from __future__ import annotations

import cmd
import inspect
import re
from collections.abc import Callable

import numpy as np

from aiocl._compiler import Frame
from aiocl._core.bytecode import Reason, Tap
from aiocl._tools.debug import views
from aiocl._tools.debug.breakpoints import Breakpoint, parse_item
from aiocl._tools.debug.elements import NotFound
from aiocl._tools.debug.expressions import Evaluator, parse
from aiocl._tools.debug.group import Group
from aiocl._tools.debug.searches import lack_of_item, some_of
from aiocl._tools.debug.stepping import Goal, Run, Session
from aiocl._tools.debug.terminal import Console, Exchange
from aiocl._tools.view import ContextView

_SHORT = {
    **{"b": "break", "clear": "delete", "c": "continue", "cont": "continue", "s": "step"},
    **{"n": "next", "r": "finish", "return": "finish", "bt": "backtrace", "w": "backtrace"},
    **{"where": "backtrace", "u": "up", "d": "down", "l": "list", "p": "print", "wi": "workitem"},
    **{"t": "table", "m": "memory", "q": "quit", "exit": "quit", "h": "help"},
}
_BREAK = re.compile(
    r"(.+?)(?:\s+(?:workitem|wi)\s+([\d\s,()]+?))?(?:(?:\s+if\b|\s*,(?!\s*\d+\)?$))\s*(.*))?"
)
_SCALARS_PRINTED = 256


def open_session(console: Console, end_program: Callable[[ContextView], None]) -> Session:
    return Session(console, _converse, end_program)


def _converse(run: Run, group: Group, lane: int) -> None:
    """Take commands until one lets the launch go on."""
    session, prompt = run.session, Prompt(run, group)
    prompt.select(lane)
    while (line := session.console.read()) is not None:
        session.last_command = line.strip() or session.last_command
        session.transcript.append(Exchange(session.last_command))
        try:
            if session.last_command and prompt.onecmd(session.last_command):
                return
        except NotFound as error:
            session.say(f"error: {error}")
        except Exception as error:  # Letting it out would end the stop, and the launch would go on.
            session.say(f"error: the prompt could not do that: {error!r}")
    prompt.do_detach("")


class Prompt(cmd.Cmd):
    """A command that returns True lets the launch go on."""

    def __init__(self, run: Run, group: Group) -> None:
        super().__init__()
        self._run, self._group, self._session = run, group, run.session
        self._say, self._locate = run.session.say, run.inspection.locate
        self._lane, self._depth, self._listed = 0, 0, 0
        self._stack: list[Frame] = []

    def select(self, lane: int) -> None:
        self._lane, self._run.item = lane, self._group.item_of(lane)
        self._stack = self._group.stack_at(self._group.stop.position(lane))
        self._show(0)

    def _show(self, depth: int) -> None:
        self._depth, self._listed, who = depth, 0, f"work-item {self._run.item}"
        if not self._stack:
            self._say(f"{who} has ended")
            return
        place = self._locate(self._frame)
        waits = "" if self._lane in self._group.concerned else ", where it waits for others"
        self._say(f"{who} in '{self._frame.function}'{waits}\n  {place}   {place.quote}")

    @property
    def _frame(self) -> Frame:
        """A work-item that has ended can still see the kernel's arguments."""
        return self._stack[self._depth] if self._stack else self._group.entry

    def _evaluator(self, frame: Frame | None = None) -> Evaluator:
        return Evaluator(self._group, np.array([self._lane]), frame or self._frame)

    def parseline(self, line: str) -> tuple[str | None, str | None, str]:
        command, rest, line = super().parseline(line)
        return _SHORT.get(command or "", command), rest, line

    def default(self, line: str) -> None:
        known = some_of(self._commands())
        self._say(f"error: there is no command '{line.split()[0]}'; there are {known}")

    def _commands(self) -> list[str]:
        return [name[3:] for name in vars(Prompt) if name.startswith("do_")]

    # Running

    def do_continue(self, rest: str) -> bool:
        """continue: run on, to a breakpoint, a bug or the next launch"""
        return True

    def do_step(self, rest: str) -> bool:
        """step: run to this work-item's next line, also into a call"""
        return self._go(lambda frame, depth: True)

    def do_next(self, rest: str) -> bool:
        """next: run to its next line in this function, or in a caller"""
        return self._go(lambda frame, depth: depth < len(self._stack) - self._depth)

    def do_finish(self, rest: str) -> bool:
        """finish: run to its first line after this function has returned"""
        return self._go(lambda frame, depth: depth < len(self._stack) - self._depth - 1)

    def _go(self, accepts: Callable[[Frame, int], bool]) -> bool:
        self._refuse_after_a_fault()
        group, stop = self._group, self._group.stop
        if stop.reason == Reason.GROUP_ENDED:  # The next line is that of the next group.
            self._run.goal = Goal(None, lambda frame, depth: True)
        else:
            waits = self._stack and self._lane not in group.concerned
            tap = group.next_tap(stop.position(self._lane)) if waits else -1
            self._run.goal = Goal(self._run.item, accepts, passes=tap)
        return True

    def _refuse_after_a_fault(self) -> None:
        if self._group.stop.reason == Reason.FAULT:
            raise NotFound("the launch cannot go on after its fault; `continue` ends it")

    def do_workitem(self, rest: str) -> bool:
        """workitem [X [Y [Z]]]: look at the work-item of that global id, or list this group's

        If its group has not begun, the launch runs on until the work-item comes to this line.
        """
        group = self._group
        if not rest:
            self._say(views.whereabouts(group))
            return False
        item = parse_item(rest)
        if lack := lack_of_item(self._run.launch, item):
            raise NotFound(lack)
        if (lane := group.lane_of(item)) is not None:
            self.select(lane)
            return False
        self._refuse_after_a_fault()
        if group.has_passed(item):
            raise NotFound(
                f"the group of work-item {item} has ended; to stop it in a later launch, set a"
                " breakpoint for that work-item"
            )
        site = (self._stack[0] if self._stack else group.entry)[:2]
        self._run.goal = Goal(item, lambda frame, depth: frame[:2] == site, heeds_breakpoints=False)
        return True

    def do_catch(self, rest: str) -> None:
        """catch [KERNEL ...]: stop as these kernels' launches begin, or at `all` or `none`"""
        names = frozenset(rest.replace(",", " ").split())
        for name in names - {"all", "none"}:
            if name not in self._session.lines.kernels:
                known = some_of(self._session.lines.kernels)
                raise NotFound(f"there is no kernel '{name}'; the kernels are {known}")
        if names:
            self._session.kernels = None if "all" in names else names - {"none"}
        kernels = self._session.kernels
        caught = "all" if kernels is None else some_of(sorted(kernels))
        self._say(f"launches that stop as they begin: {caught}")

    def do_detach(self, rest: str) -> bool:
        """detach: let the program run to its end, as the end of the input does"""
        self._session.is_over = True
        self._session.breakpoints.clear()
        return True

    def do_quit(self, rest: str) -> bool:
        """quit: end the program"""
        self._session.end_program(self._run.view)
        return self.do_detach(rest)

    # Breakpoints

    def do_break(self, rest: str) -> None:
        """break [[FILE:]LINE | FUNCTION] [workitem X [Y [Z]]] [if CONDITION]: set one, or list all

        A group stops there once, if any of its work-items that come there meets the condition.
        """
        session = self._session
        if (found := _BREAK.fullmatch(rest)) is None:
            self._say("\n".join(map(str, session.breakpoints)) or "there are no breakpoints")
            return
        place = session.lines.find(found[1], self._locate(self._frame))
        item = parse_item(found[2].strip()) if found[2] else None
        condition = None if found[3] is None else parse(found[3])
        inspection = self._run.inspection
        frames = (
            inspection.code.frames[p.frame]
            for p in inspection.points
            if p.kind in (Tap.STEP, Tap.CALL)
        )
        if frame := next((one for one in frames if self._locate(one).key == place.key), None):
            if item and (lack := lack_of_item(self._run.launch, item)):
                raise NotFound(lack)
            if condition is not None:  # This refuses a wrong name now.
                self._evaluator(frame).holds(condition)
        session.breakpoints_made += 1
        session.breakpoints.append(
            Breakpoint(session.breakpoints_made, place, item, condition, found[3])
        )
        self._say(str(session.breakpoints[-1]))

    def do_delete(self, rest: str) -> None:
        """delete [NUMBER ...]: remove those breakpoints, or all"""
        known = {str(one.number): one for one in self._session.breakpoints}
        if wrong := [number for number in rest.split() if number not in known]:
            raise NotFound(f"there is no breakpoint {wrong[0]}; there are {some_of(known)}")
        for number in dict.fromkeys(rest.split() or known):
            self._session.breakpoints.remove(known[number])
            self._say(f"deleted {known[number]}")

    # Looking

    def do_backtrace(self, rest: str) -> None:
        """backtrace: show the calls that lead here, innermost first"""
        for depth, frame in enumerate(self._stack):
            place, mark = self._locate(frame), ">" if depth == self._depth else " "
            self._say(f"{mark} '{frame.function}' at {place}   {place.quote}")
        if not self._stack:
            self._show(0)

    def do_up(self, rest: str) -> None:
        """up: look at the caller"""
        if self._depth + 1 >= len(self._stack):
            raise NotFound("this is the kernel itself")
        self._show(self._depth + 1)

    def do_down(self, rest: str) -> None:
        """down: look at the function that this one calls"""
        if not self._depth:
            raise NotFound("this is the innermost call")
        self._show(self._depth - 1)

    def do_list(self, rest: str) -> None:
        """list [LINE]: show the source around this line or that one, and then what follows"""
        if not re.fullmatch(r"[0-9]{0,10}", rest):
            raise NotFound(f"give the number of a line, not {rest!r}")
        here = self._locate(self._frame)
        first = self._listed if self._listed and not rest else max(int(rest or here.line) - 5, 1)
        self._say(views.source(here, first, first + 11))
        self._listed = first + 11

    def do_print(self, rest: str) -> None:
        """print EXPRESSION: show a value, such as sum, p.x, in[i + 1] * 2 or out[16:24]"""
        if views.RANGE.fullmatch(rest):
            self.do_memory(rest)
        else:
            self._say(f"{rest} = {self._evaluator().shown(parse(rest), _SCALARS_PRINTED)[0].text}")

    def do_locals(self, rest: str) -> None:
        """locals: show the function's arguments and variables"""
        self._say(views.variables(self._group, self._lane, self._frame))

    def do_table(self, rest: str) -> None:
        """table EXPRESSION: show a value for each work-item of the group"""
        expression = parse(rest)
        self._evaluator().shown(expression, 1)  # This refuses a wrong name.
        self._say(views.table_of(self._group, self._frame, expression))

    def do_memory(self, rest: str) -> None:
        """memory [NAME[FROM:TO]]: show elements of local or global memory, or list what there is"""
        if rest:
            self._say(views.elements(self._group, self._lane, self._frame, rest))
        else:
            self._say(views.memories(self._group))

    def do_help(self, rest: str) -> None:
        """help [COMMAND]: explain the commands. An empty line repeats the last one"""
        if (wanted := _SHORT.get(rest, rest)) and wanted not in self._commands():
            self.default(rest)
            return
        for name in [wanted] if wanted else self._commands():
            text = inspect.getdoc(getattr(self, f"do_{name}")) or name
            short = [word for word, command in _SHORT.items() if command == name]
            summary, _, details = text.partition("\n")
            self._say(
                summary + (f" ({', '.join(short)})" if short else "") + (details if wanted else "")
            )
