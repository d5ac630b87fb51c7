"""What listens to the `tap` instructions of a kernel that was built for debugging.

A tap says that some lanes have begun a line, taken a branch, stored a value or computed a NaN. Each
has the number of a *point*, which the bytecode describes. One `Inspector` serves all the tools that
ask about a launch. It records without the GIL, and they read its records when the launch has ended.
Only a prompt stops the launch, and then sees its work-group through a `Stop`.
"""

from aiocl._core.taps.inspector import (
    Inspector,
    Stop,
    catch_interrupts,
    forget_interrupt,
    release_interrupts,
)

__all__ = ["Inspector", "Stop", "catch_interrupts", "forget_interrupt", "release_interrupts"]
