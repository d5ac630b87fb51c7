"""The exceptions. Each carries the code that the C API would return."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from aiocl._model.enums import ErrorCode
from aiocl._model.text import printable_lines

if TYPE_CHECKING:
    from aiocl._model.kernel_values import KernelFrame


class Error(Exception):
    """Any failure. `code` is an `ErrorCode`, or the number that the user or a driver chose."""

    __module__ = "aiocl"
    code: int = ErrorCode.INVALID_OPERATION

    def __init_subclass__(cls) -> None:
        # Tracebacks and pickles must give the name that users can import in any release.
        if cls.__module__.startswith("aiocl.") and cls.__name__ in sys.modules["aiocl"].__all__:
            cls.__module__ = "aiocl"

    def __init__(self, message: str, code: int | None = None) -> None:
        # A message may quote a source, a log or a file, and usually ends up in a terminal.
        super().__init__(printable_lines(message))
        if code is not None:
            self.code = named_code(code)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, self._state_to_pickle()

    def _state_to_pickle(self) -> dict[str, Any]:
        """Python drops an exception's cause. One of our own is kept, as it is sure to pickle."""
        cause = {"__cause__": self.__cause__} if isinstance(self.__cause__, Error) else {}
        return self.__dict__ | cause


def named_code(code: int) -> int:
    """The `ErrorCode` with this value, or the plain number if there is none."""
    try:
        return ErrorCode(code)
    except ValueError:
        return code


def code_name(code: int) -> str:
    """An error's code as a C program spells it."""
    return f"CL_{code.name}" if isinstance(code, ErrorCode) else str(code)


class CommandError(Error):
    """A command or a user event ended with `code` as its status."""

    code = ErrorCode.OUT_OF_RESOURCES


class KernelFault(CommandError):
    """A kernel did something that has no meaning, such as reading out of bounds."""

    kernel: str = ""
    file: str = ""
    line: int = 0
    global_id: tuple[int, ...] = ()
    address: int = 0
    frames: tuple[KernelFrame, ...] = ()
    """In a checked run, the variables of each call that leads to the fault, innermost first."""


class CommandCancelled(CommandError):
    """A command was stopped by `Event.cancel`, or because its context was."""

    code = ErrorCode.INVALID_OPERATION


class DependencyError(CommandError):
    """A command never ran because of an earlier failure, which is its `__cause__`."""

    code = ErrorCode.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST


class HangError(CommandError):
    """Commands wait on something that nothing will ever provide."""

    code = ErrorCode.INVALID_EVENT
