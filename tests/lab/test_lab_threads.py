"""Exploring whole programs whose callbacks run on threads, or that fail by themselves."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from aiocl._explore import Plan, ProgramSearch
from aiocl._explore.space import Feature


@pytest.fixture(scope="module")
def host(build_host):
    return build_host(Path(__file__).with_name("hasty_host.c"))


def run(*arguments):
    command = [sys.executable, "-m", "aiocl", "run", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=170)
    return result.returncode, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        ("link", "the link callback runs before `clLinkProgram` returns"),
        ("read", "`read_buffer` .* starts late"),
        ("finish", "the callback of `marker` .* #2 runs late"),
    ],
)
def test_the_mistake_is_named_and_replayed(host, mistake, reason):
    status, output = run("--explore", "4", "--", host, mistake)
    assert status == 1
    assert re.search(f"fails when {reason}.*\n +exit 1\n.* 0 of 5 without that", output), output
    token = re.search(r"to repeat it: aiocl run --replay (\S+)", output)[1]
    assert run("--replay", token, "--", host, mistake)[0] == 1


@pytest.mark.parametrize(
    ("mistake", "plan"),
    [
        ("compile", Plan({"build_callback": "before_return"})),
        ("register", Plan({"late_callback": "inside_call"})),
        ("unfinished", Plan(decisions={"h c0 0": 1})),
        ("write", Plan(decisions={"h c6 0": 1})),
    ],
)
def test_it_takes_a_choice_to_show_the_mistake(host, mistake, plan):
    assert run("--replay", Plan().token(), "--", host, mistake)[0] == 0
    assert run("--replay", plan.token(), "--", host, mistake)[0] == 1


def test_a_correct_program_that_spins_until_its_callbacks_have_run_passes(host):
    assert run("--explore", "5", "--", host, "none") == (0, "aiocl: no failure in 5 runs\n")


def test_a_wait_does_not_wait_for_a_callback_that_waits_for_the_host(host):
    assert run("--replay", Plan().token(), "--timeout", "60", "--", host, "mutex") == (0, "")


def test_a_program_that_fails_by_itself_gets_counts_and_no_explanation(host, tmp_path):
    script = '"$0" mutex && echo >> "$1" && test "$(wc -l < "$1")" != 1'
    status, output = run("--explore", "5", "--", "sh", "-c", script, host, tmp_path / "runs")
    assert status == 1
    assert "fails at times under the default semantics and order, so the cause is not" in output
    assert "in 1 of 10 runs with no choice made" in output
    assert "to repeat it" not in output


@pytest.mark.parametrize("seed", range(3))
def test_the_options_that_matter_come_early_and_alone(seed):
    search, alone = ProgramSearch(seed, quirks=False), []
    for attempt, _ in zip(search, range(12), strict=False):
        search.learn(1, {Feature.BUILDS, Feature.BUILD_CALLBACKS})
        if attempt.seed is None and not attempt.holds_everything:
            alone.append(attempt.plan.fields)
    assert alone == [{}, {"build_callback": "before_return"}, {"builds_block": True}]
