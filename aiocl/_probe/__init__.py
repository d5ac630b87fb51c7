"""Finds out how an OpenCL driver behaves, as the fields of a `Semantics`. `aiocl probe` uses it.

An experiment is a function that is given a `Subject`, which is one device behind the C API. It
provokes a situation that the specification leaves open, such as a link that fails, and returns the
fields that describe what it saw. `EXPERIMENTS` has them all by name.

A driver may hang or crash in such a situation, so `run_experiments` runs them in a child process.
`environment_for` chooses what that child's loader offers: the installed drivers, or aiocl itself
under given semantics. The tests use the second to check that probing gives those semantics back.
"""

from aiocl._probe.experiments import EXPERIMENTS
from aiocl._probe.running import environment_for, run_experiments

__all__ = ["EXPERIMENTS", "environment_for", "run_experiments"]
