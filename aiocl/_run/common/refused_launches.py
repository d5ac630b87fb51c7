"""Finds the kernels that a program goes on without, after their launch was refused.

A program may take a refusal for an answer, and try another size or fall back on another kernel. So
a refused launch gets only a remark, until that kernel runs. Strict checks make one that is past a
limit a finding, unless the program seems to be tuning: a kernel of that name has run, or another
has run from the same place.
"""

from collections.abc import Callable
from typing import NamedTuple

from aiocl._model import Finding, Site, stack_of
from aiocl._run import Misuse
from aiocl._run.common.handle_checks import refused_call
from aiocl._run.common.sending import PROVISIONAL, REMARK, Provisional


class _Refusal(NamedTuple):
    finding: Finding
    site: Site
    is_past_limit: bool


class RefusedLaunches:
    def __init__(
        self, call_site: Callable[[], Site], drops: Callable[[Finding], bool], is_strict: bool
    ) -> None:
        self._is_strict = is_strict
        self._call_site = call_site
        self._findings, self._remarks = Provisional(PROVISIONAL, drops), Provisional(REMARK, drops)
        self._first_launches: dict[str, Site] = {}
        self._refusals: dict[str | None, _Refusal] = {}

    def refused(self, misuse: Misuse) -> None:
        if (name := misuse.kernel_name) not in self._refusals:
            site = self._call_site()
            finding = refused_call(misuse, site, "the program goes on without this launch")
            self._refusals[name] = refusal = _Refusal(finding, site, misuse.is_past_limit)
            self._judge(name, refusal)

    def enqueued(self, name: str) -> None:
        if self._refusals.pop(name, None) is not None:
            self._findings.replace(name, [])
            self._remarks.replace(name, [])
        if name not in self._first_launches:
            self._first_launches[name] = self._call_site()
            for other, refusal in list(self._refusals.items()):
                self._judge(other, refusal)

    def _judge(self, name: str | None, refusal: _Refusal) -> None:
        places = map(stack_of, list(self._first_launches.values()))
        may_be_tuning = name in self._first_launches or stack_of(refusal.site) in places
        is_finding = self._is_strict and refusal.is_past_limit and not may_be_tuning
        self._findings.replace(name, [refusal.finding] if is_finding else [])
        self._remarks.replace(name, [] if is_finding else [refusal.finding])
