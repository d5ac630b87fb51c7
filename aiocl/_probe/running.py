"""Runs experiments in other processes, so that a driver can hang or crash on one of them."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from aiocl._icd import loader_environment, vendors_folder_for_a_run
from aiocl._model import Device, DeviceType, Semantics
from aiocl._model.profiles import changed_fields
from aiocl._probe.experiments import ANSWER_PREFIX
from aiocl._probe.inside import OfferRecorder
from aiocl._run import Defaults, Tool, environment_without_reports, tool_environment
from aiocl._tools import ContextView


class Result(NamedTuple):
    fields: dict[str, Any]
    problem: str = ""


class ImitateDriver(Tool):
    """Offers a CPU and a GPU under the given semantics, as some fields depend on the type."""

    def configure(self, defaults: Defaults) -> None:
        defaults.devices = [Device(), Device(type=DeviceType.GPU)]
        defaults.semantics = Semantics(**self.options)

    def context_opened(self, view: ContextView) -> None:
        # Never postpone anything, as random delays would hide the effects of the other fields.
        view.choose_with(OfferRecorder(), deterministic=False)


@contextlib.contextmanager
def environment_for(semantics: Semantics | None) -> Iterator[dict[str, str]]:
    """An environment that offers aiocl under `semantics` or, for None, the usual drivers."""
    if semantics is None:
        yield dict(os.environ) | environment_without_reports()
        return
    with (
        tempfile.NamedTemporaryFile(prefix="aiocl-") as reports,
        vendors_folder_for_a_run() as vendors,
    ):
        tools = tool_environment({ImitateDriver: changed_fields(semantics)}, Path(reports.name))
        yield loader_environment(vendors) | tools


def run_experiments(
    names: Sequence[str], device: str, environment: Mapping[str, str], seconds: float
) -> list[Result]:
    """Run the experiments in one new process, and give a result for each."""
    command = [sys.executable, "-P", "-m", "aiocl._probe", device, *names]
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        try:
            status = subprocess.run(
                command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                timeout=seconds,
            ).returncode
        except subprocess.TimeoutExpired:
            status = None
        output.seek(0)
        lines = output.read().strip().splitlines()
    answers = [
        json.loads(line.removeprefix(ANSWER_PREFIX))
        for line in lines
        if line.startswith(ANSWER_PREFIX)
    ]
    results = [Result(answer.get("fields", {}), answer.get("problem", "")) for answer in answers]
    if status is None:
        problem = f"no answer in {seconds:g} s"
    elif status < 0:
        problem = f"crashed ({signal.strsignal(-status)})"
    else:
        problem = f"ended with status {status}: {''.join(lines[-1:])}"
    return results + [Result({}, problem)] * (len(names) - len(results))
