"""Where in the user's program something was made."""

import contextlib
import os
import sys

from aiocl._model.text import printable

Site = tuple[str, int]
"""A file and a line; the line is 0 for a place that has none, such as a C function."""

_OURS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, contextlib.__file__)


def calling_site() -> Site:
    """The innermost frame outside this package."""
    # The caller is always ours. Skipping its frame saves the time of making an object for it.
    frame = sys._getframe(2)
    while frame.f_code.co_filename.startswith(_OURS):
        if frame.f_back is None:
            return ("<unknown>", 0)
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno)


def format_site(site: Site) -> str:
    file, line = site
    return printable(f"{os.path.basename(file)}:{line}" if line else file)
