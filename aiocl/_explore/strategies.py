"""Ways to answer a director's questions."""

import random
from collections import defaultdict
from collections.abc import Mapping

from aiocl._explore.director import Question, QuestionKind

MAX_CHANGE_POINTS = 2


class FollowDecisions:
    """Gives the answers of a plan, and the default to any other question."""

    def __init__(self, decisions: Mapping[str, int]) -> None:
        self._decisions = decisions

    def answer(self, question: Question) -> int:
        return self._decisions.get(question.key, 0)


class HoldEverything:
    """Lets the host get as far ahead as it can, and changes no other order."""

    def answer(self, question: Question) -> int:
        return int(question.kind is QuestionKind.HOLD)


class RandomPriorities:
    """Probabilistic concurrency testing (PCT).

    Each actor, and the host, has a random priority, and the highest goes first. At a few random
    steps among the `length` expected, the one that would go drops below all others. So one actor
    can overtake a long run of another's steps, which a coin tossed at each step hardly ever allows.
    """

    def __init__(self, seed: int, length: int) -> None:
        self._random = generator = random.Random(seed)
        self._priorities: defaultdict[str, float] = defaultdict(generator.random)
        changes = generator.randint(0, MAX_CHANGE_POINTS)
        self._change_points = {generator.randint(1, max(length, 1)) for _ in range(changes)}
        self._step = 0

    def answer(self, question: Question) -> int:
        if question.kind is QuestionKind.INSIDE:
            return 0
        self._step += 1
        if question.kind is QuestionKind.GROUPS:
            return self._random.randrange(question.answers) if self._random.random() < 0.75 else 0
        actors = (
            [*question.actors, "host"] if question.kind is QuestionKind.HOLD else question.actors
        )
        if self._step in self._change_points:
            self._priorities[max(actors, key=self._priorities.__getitem__)] = -self._step
        return max(range(len(actors)), key=lambda index: self._priorities[actors[index]])
