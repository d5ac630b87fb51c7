"""What a driver does with each bug of examples/checks/host_bugs.c, over several runs.

    cc -g examples/checks/host_bugs.c -o host_bugs -lOpenCL -lpthread
    python benchmarks/host_bugs.py ./host_bugs
    python benchmarks/host_bugs.py oclgrind --data-races --uninitialized --check-api ./host_bugs
    python benchmarks/host_bugs.py aiocl run --check -- ./host_bugs

It needs only Python's standard library, so it runs on a machine that has a GPU but no aiocl.
"""

import subprocess
import sys
from collections import Counter

RUNS = 5


def outcome(command: list[str]) -> str:
    try:
        run = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=30)
    except subprocess.TimeoutExpired:
        return "hangs"
    if run.returncode < 0:
        return "crashes"
    return run.stdout.strip() + (", with a report" if run.stderr else "")


def main() -> None:
    command = sys.argv[1:]
    if not command:
        sys.exit(__doc__)
    names = subprocess.run(command[-1:], capture_output=True, text=True, check=True).stdout.split()
    for name in names:
        outcomes = Counter(outcome([*command, name]) for _ in range(RUNS))
        counted = "; ".join(f"{what} ({count})" for what, count in outcomes.most_common())
        print(f"{name:<20}{counted:<50}fixed: {outcome([*command, name, 'fixed'])}", flush=True)


if __name__ == "__main__":
    main()
