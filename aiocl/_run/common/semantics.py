"""The part of `aiocl run --semantics` that runs inside the program."""

from aiocl._model import Semantics
from aiocl._run import Defaults, Tool


class UseSemantics(Tool):
    """Its options are the fields themselves, so the program need not find the profile's file."""

    gives_way_to = frozenset({"semantics"})

    def configure(self, defaults: Defaults) -> None:
        defaults.semantics = Semantics(**self.options)
