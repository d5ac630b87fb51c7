"""The tools that both `aiocl run` and the pytest plugin put into a program, and their base."""

from aiocl._run.common.checking import GARBAGE_TARGET, HELD, CheckProgram
from aiocl._run.common.collecting import CollectingTool
from aiocl._run.common.debugging import (
    DEBUGGING,
    NO_PYOPENCL_CACHE,
    CoverKernels,
    DebugKernels,
    save_coverage,
)
from aiocl._run.common.semantics import UseSemantics
from aiocl._run.common.sending import (
    FINDING,
    FINDINGS,
    NEWS,
    PROVISIONAL,
    RAISED,
    REMARK,
    RUNNING_FINDING,
    SUSPICION,
    merged_findings,
    remarks_in,
    standing,
)

__all__ = [
    "DEBUGGING",
    "FINDING",
    "FINDINGS",
    "GARBAGE_TARGET",
    "HELD",
    "NEWS",
    "NO_PYOPENCL_CACHE",
    "PROVISIONAL",
    "RAISED",
    "REMARK",
    "RUNNING_FINDING",
    "SUSPICION",
    "CheckProgram",
    "CollectingTool",
    "CoverKernels",
    "DebugKernels",
    "UseSemantics",
    "merged_findings",
    "remarks_in",
    "save_coverage",
    "standing",
]
