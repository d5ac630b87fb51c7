"""Exploration: running a program under many legal semantics and schedules, to find one that fails.

A run is described by a `Plan`, which lists its departures from the default run. A departure is
either a field of `Semantics` with another value, or a decision at a point where the scheduler has a
choice, such as which of two ready commands starts first. A replay token is a plan as text.

During a run, a `Director` is the scheduler's chooser. It turns each choice into a named question,
and a `Strategy` answers it: `FollowDecisions` from a plan, or `RandomPriorities` from a seed. The
director can also hold work back while the program's own code, the host, takes a step.

`explore` and `replay` run an async function, the scenario. Each run is a `Trial` in an event loop
of its own. In a `TrioTrial`, the order of tasks is decided in the same way. An `AsyncioTrial` keeps
asyncio's order of tasks, which programs may rely on, and decides when threads start and end.

`Search` picks the plans to try. When one fails, `investigate` drops the departures that the failure
does not need, repeats the run with and without the rest, and gives a `Verdict`. `aiocl compare`
uses that to find the fields of a profile that matter. `aiocl run --explore` uses the same parts for
a whole program, with a process for each run: it takes each `Attempt` from a `ProgramSearch`, and a
`ThreadDirector` in the process sends its `Record` back.

`Faults` is independent of all that. It makes a chosen allocation, build or command fail or be late.
"""

from aiocl._explore.faults import Faults
from aiocl._explore.plan import Plan
from aiocl._explore.record import Record
from aiocl._explore.scenarios import Exploration, ExplorationError, explore, replay
from aiocl._explore.search import Attempt, ProgramSearch
from aiocl._explore.space import field_meaning
from aiocl._explore.threads import ThreadDirector
from aiocl._explore.trial import WrongLoopError
from aiocl._explore.verdict import Isolation, Verdict, investigate, isolate, tried_without_checks

__all__ = [
    "Attempt",
    "Exploration",
    "ExplorationError",
    "Faults",
    "Isolation",
    "Plan",
    "ProgramSearch",
    "Record",
    "ThreadDirector",
    "Verdict",
    "WrongLoopError",
    "explore",
    "field_meaning",
    "investigate",
    "isolate",
    "replay",
    "tried_without_checks",
]
