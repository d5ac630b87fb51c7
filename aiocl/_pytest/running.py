"""Runs one test that uses the context fixture, as its marks say."""

import contextlib
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

import pytest
import trio

from aiocl._explore import ExplorationError, WrongLoopError, explore, replay
from aiocl._host import Context, ContextBlock, open_context
from aiocl._model import Checks, with_project_rules
from aiocl._pytest.deferred import Fixtures
from aiocl._pytest.reporting import project_folder, rerun_command
from aiocl._run.common import CheckProgram
from aiocl._scheduler import block_on


def context_for(item: pytest.Item, profile: Any) -> ContextBlock:
    return open_context(semantics=profile, check=_checks_of(item))


def _checks_of(item: pytest.Item) -> Checks | None:
    """Without the mark, a context is left to the checks of the whole run, if there are any."""
    if (mark := item.get_closest_marker("aiocl_check")) is None:
        return None
    return with_project_rules(Checks(**_arguments_of(mark, Checks)), project_folder(item.config))


class ContextTest:
    def __init__(self, item: pytest.Function, profile: object) -> None:
        self._item = item
        self._function = item.obj
        self._arguments = dict(item.funcargs)
        self._profile = profile
        self._exploration = item.get_closest_marker("aiocl_explore")
        self.is_async = inspect.iscoroutinefunction(item.obj)
        self.explores = self._exploration is not None

    def as_async_function(self) -> Callable[..., Awaitable[None]]:
        """The test as a function that another plugin can run in its loop, with its own fixtures."""

        async def test(**arguments: object) -> None:
            __tracebackhide__ = True
            self._arguments |= arguments
            async with context_for(self._item, self._profile) as context:
                await self._play(context)

        return test

    def run(self) -> None:
        __tracebackhide__ = True
        if self._exploration is not None:
            self._explore(self._exploration)
        elif self.is_async:
            trio.run(self.as_async_function())
        else:
            with (
                context_for(self._item, self._profile) as context,
                contextlib.ExitStack() as cleanup,
            ):
                stack = contextlib.AsyncExitStack()
                cleanup.callback(lambda: block_on(stack.aclose()))
                self._call(block_on(Fixtures(context, stack).resolve(self._arguments)))

    async def _play(self, context: Context) -> None:
        __tracebackhide__ = True
        async with contextlib.AsyncExitStack() as stack:
            await self._call(await Fixtures(context, stack).resolve(self._arguments))

    def _call(self, values: dict[str, object]) -> Any:
        __tracebackhide__ = True
        # `values` has every active fixture. As in pytest, the test gets those that it names in
        # parameters without a default. A decorator such as `mock.patch` fills any others.
        parameters = inspect.signature(self._function).parameters.values()
        names = [one.name for one in parameters if one.default is one.empty and one.name in values]
        return self._function(**{name: values[name] for name in names})

    def _explore(self, mark: pytest.Mark) -> None:
        __tracebackhide__ = True
        if not self.is_async:
            pytest.fail("aiocl_explore needs an async test", pytrace=False)
        if self._item.get_closest_marker("aiocl_profiles"):
            pytest.fail("aiocl_explore chooses the semantics; drop aiocl_profiles", pytrace=False)
        config = self._item.config
        checks, of_the_run = _checks_of(self._item), CheckProgram.in_this_process()
        if checks is None and of_the_run is not None and config.getoption("aiocl_check"):
            checks = of_the_run.settings  # A finding must fail its own run, to be explained.
        settings = {"check": checks, **_arguments_of(mark, explore, self._play)}
        if (token := config.getoption("aiocl_replay")) is not None:
            kept = {name: settings[name] for name in ("device", "timeout") if name in settings}
            replay(self._play, token, **kept)
            return
        if (runs := config.getoption("aiocl_runs")) is not None:
            settings["runs"] = runs
        try:
            self._search(settings)
        except ExplorationError as error:
            cause, found = error.__cause__, error
        else:
            return
        assert cause is not None
        # Raise the test's own exception: pytest shows that best, and it may be a skip.
        cause.add_note(
            f"\nThe test {found.diagnosis}\nFound in run {found.run}."
            f" To repeat it: {rerun_command(self._item, f'--aiocl-replay={found.token}')}"
        )
        raise cause

    def _search(self, settings: dict[str, Any]) -> None:
        __tracebackhide__ = True
        try:
            explore(**{"loop": _loop_of(self._item), **settings})
        except WrongLoopError:
            if "loop" in settings or _loop_of(self._item) == "trio":
                raise
        else:
            return
        # In auto mode, pytest-asyncio marks every async test, even one that is written for trio.
        explore(**settings, loop="trio")


def _loop_of(item: pytest.Function) -> str:
    """The event loop under which the test would run if it were not explored."""
    backend = item.funcargs.get("anyio_backend")
    if backend is not None:  # It is a name, or a name with options.
        return str(backend[0] if isinstance(backend, tuple) else backend)
    is_asyncio = item.get_closest_marker("asyncio") and not item.get_closest_marker("trio")
    return "asyncio" if is_asyncio else "trio"


def _arguments_of(
    mark: pytest.Mark, taker: Callable[..., object], *first: object
) -> dict[str, Any]:
    """A mark's arguments by name, as `taker` would take them after `first`."""
    signature = inspect.signature(taker)
    try:
        return signature.bind(*first, *mark.args, **mark.kwargs).arguments
    except TypeError as error:
        known = ", ".join(list(signature.parameters)[len(first) :])
        raise pytest.fail.Exception(f"{mark.name}: {error}; it takes {known}", False) from None
