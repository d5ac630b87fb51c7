"""Sets up the tools that were asked for in one context, and gives their results."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from aiocl._model import FollowRequest, WatchRequest, invalid
from aiocl._tools.debug.coverage import Counting, Coverage, Tally
from aiocl._tools.debug.display import Results
from aiocl._tools.debug.following import FollowedItem, Following
from aiocl._tools.debug.nans import FirstNaN, NaNSearch
from aiocl._tools.debug.searches import Searches
from aiocl._tools.debug.source_files import SourceFiles
from aiocl._tools.debug.stepping import Session, Stepping
from aiocl._tools.debug.terminal import Exchange
from aiocl._tools.debug.watching import Watching
from aiocl._tools.debug.writes import Write
from aiocl._tools.view import ContextView

Tool = TypeVar("Tool")


class Tools:
    """`send` gets results as they come, for JSON, each with the name of its tool."""

    def __init__(
        self,
        view: ContextView,
        files: SourceFiles,
        follow: Sequence[FollowRequest],
        watch: Sequence[WatchRequest],
        first_nan: bool,
        coverage: bool,
        session: Session | None,
        send: Callable[[str, Any], None] | None = None,
    ) -> None:
        def sender(tool: str) -> Callable[[Any], None]:
            return functools.partial(send or self._keep, tool)

        self.session, self.tally = session, Tally()
        self.searches = searches = Searches(view, sender("searches"))
        self.following = (
            Following(view, files, follow, searches, sender("follow")) if follow else None
        )
        self.watching = Watching(view, files, watch, searches, sender("watch")) if watch else None
        self.nans = NaNSearch(view, files, sender("first_nan")) if first_nan else None
        self.counting = Counting(view, files, sender("coverage")) if coverage else None
        if session is not None:
            Stepping(view, files, session)

    def _keep(self, tool: str, data: Any) -> None:
        if tool == "coverage":
            self.tally.add(data)

    def send_the_rest(self) -> None:
        """Call this under the lock, once nothing more will happen."""
        for tool in (self.following, self.watching, self.nans, self.counting):
            if tool is not None:
                tool.cut_short()
                tool.flush()


class Debugging:
    """The results of the tools for debugging, from the launches that have ended."""

    def __init__(self, view: ContextView, tools: Tools) -> None:
        self._locked, self._tools = view.locked, tools

    @property
    def followed(self) -> Results[FollowedItem]:
        """One for each work-item and launch."""
        return self._locked(_asked_for(self._tools.following, "follow").results)

    @property
    def writes(self) -> Results[Write]:
        return self._locked(_asked_for(self._tools.watching, "watch").log.results)

    @property
    def first_nans(self) -> Results[FirstNaN]:
        """One for each kernel that has had a NaN."""
        return self._locked(_asked_for(self._tools.nans, "first_nan").results)

    @property
    def coverage(self) -> Coverage:
        self._locked(_asked_for(self._tools.counting, "coverage").flush)
        return self._locked(self._tools.tally.coverage)

    @property
    def transcript(self) -> Results[Exchange]:
        """The commands that the prompt has run, each with its output."""
        return Results(_asked_for(self._tools.session, "debug").transcript)


def _asked_for(tool: Tool | None, argument: str) -> Tool:
    if tool is None:
        raise invalid(f"the context was opened without `{argument}`")
    return tool
