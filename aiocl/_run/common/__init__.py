"""The tools that both `aiocl run` and the pytest plugin put into a program, and their base."""

from aiocl._run.common.checking import HELD, CheckProgram
from aiocl._run.common.collecting import CollectingTool
from aiocl._run.common.semantics import UseSemantics
from aiocl._run.common.sending import FINDINGS, NEWS, RAISED, RUNNING_FINDING, merged_findings

__all__ = [
    "FINDINGS",
    "HELD",
    "NEWS",
    "RAISED",
    "RUNNING_FINDING",
    "CheckProgram",
    "CollectingTool",
    "UseSemantics",
    "merged_findings",
]
