"""How fast exploration runs, and how soon it finds each bug of the gallery.

    python benchmarks/exploration.py [--runs 1000] [--seeds 10] [--loop trio]

For each file of examples/gallery it prints the run in which the bug was found (the median and the
worst over the seeds), then the runs that the fix passed and their rate. Builds are cached by then.
"""

import argparse
import runpy
import statistics
import sys
import time
from pathlib import Path

import aiocl

GALLERY = Path(__file__).parent.parent / "examples" / "gallery"
MOST_RUNS_TO_FIND = 100


def runs_to_find(bug, seed, settings):
    try:
        aiocl.explore(bug, MOST_RUNS_TO_FIND, seed, **settings)
    except aiocl.ExplorationError as error:
        return error.run
    return float("inf")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=1000, help="for each fix")
    parser.add_argument("--seeds", type=int, default=10, help="for each bug")
    parser.add_argument("--loop", choices=["trio", "asyncio"], default="trio")
    arguments = parser.parse_args()
    print(f"{'':30} {'found in':>8} {'worst':>6} {'fix passed':>21} {'runs/s':>7}")
    rates, missed = [], []
    for path in sorted(GALLERY.glob("[a-z]*.py")):
        example = runpy.run_path(str(path))
        settings = {"loop": arguments.loop, "quirks": example.get("QUIRKS", False)}
        found = [runs_to_find(example["bug"], seed, settings) for seed in range(arguments.seeds)]
        aiocl.explore(example["fix"], 1, **settings)
        began = time.perf_counter()
        result = aiocl.explore(example["fix"], arguments.runs, **settings)
        rates.append(result.runs / (time.perf_counter() - began))
        passed = f"{'all ' if result.exhausted else ''}{result.runs} runs"
        print(
            f"{path.stem:30} {statistics.median(found):8g} {max(found):6g} {passed:>21}"
            f" {rates[-1]:7.0f}",
            flush=True,
        )
        if max(found) > MOST_RUNS_TO_FIND:
            missed.append(path.stem)
    print(f"runs a second: median {statistics.median(rates):.0f}, least {min(rates):.0f}")
    if missed:
        sys.exit(f"not found under every seed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
