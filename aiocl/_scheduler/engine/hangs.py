"""Says what waits on what, for a hang or a Ctrl-C."""

from collections.abc import Iterable

from aiocl._model.enums import CommandType
from aiocl._scheduler.engine.lock import transaction
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.graph.command import Command

MAX_CHAINS = 5
MAX_LINKS = 6


@transaction
def explain(scheduler: Scheduler, subject: str) -> str:
    """One line for each chain of unfinished work, or "" if there is none.

    `subject` is who is said to wait for the work that no current wait is waiting for.
    """
    seen: set[Command] = set()
    lines: list[str] = []

    def follow(who: str, commands: Iterable[Command]) -> None:
        for command in commands:
            if not command.done and command not in seen:
                chain, complete = _chain(command, seen)
                if complete:
                    lines.append(f"{who} waits on {_describe(scheduler, chain)}")

    for wait in list(scheduler.waits):  # one may end without the lock
        inside = f" in the {wait.call.kind}" if wait.call else ""
        follow(("finish" if wait.lane else "a wait") + inside, reversed(wait.commands))
    pending = reversed(scheduler.graph.pending)
    follow(subject, (command for command in pending if command.kind is not CommandType.USER))
    if len(lines) > MAX_CHAINS:
        lines[MAX_CHAINS:] = [f"and {len(lines) - MAX_CHAINS} more"]
    return "\n".join(lines)


def blockers_of(command: Command) -> list[Command]:
    """The unfinished commands that `command` waits for directly."""
    return [c for c in (*(command.waits_on or ()), *(command.follows or ())) if not c.released]


def _chain(command: Command, seen: set[Command]) -> tuple[list[Command], bool]:
    """The way to a first obstacle, and whether that one is new."""
    chain = []
    while command not in seen:
        seen.add(command)
        chain.append(command)
        blockers = blockers_of(command)
        if not blockers:
            return chain, True
        command = next((blocker for blocker in blockers if blocker not in seen), blockers[0])
    return chain, False


def _describe(scheduler: Scheduler, chain: list[Command]) -> str:
    links = [str(command) for command in chain[:MAX_LINKS]]
    if len(chain) > MAX_LINKS:
        skipped = f"{len(chain) - 4} more commands, the first of them {chain[-3]}"
        links = [*links[:2], skipped, str(chain[-2]), str(chain[-1])]
    return ", which waits on ".join(links) + _state(scheduler, chain[-1])


def _state(scheduler: Scheduler, command: Command) -> str:
    if command.kind is CommandType.USER:
        return ", never set"
    if command.done:
        return ", whose callbacks have not finished"
    if command.working:
        position = getattr(command.executor, "position", None)
        where = position(command) if position is not None else None
        return f", still running at {where}" if where else ", still running"
    if command.lane is not None and command in command.lane.unflushed:
        return ", whose queue was never flushed"
    return ", about to start"
