"""What the tools share: the listener of a launch, and the observer that they are built on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from typing import Generic, TypeVar

from aiocl._compiler import Frame
from aiocl._core.machine import Listener
from aiocl._core.taps import Inspector, Stop
from aiocl._devices.interpreter import InterpretedProgram, LaunchValues, Listing
from aiocl._model import Launch, Tapping
from aiocl._scheduler import Command, Observer, Probes
from aiocl._tools.debug.source_files import Located, SourceFiles
from aiocl._tools.view import ContextView

Kept = TypeVar("Kept")


class Inspection(Inspector):
    """Hears the taps of one launch, for all the tools that ask about it."""

    def __init__(self, launch: Launch, listing: Listing, files: SourceFiles) -> None:
        super().__init__(len(listing.code.symbols.points))
        self.program = InterpretedProgram.of(launch.artifact)
        self.listing, self.code, self.points = listing, listing.code, listing.code.symbols.points
        self.values: LaunchValues = self.program.tapped_values(listing, launch)
        self.on_stop: Callable[[Stop], None] = lambda stop: None
        self.is_cut_short = False
        """Whether it was closed while its launch ran on."""
        self._files = files
        self._located: dict[tuple[str, int], Located] = {}

    def locate(self, frame: Frame) -> Located:
        if (site := frame[:2]) not in self._located:
            self._located[site] = self._files.locate(self.program, *site)
        return self._located[site]

    def stopped(self, stop: Stop) -> None:
        self.on_stop(stop)


class LaunchTool(Observer, ABC, Generic[Kept]):
    """An observer that inspects some launches, and keeps something for each until it ends."""

    sees_every_step = False

    def __init__(self, view: ContextView, files: SourceFiles, tapping: Tapping) -> None:
        self.tapping, self._files = tapping, files
        self._launches = Counter[str]()
        self._running: dict[Command, tuple[Kept, Listener | None]] = {}
        view.observe(self)

    def launch_starting(self, command: Command, probes: Probes) -> None:
        self._launches[command.name] += 1
        if (kept := self.begin(command, self._launches[command.name], probes)) is not None:
            self._running[command] = kept, probes.listener

    def command_ended(self, command: Command) -> None:
        if command in self._running:
            self.end(command, self._running.pop(command)[0])

    @abstractmethod
    def begin(self, command: Command, number: int, probes: Probes) -> Kept | None:
        """`number` counts the launches of kernels with its name, from 1."""

    @abstractmethod
    def end(self, command: Command, kept: Kept) -> None: ...

    def cut_short(self) -> None:
        """The process ends, so take the results of the launches that are still running."""
        while self._running:
            command, (kept, inspection) = self._running.popitem()
            assert isinstance(inspection, Inspection)
            inspection.close()
            inspection.is_cut_short = True
            self.end(command, kept)

    def flush(self) -> None:
        """Send the results that have been held back."""

    def inspection(self, command: Command, probes: Probes) -> Inspection | None:
        """The launch runs in its usual form unless this is then made the `probes.listener`."""
        if isinstance(probes.listener, Inspection):
            return probes.listener
        launch: Launch = command.operation
        listing = InterpretedProgram.of(launch.artifact).tapped_listing(command.name)
        return Inspection(launch, listing, self._files) if listing else None


def launch_title(kernel: str, number: int) -> str:
    return f"launch {number} of kernel '{kernel}'"
