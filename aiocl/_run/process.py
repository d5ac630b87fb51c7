"""The one set of tools that a process has, whichever of aiocl's APIs it uses."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from aiocl._model import Site, WeakTable, calling_site_with_stack
from aiocl._run.reports import also_reporting, inherited_tools, report
from aiocl._run.tools import Defaults, Tool, ToolOptions, Unreleased

if TYPE_CHECKING:
    from aiocl._tools import ContextView

OPENED = "opened"
"""The kind of report that says that a context was opened. Its data is the context's `own`."""

_HANDLE_HOOKS = ("object_created", "object_released", "released_object_used", "kernel_enqueued")
_ABORT_SECONDS = 5.0  # The tools' exit hooks get this long before `abort` ends the process anyway.


class ToolsOfProcess:
    """Loads the tools, and calls their hooks. To the tools it is their `HostProcess`."""

    def __init__(self) -> None:
        self.call_site: Callable[[], Site] = calling_site_with_stack
        self.is_exiting = False
        self.has_icd = False
        """Whether the ICD has started. If so, it calls `exit` as a part of its own shutdown."""
        self._loading = threading.Lock()
        self._loaded_in: int | None = None
        self._tools: list[Tool] = []
        self.handle_tools: list[Tool] = []
        """Those that follow the C API's handles and launches. It is always the same list."""
        self._defaults = Defaults()
        self._views: WeakTable[ContextView, None] = WeakTable()
        self._reported: set[frozenset[str]] = set()
        os.register_at_fork(after_in_child=self._forked)

    @property
    def tools(self) -> Sequence[Tool]:
        """It is always the same list, so it can be kept."""
        self._load()
        return self._tools

    @property
    def defaults(self) -> Defaults:
        self._load()
        return self._defaults

    @contextlib.contextmanager
    def with_tools(self, tools: ToolOptions, reports: Path) -> Iterator[None]:
        """Meanwhile, this process and its new children have these tools as well."""
        count, defaults = len(self.tools), self._defaults
        self._defaults = Defaults()
        vars(self._defaults).update(vars(defaults))
        self._reported.clear()
        try:
            self._add(tools)
            with also_reporting(tools, reports):
                yield
        finally:
            self._keep(self._tools[:count])
            self._defaults = defaults

    def context_opened(self, view: ContextView, own: frozenset[str]) -> None:
        """`own` names the arguments of `open_context` by which the program overrules tools."""
        if own not in self._reported:
            report(OPENED, sorted(own))
            self._reported.add(own)
        if self.tools:
            self._views[view] = None
        for tool in self.tools:
            if not tool.gives_way_to & own:
                tool.context_opened(view)

    def open_contexts(self) -> list[ContextView]:
        return [view for view in self._views.living() if not view.is_closed]

    def exit(
        self, unreleased: Sequence[Unreleased] = (), stop: Callable[[], None] = lambda: None
    ) -> None:
        """Run the tools' exit hooks, with `stop` between the two."""
        self.is_exiting = True
        for tool in self._tools:
            tool.process_exiting(unreleased)
        stop()
        for tool in self._tools:
            tool.process_exited()

    def abort(self, status: int) -> NoReturn:
        import ctypes

        threading.Timer(_ABORT_SECONDS, os._exit, [status]).start()
        try:
            self.exit()
            libc = ctypes.CDLL(None)
            libc.fflush(ctypes.c_void_p.in_dll(libc, "stdout"))
            with contextlib.suppress(AttributeError, OSError, ValueError):
                sys.stdout.flush()
        finally:
            os._exit(status)

    def _load(self) -> None:
        if self._loaded_in is not None:
            return
        with self._loading:
            if self._loaded_in is None:
                self._add(inherited_tools())
                if self._tools:
                    from aiocl._scheduler import at_last_exit

                    at_last_exit(self._exit_without_icd)
                self._loaded_in = os.getpid()

    def _add(self, tools: ToolOptions) -> None:
        made = [kind(options, self) for kind, options in tools.items()]
        for tool in made:
            tool.configure(self._defaults)
        self._keep(self._tools + made)

    def _keep(self, tools: list[Tool]) -> None:
        self._tools[:] = tools
        self.handle_tools[:] = [tool for tool in tools if tool.has_any_hook(_HANDLE_HOOKS)]

    def _exit_without_icd(self) -> None:
        # In the child of a fork, all that the tools have may belong to its parent.
        if not self.has_icd and (os.getpid() == self._loaded_in or self.open_contexts()):
            self.exit()

    def _forked(self) -> None:
        self._loading = threading.Lock()
        self._views = WeakTable()


HOST_PROCESS = ToolsOfProcess()
