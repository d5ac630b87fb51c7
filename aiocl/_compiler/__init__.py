"""Turns OpenCL C into bytecode for the interpreter. It knows nothing of queues or event loops.

A program goes through three steps. Clang does much of the first two, in child processes.

1. *Compiling* (`frontend`) turns one `Source` into a *unit*: LLVM IR that no pass has touched, with
   the signatures of its kernels. Program binaries store units (`binary`).
2. *Linking* (`linker`) checks the units against each other (`resolution`), rewrites them (`ir`),
   adds the built-in functions that they call (`library`), and has Clang inline and optimise.
3. *Lowering* (`lowering`) turns each kernel of the linked IR into bytecode.

`compile_source` takes the first step, `link` the other two, and `build` all three. Each returns a
`Built`, or raises `BuildFailure` with the log. They look in the `cache` first:

    options = parse_options("-D N=4", Stage.BUILD, [target])
    built = build(Source(b"kernel void k(global int *x) { *x = N; }"), options, target)
    code = built.executable.code.kernels["k"]

These functions block, and any number of threads may call them at once. Setting the `cancel` event
that one was given makes it end its child processes and raise `BuildCancelled`. A `Supervisor` (in
`clang`) holds the children, the temporary files and the deadline of each call.

A source that a Python program gives as text is *confined*: Clang is shown only the files in its
`Reach`. An installed driver cannot be shown less than the whole disk, so its backend rewrites the
`Mention`s of files in the text. In place of a source, its binaries hold an `Interface`, and a
digest by which to `recall` the text.

The other names here are for the interpreter, which runs what was built: the types that hold the
bytecode, and `PrintFormat`, which turns what a kernel has recorded into text.
"""

from typing import TYPE_CHECKING

from aiocl._compiler.errors import BuildCancelled, BuildFailure, InvalidBinary, OptionsError
from aiocl._compiler.options import Options, parse_options
from aiocl._compiler.program import Built, Executable, Source, load_binary
from aiocl._model import load_on_demand

if TYPE_CHECKING:
    from aiocl._compiler.interface import Interface, check_interfaces, interface_of
    from aiocl._compiler.lowering import (
        Bytecode,
        Frame,
        Grouping,
        KernelCode,
        Point,
        ProgramCode,
        SourceType,
        SourceVariable,
        Symbols,
        TypeKind,
        Variant,
        disassemble,
        initial_bytes,
        signed,
    )
    from aiocl._compiler.mentions import Mention, mentions_in, with_plain_lines
    from aiocl._compiler.pipeline import build, compile_source, link
    from aiocl._compiler.printf import PrintFormat
    from aiocl._compiler.reach import File, Reach
    from aiocl._compiler.texts import recall, remember
else:
    # Opening a context needs only the names above. The rest load later, mostly on a build's thread.
    __getattr__ = load_on_demand(
        __name__,
        {
            "interface": ("Interface", "check_interfaces", "interface_of"),
            "lowering": (
                *("Bytecode", "Frame", "Grouping", "KernelCode", "ProgramCode", "Variant"),
                *("Point", "SourceType", "SourceVariable", "Symbols", "TypeKind"),
                *("disassemble", "initial_bytes", "signed"),
            ),
            "mentions": ("Mention", "mentions_in", "with_plain_lines"),
            "reach": ("File", "Reach"),
            "pipeline": ("build", "compile_source", "link"),
            "printf": ("PrintFormat",),
            "texts": ("recall", "remember"),
        },
    )

__all__ = [
    "BuildCancelled",
    "BuildFailure",
    "Built",
    "Bytecode",
    "Executable",
    "File",
    "Frame",
    "Grouping",
    "Interface",
    "InvalidBinary",
    "KernelCode",
    "Mention",
    "Options",
    "OptionsError",
    "Point",
    "PrintFormat",
    "ProgramCode",
    "Reach",
    "Source",
    "SourceType",
    "SourceVariable",
    "Symbols",
    "TypeKind",
    "Variant",
    "build",
    "check_interfaces",
    "compile_source",
    "disassemble",
    "initial_bytes",
    "interface_of",
    "link",
    "load_binary",
    "mentions_in",
    "parse_options",
    "recall",
    "remember",
    "signed",
    "with_plain_lines",
]
