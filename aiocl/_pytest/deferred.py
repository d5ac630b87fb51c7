"""Fixtures that cannot be set up until a context is open."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

import pytest


class Deferred:
    """What pytest holds in place of such a fixture's value. With no function, it is the context."""

    def __init__(
        self,
        function: Callable[..., Any] | None,
        arguments: Mapping[str, object],
        request: pytest.FixtureRequest,
    ) -> None:
        self.function = function
        self.arguments = arguments
        self.request = request
        self.asks_for: list[Deferred] = []
        """What the function is known to get through `request.getfixturevalue`."""
        self.holders: list[Any] = []
        """pytest's definitions of the fixtures whose value this is."""


class TooEarly(Exception):
    """Stops a fixture that has asked for a deferred one. It is run again once that has a value."""

    def __init__(self, wanted: Deferred) -> None:
        super().__init__("aiocl_context opens with the test, and this fixture needs it")
        self.wanted = wanted


def withhold_placeholders(request: pytest.FixtureRequest, parameters: Collection[str]) -> None:
    """Have one fixture's `request` raise TooEarly where it would give a `Deferred`."""
    look_up = request.getfixturevalue

    def getfixturevalue(argname: str) -> object:
        value = look_up(argname)
        # pytest itself gets the fixture's parameters in this way.
        if isinstance(value, Deferred) and argname not in parameters:
            raise TooEarly(value)
        return value

    vars(request)["getfixturevalue"] = getfixturevalue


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
        arguments = await self.resolve(fixture.arguments)
        # Its finalisers must run while the context is open. pytest-asyncio's teardown is one.
        vars(fixture.request)["addfinalizer"] = self._stack.callback
        try:
            while True:
                for wanted in fixture.asks_for:
                    await self._value(wanted)
                try:
                    return await self._run(fixture.function, arguments)
                except TooEarly as early:
                    fixture.asks_for.append(early.wanted)
        finally:
            del vars(fixture.request)["addfinalizer"]

    async def _run(self, function: Callable[..., Any], arguments: Mapping[str, object]) -> object:
        made = function(**arguments)
        # As in pytest, a test's exception is not thrown into its fixtures.
        if inspect.isasyncgen(made):
            self._stack.push_async_callback(anext, made, None)
            made = await anext(made)
        elif inspect.isgenerator(made):
            self._stack.callback(next, made, None)
            made = next(made)
        elif inspect.iscoroutine(made):
            made = await made
        return made
