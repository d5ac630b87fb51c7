"""The base of the tools that have results to send when a context ends."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from aiocl._run import HostProcess, Tool

if TYPE_CHECKING:
    from aiocl._tools import ContextView


class CollectingTool(Tool):
    def __init__(self, options: Mapping[str, Any], process: HostProcess) -> None:
        super().__init__(options, process)
        self._uncollected: dict[ContextView, Callable[[], None]] = {}

    def collect_at_end(self, view: ContextView, collect: Callable[[], None]) -> None:
        """Call `collect` once, under the lock, after the observers so far have seen the close.

        If the context is stuck and never closes, it is called as the process ends.
        """
        from aiocl._run.common.context_end import OnContextClosed

        self._uncollected[view] = collect
        view.observe(OnContextClosed(functools.partial(self._collect, view)))

    def process_exited(self) -> None:
        for view in self.process.open_contexts():
            view.locked(self._collect, view)

    def collect_early(self) -> None:
        """Call each open context's `collect` now as well. It must then bear being called twice."""
        for view, collect in list(self._uncollected.items()):
            view.locked(collect)

    def _collect(self, view: ContextView) -> None:
        if collect := self._uncollected.pop(view, None):
            collect()
