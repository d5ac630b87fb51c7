class Watch:
    """The base of native observers of a launch's memory accesses."""
