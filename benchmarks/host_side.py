"""What a command and a whole small program cost in each of aiocl's APIs, against one peer.

    python benchmarks/host_side.py PEER_DIR [--rounds 3]

PEER_DIR holds the peer's `.icd` file. The first three rows come from latency.py. The last is the
time of examples/app.c from its start to its exit, with all caches warm, which needs a C compiler
and OpenCL's headers. The contestants take turns, and each figure is the best seen.
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
AIOCL_RUN = [str(Path(sysconfig.get_path("scripts"), "aiocl")), "run", "--"]
ROWS = ("first_result_ms", "round_trip_us", "chain_us", "program_ms")
PROGRAM_RUNS = 5


def latencies(prefix: list[str], api: str) -> dict[str, float]:
    command = [*prefix, sys.executable, str(HERE / "latency.py"), api]
    figures: dict[str, float] = json.loads(subprocess.check_output(command))
    if not figures.pop("correct"):
        sys.exit(f"wrong results from {command}")
    return figures


def program_time(command: list[str]) -> dict[str, float]:
    times = []
    for _ in range(PROGRAM_RUNS):
        start = time.perf_counter()
        subprocess.run(command, check=True)
        times.append(time.perf_counter() - start)
    return {"program_ms": min(times) * 1e3}


def measure(app: str, rounds: int) -> dict[str, dict[str, float]]:
    best: dict[str, dict[str, float]] = {"peer": {}, "async API": {}, "C API": {}}
    for _ in range(rounds):
        found = {
            "peer": latencies([], "pyopencl") | program_time([app]),
            "async API": latencies([], "aiocl"),
            "C API": latencies(AIOCL_RUN, "pyopencl") | program_time([*AIOCL_RUN, app]),
        }
        for name, figures in found.items():
            for row, value in figures.items():
                best[name][row] = min(value, best[name].get(row, value))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vendors", metavar="PEER_DIR")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ["OCL_ICD_VENDORS"] = options.vendors
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    with tempfile.TemporaryDirectory() as folder:
        app = str(Path(folder, "app"))
        subprocess.run(["cc", HERE.parent / "examples/app.c", "-o", app, "-lOpenCL"], check=True)
        best = measure(app, options.rounds)
    print(f"{'':<18}" + "".join(f"{name:>18}" for name in best))
    for row in ROWS:
        cells = (
            f"{figures[row]:.1f} ({figures[row] / best['peer'][row]:.2f})" if row in figures else ""
            for figures in best.values()
        )
        print(f"{row:<18}" + "".join(f"{cell:>18}" for cell in cells))


if __name__ == "__main__":
    main()
