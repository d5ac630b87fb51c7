"""Keeps aiocl's descriptors out of the places of a program's standard streams."""

import os


def hold_closed_streams() -> None:
    """Otherwise a pipe of ours could become the program's stderr, and get what that prints.

    Reads and writes of a placeholder fail, just as those of a closed stream do.
    """
    while (descriptor := os.open(os.devnull, os.O_PATH)) < 3:
        pass
    os.close(descriptor)
