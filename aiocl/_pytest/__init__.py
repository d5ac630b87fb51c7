"""The pytest plugin, which gives tests the `aiocl_context` fixture and the marks that go with it.

A context cannot be opened in an ordinary fixture. Leaving its block can raise, which has to fail
the test rather than its teardown, and exploration needs a new context for each of many runs. So
`aiocl_context`, and every fixture that depends on it, gives pytest only a `Deferred` placeholder.
When the test is called, `ContextTest` opens a context as the marks ask, sets up those fixtures in
it, and calls the test with their real values.

Every pytest run loads this package, so it imports the runtime only when a test needs it. Its
interface is the hooks and fixtures below, which pytest finds by their names.
"""

from __future__ import annotations

import functools
import inspect
import sys
import unittest
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from aiocl._pytest.deferred import Deferred, TooEarly, withhold_placeholders
from aiocl._pytest.reporting import PROFILE, hide_plumbing, rerun_command

__all__ = [
    "aiocl_context",
    "pytest_addoption",
    "pytest_configure",
    "pytest_fixture_setup",
    "pytest_fixture_setup_for_plain_test",
    "pytest_generate_tests",
    "pytest_pyfunc_call",
    "pytest_runtest_call",
    "pytest_runtest_makereport",
    "pytest_runtest_setup",
]

_FIXTURE = "aiocl_context"
_MARKS = {
    "aiocl_profiles": "(*profiles): run the test under each of these, or of all that are shipped",
    "aiocl_explore": "(runs=100, seed=0, quirks=False, ...): run the test under aiocl.explore",
    "aiocl_check": "(suppress=(), strict=False, keep_going=False): run with aiocl's checks on",
}
_LOOPS = ("trio", "asyncio", "anyio")  # These are the marks of plugins that run async tests.
_RUN = pytest.StashKey[Any]()
_DEFERRED = pytest.StashKey[set[str]]()  # the names of a test's deferred fixtures
_HAS_BEGUN = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("aiocl")
    group.addoption(
        "--aiocl-semantics",
        metavar="PROFILE",
        help="give every context this profile, whatever a test's aiocl_profiles mark says",
    )
    group.addoption(
        "--aiocl-replay", metavar="TOKEN", help="repeat one run of tests marked aiocl_explore"
    )
    group.addoption(
        "--aiocl-runs", type=int, metavar="N", help="the runs of each test marked aiocl_explore"
    )
    group.addoption("--aiocl-check", action="store_true", help="check every context")
    group.addoption(
        "--aiocl-coverage",
        metavar="FILE",
        help="write the lines and branches of kernels that ran there, for lcov",
    )


def pytest_configure(config: pytest.Config) -> None:
    for name, description in _MARKS.items():
        config.addinivalue_line("markers", name + description)
    profile, token = config.getoption("aiocl_semantics"), config.getoption("aiocl_replay")
    checks, coverage = config.getoption("aiocl_check"), config.getoption("aiocl_coverage")
    if checks or coverage or profile is not None or token is not None:
        import aiocl
        from aiocl._explore import Plan
        from aiocl._pytest.other_contexts import reach_other_contexts

        try:
            semantics = None if profile is None else aiocl.load_semantics(profile)
            if token is not None:
                Plan.from_token(token)
            if tracefile := config.invocation_params.dir / coverage if coverage else None:
                tracefile.open("a").close()  # This refuses a bad path before the tests run.
            reach_other_contexts(config, checks, semantics, tracefile)
        except (aiocl.Error, OSError) as error:
            raise pytest.UsageError(str(error)) from None


@pytest.fixture
def _aiocl_profile(request: pytest.FixtureRequest) -> object:
    return getattr(request, "param", request.config.getoption("aiocl_semantics"))


@pytest.fixture
def aiocl_context(_aiocl_profile: object, request: pytest.FixtureRequest) -> Iterator[Any]:
    """An open aiocl.Context. If leaving its block raises, the test fails."""
    item = request.node
    is_ours = isinstance(item, pytest.Function) and not isinstance(item.instance, unittest.TestCase)
    if is_ours and not item.stash.get(_HAS_BEGUN, False):
        yield Deferred(None, {}, request)
        return
    from aiocl._pytest.running import context_for

    # This plugin cannot put the call of such a test inside a block, so teardown leaves it.
    with context_for(item, _aiocl_profile) as context:
        yield context


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    mark = metafunc.definition.get_closest_marker("aiocl_profiles")
    if mark is not None and _FIXTURE in metafunc.fixturenames:
        import aiocl

        chosen = metafunc.config.getoption("aiocl_semantics")
        profiles = [chosen] if chosen else mark.args or aiocl.profile_names()
        ids = [None if isinstance(one, aiocl.Semantics) else str(one) for one in profiles]
        metafunc.parametrize(PROFILE, profiles, indirect=True, ids=ids)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_fixture_setup(
    fixturedef: Any, request: pytest.FixtureRequest
) -> Generator[None, Any, None]:
    """An async test's fixture runs in the test's loop, so defer it before a plugin wraps it."""
    yield from _set_up(fixturedef, request) if _is_async(request.node) else _leave_alone()


