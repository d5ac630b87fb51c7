import re
import runpy
from pathlib import Path

import pytest

import aiocl

GALLERY = Path(__file__).parent.parent.parent / "examples" / "gallery"
REASONS = {
    "aborted_but_complete": "is told COMPLETE",
    "build_order": "#2 ends before `compile",
    "callback_inside_registration": "inside the call that adds it",
    "callback_order": "runs before the callback `consume`",
    "chunks_out_of_order": "runs before the callback of `read_buffer`",
    "finish_skips_callbacks": "late, after|a wait returns before the callbacks",
    "link_callback_before_return": "the link callback runs before `start_link_program` returns",
    "missing_edge": "runs before `fill_buffer`",
    "missing_flush": "only once their queue is flushed",
    "null_link_log": "a failed link returns no program",
    "reused_host_array": "starts late",
    "status_order": "runs before the RUNNING callback",
    "sub_group_size": "sub-groups have 32 work-items",
    "work_group_order": "the work-groups of `reset_and_count`",
}


def test_every_file_is_listed_here_and_in_the_guide():
    assert {path.stem for path in GALLERY.glob("[a-z]*.py")} == set(REASONS)
    guide = (GALLERY.parent.parent / "docs" / "exploration.md").read_text()
    assert [name for name in REASONS if f"gallery/{name}.py" not in guide] == []


@pytest.mark.parametrize("loop", ["trio", "asyncio"])
@pytest.mark.parametrize("name", REASONS)
def test_the_bug_is_found_explained_and_replayed(name, loop):
    example = runpy.run_path(str(GALLERY / f"{name}.py"))
    quirks = example.get("QUIRKS", False)
    with pytest.raises(aiocl.ExplorationError) as caught:
        aiocl.explore(example["bug"], runs=100, loop=loop, quirks=quirks)
    error = caught.value
    assert error.run > 1  # an ordinary run does not show it
    assert 1 <= len(error.choices) <= 2
    assert re.search(REASONS[name], str(error))
    assert error.drivers == (("nvidia", "pocl") if quirks else ())
    with pytest.raises(type(error.__cause__)):
        aiocl.replay(example["bug"], error.token)
    aiocl.replay(example["fix"], error.token)
    aiocl.explore(example["fix"], runs=20, loop=loop, quirks=quirks)
    if quirks:
        aiocl.explore(example["bug"], runs=50, loop=loop)


def stored_tokens():
    files = sorted(Path(__file__).parent.glob("tokens_*.txt"))
    lines = [line for file in files for line in file.read_text().splitlines()]
    return [line.split() for line in lines if not line.startswith("#")]


@pytest.mark.parametrize(("name", "exception", "token"), stored_tokens())
def test_a_stored_token_still_shows_its_bug(name, exception, token):
    example = runpy.run_path(str(GALLERY / f"{name}.py"))
    with pytest.raises((AssertionError, AttributeError, KeyError, aiocl.Error)) as caught:
        aiocl.replay(example["bug"], token)
    assert caught.typename == exception
