"""How the options of `aiocl run`, and of the pytest plugin, act inside the program.

An option is carried out by a `Tool`. The command names the tools in an environment variable
(`tool_environment`), which every process of the program inherits. There, `HOST_PROCESS` makes one
instance of each, when the process first opens a context or first calls the C API. `open_context`
asks it for the `Defaults` and shows it every new context, so the same tools see the contexts of
both APIs. They answer with `report` and `fail`, and the command reads that with a `ReportReader`.

The tools that the command and the plugin share are in `common`. The command has to start quickly,
so nothing here loads NumPy or trio.
"""

from aiocl._run.process import HOST_PROCESS, OPENED
from aiocl._run.reports import (
    CAPTURED,
    FAILURE,
    LOSS,
    ReportReader,
    deliver,
    environment_without_reports,
    fail,
    report,
    say,
    tool_environment,
)
from aiocl._run.tools import (
    CountedObject,
    Defaults,
    HostProcess,
    Misuse,
    NewKernel,
    Tool,
    ToolOptions,
    Unreleased,
)

__all__ = [
    "CAPTURED",
    "FAILURE",
    "HOST_PROCESS",
    "LOSS",
    "OPENED",
    "CountedObject",
    "Defaults",
    "HostProcess",
    "Misuse",
    "NewKernel",
    "ReportReader",
    "Tool",
    "ToolOptions",
    "Unreleased",
    "deliver",
    "environment_without_reports",
    "fail",
    "report",
    "say",
    "tool_environment",
]
