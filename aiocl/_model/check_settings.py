"""The settings of the checks."""

import dataclasses
import os
from collections.abc import Sequence

from aiocl._model.enums import Scrutiny
from aiocl._model.project import project_suppressions
from aiocl._model.suppressions import Suppressions


@dataclasses.dataclass(frozen=True, kw_only=True)
class Checks:
    """Settings to pass as `check=`, where `True` stands for the defaults."""

    suppress: Sequence[str] = ()
    """Findings to drop, each as `KIND[:KERNEL][@FILE[:LINE]]`. Any part may hold `*` and `?`.

    A kernel goes on after a fault that a rule matches. The rules in the nearest pyproject.toml
    apply as well.
    """
    strict: bool = False
    """Also report what OpenCL leaves undefined, but is often harmless."""
    json: str | os.PathLike[str] | None = None
    """A file to write the findings to when the context closes."""
    keep_going: bool = False
    """Make a finding of each of a kernel's faults, and let the kernel go on."""
    sarif: str | os.PathLike[str] | None = None
    """As `json`, in the format that code scanning services read."""

    def __post_init__(self) -> None:
        rules = (self.suppress,) if isinstance(self.suppress, str) else tuple(self.suppress)
        object.__setattr__(self, "suppress", rules)
        Suppressions(rules)  # This refuses a bad rule.


def scrutiny_of(checks: Checks) -> Scrutiny:
    return Scrutiny.STRICT if checks.strict else Scrutiny.CHECKED


def with_project_rules(checks: Checks, folder: str | os.PathLike[str] = ".") -> Checks:
    """Adds the suppressions of the pyproject.toml that is nearest to `folder`."""
    return dataclasses.replace(checks, suppress=(*checks.suppress, *project_suppressions(folder)))
