"""Says what waits on what, for a hang or a Ctrl-C."""

from collections.abc import Iterable

from aiocl._scheduler.engine.lock import transaction
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.graph import (
    Call,
    CallKind,
    Command,
    CommandKind,
    ScopeState,
    blockers_of,
    current_call,
)

MAX_CHAINS = 5
MAX_LINKS = 6


def explain_close(scheduler: Scheduler, scope: ScopeState) -> str:
    subject = "the context's last finish" if scope.parent is None else f"the end of {scope}"
    return explain(scheduler, subject, scope)


@transaction
def explain(scheduler: Scheduler, subject: str, scope: ScopeState) -> str:
    """One line for each chain of the scope's unfinished work, or "" if there is none.

    A line begins with the wait that the chain holds up or, if there is none, with `subject`.
    """
    seen: set[Command] = set()
    lines: list[str] = []

    def follow(who: str, commands: Iterable[Command]) -> None:
        for command in commands:
            if not command.done and command not in seen:
                chain, complete = _chain(command, seen)
                if complete:
                    lines.append(f"{who} waits on {_describe(chain)}")

    for wait in list(scheduler.waits):
        if scope in (wait.call or wait).scope.outwards():
            inside = f" in the {wait.call.kind}" if wait.call else ""
            follow(("finish" if wait.queue else "a wait") + inside, reversed(wait.commands))
    work = scope.all_work()
    commands = (one for one in reversed(work) if isinstance(one, Command))
    follow(subject, (one for one in commands if one.kind is not CommandKind.USER_EVENT))
    for call in work:
        # A host function, or a callback that is in a wait of the context, has a chain above.
        if not isinstance(call, Call) or call.kind is CallKind.FUNCTION or call.blocked_on:
            continue
        if call.is_running and call is not current_call():
            lines.append(f"{subject} waits on {call}, still running")
    if len(lines) > MAX_CHAINS:
        lines[MAX_CHAINS:] = [f"and {len(lines) - MAX_CHAINS} more"]
    return "\n".join(lines)


def _chain(command: Command, seen: set[Command]) -> tuple[list[Command], bool]:
    """The commands from this one to one that waits for nothing, and whether it got that far.

    It stops short at a command that an earlier chain has explained.
    """
    chain = []
    while command not in seen:
        seen.add(command)
        chain.append(command)
        blockers = blockers_of(command)
        if not blockers:
            return chain, True
        command = next((blocker for blocker in blockers if blocker not in seen), blockers[0])
    return chain, False


def _describe(chain: list[Command]) -> str:
    links = [str(command) for command in chain[:MAX_LINKS]]
    if len(chain) > MAX_LINKS:
        skipped = f"{len(chain) - 4} more commands, the first of them {chain[-3]}"
        links = [*links[:2], skipped, str(chain[-2]), str(chain[-1])]
    return ", which waits on ".join(links) + _state(chain[-1])


def _state(command: Command) -> str:
    if command.kind is CommandKind.USER_EVENT:
        return ", never set"
    if command.done:
        return ", whose callbacks have not finished"
    if command.state.is_working and command.executor is not None:
        where = command.executor.position(command)
        return f", still running at {where}" if where else ", still running"
    if command.queue is not None and command in command.queue.unflushed:
        return ", whose queue was never flushed"
    return ", about to start"
