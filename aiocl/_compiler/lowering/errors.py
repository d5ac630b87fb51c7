"""How the lowering refuses a program."""


class LoweringError(Exception):
    """The program cannot run here; the text is for the build log."""


class UnsupportedIR(LoweringError):
    """Something that the optimiser may have made, so unoptimised IR is worth a try."""
