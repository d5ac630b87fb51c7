"""Which release of aiocl this is."""

import functools


@functools.cache
def release() -> str:
    from importlib.metadata import PackageNotFoundError, version  # slow to import

    try:
        return version("aiocl")
    except PackageNotFoundError:  # a checkout on sys.path
        return "0.0"
