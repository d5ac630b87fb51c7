"""Writes findings as SARIF 2.1.0, in the form that GitHub's code scanning takes."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from aiocl._model.finding_kinds import FindingKind
from aiocl._model.finding_reports import describe
from aiocl._model.findings import Finding, paths_in_libraries
from aiocl._model.site import Site, format_site
from aiocl._model.version import release

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_INSTALLED = {"site-packages", "dist-packages"}
Json = dict[str, Any]


def write_sarif(findings: Iterable[Finding], path: str | os.PathLike[str]) -> None:
    checkout, prints = _Checkout(), Counter[str]()
    results = []
    for finding in sorted(findings, key=lambda one: (one.kind, one.locations, one.stacks)):
        prints[fingerprint := _fingerprint(finding, checkout)] += 1
        marks = {"aiocl/v1": f"{fingerprint}:{prints[fingerprint]}"}
        results.append(_result(finding, checkout) | {"partialFingerprints": marks})
    driver = {"name": "aiocl", "version": release(), "rules": list(map(_rule, FindingKind))}
    run = {"tool": {"driver": driver}, "results": results}
    report = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    Path(path).write_text(json.dumps(report, indent=2) + "\n")


class _Checkout:
    """The Git repository that the current folder is in, or else that folder."""

    def __init__(self) -> None:
        here = Path.cwd()
        folders = [here, *here.parents]
        self._root = next((at for at in folders if os.path.exists(at / ".git")), here)
        self._starts = folders[: folders.index(self._root) + 1]

    def path_of(self, file: str) -> Path | None:
        """Relative to the root. It is None for what is elsewhere, installed, or no file at all."""
        # `-ffile-prefix-map` leaves paths that start in the project's folder, perhaps with a slash.
        candidates = (Path(file), *(start / file.lstrip("/") for start in self._starts))
        found = next(filter(os.path.isfile, candidates), None)
        if found is None or not (path := found.resolve()).is_relative_to(self._root):
            return None
        path = path.relative_to(self._root)
        return path if _INSTALLED.isdisjoint(path.parts) else None

    def location(self, site: Site) -> Json:
        file, line = site
        if (path := self.path_of(file)) is None:
            return {"logicalLocations": [{"name": format_site(site)}]}
        return _physical(quote(os.fsencode(path)), line)

    def lasting_name(self, site: Site) -> str:
        """A name for a place that stays the same when lines move, or the program is built again."""
        file, line = site
        if (path := self.path_of(file)) is None:
            return re.sub(r"\+0x[0-9a-f]+$", "", os.path.basename(file))
        try:
            words = (self._root / path).read_bytes().splitlines()[line - 1].split() if line else []
        except (OSError, IndexError):
            words = []
        return f"{path} {b' '.join(words)!r}"


def _physical(uri: str, line: int) -> Json:
    region = {"region": {"startLine": line}} if line else {}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}} | region}


def _level(kind: str) -> str:
    return "warning" if kind == FindingKind.INCOMPLETE else "error"


def _rule(kind: FindingKind) -> Json:
    advice = f"To accept one, add its kind, {kind}, to [[tool.aiocl.suppress]] in pyproject.toml."
    return {
        "id": kind.value,
        "name": kind.title().replace("-", ""),
        "shortDescription": {"text": kind.meaning},
        "fullDescription": {"text": kind.meaning},
        "help": {"text": f"{kind.meaning} {advice}"},
        "defaultConfiguration": {"level": _level(kind)},
    }


def _result(finding: Finding, checkout: _Checkout) -> Json:
    # A kernel whose source is a string has no file, so its finding is shown at its enqueue.
    own_frames = [frame for stack in finding.stacks for frame in stack[stack.library_frames :]]
    sites = [*finding.locations, *own_frames]
    primary = next((site for site in sites if checkout.path_of(site[0])), None)
    others = [site for site in finding.locations if site != primary and checkout.path_of(site[0])]
    stacks = [
        {"frames": [{"location": checkout.location(frame)} for frame in stack]}
        for stack in finding.stacks
    ]
    text = describe(finding).removeprefix(f"{finding.kind}: ")
    return {
        "ruleId": str(finding.kind),
        "level": _level(finding.kind),
        # In SARIF, a single brace starts a placeholder.
        "message": {"text": text.replace("{", "{{").replace("}", "}}")},
        # GitHub refuses a result without a file, so the last resort is the checkout as a whole.
        "locations": [checkout.location(primary) if primary else _physical(".", 0)],
        "relatedLocations": [
            {"id": number} | checkout.location(site) for number, site in enumerate(others, 1)
        ],
        "stacks": [stack for index, stack in enumerate(stacks) if stack not in stacks[:index]],
        "occurrenceCount": finding.count,
        "properties": {"kernels": list(finding.kernels), "tests": list(finding.tests)},
    }


def _fingerprint(finding: Finding, checkout: _Checkout) -> str:
    sites = [*finding.locations, *(at for path in paths_in_libraries(finding) for at in path)]
    parts = [finding.kind, sorted(finding.kernels), sorted(map(checkout.lasting_name, sites))]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
