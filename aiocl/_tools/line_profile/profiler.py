"""Counts the interpreter's instructions for each line of each kernel."""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from aiocl._devices.interpreter import InterpretedLaunch
from aiocl._model import Site, format_site, invalid, printable
from aiocl._scheduler import Command, Observer, Probes
from aiocl._tools.view import CommandHandle, ContextView
from aiocl._tools.wording import counted, table

REMEMBERED_LAUNCHES = 1000
MAX_LINE_LENGTH = 100


@dataclass
class KernelCounts:
    """The counts of one kernel's launches. `program` tells kernels of the same name apart."""

    name: str
    program: str
    launches: int = 0
    lines: Counter[Site] = field(default_factory=Counter)
    texts: dict[Site, str] = field(default_factory=dict)

    def as_json(self) -> list[Any]:
        lines = [(*site, count, self.texts[site]) for site, count in self.lines.items()]
        return [self.name, self.program, self.launches, lines]


def merged(reports: Iterable[list[Any]]) -> list[KernelCounts]:
    """Adds up what `as_json` gave in several contexts or processes."""
    kernels: dict[tuple[str, str], KernelCounts] = {}
    for name, program, launches, lines in reports:
        kernel = kernels.setdefault((name, program), KernelCounts(name, program))
        kernel.launches += launches
        for file, line, count, text in lines:
            kernel.lines[file, line] += count
            kernel.texts[file, line] = text
    return list(kernels.values())


def format_profile(kernels: Iterable[KernelCounts]) -> str:
    costliest_first = sorted(kernels, key=lambda kernel: -kernel.lines.total())
    tables = ("\n".join(_lines(kernel)) for kernel in costliest_first)
    return printable("\n\n".join(tables), keep="\n") or "No kernel ran."


def _lines(kernel: KernelCounts) -> Iterator[str]:
    total = kernel.lines.total()
    launches = "1 launch" if kernel.launches == 1 else f"{kernel.launches:,} launches"
    yield f"kernel {kernel.name}: {counted(total, 'instruction')} in {launches}"
    rows = [
        (
            f"{count:,}",
            f"{count / total:.1%}",
            format_site(site) if site[1] else "(no line)",
            kernel.texts[site],
        )
        for site, count in sorted(kernel.lines.items())
    ]
    yield from table(rows, ">><<") if rows else ()


class Profiler(Observer):
    """Adds itself to a context, and keeps the counts of each kernel and of recent launches."""

    sees_every_step = False

    def __init__(self, view: ContextView) -> None:
        self.kernels: dict[tuple[str, str], KernelCounts] = {}
        self.launches: OrderedDict[int, dict[Site, int]] = OrderedDict()
        view.observe(self)

    def launch_starting(self, command: Command, probes: Probes) -> None:
        probes.counts_instructions = True

    def command_ended(self, command: Command) -> None:
        if (launch := InterpretedLaunch.of(command)) is None:
            return
        counts = self.launches[command.serial] = launch.line_counts()
        if len(self.launches) > REMEMBERED_LAUNCHES:
            self.launches.popitem(last=False)
        key = command.name, launch.program.digest
        kernel = self.kernels.setdefault(key, KernelCounts(*key))
        kernel.launches += 1
        kernel.lines.update(counts)
        for site in counts.keys() - kernel.texts.keys():
            text = " ".join(launch.source_line(site).split())
            kernel.texts[site] = (
                text if len(text) <= MAX_LINE_LENGTH else f"{text[:MAX_LINE_LENGTH]}..."
            )


class LineProfile:
    """Instructions run for each source line, from `open_context(line_profile=True)`.

    An instruction counts once for each work-item that runs it. `str` gives the tables.
    """

    def __init__(self, view: ContextView) -> None:
        self._locked = view.locked
        self._profiler = Profiler(view)

    def __str__(self) -> str:
        return str(self._locked(lambda: format_profile(self._profiler.kernels.values())))

    def counts(self, of: CommandHandle | str) -> dict[tuple[str, int], int]:
        """Return the counts by (file, line), for a finished launch or for a kernel's name."""
        if isinstance(of, CommandHandle):
            command = CommandHandle.command_of(of)
            if (counts := self._profiler.launches.get(command.serial)) is None:
                raise invalid(
                    f"{command} has no counts: it is not among this context's last"
                    f" {REMEMBERED_LAUNCHES} finished launches"
                )
            return dict(sorted(counts.items()))
        if not isinstance(of, str):
            raise invalid(f"expected an event or a kernel's name, not {of!r}")
        kernels = self._profiler.kernels.values()
        found = self._locked(lambda: [k.lines.copy() for k in kernels if k.name == of])
        if not found:
            raise invalid(f"no launch of a kernel called {of!r} has finished")
        return dict(sorted(sum(found, Counter[Site]()).items()))
