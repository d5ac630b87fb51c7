"""The errors of a compile, link or build, which carry the program that failed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from aiocl._model import Error, ErrorCode

if TYPE_CHECKING:
    from aiocl._host.program import Program


class ProgramError(Error):
    """A compile, link or build failed. If the options were bad, its `code` says so."""

    def __init__(
        self, message: str, code: int | None = None, program: Program | None = None, log: str = ""
    ) -> None:
        super().__init__(message, code)
        self.program = program
        """The program that failed; None under semantics that withhold it, and after pickling."""
        self.log = log

    def _state_to_pickle(self) -> dict[str, Any]:
        # A program belongs to its context, which cannot leave the process.
        return super()._state_to_pickle() | {"program": None}


class CompileError(ProgramError):
    """The source did not compile."""

    code = ErrorCode.COMPILE_PROGRAM_FAILURE


class LinkError(ProgramError):
    """The inputs did not link."""

    code = ErrorCode.LINK_PROGRAM_FAILURE


class BuildError(ProgramError):
    """The source or binary did not become an executable."""

    code = ErrorCode.BUILD_PROGRAM_FAILURE
