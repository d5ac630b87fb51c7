"""The checks: observers that find bugs in a program's commands and kernels."""

from aiocl._tools.checks.checker import Checker

__all__ = ["Checker"]
