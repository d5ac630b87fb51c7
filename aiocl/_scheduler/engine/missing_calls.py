"""Says which callbacks have not come, and why.

A program often waits for a callback on a semaphore or a flag of its own. The scheduler cannot see
that wait, but it knows what keeps each callback from running.
"""

from aiocl._model import Site, Status, format_site
from aiocl._scheduler.engine.lock import transaction
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.graph import Call, CallKind, CommandKind, DroppedCall

MAX_OF_A_KIND = 5


@transaction
def explain_calls(scheduler: Scheduler) -> list[str]:
    """A line for each callback that is running, has yet to run, or will never be called."""
    calls = scheduler.calls
    waits = list(scheduler.waits)
    waiting = {wait.call for wait in waits}
    running = [call for call in calls.running if call not in waiting]
    behind = [call for scope in calls.turns for call in calls.in_turn.get(scope, ())]
    registered = [call for added in calls.registered.values() for call in added]
    held_up = [
        f"the wait at {format_site(wait.site)} waits on the callbacks of {command}"
        for wait in waits
        for command in wait.commands
        if command.done and command.open_calls and not scheduler.semantics.waits_overtake_callbacks
    ]
    return [
        *_few(held_up),
        *map(_why_dropped, calls.dropped),
        *_few([f"{_name(call)} has not returned" for call in running]),
        *_few([f"{_name(call)} is due, and waits for its turn" for call in behind]),
        *_few([f"{_name(call)} runs only inside an OpenCL wait" for call in calls.at_next_wait]),
        *_few([_awaited_by(call) for call in registered]),
        *_few(_waiting_destructors(scheduler)),
    ]


def _waiting_destructors(scheduler: Scheduler) -> list[str]:
    why = "waits until its buffer is released and no longer in use"
    if scheduler.semantics.destructors_run == "at_close":
        why = "runs only when the context closes, under these semantics"
    of_buffers = [call for added in scheduler.calls.destructors.values() for call in added]
    return [
        *(f"{_name(call)} {why}" for call in of_buffers),
        *(
            f"{_name(call)} waits until {scope} closes"
            for scope, added in scheduler.calls.at_close.items()
            for call in added
        ),
    ]


def _few(lines: list[str]) -> list[str]:
    """One line of a program may add thousands of callbacks, so each text is shown only once."""
    lines = list(dict.fromkeys(lines))
    if len(lines) > MAX_OF_A_KIND:
        lines[MAX_OF_A_KIND:] = [f"and {len(lines) - MAX_OF_A_KIND} more like it"]
    return lines


def _name(call: Call) -> str:
    return _added_at(call.kind, call.trigger, call.site)


def _added_at(kind: CallKind, trigger: int, site: Site) -> str:
    what = f"{Status(trigger).name} callback" if trigger else kind
    return f"the {what} added at {format_site(site)}"


def _awaited_by(call: Call) -> str:
    assert call.command is not None
    # The chains of unfinished commands say the rest, but they leave out a user event by itself.
    state = ", never set" if call.command.kind is CommandKind.USER_EVENT else ""
    return f"{_name(call)} waits on {call.command}{state}"


def _why_dropped(call: DroppedCall) -> str:
    if call.command is None:
        return f"the build at {format_site(call.site)} was refused, so its callback is never called"
    how = "before it started" if call.trigger else "because of something that it waited on"
    return (
        f"{_added_at(CallKind.EVENT, call.trigger, call.site)} is never called"
        f" under these semantics, as {call.command} failed {how}"
    )
