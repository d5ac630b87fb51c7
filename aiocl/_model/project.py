"""Reads the suppressions that a project keeps in its `pyproject.toml`."""

import functools
import os
from pathlib import Path
from typing import Any

from aiocl._model.errors import Error
from aiocl._model.suppressions import Rule
from aiocl._model.validation import invalid

_TABLE = "[[tool.aiocl.suppress]]"
_KEYS = ("kind", "kernel", "place", "reason")


def project_suppressions(folder: str | os.PathLike[str] = ".") -> tuple[str, ...]:
    """The rules in the pyproject.toml of `folder`, or else of the nearest folder above it."""
    try:
        start = Path(folder).absolute()
        paths = (parent / "pyproject.toml" for parent in (start, *start.parents))
        path = next(filter(os.path.isfile, paths))
        return _rules_in(path.read_text(encoding="utf-8-sig"))
    except (OSError, StopIteration):
        return ()
    except UnicodeDecodeError as error:
        raise invalid(f"{path}: it is not UTF-8, as TOML must be: {error}") from None
    except Error as error:
        raise invalid(f"{path}: {error}") from None


@functools.lru_cache(1)  # An exploration opens hundreds of contexts in a second.
def _rules_in(text: str) -> tuple[str, ...]:
    import tomllib

    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise invalid(f"its suppressions cannot be read, as it is not TOML: {error}") from None
    tool = _lowered(document).get("tool")
    settings = _lowered(tool).get("aiocl", {}) if isinstance(tool, dict) else {}
    if not isinstance(settings, dict):
        raise invalid(f"tool.aiocl must be a table; write each suppression under {_TABLE}")
    settings = _lowered(settings)
    if unknown := settings.keys() - {"suppress"}:
        raise invalid(f"tool.aiocl has no setting {min(unknown)!r}; there is only {_TABLE}")
    tables = settings.get("suppress", [])
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise invalid(f"write each suppression as a table under {_TABLE}, with double brackets")
    rules = []
    for number, table in enumerate(tables, 1):
        try:
            rules.append(_rule_of(_lowered(table)))
        except Error as error:
            raise invalid(f"{_TABLE} number {number}: {error}") from None
    return tuple(rules)


def _lowered(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}


def _rule_of(table: dict[str, Any]) -> str:
    for key, value in table.items():
        if key not in _KEYS:
            raise invalid(f"there is no key {key!r}; there are {', '.join(_KEYS)}")
        if not (isinstance(value, str) and value.strip()):
            raise invalid(f"{key} must be a string that is not empty, not {value!r}")
    if "kind" not in table:
        raise invalid('it needs a kind, such as "data-race", or "*" for all')
    if "reason" not in table:
        raise invalid("it needs a reason, which tells the next reader why the finding can stay")
    marks = {"kind": "", "kernel": ":", "place": "@"}
    rule = "".join(mark + table[key] for key, mark in marks.items() if key in table)
    Rule.parse(rule)
    return rule
