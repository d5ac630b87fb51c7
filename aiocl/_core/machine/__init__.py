"""The state of the interpreter while it runs a kernel, and the means to observe it.

Nearly all of this package is C declarations, in `_core/machine/state.pxd`: the registers, the
mask of active lanes, and the memory that a kernel may use. `handlers` change that state, `launch`
sets it up, and `shadow` reads it, so it lies below all three.

Python sees only `Watch`, the base class of what can be attached to a launch to see its memory
accesses. Importing it is cheap, because it loads none of the interpreter.
"""

from aiocl._core.machine.watch import Watch

__all__ = ["Watch"]
