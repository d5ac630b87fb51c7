"""How the compiler refuses. The layers above give each of these its OpenCL error code."""


class OptionsError(Exception):
    """The options are not valid, so the work cannot begin."""


class InvalidBinary(Exception):
    """The bytes are not an intact aiocl binary."""


class BuildFailure(Exception):
    """The work began and failed. `log` says why."""

    def __init__(self, log: str) -> None:
        self.log = log if log.endswith("\n") else log + "\n"
        super().__init__(self.log)


class BuildCancelled(Exception):
    """The caller's `cancel` event was set. Every child process has ended."""