@pytest.hookimpl(hookwrapper=True, trylast=True, specname="pytest_fixture_setup")
def pytest_fixture_setup_for_plain_test(
    fixturedef: Any, request: pytest.FixtureRequest
) -> Generator[None, Any, None]:
    """A plain test has no loop, so let a plugin that has one wrap an async fixture first."""
    yield from _leave_alone() if _is_async(request.node) else _set_up(fixturedef, request)


def _is_async(node: object) -> bool:
    return isinstance(node, pytest.Function) and inspect.iscoroutinefunction(node.obj)


def _leave_alone() -> Generator[None, Any, None]:
    yield


def _set_up(fixturedef: Any, request: pytest.FixtureRequest) -> Generator[None, Any, None]:
    """Defer a fixture that needs the context, so that it is set up inside it for each run."""
    stash, function = request.node.stash, fixturedef.func
    bound = function
    if inspect.ismethod(function) and isinstance(request.instance, type(function.__self__)):
        bound = function.__func__.__get__(request.instance)
    if not stash.get(_DEFERRED, set[str]()).isdisjoint(fixturedef.argnames):
        fixturedef.func = lambda **arguments: Deferred(bound, arguments, request)
        stash[_DEFERRED].add(fixturedef.argname)  # pytest-trio may wrap that in a placeholder too.
    if "request" in fixturedef.argnames and request.scope == "function":
        withhold_placeholders(request, fixturedef.argnames)
    outcome = yield
    fixturedef.func = function
    if outcome.excinfo and isinstance(early := outcome.excinfo[1], TooEarly):
        arguments = {name: request.getfixturevalue(name) for name in fixturedef.argnames}
        outcome.force_result(later := Deferred(bound, arguments, request))
        later.asks_for.append(early.wanted)
        fixturedef.cached_result = later, fixturedef.cache_key(request), None
    if fixturedef.cached_result and isinstance(value := fixturedef.cached_result[0], Deferred):
        value.holders.append(fixturedef)
        stash.setdefault(_DEFERRED, set()).add(fixturedef.argname)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    is_deferred = bool(item.stash.get(_DEFERRED, None))
    item.stash[_HAS_BEGUN], item.stash[_DEFERRED] = True, set()
    if not (is_deferred and isinstance(item, pytest.Function)):
        yield
        return
    from aiocl._pytest.running import ContextTest

    test = item.obj
    run = ContextTest(item, item.funcargs.get(PROFILE))
    has_loop = "anyio_backend" in item.funcargs or any(map(item.get_closest_marker, _LOOPS))
    if run.is_async and has_loop and not run.explores:
        item.obj = run.as_async_function()
    else:
        item.stash[_RUN] = run
        if run.explores and "anyio_backend" in item.funcargs:
            # anyio's hook may be called before ours, and would run an async function itself.
            item.obj = functools.wraps(test)(lambda **_: None)
    yield
    item.obj = test
    if _RUN in item.stash:
        del item.stash[_RUN]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    item.stash[_HAS_BEGUN] = False  # Another plugin may run a test again.
    if _FIXTURE not in getattr(item, "fixturenames", ()):
        for mark in item.own_markers:
            if mark.name in _MARKS:
                pytest.fail(f"{mark.name} needs the {_FIXTURE} fixture", pytrace=False)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    run = pyfuncitem.stash.get(_RUN, None)
    if run is None:
        return None
    run.run()
    return True


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: Any) -> Generator[None, Any, None]:
    arguments = getattr(item, "funcargs", None) or {}
    failed = call.when == "call" and call.excinfo is not None and _FIXTURE in arguments
    if failed and not item.config.getoption("fulltrace"):
        hide_plumbing(call.excinfo)
    if call.excinfo is not None and "aiocl._tools.checks" in sys.modules:
        from aiocl._pytest.verdicts import pass_on_raised_findings

        pass_on_raised_findings(item, call.excinfo.value)
    report = (yield).get_result()
    profile = arguments.get(PROFILE)
    if failed and isinstance(profile, str) and hasattr(report.longrepr, "addsection"):
        options = [f"--aiocl-semantics={profile}"]
        options += ["--aiocl-check"] if item.config.getoption("aiocl_check") else []
        report.longrepr.addsection("aiocl", f"To repeat it: {rerun_command(item, *options)}")
