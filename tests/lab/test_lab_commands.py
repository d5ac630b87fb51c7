"""The command line, on a C program that knows nothing of aiocl."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from aiocl import Trace


@pytest.fixture(scope="module")
def host(build_host):
    return build_host(Path(__file__).with_name("careless_host.c"))


def aiocl(*arguments):
    command = [sys.executable, "-m", "aiocl", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=170)
    return result.returncode, result.stdout + result.stderr


def test_explore_finds_an_order_and_replay_repeats_it(host):
    status, output = aiocl("run", "--explore", "40", "--", host, "edge")
    assert status == 1
    assert re.search(r"`write_buffer`.* runs before `write_buffer`", output), output
    token = re.search(r"--replay (\S+)", output)[1]
    assert aiocl("run", "--replay", token, "--", host, "edge") == (1, "read 1\n")


@pytest.mark.parametrize(
    ("mistake", "token", "output"),
    [
        ("edge", "v1-pdnixlvo2wuvnssqja3famcqwizniukkamyzgdivrsadzicuvwheclaawhias2i", "read 1"),
        (
            "link",
            "v1-pdnixlswjjf4ztcjjwe47somzohc6srnfew4uk2wwjjmuk6nzfi2vvnjayrygwaag3zq5nq",
            "no log",
        ),
    ],
)
def test_a_token_of_format_1_still_shows_its_mistake(host, mistake, token, output):
    assert aiocl("run", "--replay", token, "--", host, mistake) == (1, f"{output}\n")


def test_other_options_show_the_failing_run_and_are_part_of_its_replay(host, tmp_path):
    path = tmp_path / "a run.json"
    options = ["--device-type", "gpu", "--trace", str(path), "--profile"]
    status, output = aiocl("run", "--explore=40", *options, "--quirks", "--seed", "0", host, "edge")
    assert (status, output.count("instructions by source line")) == (1, 1)
    first, second = (record for record in Trace.load(path).records if record.name == "write_buffer")
    assert second.started < first.started
    words = shlex.split(output.partition("to repeat it: aiocl ")[2])
    assert words == ["run", *options, "--replay", words[-4], "--", host, "edge"]


def test_explore_labels_a_quirk(host):
    status, output = aiocl("run", "--explore", "2", "--quirks", "--", host, "link")
    assert status == 1
    assert "fails when a failed link returns no program\n  That is a quirk of nvidia" in output


def test_explore_passes_a_correct_program(host):
    assert aiocl("run", "--explore", "3", "--", host, "good") == (
        0,
        "aiocl: no failure in 3 runs\n",
    )


def test_a_hang_is_explained(host):
    status, output = aiocl("run", "--explore", "40", "--", host, "flush")
    assert status == 1
    assert "fails when commands start only once their queue is flushed\n    hung" in output
    assert "never flushed" in output


def test_a_fault_reaches_the_program(host):
    assert aiocl("run", "--fault", "fail-allocation:1", "--", host, "good") == (3, "error -4\n")


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        (["--semantics", "nvidea"], "nvidia, intel"),
        (["--explore", "0"], "at least 1"),
        (["--explore", "5", "--semantics", "pocl"], "give one of them"),
        (["--quirks"], "go with --explore"),
        (["--replay", "abc"], "not a replay token"),
        (["--fault", "fail-command:0"], "lose-device:N"),
    ],
)
def test_bad_options_are_refused(options, hint):
    status, output = aiocl("run", *options, "--", "true")
    assert status == 2
    assert hint in output
