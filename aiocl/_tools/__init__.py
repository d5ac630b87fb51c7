"""The tools that watch a context, and what they share: `ContextView`, `order` and `StallTimer`.

A tool is an `Observer` of the scheduler, whose hooks tell it of each command, callback and wait. It
is given a `ContextView`, which is all that it may see of a context or do to it:

    class Counter(Observer):
        count = 0

        def command_ended(self, command: Command) -> None:
            self.count += 1

    view.observe(Counter())

A tool that must know what comes after what does not work that out itself, but listens to `order`.
One that must notice that work has stopped moving uses a `StallTimer`, as `SlowCloses` does.

The tools here are `checks`, `trace` and `line_profile`. Each is imported by its own name, so that a
program loads only those that it uses. Exploration and the options of `aiocl run` use the same view.
"""

from aiocl._tools.slow_closes import SlowCloses
from aiocl._tools.stall import StallTimer
from aiocl._tools.view import CommandHandle, ContextView

__all__ = ["CommandHandle", "ContextView", "SlowCloses", "StallTimer"]
