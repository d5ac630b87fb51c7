"""Exploration: running a program under many semantics and schedules, and replaying one."""

from aiocl._explore.director import Director, Strategy
from aiocl._explore.faults import Faults
from aiocl._explore.plan import Plan
from aiocl._explore.reduction import diagnose, reduce
from aiocl._explore.scenarios import Exploration, ExplorationError, explore, replay
from aiocl._explore.search import Attempt, Sampler
from aiocl._explore.strategies import Follow, Priorities
from aiocl._explore.threads import Threads

__all__ = [
    "Attempt",
    "Director",
    "Exploration",
    "ExplorationError",
    "Faults",
    "Follow",
    "Plan",
    "Priorities",
    "Sampler",
    "Strategy",
    "Threads",
    "diagnose",
    "explore",
    "reduce",
    "replay",
]
