"""The parts of `aiocl run`'s options for debugging that run inside the program."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aiocl._model import FollowRequest, WatchRequest, cached_property, parse_requests
from aiocl._run import Defaults, HostProcess, report
from aiocl._run.common.collecting import CollectingTool

if TYPE_CHECKING:
    from aiocl._tools import ContextView
    from aiocl._tools.debug import Session, SourceFiles

DEBUGGING = "debugging"
"""The kind of report that has the name of a tool for debugging, and what that has sent."""
NO_PYOPENCL_CACHE = "PYOPENCL_NO_CACHE", "1"
"""With its cache, PyOpenCL adds a random line to each source, or gives a binary in its place."""
_QUIT_STATUS = 1


class DebugKernels(CollectingTool):
    """Its options are those of `open_context`, with True in the place of the coverage's file."""

    gives_way_to = frozenset({"debug"})

    def __init__(self, options: Mapping[str, Any], process: HostProcess) -> None:
        super().__init__(options, process)
        self._follow = parse_requests(FollowRequest, options.get("follow"))
        self._watch = parse_requests(WatchRequest, options.get("watch"))

    def configure(self, defaults: Defaults) -> None:
        defaults.names_variables = True

    @cached_property
    def _files(self) -> SourceFiles:
        from aiocl._tools.debug import SourceFiles

        return SourceFiles()

    @cached_property
    def _session(self) -> Session:
        from aiocl._tools.debug import Terminal, open_session

        return open_session(Terminal(), lambda view: self.process.abort(_QUIT_STATUS))

    def context_opened(self, view: ContextView) -> None:
        from aiocl._tools.debug import Tools

        def send(tool: str, data: Any) -> None:
            report(DEBUGGING, [tool, data])

        switches = bool(self.options.get("first_nan")), bool(self.options.get("coverage"))
        session = self._session if self.options.get("debug") else None
        if view.interprets:
            tools = Tools(view, self._files, self._follow, self._watch, *switches, session, send)
            self.collect_at_end(view, tools.send_the_rest)


def save_coverage(reports: Iterable[Sequence[Any]], path: Path) -> str:
    """Add up the counts in the reports of `DEBUGGING`, save them, and return a summary."""
    from aiocl._tools.debug import Tally

    tally = Tally()
    for tool, data in reports:
        if tool == "coverage":
            tally.add(data)
    coverage = tally.coverage()
    coverage.save(path)
    return f"the coverage of the kernels is in {path}\n{coverage}"


class CoverKernels(DebugKernels):
    """The pytest plugin's. It has a name of its own, so that both can be in one process."""

    gives_way_to = frozenset()
