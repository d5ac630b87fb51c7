"""What the interpreter's compiler has built."""

from aiocl._compiler import Built
from aiocl._model import Artifact

PREFERRED_MULTIPLE = 32
"""The preferred multiple of a work-group's size: the interpreter takes lanes in chunks of 32."""
DEFAULT_GROUP = 256
"""The most work-items in a work-group whose size the launch leaves to the interpreter."""


class InterpreterArtifact(Artifact):
    """An object, a library or a loaded binary: nothing that can run yet."""

    def __init__(self, built: Built) -> None:
        self.built = built
        self.binary_type = built.binary_type
        self.log = built.log

    @property
    def binary(self) -> bytes:
        return self.built.binary
