import json
import os
import signal
import subprocess
import sys

import pytest

import aiocl
from aiocl._cli import main
from aiocl._cli.invocation import Invocation
from aiocl._cli.parser import COMMANDS

AIOCL = [sys.executable, "-m", "aiocl"]


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
@pytest.mark.parametrize(("flag", "start"), [("--help", "usage: aiocl"), ("--version", "aiocl 0")])
def test_help_and_version_work_everywhere(capsys, command, flag, start):
    with pytest.raises(SystemExit, match="0"):
        main([*command, flag])
    assert capsys.readouterr().out.startswith(start)


@pytest.mark.parametrize("words", [[], ["run"], ["run", "--"], ["run", "--device-type", "x", "a"]])
def test_misuse_is_explained(capsys, words):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    assert "error:" in capsys.readouterr().err


def test_info_describes_the_interpreter(capsys):
    assert main(["info"]) == 0
    assert "1.0 1.1 1.2 2.0 3.0" in capsys.readouterr().out
    assert main(["info", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["name"] == aiocl.Device().name


def test_run_passes_on_arguments_streams_and_status():
    script = 'printf "%s|" "$@"; cat; echo oh >&2; exit 7'
    words = ["a b", "--help", "--", "$HOME", ""]
    result = subprocess.run(
        [*AIOCL, "run", "--", "sh", "-c", script, "sh", *words], input=b"in", capture_output=True
    )
    assert result.returncode == 7
    assert (result.stdout, result.stderr) == (b"a b|--help|--|$HOME||in", b"oh\n")


@pytest.mark.parametrize(("trap", "status"), [("trap 'exit 5' TERM", 5), (":", -signal.SIGTERM)])
def test_run_passes_on_signals(trap, status):
    script = f"{trap}; echo $$; while :; do sleep 0.05; done"
    with subprocess.Popen([*AIOCL, "run", "sh", "-c", script], stdout=subprocess.PIPE) as process:
        program = int(process.stdout.readline())
        process.terminate()
        assert process.wait(60) == status
    with pytest.raises(ProcessLookupError):
        os.kill(program, 0)


def test_the_command_loads_no_runtime_to_run_a_program():
    options = ["--check", "--devices=2", "--semantics=pocl", "--fault=fail-build:1", "--verbose"]
    options += ["--hang-after=9", "--disassemble=k"]
    slow = {"numpy", "trio", "aiocl._model.operations", "aiocl._model.signature"}
    code = f"""import sys, aiocl._cli
print(aiocl._cli.main(["run", *{options}, "true"]), *{slow} & {{*sys.modules}})"""
    assert subprocess.check_output([sys.executable, "-c", code]) == b"1\n"  # It checked nothing.


def test_a_program_that_cannot_be_run_has_the_shells_status(capsys, tmp_path):
    assert main(["run", str(tmp_path / "missing")]) == 127
    assert "missing: No such file" in capsys.readouterr().err
    assert main(["run", str(tmp_path)]) == 126


def test_an_invocation_can_be_captured_and_timed_out():
    outcome = Invocation(["sh", "-c", "echo said; exec sleep 60"]).run(capture=True, timeout=1)
    assert (outcome.output, outcome.timed_out, outcome.status) == (b"said\n", True, -signal.SIGKILL)


def test_a_file_that_cannot_be_opened_is_named(capsys, tmp_path):
    assert main(["trace", str(tmp_path / "x.json")]) == 2
    assert capsys.readouterr().err == f"aiocl: {tmp_path}/x.json: No such file or directory\n"


def test_a_reader_that_stops_early_is_no_error_to_report():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*AIOCL, "profiles"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (128 + signal.SIGPIPE, b"")
