"""Show the interpreter's bytecode for the kernels of a source file."""

import argparse
import shlex
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="OpenCL C")
    parser.add_argument("kernels", metavar="KERNEL", nargs="*", help="default: all of them")
    parser.add_argument("-D", action="append", default=[], metavar="NAME[=VALUE]", help="a macro")
    parser.add_argument("-I", action="append", default=[], metavar="FOLDER", help="for #include")
    parser.add_argument(
        "--options", default="", help="other build options: --options=-cl-std=CL3.0"
    )


def main(arguments: argparse.Namespace) -> int:
    import aiocl

    words = [f"-D{macro}" for macro in arguments.D] + [f"-I{folder}" for folder in arguments.I]
    with aiocl.open_context(aiocl.Device()) as context:
        options = f"{shlex.join(words)} {arguments.options}"
        program = aiocl.block_on(context.build_program(arguments.file, options))
        names = arguments.kernels or program.kernel_names
        if not names:
            raise aiocl.Error(f"{arguments.file} has no kernels")
        print("\n\n".join(program.create_kernel(name).disassemble() for name in names))
    return 0
