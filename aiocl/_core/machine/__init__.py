"""The state of the interpreter while it runs a kernel, and the means to observe it.

Nearly all of this package is C declarations, in `_core/machine/state.pxd`: the registers, the
mask of active lanes, and the memory that a kernel may use. `handlers` change that state, `launch`
sets it up, and `shadow` and `taps` read it, so it lies below them all.

Python sees only the base classes of what can be attached to a launch: a `Watch` sees its memory
accesses, and a `Listener` its taps. Importing them is cheap, as it loads none of the interpreter.
"""

from aiocl._core.machine.watch import Listener, Watch

__all__ = ["Listener", "Watch"]
