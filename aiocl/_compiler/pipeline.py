"""Compile, link and build."""

import threading
from collections.abc import Mapping, Sequence

from aiocl._compiler.options import Options
from aiocl._compiler.program import Built, Source
from aiocl._compiler.target import Target


def compile_source(
    source: Source,
    options: Options,
    target: Target,
    *,
    headers: Mapping[str, bytes] | None = None,
    cancel: threading.Event | None = None,
) -> Built:
    """Make a compiled object, or raise BuildFailure."""
    raise NotImplementedError


def link(
    inputs: Sequence[Built],
    options: Options,
    target: Target,
    *,
    checked: bool = False,
    cancel: threading.Event | None = None,
) -> Built:
    """Make an executable or a library of objects and libraries, or raise BuildFailure.

    With `checked`, every memory access of the source stays in the code.
    """
    raise NotImplementedError


def build(
    source: Source | Built,
    options: Options,
    target: Target,
    *,
    headers: Mapping[str, bytes] | None = None,
    checked: bool = False,
    cancel: threading.Event | None = None,
) -> Built:
    """Make an executable of a source or of a loaded binary, or raise BuildFailure."""
    raise NotImplementedError
