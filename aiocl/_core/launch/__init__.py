"""Runs a kernel's bytecode over a range of work-items.

A `Routine` is bytecode made ready for batches of one width: its operands are verified, and each
opcode is replaced by the address of its handler. It is made once and serves many launches. A
`Launch` adds the arguments and the sizes, and is a `Job` for the pool. Each of its strands has a
machine of its own, and takes batches from a shared counter until none is left.

A kernel's `Tiers` hold its native code, if it has any, and choose where each batch runs.

Importing this package loads all the handlers. That takes a while, so it is left to the thread that
builds a program.
"""

from aiocl._core.launch.job import FUSES_MAD, Alarm, Launch, Routine, Tiers

__all__ = ["FUSES_MAD", "Alarm", "Launch", "Routine", "Tiers"]
