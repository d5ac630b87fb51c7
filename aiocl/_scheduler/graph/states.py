"""The life of a command: its states, and the moves between them.

Most commands take the top row. Any that has not started can fail, and goes straight to ENDED.

    WAITING --> SUBMITTED --> RUNNING --> ENDED --> RELEASED

The other states serve a user event (UNSET), work that has failed but must first be got back from
its executor (WITHDRAWING, STOPPING), and work that is over while the command still has to end
(REPORTED, ENDING). `Graph._move` makes every change of state, and checks it against this table.
"""

import enum
from typing import Final

from aiocl._model import Status


class State(enum.Enum):
    """Each state has the status that OpenCL shows for it, and says if an executor has the work."""

    WAITING = "it waits for other commands, for a flush or for its turn", Status.QUEUED, False
    UNSET = "it is a user event that has no status yet", Status.SUBMITTED, False
    SUBMITTED = "its executor has it, perhaps ahead of its turn", Status.SUBMITTED, True
    RUNNING = "its executor has it, and nothing holds it back", Status.RUNNING, True
    WITHDRAWING = "it failed ahead of its turn, and its executor has it", Status.SUBMITTED, True
    STOPPING = "it failed while it ran, and its work has yet to stop", Status.RUNNING, True
    REPORTED = "its work is over, but that of earlier commands is not", Status.SUBMITTED, False
    ENDING = "its work is over, and it is about to end", Status.RUNNING, False
    ENDED = "it has its final status, and still holds later commands back", Status.COMPLETE, False
    RELEASED = "it has ended, and has left the graph", Status.COMPLETE, False

    def __init__(self, meaning: str, status: Status, is_working: bool) -> None:
        self.status = int(status)
        self.is_working = is_working
        self.is_done = status is Status.COMPLETE

    # An enum's own hash is written in Python, and would take longer than the rest of a move.
    __hash__ = object.__hash__


# Reading a member from its enum is slow too, so the graph uses these names.
WAITING: Final = State.WAITING
UNSET: Final = State.UNSET
SUBMITTED: Final = State.SUBMITTED
RUNNING: Final = State.RUNNING
WITHDRAWING: Final = State.WITHDRAWING
STOPPING: Final = State.STOPPING
REPORTED: Final = State.REPORTED
ENDING: Final = State.ENDING
ENDED: Final = State.ENDED
RELEASED: Final = State.RELEASED

MOVES: Final[dict[State, tuple[State, ...]]] = {
    # A small command that runs inside the call that enqueues it goes straight to RELEASED.
    WAITING: (RELEASED, SUBMITTED, UNSET, ENDED),
    UNSET: (ENDED,),
    SUBMITTED: (RUNNING, REPORTED, WITHDRAWING),
    RUNNING: (ENDED, ENDING, STOPPING),
    WITHDRAWING: (ENDED,),
    STOPPING: (ENDED,),
    REPORTED: (ENDING, ENDED),
    ENDING: (ENDED,),
    ENDED: (RELEASED,),
    RELEASED: (),
}
