"""Where aiocl keeps a user's files, by the XDG Base Directory Specification."""

import os
from pathlib import Path


def cache_folder() -> Path | None:
    """The folder for what may be deleted at any time, or None if the user has no home."""
    return _own_folder("XDG_CACHE_HOME", ".cache")


def data_folder() -> Path | None:
    """The folder for what must last, or None if the user has no home."""
    return _own_folder("XDG_DATA_HOME", ".local/share")


def _own_folder(variable: str, in_home: str) -> Path | None:
    # A relative path would leave files in whichever folder a program is started from.
    if os.path.isabs(base := os.environ.get(variable, "")):
        return Path(base, "aiocl")
    home = os.environ.get("HOME", os.path.expanduser("~"))
    # A service's home is often /nonexistent, which aiocl must not create even if it can.
    return Path(home, in_home, "aiocl") if os.path.isabs(home) and os.path.isdir(home) else None
