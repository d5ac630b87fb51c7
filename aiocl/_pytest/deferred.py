"""Fixtures that cannot be set up until a context is open."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any


class Deferred:
    """What pytest holds in place of such a fixture's value."""

    def __init__(self, function: Callable[..., Any], arguments: Mapping[str, object]) -> None:
        self.function = function
        self.arguments = arguments


CONTEXT = Deferred(lambda: None, {})


class Fixtures:
    """The deferred fixtures' values in one context. Closing `stack` tears them down."""

    def __init__(self, context: object, stack: contextlib.AsyncExitStack) -> None:
        self._values: dict[Deferred, object] = {CONTEXT: context}
        self._stack = stack

    async def resolve(self, arguments: Mapping[str, object]) -> dict[str, object]:
        return {name: await self._value(value) for name, value in arguments.items()}

    async def _value(self, fixture: object) -> object:
        if not isinstance(fixture, Deferred):
            return fixture
        if fixture not in self._values:
            made = fixture.function(**await self.resolve(fixture.arguments))
            # As in pytest, a test's exception is not thrown into its fixtures.
            if inspect.isasyncgen(made):
                self._stack.push_async_callback(anext, made, None)
                made = await anext(made)
            elif inspect.isgenerator(made):
                self._stack.callback(next, made, None)
                made = next(made)
            elif inspect.iscoroutine(made):
                made = await made
            self._values[fixture] = made
        return self._values[fixture]
