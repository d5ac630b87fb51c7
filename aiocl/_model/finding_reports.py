"""All the findings of a run, as text and as JSON."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from aiocl._model.findings import Finding

FORMAT_VERSION = 1


def write_json(findings: Iterable[Finding], path: str | os.PathLike[str]) -> None:
    report = {"version": FORMAT_VERSION, "findings": [finding.as_dict() for finding in findings]}
    Path(path).write_text(json.dumps(report, indent=2) + "\n")
