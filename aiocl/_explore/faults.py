"""Faults on demand, to test a program's error paths."""

import math
from collections import Counter
from collections.abc import Sequence

from aiocl._host import Context, view_of
from aiocl._model import CommandError, Error, ErrorCode, invalid
from aiocl._scheduler import Command, CommandKind, FaultInjector, Observer
from aiocl._tools import ContextView

_ALLOCATION, _BUILD, _COMMAND = "allocation", "build", "command"


class Faults:
    """Makes things go wrong in a context.

    `nth` counts from 1, from the moment of the call, in the order in which the program asks for
    allocations, builds or commands. So a fault hits the same one under every schedule.
    """

    def __init__(self, context: Context | ContextView) -> None:
        # `aiocl run --fault` has only the view of a context.
        view = view_of(context) if isinstance(context, Context) else context
        if not isinstance(view, ContextView):
            raise invalid(f"expected a Context, not {context!r}")
        self._view = view
        self._injector = view.observer(_Injector) or _Injector(view)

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
            self._view.locked(self._injector.lose_device)
        else:
            self._injector.fatal.add(self._slot(_COMMAND, nth))

    def _slot(self, what: str, nth: int) -> tuple[str, int]:
        if not isinstance(nth, int) or nth < 1:
            raise invalid(f"nth counts from 1; it cannot be {nth!r}")
        return what, self._injector.counts[what] + nth


class _Injector(FaultInjector, Observer):
    """Holds the faults that are to come. Each has a slot, such as ("build", 3) for the third."""

    def __init__(self, view: ContextView) -> None:
        self.counts: Counter[str] = Counter()
        self.codes: dict[tuple[str, int], int] = {}
        self.delays: dict[tuple[str, int], float] = {}
        self.fatal: set[tuple[str, int]] = set()
        self._view = view
        self._marked: dict[int, tuple[str, int]] = {}  # The slot of each victim, by its serial.
        self._is_lost = False
        view.inject(self)
        view.observe(self)

    def command_added(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        if command.kind is not CommandKind.USER_EVENT:
            slot = self._count(_COMMAND if command.queue else _BUILD)
            if slot in self.codes or slot in self.delays or slot in self.fatal:
                self._marked[command.serial] = slot

    def before_allocation(self, size: int) -> None:
        if self._is_lost:
            raise Error("the device was lost", ErrorCode.DEVICE_NOT_AVAILABLE)
        slot = self._view.locked(lambda: self._count(_ALLOCATION))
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
            return 0.0  # It has failed with the rest.
        if (code := self.codes.pop(slot, None)) is not None:
            raise CommandError(f"an injected fault failed {command}", code)
        return self.delays.pop(slot)

    def lose_device(self, first: Command | None = None) -> None:
        self._is_lost = True
        victims = [c for c in self._view.pending() if c.queue and not c.done and c.failure is None]
        if victims:  # They share one failure, so the program needs to observe it only once.
            self._view.fail([first or victims[0], *victims], _loss())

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
