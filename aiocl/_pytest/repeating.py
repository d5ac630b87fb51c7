"""How to run a failed test again."""

import os
import shlex

import pytest

PROFILE = "_aiocl_profile"
"""The fixture that holds a test's profile."""


def rerun_command(item: pytest.Item) -> str:
    path = os.path.relpath(item.path, item.config.invocation_params.dir)
    return "pytest " + shlex.quote(f"{path}::{item.nodeid.partition('::')[2]}")
