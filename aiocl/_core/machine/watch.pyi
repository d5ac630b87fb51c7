class Watch:
    """The base of native observers of a launch's memory accesses."""

class Listener:
    """Native code that hears the `tap` instructions of the launch that it is attached to."""
