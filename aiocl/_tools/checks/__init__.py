"""The checks, which find bugs in a program's commands and kernels.

A `Checker` observes one context and collects its findings. It works at two levels.

*Between commands* (`commands`), it looks for two that touch the same bytes in no guaranteed order.
`memories` resolves what a command was given, such as a sub-buffer, to the `Memory` that holds the
bytes. When the command ends, `steps` gives it a vector clock that says which commands are ordered
before it. The memory's native `History` then names any others that touched the same bytes.
`mappings` adds the rules for memory that the host has mapped, and `sub_buffers` a strict one.

*Inside a launch* (`launches`), it has the interpreter report every access to a native watch, which
finds races between work-items, unspecified values and misuse. The watch also records which bytes
the kernel really touched, and the search between commands uses those instead of the kernel's whole
buffers. `watch_reports` turns all that into findings and uses of memory.

An unspecified value may outlive its launch. Each memory's `contents` say which bytes hold one, and
`results` follows them through copies until they reach the host. `held_back` keeps the findings that
a later command may still explain.

*In the host's own memory* (`host`), it makes the interpreter a device with separate memory, and
finds the host's accesses to what is not its to touch. For that, `steps` tells when the host
knows that a command has ended, and `trips` hears of each access to a closed page. `arguments`
follows what the host sets on kernels.

`messages` and `host_messages` put the findings about commands into words. For those inside kernels,
`races`, `group_calls`, `misuse` and `origins` do, and `places` names the memory.
"""

from aiocl._tools.checks.checker import Checker

__all__ = ["Checker"]
