from collections.abc import Callable
from typing import Generic, TypeVar

_Answer = TypeVar("_Answer")

class StackMemo(Generic[_Answer]):
    """Calls `answer` once for each stack, and for each value of the environment's `variable`.

    `kinds` gives each file a number. The frames of kind 0 do not tell stacks apart, and nor does
    anything beyond the innermost `most_of_last_kind` frames of `last_kind`. It forgets all of its
    answers when it has `most_stacks`.
    """

    def __init__(
        self,
        answer: Callable[[], _Answer],
        kinds: dict[str, int],
        last_kind: int,
        most_of_last_kind: int,
        variable: str,
        most_stacks: int,
    ) -> None: ...
    def ask(self) -> _Answer: ...
