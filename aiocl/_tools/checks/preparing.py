"""Tells which transfers the program's own code may still prepare memory for, after their enqueue.

A host function that comes before a transfer may fill its source, or use what its target held. So
may a callback that then sets a user event on which the transfer waits. The specification forbids
the second, but drivers accept it.
"""

from aiocl._model import CommandType, next_serial
from aiocl._scheduler import Command, current_call
from aiocl._tools.order import Edges

_USER, _FUNCTION = CommandType.USER, CommandType.NATIVE_KERNEL


class Preparers:
    def __init__(self, allows_callbacks: bool) -> None:
        self._allows_callbacks = allows_callbacks
        self._user_events: set[Command] = set()
        # The serials of the unfinished host functions, and of the unfinished commands after them.
        self._behind_functions: set[int] = set()
        # For an unfinished command, when a callback last set a user event that comes before it.
        self._let_go_at: dict[Command, int] = {}
        self.may_prepare = False
        """While this is False, it holds no command, and so answers no to everything."""

    def added(self, command: Command, edges: Edges) -> None:
        behind = self._behind_functions
        if command.type is _USER:
            self._user_events.add(command)
        elif command.type is _FUNCTION or (behind and not behind.isdisjoint(edges[::2])):
            behind.add(command.serial)
        else:
            return
        self.may_prepare = True

    def ended(self, command: Command) -> None:
        self._behind_functions.discard(command.serial)
        let_go_at = self._let_go_at.pop(command, 0)
        if command in self._user_events:
            self._user_events.remove(command)
            if self._allows_callbacks and current_call() is not None:
                let_go_at = next_serial()
        if let_go_at:
            for later in (*(command.dependents or ()), *(command.followers or ())):
                if not later.done and later.serial < let_go_at:
                    self._let_go_at[later] = max(let_go_at, self._let_go_at.get(later, 0))
        self.may_prepare = bool(self._user_events or self._behind_functions or self._let_go_at)

    def is_behind_a_function(self, command: Command) -> bool:
        return command.serial in self._behind_functions

    def was_let_go_by_a_callback(self, command: Command) -> bool:
        return command in self._let_go_at

    @property
    def has_functions(self) -> bool:
        return bool(self._behind_functions)

    @property
    def has_user_events(self) -> bool:
        return bool(self._user_events)

    @property
    def callback_may_let_go(self) -> bool:
        return self._allows_callbacks and self.has_user_events
