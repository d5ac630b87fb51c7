"""An experiment on aiocl's async API, for what no caller of the C API can see.

Some fields say whether the event loop gets a turn before work goes on. They mean nothing for
another driver.
"""

import trio

from aiocl._host import interpreters, open_context, view_of
from aiocl._model import BuildStatus
from aiocl._probe.subject import Fields, Subject
from aiocl._scheduler import ChoicePoint, Chooser


class OfferRecorder(Chooser):
    """Notes where the scheduler offers to let the host go first, and declines."""

    def __init__(self) -> None:
        super().__init__()
        self.offers: set[ChoicePoint] = set()

    def postpone(self, point: ChoicePoint, subject: object) -> bool:
        self.offers.add(point)
        return False


def turns_of_the_loop(subject: Subject) -> Fields:
    if not subject.is_aiocl:
        return {}
    recorder = OfferRecorder()

    async def start_blocks() -> bool:
        async with open_context(interpreters()[0]) as ctx:
            view_of(ctx).choose_with(recorder, deterministic=False)
            ctx.create_queue().enqueue_marker()
            ctx.add_destructor_callback(lambda: None)
            return ctx.start_compile_program("").status is not BuildStatus.IN_PROGRESS

    return {
        "builds_block": trio.run(start_blocks),
        "build_order": "any" if ChoicePoint.BUILD in recorder.offers else "as_finished",
        "callback_timing": "any" if ChoicePoint.CALLBACK in recorder.offers else "prompt",
        "start_timing": "any" if ChoicePoint.COMMAND in recorder.offers else "prompt",
    }
