"""What `aiocl run` does before any option has had its say."""

from collections.abc import Callable, Iterable

from aiocl._cli.advice import ReportMissingDevice, explain_missing_device
from aiocl._cli.hang_tool import ExplainHangs
from aiocl._cli.invocation import Invocation, exit_like


def run_program(command: list[str], edits: Iterable[Callable[[Invocation], None]] = ()) -> int:
    """Let each of `edits` change the plain invocation, run it, and return the exit status."""
    invocation = Invocation(command, {ReportMissingDevice: {}, ExplainHangs: {}})
    invocation.conclusions.append(explain_missing_device)
    with invocation.cleanup:
        for edit in edits:
            edit(invocation)
        if invocation.runner:
            status = invocation.runner(invocation)
        else:
            status = invocation.conclude(invocation.run())
    return exit_like(status)
