"""`aiocl run --save-sources`."""

import argparse
from pathlib import Path

from aiocl._cli.invocation import Invocation
from aiocl._run import Defaults, Tool
from aiocl._run.common import NO_PYOPENCL_CACHE


class SaveSources(Tool):
    def configure(self, defaults: Defaults) -> None:
        defaults.source_folder = Path(self.options["folder"])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--save-sources",
        type=Path,
        metavar="FOLDER",
        help="save each kernel source there, and give its file's name in messages",
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    if (folder := arguments.save_sources) is not None:
        folder.mkdir(parents=True, exist_ok=True)
        invocation.tools[SaveSources] = {"folder": str(folder.absolute())}
        invocation.environment.update([NO_PYOPENCL_CACHE])
