"""The program that mutants.py runs under each checker: python mutant_worker.py FOLDER SECONDS

It runs each job in FOLDER/jobs through PyOpenCL, and prints how it ended. What the checker says
of job N goes to FOLDER/N. Each job has a forked process to itself, because a mutant may hang or
crash a checker, and because both checkers hold back reports once they have made others.
"""

import os
import pickle
import signal
import sys
import warnings
from pathlib import Path

import pyopencl as cl
from run import on_pyopencl
from workloads import Workload

# These exit statuses leave out 1, which Python gives to an exception.
RIGHT, WRONG, STOPPED, NOT_BUILT = 0, 2, 3, 4
ENDINGS = {
    RIGHT: "right results",
    WRONG: "wrong results",
    STOPPED: "stopped",
    NOT_BUILT: "not built",
    -signal.SIGALRM: "timed out",
}


def launch(name: str, source: str, workload: Workload) -> int:
    try:
        _, out = on_pyopencl(name, source, workload, runs=0)
    except cl.Error as error:
        print(error, file=sys.stderr)
        return NOT_BUILT if error.code == cl.status_code.BUILD_PROGRAM_FAILURE else STOPPED
    return RIGHT if workload.accepts(out) else WRONG


def main() -> None:
    folder, seconds = Path(sys.argv[1]), int(sys.argv[2])
    warnings.simplefilter("ignore")  # A warning in the build log does not count as a report.
    cl.get_platforms()[0].get_devices()  # This loads the driver once for all the children.
    for number, job in enumerate(pickle.loads((folder / "jobs").read_bytes())):
        with (folder / str(number)).open("w") as log:
            if (child := os.fork()) == 0:
                os.dup2(log.fileno(), sys.stdout.fileno())
                os.dup2(log.fileno(), sys.stderr.fileno())
                signal.alarm(seconds)
                sys.exit(launch(*job))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(ENDINGS.get(status, "crashed"), flush=True)


if __name__ == "__main__":
    main()
