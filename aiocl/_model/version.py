"""Which release of aiocl this is."""

import functools


@functools.cache
def release() -> str:
    from importlib.metadata import PackageNotFoundError, version  # It is slow to load.

    try:
        return version("aiocl")
    except PackageNotFoundError:  # This is a checkout on sys.path, not an installation.
        return "0.0"
