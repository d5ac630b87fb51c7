"""Turns the arguments of `open_context` into a context's trace."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from aiocl._model.validation import invalid, natural
from aiocl._tools.trace.records import DEFAULT_LIMIT
from aiocl._tools.trace.trace import start_trace

if TYPE_CHECKING:
    from aiocl._host.context import Context


def checked_limit(limit: int | None, name: str) -> int:
    if limit is None:
        return DEFAULT_LIMIT
    if not 1 <= natural(limit, name) <= 1 << 32:
        raise invalid(f"{name} must be from 1 to {1 << 32}, not {limit}")
    return int(limit)


def tracing(trace: bool | str | os.PathLike[str], limit: int | None) -> Callable[[Context], None]:
    """Checks the arguments now, and returns what starts the trace of a new context."""
    most, path = checked_limit(limit, "trace_limit"), None
    if isinstance(trace, str | os.PathLike):
        from aiocl._tools.trace.files import destination

        path = destination(trace)
    elif trace is not True:
        raise invalid(f"trace must be True, False or a file to save it in, not {trace!r}")

    def start(context: Context) -> None:
        context.trace = started = start_trace(context._scheduler, most)
        if path is not None:
            context._after_close.append(lambda: started.save(path))

    return start
