"""Says a decision about commands and callbacks in words."""

from collections import Counter
from collections.abc import Sequence

from aiocl._model import Status, format_site
from aiocl._scheduler import Call, CallKind, Command


class DecisionWords:
    """Numbers the commands that one line makes, so that they can be told apart."""

    def __init__(self) -> None:
        self._made: Counter[object] = Counter()
        self._numbers: dict[int, int] = {}

    def note(self, command: Command) -> None:
        origin = (command.name, str(command.label), command.site)
        self._made[origin] += 1
        if self._made[origin] > 1:
            self._numbers[command.serial] = self._made[origin]

    def overtaking(self, options: Sequence[Command] | Sequence[Call], index: int) -> str:
        chosen = options[index]
        verb = "ends" if isinstance(chosen, Command) and chosen.stage else "runs"
        first = self._describe(chosen)
        passed = [self._describe(option) for option in options[:index]]
        passed = ["one added earlier" if words == first else words for words in passed]
        if len(passed) > 2:
            passed[1:] = [f"{len(passed) - 1} more"]
        return f"{first} {verb} before {' and '.join(passed)}"

    def lateness(self, subject: Command | Call) -> str:
        verb = "runs" if isinstance(subject, Call) else "ends" if subject.stage else "starts"
        return f"{self._describe(subject)} {verb} late, after the host has gone on"

    def shuffling(self, launch: Command) -> str:
        return f"the work-groups of {self._describe(launch)} run out of order"

    def _describe(self, subject: Command | Call) -> str:
        if isinstance(subject, Command):
            number = self._numbers.get(subject.serial)
            return f"{subject} #{number}" if number else str(subject)
        status = f"{Status(subject.trigger).name} " if subject.trigger else ""
        kind = "callback" if subject.kind is CallKind.EVENT else subject.kind
        name = _own_name(subject)
        if subject.command is None or subject.kind is CallKind.FUNCTION:
            return f"the {kind}{name} ({format_site(subject.site)})"
        return f"the {status}{kind}{name} of {self._describe(subject.command)}"


def _own_name(call: Call) -> str:
    """The name of the user's function, if it has one and is not the C API's wrapper."""
    name = getattr(call.function, "__qualname__", "").rpartition(".")[2]
    module = getattr(call.function, "__module__", None) or ""
    return f" `{name}`" if name.isidentifier() and not module.startswith("aiocl._icd") else ""
