"""The files on disk that a compile read or looked for, and whether they have changed since."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

Dependencies = Mapping[str, str | None]


def file_digest(path: str) -> str | None:
    """Return a digest of the file's content, or None if it is not a readable, ordinary file."""
    try:
        if not os.path.isfile(path):
            return None
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def are_current(dependencies: Dependencies) -> bool:
    return all(file_digest(path) == digest for path, digest in dependencies.items())
