"""A small C program must not wait for modules that it has no use for."""

import subprocess
import sys
from pathlib import Path

from aiocl._cli import run
from aiocl._cli.hang_tool import ExplainHangs
from aiocl._cli.invocation import Invocation
from aiocl._cli.parser import parse

SLOW = {"numpy", "trio", "asyncio", "logging", "sqlite3", "argparse"}


def output_of(*command):
    return set(subprocess.check_output(command, text=True).split())


def test_the_driver_needs_no_compiler_for_a_cached_build_and_never_numpy_or_trio(build_host):
    app = build_host(Path(__file__).with_name("listing_host.c"))
    first, second = (output_of(sys.executable, "-m", "aiocl", "run", "--", app) for _ in range(2))
    assert not first & {"numpy", "trio"}
    assert "aiocl._core.launch" in second
    compiler = {f"aiocl._compiler.{name}" for name in ("frontend", "linker", "lowering.passes")}
    assert not second & {*SLOW, *compiler, "subprocess", "tempfile"}


def test_a_run_with_no_options_loads_no_parser_and_no_runtime():
    script = "import sys, aiocl._cli; aiocl._cli.main(['run', '--', 'true']); print(*sys.modules)"
    loaded = output_of(sys.executable, "-c", script)
    assert "aiocl._cli.invocation" in loaded
    assert not loaded & {*SLOW, "dataclasses", "aiocl._scheduler"}


def test_the_parser_would_add_nothing_to_a_run_with_no_options():
    (arguments,) = parse(["run", "--", "true"]).args
    invocation, plain = (Invocation(["true"], {ExplainHangs: {}}) for _ in range(2))
    plain.cleanup = invocation.cleanup
    for group in run.OPTIONS:
        group.prepare(arguments, invocation)
    assert vars(invocation) == vars(plain)
