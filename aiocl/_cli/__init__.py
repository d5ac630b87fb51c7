"""The `aiocl` command.

A subcommand is a module of this package with `add_arguments(parser)` and `main(arguments)`, which
returns the exit status. The first line of its docstring is its summary in `--help`.

`aiocl run` and `aiocl compare` start the user's program as a child process, with aiocl as its only
OpenCL platform. An `Invocation` describes such a run, and each group of options edits it. An option
that has to act inside the program adds a `Tool`, which aiocl loads there. What the tools report
comes back in the run's `Outcome`, from which the option prints or saves its results.

Every subcommand is imported to build the parser. So a module that needs the runtime, and with it
NumPy and trio, is imported only in the function or the hook that uses it.
"""

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

from aiocl._model import Error, release
from aiocl._run import say

__all__ = ["COMMANDS", "main"]

COMMANDS = (
    "run",
    "info",
    "compare",
    "profiles",
    "probe",
    "trace",
    "disassemble",
    "icd-dir",
)


class _PrintVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print("aiocl", release())
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--version", action=_PrintVersion, nargs=0, help="show aiocl's version")
    parser = argparse.ArgumentParser(
        "aiocl", description="Run and examine OpenCL programs.", parents=[common]
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
        summary = (module.__doc__ or "").partition("\n")[0]
        subparser = subparsers.add_parser(
            name, help=summary, description=summary, parents=[common], allow_abbrev=False
        )
        module.add_arguments(subparser)
        subparser.set_defaults(main=module.main)
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = parser.parse_args(words, argparse.Namespace(words=words))
    if isinstance(sys.stdout, io.TextIOWrapper):  # Labels may not fit its encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    if signal.getsignal(signal.SIGCHLD) is signal.SIG_IGN:  # Every exit status would read as 0.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        status = int(arguments.main(arguments))
        print(end="", flush=True)  # Unlike `flush`, this works if there is no standard output.
        return status
    except BrokenPipeError:  # The reader stopped early, as in `aiocl trace run.json | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (Error, OSError) as error:
        file = error.filename if isinstance(error, OSError) else None
        say(f"{file}: {error.args[1]}" if file else str(error))
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
