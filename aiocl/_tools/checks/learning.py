"""Tells when the host learns that a command has ended.

It learns of all that comes before a wait, a status query or the start of a callback. Assumed edges
count here even in strict checks, since a program that polls must still get its data.
"""

from collections.abc import Callable

from aiocl._model import next_serial
from aiocl._scheduler import Command
from aiocl._tools.order import Edges, Strength, pairs


class Ending:
    """The end of one command."""

    __slots__ = ("learnt_at",)

    def __init__(self) -> None:
        self.learnt_at = 0
        """A serial number from the moment when the host learnt of it, or 0."""

    def was_known_to(self, later: Command) -> bool:
        return 0 < self.learnt_at < later.serial


class Learning:
    def __init__(self, on_learnt: Callable[[Command], None]) -> None:
        """`on_learnt` gets each command once. Those learnt together come in order of ending."""
        self._on_learnt = on_learnt
        self._unknown: dict[int, tuple[int, Command, Ending, Edges]] = {}

    def ended(self, command: Command, edges: Edges) -> Ending:
        ending = Ending()
        self._unknown[command.serial] = next_serial(), command, ending, edges
        return ending

    def edges_of(self, command: Command) -> Edges:
        """Those of a command that has ended, or none if the host has learnt of that."""
        return self._unknown[command.serial][3] if command.serial in self._unknown else ()

    def host_follows(self, edges: Edges) -> None:
        learnt, unvisited = [], [edges]
        while unvisited and self._unknown:
            for source, (_, strength) in pairs(unvisited.pop()):
                if source in self._unknown and strength != Strength.NONE:
                    learnt.append(entry := self._unknown.pop(source))
                    unvisited.append(entry[3])
        now = next_serial()
        for _, command, ending, _ in sorted(learnt):
            ending.learnt_at = now
            self._on_learnt(command)

    def host_knows_all(self) -> None:
        self.host_follows([part for id in self._unknown for part in (id, ("", Strength.ASSUMED))])
