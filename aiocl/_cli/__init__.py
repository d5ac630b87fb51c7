"""The `aiocl` command.

A subcommand is a module of this package with `add_arguments(parser)` and `main(arguments)`, which
returns the exit status. The first line of its docstring is its summary in `--help`.

`aiocl run` and `aiocl compare` start the user's program as a child process, with aiocl as its only
OpenCL platform. An `Invocation` describes such a run, and each group of options edits it. An option
that has to act inside the program adds a `Tool`, which aiocl loads there. What the tools report
comes back in the run's `Outcome`, from which the option prints or saves its results.

Every subcommand is imported to build the parser. So a module that needs the runtime, and with it
NumPy and trio, is imported only in the function or the hook that uses it. Even so the parser takes
longer to load than a small program takes to run, so `aiocl run` with no options does without it.
"""

import functools
import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence

from aiocl._model import Error
from aiocl._run import say

__all__ = ["main"]


def _action_of(words: list[str]) -> Callable[[], int]:
    if words[:2] == ["run", "--"] and words[2:]:
        from aiocl._cli.plain_run import run_program

        return functools.partial(run_program, words[2:])
    from aiocl._cli.parser import parse

    return parse(words)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    action = _action_of(words)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Labels may not fit its encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    if signal.getsignal(signal.SIGCHLD) is signal.SIG_IGN:  # Every exit status would read as 0.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        status = int(action())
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
    finally:
        if argv is None:  # The process is about to end, and need not search for garbage first.
            gc.freeze()
