"""From OpenCL C to kernels that are ready to run. Knows nothing of queues or event loops.

Every function here blocks and is thread-safe. Setting the `cancel` event makes it end its child
processes and raise BuildCancelled.
"""

import importlib
from typing import TYPE_CHECKING

from aiocl._compiler.errors import BuildCancelled, BuildFailure, InvalidBinary, OptionsError
from aiocl._compiler.options import Options, parse_options
from aiocl._compiler.program import Built, Executable, Source

if TYPE_CHECKING:
    from aiocl._compiler.binary import load_binary
    from aiocl._compiler.pipeline import build, compile_source, link
else:
    # Opening a context needs only the data above. The rest loads later, mostly on a build's thread.
    _LATER = dict.fromkeys(("build", "compile_source", "link"), "pipeline")
    _LATER["load_binary"] = "binary"

    def __getattr__(name: str) -> object:
        if name not in _LATER:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_LATER[name]}"), name)


__all__ = [
    "BuildCancelled",
    "BuildFailure",
    "Built",
    "Executable",
    "InvalidBinary",
    "Options",
    "OptionsError",
    "Source",
    "build",
    "compile_source",
    "link",
    "load_binary",
    "parse_options",
]
