"""The tools that both `aiocl run` and the pytest plugin put into a program, and their base."""

from aiocl._run.common.checking import FINDING, CheckProgram, merged_findings
from aiocl._run.common.collecting import CollectingTool
from aiocl._run.common.semantics import UseSemantics

__all__ = ["FINDING", "CheckProgram", "CollectingTool", "UseSemantics", "merged_findings"]
