"""Fixtures that cannot be set up until a context is open."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NoReturn


class Deferred:
    """What pytest holds in place of such a fixture's value. With no function, it is the context."""

    def __init__(
        self, function: Callable[..., Any] | None, arguments: Mapping[str, object]
    ) -> None:
        self.function = function
        self.arguments = arguments
        self.holders: list[Any] = []
        """pytest's definitions of the fixtures whose value this is."""

    def __getattr__(self, name: str) -> NoReturn:
        """A fixture that calls `request.getfixturevalue` may try to use this."""
        advice = "a fixture that needs it, or needs one that does, must take that as a parameter"
        raise AttributeError(f"no {name!r} yet: aiocl_context opens with the test, so {advice}")


class Fixtures:
    """The deferred fixtures' values in one context. Closing `stack` tears them down."""

    def __init__(self, context: object, stack: contextlib.AsyncExitStack) -> None:
        self._context = context
        self._values: dict[Deferred, object] = {}
        self._stack = stack

    async def resolve(self, arguments: Mapping[str, object]) -> dict[str, object]:
        return {name: await self._value(value) for name, value in arguments.items()}

    async def _value(self, fixture: object) -> object:
        if not isinstance(fixture, Deferred):
            return fixture
        if fixture not in self._values:
            self._values[fixture] = value = await self._set_up(fixture)
            for holder in fixture.holders:  # This is for the test's `request.getfixturevalue`.
                holder.cached_result = (value, *holder.cached_result[1:])
        return self._values[fixture]

    async def _set_up(self, fixture: Deferred) -> object:
        if fixture.function is None:
            return self._context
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
        return await self._value(made)
