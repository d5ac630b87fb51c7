"""The tools that answer "why is this number wrong?". docs/debugging.md shows them at work.

Each is an observer whose `tapping` has programs built in a second, unoptimised form, with *taps*:
instructions that tell of each line, branch, store or float result. A tool that cares about a launch
gives it an `Inspection`, which hears the taps. Only such a launch runs the second form.

    following   the lines of one work-item; `stores` turns the records of stores into assignments
    watching    the `writes` to one of the `elements`; `earlier_writes` has those before a launch
    nans        each kernel's first NaN
    coverage    how often lines and branches ran, which `lcov` writes out
    stepping    when a launch stops, at its `breakpoints` or elsewhere
    prompt      the commands, from a `terminal`; its `views` and `expressions` read a `group`
                and follow C's `arithmetic`

`source_files` finds the file that a source text was read from, and `searches` explains a request
that nothing met. `Tools` sets up those of one context, and `Debugging` gives a Python program their
results. `aiocl run` adds up several processes: it passes their data to `complaints` and a `Tally`.
"""

from typing import TYPE_CHECKING

from aiocl._model import load_on_demand
from aiocl._tools.debug.coverage import Coverage, Tally
from aiocl._tools.debug.debugging import Debugging, Tools
from aiocl._tools.debug.following import FollowedItem, FollowedLine
from aiocl._tools.debug.nans import FirstNaN
from aiocl._tools.debug.searches import complaints
from aiocl._tools.debug.source_files import SourceFiles
from aiocl._tools.debug.stepping import Session
from aiocl._tools.debug.terminal import Script, Terminal
from aiocl._tools.debug.writes import Write

if TYPE_CHECKING:
    from aiocl._tools.debug.prompt import open_session
else:
    __getattr__ = load_on_demand(__name__, {"prompt": ("open_session",)})  # It needs a parser of C.

__all__ = [
    "Coverage",
    "Debugging",
    "FirstNaN",
    "FollowedItem",
    "FollowedLine",
    "Script",
    "Session",
    "SourceFiles",
    "Tally",
    "Terminal",
    "Tools",
    "Write",
    "complaints",
    "open_session",
]
