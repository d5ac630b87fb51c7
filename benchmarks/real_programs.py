"""Time whole runs of programs that use third-party libraries, on aiocl and on each peer.

    python benchmarks/real_programs.py --vendors POCL_DIR INTEL_DIR [--python PATH] [--only openmm]

That Python needs openmm, tinygrad, loopy, pyvkfft and PyOpenCL. Each program checks its own result.
The *cold* time is that of the first run with empty caches, and the *warm* one the best of the rest.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import Implementation, Times, find_peers, keep_best, print_table

PROGRAMS = Path(__file__).parent / "programs"


def seconds_of(program: Path, python: str, each: Implementation, caches: Path) -> float:
    settings = {"XDG_CACHE_HOME": str(caches), "OPENBLAS_NUM_THREADS": "1", **each.environment}
    began = time.perf_counter()
    done = subprocess.run(
        [*each.prefix, python, program], env=os.environ | settings, capture_output=True
    )
    if done.returncode:
        print(
            f"{program.name} fails on {each.name}: {done.stderr.decode()[-300:]}", file=sys.stderr
        )
    return 0 if done.returncode else time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vendors", nargs="+", type=Path, default=[], metavar="DIR")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--only", nargs="+", metavar="LIBRARY")
    options = parser.parse_args()
    names = options.only or sorted(path.stem[5:] for path in PROGRAMS.glob("with_*.py"))
    times: Times = {}
    with tempfile.TemporaryDirectory() as scratch:
        peers = [peer for peer in find_peers(options.vendors, Path(scratch)) if not peer.is_slow]
        ours = Implementation("aiocl", prefix=[sys.executable, "-m", "aiocl", "run", "--"])
        for name in names:
            for run in range(options.runs):
                for each in (ours, *peers):
                    caches = Path(scratch, "caches", name, each.name)
                    if seconds := seconds_of(
                        PROGRAMS / f"with_{name}.py", options.python, each, caches
                    ):
                        keep_best(times, f"{name}, {'warm' if run else 'cold'}", each.name, seconds)
    print_table("Whole programs, s", times, with_mean=False)


if __name__ == "__main__":
    main()
