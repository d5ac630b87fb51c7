"""Put bugs into correct kernels, and count those that aiocl's checks and Oclgrind report.

    python benchmarks/mutants.py [--seed 0] [--cap 6] [--only reduce last_group]
    python benchmarks/mutants.py --oclgrind-verdicts verdicts.json   # saves them, or reuses them

A mutant is a kernel with one edit from mutations.py. Not every mutant has a bug that a checker
could see: many just compute something else. So the yardstick is Oclgrind, and the benchmark fails
if Oclgrind reports a mutant that aiocl does not. It also fails if aiocl reports an unmutated
kernel, or crashes. Oclgrind does report some unmutated kernels, such as those with fences; on
their mutants, only its other reports count.
"""

import argparse
import hashlib
import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import more_workloads
import sync_workloads
import workloads
from mutations import KINDS, Mutant, choose_mutants
from workloads import Workload

WORKER = Path(__file__).parent / "mutant_worker.py"
AIOCL = [sys.executable, "-m", "aiocl", "run", "--check", "--"]
OCLGRIND = ["oclgrind", "--data-races", "--uninitialized"]

# Each scale leaves a few dozen work-items, or two groups, so that Oclgrind takes about a second.
KERNELS_BY_SCALE = {
    2**10: "histogram matmul matmul_tiled nbody stencil3d",
    2**11: "bitonic scale4",
    2**12: "collatz float_sum primes spmv",
    72**2: "transpose",
    2**13: "group_sum particles reduce search tree_walk",
    2**14: "blur hash_rounds life mandelbrot median row_sums",
    2**15: "option_price polynomial splitmix waves",
    2**16: "chunks greyscale saxpy sepia small_groups",
}
SCALES = {name: scale for scale, names in KERNELS_BY_SCALE.items() for name in names.split()}


class Job(NamedTuple):
    kernel: str
    source: str
    workload: Workload


class Verdict(NamedTuple):
    reports: list[str]
    ending: str
    """How the program ended, in the worker's words."""

    def __str__(self) -> str:
        return "; ".join([*self.reports[:2], self.ending])


class Trial(NamedTuple):
    mutant: Mutant
    ours: Verdict
    theirs: Verdict


def correct_kernels() -> dict[str, Job]:
    jobs = {}
    for suite in workloads, more_workloads, sync_workloads:
        for name, make in suite.WORKLOADS.items():
            workload = make() if suite is sync_workloads else make(SCALES[name])
            jobs[name] = Job(name, (suite.KERNELS / f"{name}.cl").read_text(), workload)
    return jobs


def aiocl_reports(log: str) -> list[str]:
    """The first line of each finding and fault."""
    lines = re.findall(r"^aiocl: (.*)", log, re.MULTILINE)
    return [line for line in lines if not line.startswith("incomplete")]


def oclgrind_reports(log: str) -> list[str]:
    """Each sort of report and its lines, without what varies with the work-item."""
    # A fatal error is a limit of Oclgrind's, unless the kernel ran into unreachable code.
    log = re.sub(r"OCLGRIND FATAL ERROR.*\n(?!Encountered unreachable).*", "", log)
    reports = set()
    for title, details in re.findall(r"^(\w.*)\n(\tKernel: .*\n(?:\t.*\n)*)", log, re.MULTILINE):
        sort = re.sub(r" address 0x\w+| \(-?\d+\)", "", title)
        lines = sorted(set(re.findall(r"At line (\d+)", details)), key=int)
        reports.add(f"{sort}, line {' and '.join(lines) or 'unknown'}")
    return sorted(reports)


def run_under(
    checker: list[str], reports_in: Callable[[str], list[str]], jobs: list[Job], seconds: int
) -> list[Verdict]:
    if not jobs:
        return []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "jobs").write_bytes(pickle.dumps(list(map(tuple, jobs))))
        command = [*checker, sys.executable, str(WORKER), folder, str(seconds)]
        environment = {**os.environ, "PYOPENCL_NO_CACHE": "1"}
        worker = subprocess.run(command, env=environment, capture_output=True, text=True)
        endings = worker.stdout.splitlines()
        if len(endings) != len(jobs):
            sys.exit(f"the worker failed under {' '.join(checker)}\n{worker.stderr}")
        verdicts = []
        for number, ending in enumerate(endings):
            log = Path(folder, str(number)).read_text(errors="replace")
            if "Traceback (most recent call last)" in log or "OCLGRIND FATAL ERROR" in log:
                verdicts.append(Verdict(reports_in(log), "crashed"))
            else:
                verdicts.append(Verdict(reports_in(log), ending))
        return verdicts


