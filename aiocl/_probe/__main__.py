"""The child process of `run_experiments`: `python -m aiocl._probe DEVICE EXPERIMENT...`."""

import sys

from aiocl._probe.experiments import main

if __name__ == "__main__":
    main(*sys.argv[1:])
