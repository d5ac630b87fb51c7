"""Run the lowering without stalling the host program's other threads.

The lowering is pure Python and makes many objects. For a large kernel the garbage collector would
then hold the GIL for long stretches, so that runs in a child process.
"""

import gc
import os
import sys
from pathlib import Path

from aiocl._compiler.clang import Supervisor
from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.lowering import LoweringError, ProgramCode, UnsupportedIR, lower
from aiocl._compiler.python import command_to_serve
from aiocl._model import Form, Scrutiny, Taps

MOST_CHARACTERS_IN_PROCESS = 150_000
# The first byte of the child's output.
_DONE, _UNSUPPORTED, _REFUSED = b"D", b"U", b"R"


def lower_without_stalling(supervisor: Supervisor, ir: str, form: Form) -> ProgramCode:
    if len(ir) > MOST_CHARACTERS_IN_PROCESS and (python := command_to_serve(__name__)):
        return _lower_in_child(supervisor, python, ir, form)
    return lower(ir, supervisor.checkpoint, form)


def _lower_in_child(supervisor: Supervisor, python: list[str], ir: str, form: Form) -> ProgramCode:
    command = [*python, supervisor.write(ir.encode())]
    command += str(int(form.scrutiny)), str(int(form.taps))
    outcome = supervisor.finish(supervisor.start_program(command))
    if not outcome.succeeded:
        raise BuildFailure(f"error: the lowering failed, which is a bug in aiocl:\n{outcome.log}")
    kind, content = outcome.output[:1], outcome.output[1:]
    if kind != _DONE:
        raise (UnsupportedIR if kind == _UNSUPPORTED else LoweringError)(content.decode())
    return ProgramCode.from_bytes(content)


def serve() -> None:
    """Run in the child: lower the file that the command line names, and print the result."""
    gc.disable()
    try:
        text = Path(sys.argv[1]).read_bytes().decode()
        form = Form(Scrutiny(int(sys.argv[2])), Taps(int(sys.argv[3])))
        output = _DONE + lower(text, form=form).to_bytes()
    except (UnsupportedIR, LoweringError) as error:
        kind = _UNSUPPORTED if isinstance(error, UnsupportedIR) else _REFUSED
        output = kind + str(error).encode(errors="replace")
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()
    # Exit without freeing the graph, which would add much to the time of the lowering.
    os._exit(0)
