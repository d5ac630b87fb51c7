"""The checks, which find bugs in a program's commands and kernels.

A `Checker` observes one context and collects its findings. It works at two levels.

*Between commands* (`commands`), it looks for two that touch the same bytes in no guaranteed order.
`memories` resolves what a command was given, such as a sub-buffer, to the `Memory` that holds the
bytes. When the command ends, `steps` gives it a vector clock (`clocks`) from the shared order, and
that memory's `history` names the earlier commands that the clock has not seen. `mappings` adds the
rules for memory that the host has mapped.

*Inside a launch* (`launches`), it has the interpreter report every access to a native watch, which
finds races between work-items and reads of unwritten memory. The watch also records which bytes the
kernel really touched, and those replace what its arguments would have allowed.

`messages` and `launches` put findings into words.
"""

from aiocl._tools.checks.checker import Checker

__all__ = ["Checker"]
