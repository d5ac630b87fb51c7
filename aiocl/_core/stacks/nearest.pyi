from collections.abc import Callable

class NearestLine:
    """Gives the file and line of the innermost frame whose file is not of kind 0 in `kinds`.

    If that frame is not of the `usual_kind`, `otherwise` gives the answer. With none, `unknown`.
    """

    def __init__(
        self,
        kinds: dict[str, int],
        usual_kind: int,
        otherwise: Callable[[], tuple[str, int]],
        unknown: tuple[str, int],
    ) -> None: ...
    def ask(self) -> tuple[str, int]: ...
