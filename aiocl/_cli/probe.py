"""Find out how a driver behaves, and write that as a profile for --semantics."""

import argparse
import itertools
import math
import os
import re
from pathlib import Path
from typing import Any

from aiocl._model import Error, Semantics
from aiocl._model.profiles import (
    DEFAULTS,
    DriverProfile,
    load_semantics,
    profile_text,
    setting,
    violations,
)

_WIDTH = max(map(len, DEFAULTS)) + 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "device",
        nargs="?",
        help="part of a device's name (default: AIOCL_DEVICE, or else the loader's first)",
    )
    parser.add_argument("--device", dest="named", metavar="DEVICE", help="the same, as an option")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: a new file named as the device"
    )
    parser.add_argument("--semantics", metavar="PROFILE", help="probe aiocl itself, under this")
    parser.add_argument(
        "--timeout", type=float, default=30, metavar="SECONDS", help="for each experiment (30)"
    )


def main(arguments: argparse.Namespace) -> int:
    from aiocl._probe import EXPERIMENTS, environment_for, run_experiments

    if not 0 < arguments.timeout < math.inf:
        raise Error(f"--timeout must be a number of seconds above 0, not {arguments.timeout:g}")
    if arguments.output and (arguments.output.is_dir() or not arguments.output.parent.is_dir()):
        raise Error(f"cannot write {arguments.output}: name a file in a folder that exists")
    device, imitated = _subject(arguments)
    fields: dict[str, Any] = {}
    unanswered = 0
    with environment_for(imitated) as environment:
        (identity,) = run_experiments(["identity"], device, environment, arguments.timeout)
        if identity.problem:
            raise Error(f"cannot reach the device: {identity.problem}")
        name, driver = identity.fields["device"], identity.fields["driver"]
        print(f"{name} ({driver})\n")
        for experiment in EXPERIMENTS:
            (result,) = run_experiments([experiment], device, environment, arguments.timeout)
            if result.problem:
                print(f"{experiment:{_WIDTH}}? {result.problem}", flush=True)
                unanswered += 1
            _print_rows(result.fields)
            fields |= result.fields
    if unanswered == len(EXPERIMENTS):
        raise Error("no experiment gave an answer, so there is no profile to write")
    path = arguments.output or _new_file(name)
    profile = DriverProfile(Semantics(**fields), path.stem, name, driver, measured=True)
    path.write_text(profile_text(profile), encoding="utf-8")
    unseen = ", ".join(field for field in DEFAULTS if field not in fields)
    print(f"\nNot seen, so left at the default: {unseen}\nWrote {path}")
    return 0


def _subject(arguments: argparse.Namespace) -> tuple[str, Semantics | None]:
    """Part of the device's name, and the semantics if that device is aiocl's own."""
    device = arguments.device or arguments.named
    if arguments.semantics is not None:
        if device and device.lower() not in "aiocl interpreter":
            raise Error(f"--semantics probes aiocl itself, so it cannot go with {device!r}")
        return "", load_semantics(arguments.semantics)
    device = (device or os.environ.get("AIOCL_DEVICE", "")).strip()
    under_aiocl_run = "AIOCL_RUN" in os.environ
    if device and device.lower() in "aiocl interpreter" and not under_aiocl_run:
        return "", Semantics()
    return "" if under_aiocl_run else device, None


def _print_rows(fields: dict[str, object]) -> None:
    semantics = Semantics().replace(**fields)
    broken = violations(semantics)
    for field in fields:
        value = getattr(semantics, field)
        shown = "as aiocl's" if value is None else setting(field, value).partition(" = ")[2]
        note = f"  breaks the specification: {broken[field]}" if field in broken else ""
        print(f"{field:{_WIDTH}}{shown}{note}", flush=True)


def _new_file(device: str) -> Path:
    stem = "-".join(re.findall(r"[a-z0-9]+", device.lower())) or "device"
    paths = (Path(f"{stem}{f'-{n}' if n > 1 else ''}.toml") for n in itertools.count(1))
    return next(path for path in paths if not path.exists())