class Checkers:
    """Runs jobs under both checkers. Oclgrind's verdicts can be kept in a file."""

    def __init__(self, seconds: int, path: Path | None) -> None:
        self._seconds, self._path = seconds, path
        self._known = json.loads(path.read_text()) if path and path.exists() else {}

    def aiocl(self, jobs: list[Job]) -> list[Verdict]:
        return run_under(AIOCL, aiocl_reports, jobs, self._seconds)

    def oclgrind(self, jobs: list[Job]) -> list[Verdict]:
        keys = [hashlib.sha256(repr(job).encode()).hexdigest() for job in jobs]
        new = {key: job for key, job in zip(keys, jobs, strict=True) if key not in self._known}
        verdicts = run_under(OCLGRIND, oclgrind_reports, list(new.values()), self._seconds)
        self._known.update(zip(new, verdicts, strict=True))
        if self._path:
            self._path.write_text(json.dumps(self._known, indent=1))
        return [Verdict(*self._known[key]) for key in keys]


def try_originals(checkers: Checkers, jobs: list[Job]) -> dict[str, set[str]]:
    """Oclgrind's reports on each unmutated kernel. The benchmark ends if aiocl has any."""
    baselines, failures = {}, []
    for job, ours, theirs in zip(jobs, checkers.aiocl(jobs), checkers.oclgrind(jobs), strict=True):
        baselines[job.kernel] = set(theirs.reports)
        if ours != Verdict([], "right results"):
            failures.append(f"aiocl on unmutated {job.kernel}: {ours}")
        if theirs != Verdict([], "right results"):
            print(f"Oclgrind on unmutated {job.kernel}: {theirs}", flush=True)
    if failures:
        sys.exit("\n".join(failures))
    return baselines


def try_mutants(
    checkers: Checkers, original: Job, mutants: list[Mutant], baseline: set[str]
) -> Iterator[Trial]:
    jobs = [original._replace(source=mutant.source) for mutant in mutants]
    verdicts = zip(mutants, checkers.aiocl(jobs), checkers.oclgrind(jobs), strict=True)
    for mutant, ours, theirs in verdicts:
        if ours.ending == theirs.ending == "not built":
            print(f"left out, as it does not build: {mutant.diff()}")
        else:
            new = [report for report in theirs.reports if report not in baseline]
            yield Trial(mutant, ours, Verdict(new, theirs.ending))


def print_trials(title: str, trials: list[Trial]) -> None:
    if trials:
        print(f"\n{title}: {len(trials)}")
    for mutant, ours, theirs in trials:
        print(f"\n{mutant.diff()}\n  aiocl: {ours}\n  Oclgrind: {theirs}")


def print_table(trials: list[Trial]) -> None:
    heads = ["mutants", "aiocl", "Oclgrind", "Oclgrind only", "neither"]
    print(f"\n{'mutation':<24}" + "".join(f"{head:>15}" for head in heads))
    rows = {kind: [trial for trial in trials if trial.mutant.kind == kind] for kind in KINDS}
    for label, row in {**rows, "all": trials}.items():
        counts = [
            len(row),
            sum(bool(trial.ours.reports) for trial in row),
            sum(bool(trial.theirs.reports) for trial in row),
            sum(bool(trial.theirs.reports) for trial in row if not trial.ours.reports),
            sum(not trial.theirs.reports for trial in row if not trial.ours.reports),
        ]
        print(f"{label:<24}" + "".join(f"{count:>15}" for count in counts))
    crashed = [trial for trial in trials if trial.theirs == Verdict([], "crashed")]
    print(f"Oclgrind crashed on {len(crashed)} of them before it made a report", flush=True)


def main() -> None:
    originals = correct_kernels()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cap", type=int, default=6, help="the most mutants of one kernel")
    parser.add_argument("--only", nargs="+", choices=originals, metavar="KERNEL")
    parser.add_argument("--timeout", type=int, default=5, help="seconds for one mutant")
    parser.add_argument("--oclgrind-verdicts", type=Path, metavar="FILE")
    parser.add_argument("--verbose", action="store_true", help="also list what aiocl reported")
    options = parser.parse_args()
    checkers = Checkers(options.timeout, options.oclgrind_verdicts)
    jobs = [originals[name] for name in options.only or originals]
    baselines = try_originals(checkers, jobs)
    trials: list[Trial] = []
    for job in jobs:
        mutants = choose_mutants(job.kernel, job.source, options.seed, options.cap)
        print(f"{job.kernel}: {len(mutants)} mutants", file=sys.stderr)
        trials += try_mutants(checkers, job, mutants, baselines[job.kernel])

    missed = [trial for trial in trials if not trial.ours.reports]
    only_theirs = [trial for trial in missed if trial.theirs.reports]
    crashes = [trial for trial in trials if trial.ours.ending in ("crashed", "not built")]
    if options.verbose:
        print_trials("Reported by aiocl", [trial for trial in trials if trial.ours.reports])
    print_trials("Reported by neither", [trial for trial in missed if not trial.theirs.reports])
    print_trials("Reported by Oclgrind only", only_theirs)
    print_trials("aiocl could not run", crashes)
    print_table(trials)
    if only_theirs or crashes:
        sys.exit(f"{len(only_theirs)} reported by Oclgrind only; {len(crashes)} broke aiocl")


if __name__ == "__main__":
    main()
