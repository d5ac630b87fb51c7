"""Print the worst error of each math function, in ULP, as the table in docs/builtins.md."""

import argparse
import math
import sys
from pathlib import Path

import trio

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "builtins"))
from math_reference import ARGUMENT_LISTS, FUNCTIONS, LIBMVEC, with_libmvec, worst_errors


def rounded_up(ulp: float) -> str:
    # The reference is itself rounded, so an error just past a step belongs to that step.
    return f"{max(0, math.ceil(ulp * 10 - 0.01)) / 10:g}" if math.isfinite(ulp) else "wrong"


async def main(count: int, seed: int) -> int:
    worst = {"float": {}, "double": {}}
    for scalar, errors in worst.items():
        for arguments in ARGUMENT_LISTS:
            errors.update(await worst_errors(arguments, scalar, (1, 4), count, seed))
    print("| Function | Limit | `float` | `double` |\n| --- | --- | --- | --- |")
    failures = []
    for name, function in FUNCTIONS.items():
        found = [errors[name] for errors in worst.values()]
        print(f"| `{name}` | {function.limit} | {' | '.join(rounded_up(w.ulp) for w in found)} |")
        failures += [w for w in found if w.ulp > function.limit + 2**-10]
    for failure in failures:
        print(f"past the limit, at {failure.ulp:.2f} ULP: {failure.case}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000, help="random inputs per function")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--libmvec", choices=LIBMVEC, default="installed", help="what to imitate")
    options = parser.parse_args()
    with with_libmvec(options.libmvec):
        sys.exit(trio.run(main, options.count, options.seed))
