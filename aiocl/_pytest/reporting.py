"""What the report of a failed test shows."""

import os
import shlex
from pathlib import Path
from typing import Any

import pytest

PROFILE = "_aiocl_profile"
"""The fixture that holds a test's profile."""

_PLUMBING = {"aiocl", "trio", "outcome", "asyncio", "contextlib", "_pytest", "pluggy"}


def rerun_command(item: pytest.Item, *options: str) -> str:
    path = os.path.relpath(item.path, item.config.invocation_params.dir)
    return shlex.join(["pytest", f"{path}::{item.nodeid.partition('::')[2]}", *options])


def project_folder(config: pytest.Config) -> Path:
    """Where the search for pyproject.toml starts, whatever folder a test has changed to."""
    started_in = config.invocation_params.dir
    return started_in if started_in.is_relative_to(config.rootpath) else config.rootpath


def hide_plumbing(failure: pytest.ExceptionInfo[BaseException]) -> None:
    """Cut aiocl's frames from an aiocl.Error, whose message already points into the test."""
    import aiocl

    if not failure.errisinstance(aiocl.Error):
        return
    entries = failure.traceback
    modules = [entry.frame.f_globals.get("__name__", "") for entry in entries]
    own = [index for index, name in enumerate(modules) if name.split(".")[0] not in _PLUMBING]
    if own:
        link: Any = failure.tb
        for _ in range(own[-1]):
            link = link.tb_next
        link.tb_next = None  # pytest rebuilds its list of entries from these links.
        del entries[own[-1] + 1 :]
    else:  # It was raised as the context was left. pytest's summary still needs one frame.
        entries[:] = [entries[-1].with_repr_style("short")]
