"""The arguments of `open_context` that turn on the tools for debugging."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from aiocl._model import (
    CommandCancelled,
    FollowRequest,
    WatchRequest,
    invalid,
    parse_requests,
)
from aiocl._tools import ContextView
from aiocl._tools import debug as tools


class DebugOptions:
    """Making one checks the arguments."""

    def __init__(
        self, follow: object, watch: object, first_nan: object, coverage: object, debug: object
    ) -> None:
        self._follow = parse_requests(FollowRequest, follow)
        self._watch = parse_requests(WatchRequest, watch)
        self._first_nan, self._coverage = bool(first_nan), bool(coverage)
        self._tracefile = None
        if isinstance(coverage, str | os.PathLike):
            self._tracefile = Path(coverage).absolute()
            try:
                self._tracefile.open("a").close()
            except OSError as error:
                raise invalid(
                    f"cannot save the coverage in {coverage}: {error.strerror}"
                ) from error
        elif not isinstance(coverage, bool):
            raise invalid(f"coverage must be True, False or a file to save it in, not {coverage!r}")
        commands = debug.splitlines() if isinstance(debug, str) else debug
        self._console: tools.Script | tools.Terminal | None = tools.Terminal() if debug else None
        if isinstance(commands, Sequence) and all(isinstance(one, str) for one in commands):
            self._console = tools.Script(commands)
        elif not isinstance(debug, bool):
            raise invalid(f"debug must be True, False or the prompt's commands, not {debug!r}")

    def start(self, view: ContextView) -> tools.Debugging:
        session = tools.open_session(self._console, _cancel) if self._console else None
        wishes = self._follow, self._watch, self._first_nan, self._coverage
        self._tools = tools.Tools(view, tools.SourceFiles(), *wishes, session)
        self._results = tools.Debugging(view, self._tools)
        return self._results

    @contextlib.contextmanager
    def concluding(self, own: BaseException | None) -> Iterator[None]:
        """Wrap the exit from the block, whose body has raised `own`, if anything."""
        try:
            yield
        finally:
            if self._tracefile is not None:
                self._results.coverage.save(self._tracefile)
        requests: list[FollowRequest | WatchRequest] = [*self._follow, *self._watch]
        unmet = list(tools.complaints(requests, [self._tools.searches.as_json()]))
        if unmet and own is None:
            raise invalid("\n".join(unmet))


def _cancel(view: ContextView) -> None:
    view.cancel_everything(CommandCancelled("the prompt was told to quit"))
