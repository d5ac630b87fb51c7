"""How to run a failed test again."""

import shlex
from typing import Any

import pytest

PROFILE = "_aiocl_profile"
"""The fixture that holds a test's profile."""


def rerun_command(item: pytest.Item) -> str:
    name: Any = item.nodeid  # a string until pytest 9.2
    return f"pytest {shlex.quote(str(item.config.cwd_relative_nodeid(name)))}"
