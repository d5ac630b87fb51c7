"""What a director notes during a run."""

from collections.abc import Callable
from typing import Any

from aiocl._explore.space import Feature


class Record:
    """Each note is a list that JSON can hold, so a run in another process can `send` them on."""

    def __init__(self, send: Callable[[list[Any]], None] = lambda note: None) -> None:
        self.decisions: dict[str, int] = {}
        """The answers other than 0."""
        self.words: dict[str, str] = {}
        """A description of each of those."""
        self.held_along: dict[str, list[str]] = {}
        """For each command or callback that was held, the others that its hold delayed."""
        self.notified_stages: list[str] = []
        """The stages of the builds that have called back."""
        self.features: set[Feature] = set()
        self._send = send

    def add(self, *note: Any) -> None:
        match note:
            case "decision", key, answer, words:
                self.decisions[key], self.words[key] = answer, words
            case "held", holder, names:
                self.held_along.setdefault(holder, []).extend(names)
            case "notified", stage if stage not in self.notified_stages:
                self.notified_stages.append(stage)
            case "feature", name if Feature[name] not in self.features:
                self.features.add(Feature[name])
            case _:  # It is known already.
                return
        self._send(list(note))
