from collections.abc import Callable
from types import FrameType

class NearestLine:
    """Gives the file and line of the innermost frame whose file is not of kind 0 in `kinds`.

    If that frame is not of the `usual_kind`, or there is none, `otherwise` gives the answer.
    """

    def __init__(
        self,
        kinds: dict[str, int],
        usual_kind: int,
        otherwise: Callable[[FrameType | None], tuple[str, int]],
    ) -> None: ...
    def ask(self) -> tuple[str, int]: ...
