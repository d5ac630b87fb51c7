"""Faults on demand, to test a program's error paths."""

import math
from collections import Counter
from collections.abc import Sequence

from aiocl._host.context import Context
from aiocl._model.enums import ErrorCode
from aiocl._model.errors import CommandError, Error
from aiocl._model.validation import invalid
from aiocl._scheduler.engine import seams
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.graph.command import Command
from aiocl._scheduler.graph.observers import Edge, Instrument

_ALLOCATION, _BUILD, _COMMAND = "allocation", "build", "command"
_AT_ONCE = 1e-9


class Faults:
    """Makes things go wrong in a context.

    `nth` counts from 1, from the moment of the call, in the order in which the program asks for
    allocations, builds or commands. So a fault hits the same one under every schedule.
    """

    def __init__(self, context: Context) -> None:
        if not isinstance(context, Context):
            raise invalid(f"expected a Context, not {context!r}")
        scheduler = self._scheduler = context._scheduler
        if not isinstance(scheduler.faults, _Injector):
            scheduler.faults = _Injector(scheduler)
            scheduler.instruments.append(scheduler.faults)
        self._injector = scheduler.faults

    def fail_allocation(
        self, nth: int = 1, code: int = ErrorCode.MEM_OBJECT_ALLOCATION_FAILURE
    ) -> None:
        """Refuse a buffer or an SVM allocation."""
        self._injector.codes[self._slot(_ALLOCATION, nth)] = _checked_code(code)

    def fail_build(self, nth: int = 1, code: int = ErrorCode.OUT_OF_RESOURCES) -> None:
        """Fail a compile, link or build after it has begun, so that its callback runs."""
        self._injector.codes[self._slot(_BUILD, nth)] = _checked_code(code)

    def fail_command(self, nth: int = 1, code: int = ErrorCode.OUT_OF_RESOURCES) -> None:
        """Give a command the status `code` instead of running it."""
        self._injector.codes[self._slot(_COMMAND, nth)] = _checked_code(code)

    def delay_build(self, nth: int = 1, *, seconds: float) -> None:
        self._injector.delays[self._slot(_BUILD, nth)] = _checked_seconds(seconds)

    def delay_command(self, nth: int = 1, *, seconds: float) -> None:
        """Keep a command from starting for that long after it is ready."""
        self._injector.delays[self._slot(_COMMAND, nth)] = _checked_seconds(seconds)

    def lose_device(self, nth: int | None = None) -> None:
        """Fail every unfinished command, and all later commands, builds and allocations.

        That happens now or, with `nth`, when that command is about to start.
        """
        if nth is None:
            self._scheduler.locked(self._injector.lose_device)
        else:
            self._injector.fatal.add(self._slot(_COMMAND, nth))

    def _slot(self, what: str, nth: int) -> tuple[str, int]:
        if not isinstance(nth, int) or nth < 1:
            raise invalid(f"nth counts from 1; it cannot be {nth!r}")
        return what, self._injector.counts[what] + nth


class _Injector(seams.Faults, Instrument):
    def __init__(self, scheduler: Scheduler) -> None:
        self.counts: Counter[str] = Counter()
        self.codes: dict[tuple[str, int], int] = {}
        self.delays: dict[tuple[str, int], float] = {}
        self.fatal: set[tuple[str, int]] = set()
        self._scheduler = scheduler
        self._marked: dict[int, tuple[str, int]] = {}  # by serial
        self._is_lost = False

    def command_added(self, command: Command, edges: Sequence[Edge]) -> None:
        if command.kind is None or command.lane is not None:
            slot = self._count(_COMMAND if command.lane else _BUILD)
            if slot in self.codes or slot in self.delays or slot in self.fatal:
                self._marked[command.serial] = slot

    def before_allocation(self, size: int) -> None:
        if self._is_lost:
            raise Error("the device was lost", ErrorCode.DEVICE_NOT_AVAILABLE)
        slot = self._scheduler.locked(lambda: self._count(_ALLOCATION))
        if (code := self.codes.pop(slot, None)) is not None:
            raise Error(f"an injected fault refused the allocation of {size} bytes", code)

    def before_start(self, command: Command) -> float:
        if self._is_lost:
            raise _loss()
        slot = self._marked.pop(command.serial, None)
        if slot is None:
            return 0.0
        if slot in self.fatal:
            self.lose_device(command)
            return _AT_ONCE  # it has failed with the rest; a delay keeps it from starting
        if (code := self.codes.pop(slot, None)) is not None:
            raise CommandError(f"an injected fault failed {command}", code)
        return self.delays.pop(slot)

    def lose_device(self, first: Command | None = None) -> None:
        self._is_lost = True
        graph = self._scheduler.graph
        victims = [c for c in graph.pending if c.lane and not c.done and c.failure is None]
        if victims:  # as one failure, which the program need observe only once
            graph.fail([first or victims[0], *victims], _loss())

    def _count(self, what: str) -> tuple[str, int]:
        self.counts[what] += 1
        return what, self.counts[what]


def _loss() -> Error:
    return CommandError("the device was lost", ErrorCode.DEVICE_NOT_AVAILABLE)


def _checked_code(code: int) -> int:
    if not isinstance(code, int) or not -(2**31) <= code < 0:
        raise invalid(f"a fault has a negative code, not {code!r}")
    return code


def _checked_seconds(seconds: float) -> float:
    if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
        raise invalid(f"a delay is a number of seconds, not {seconds!r}")
    return seconds
