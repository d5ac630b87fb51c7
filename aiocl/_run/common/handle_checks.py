"""The checks of how a program uses the C API: leaks, released handles and refused calls."""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from aiocl._model import (
    Finding,
    FindingKind,
    Site,
    code_name,
    entry_into_library,
    finding_at,
    format_site,
    stack_of,
)
from aiocl._run import CountedObject, Misuse, Unreleased

LEAK_THRESHOLD = 16
"""Objects that one place left on fewer occasions are taken for a cache, or for a fixed set."""


@dataclass(slots=True)
class _Life:
    made_at: Site
    occasion: object
    process_id: int
    released_at: Site | None = None
    description: str = ""
    kernel_name: str | None = None


_Held = tuple[Unreleased, _Life]


class HandleChecks:
    def __init__(self, call_site: Callable[[], Site], strict: bool) -> None:
        self._call_site = call_site
        self._strict = strict
        # This stays bounded, as the C API uses the addresses of released handles again in time.
        self._lives: dict[int, _Life] = {}

    def created(self, address: int) -> None:
        self._lives[address] = _Life(self._call_site(), _Occasion.now(), os.getpid())

    def released(self, handle: CountedObject) -> None:
        if (life := self._lives.get(handle.address)) is not None:
            life.released_at = self._call_site()
            life.description, life.kernel_name = handle.describe(), handle.kernel_name

    def judge(self, misuse: Misuse) -> Finding | None:
        if finding := self.judge_use(misuse.function, misuse.stale_address, misuse.kernel_name):
            return finding
        if misuse.is_mistake and (self._strict or not misuse.is_raised):
            return refused_call(misuse, self._call_site())
        return None

    def judge_use(self, function: str, address: int, kernel: str | None = None) -> Finding | None:
        """Judge a call that was given a handle to which the program has no reference."""
        life = self._lives.get(address)
        if life is None or life.released_at is None:
            return None
        return _released_handle(function, kernel, life, life.released_at, self._call_site())

    def sort_out(
        self,
        unreleased: Sequence[Unreleased],
        is_suppressed: Callable[[list[str], list[Site]], bool],
    ) -> tuple[list[Finding], Counter[str]]:
        """A finding for each object that has leaked, and a count of the others by their noun."""
        alike: dict[object, list[_Held]] = defaultdict(list)
        for one in unreleased:
            life = self._lives.get(one.address)
            is_own = life and life.process_id == os.getpid()  # A forked child inherits objects.
            if life and is_own and not is_suppressed(_kernels(one.kernel_name), [life.made_at]):
                alike[one.noun, one.identity].append((one, life))
        leaks, others = list[Finding](), Counter[str]()
        for pile in (pile for group in alike.values() for pile in self._by_place(group)):
            if self._is_leak(pile):
                leaks += (_leak(one, life.made_at) for one, life in pile)
            else:
                others.update(one.noun for one, _ in pile)
        return leaks, others

    def _is_leak(self, pile: list[_Held]) -> bool:
        return self._strict or len({life.occasion for _, life in pile}) >= LEAK_THRESHOLD

    def _by_place(self, group: list[_Held]) -> Iterable[list[_Held]]:
        if not self._is_leak(group):  # Looking up native stacks takes time.
            return [group]
        piles: dict[object, list[_Held]] = defaultdict(list)
        for one, life in group:
            piles[stack_of(life.made_at)].append((one, life))
        return piles.values()


class _Occasion:
    """One call by the user's code that made objects.

    A library with a pool of buffers may keep dozens from one call, and reuse them in the next. So
    all that a Python library makes in one call has one occasion.
    """

    @classmethod
    def now(cls) -> "_Occasion":
        # To hold a frame would keep its variables alive, and its id is soon reused. So the frame
        # holds the occasion, in the one attribute that can be set. Only tracers use that.
        frame = entry_into_library()
        if frame is not None and frame.f_trace is None and sys.gettrace() is None:
            frame.f_trace = cls()
        return frame.f_trace if frame and isinstance(frame.f_trace, cls) else cls()

    def __call__(self, *event: object) -> None:
        """If tracing starts during the call, this stands in as a tracer that does nothing."""


def _kernels(*names: str | None) -> list[str]:
    return [name for name in names if name]


def _leak(leaked: Unreleased, site: Site) -> Finding:
    calls = "1 call" if leaked.references == 1 else f"{leaked.references} calls"
    lines = [
        f"the {leaked.description} made at {format_site(site)} was never released",
        f"it lacks {calls} of {leaked.release_function}",
    ]
    return finding_at(FindingKind.LEAK, lines, [site], _kernels(leaked.kernel_name))


def _released_handle(
    function: str, kernel: str | None, life: _Life, released_at: Site, site: Site
) -> Finding:
    deed = "releases" if function.startswith("clRelease") else "uses"
    lines = [
        f"{function} at {format_site(site)} {deed} a handle that was already released",
        f"it is the {life.description} made at {format_site(life.made_at)},"
        f" whose last reference was released at {format_site(released_at)}",
        "a driver may have freed it: retain it once for each owner, or release it later",
    ]
    sites, kernels = [site, released_at, life.made_at], (life.kernel_name, kernel)
    finding = finding_at(FindingKind.RELEASED_HANDLE, lines, sites, _kernels(*kernels))
    # The test that made the object, perhaps in a shared fixture, is not to blame.
    return replace(finding, tests=tuple(filter(None, [getattr(site, "test", "")])))


def refused_call(misuse: Misuse, site: Site, *advice: str) -> Finding:
    lines = [
        f"{misuse.function} returns {code_name(misuse.error.code)} at {format_site(site)}",
        *str(misuse.error).splitlines(),
        *advice,
    ]
    return finding_at(FindingKind.REFUSED_CALL, lines, [site], _kernels(misuse.kernel_name))
