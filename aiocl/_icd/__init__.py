"""aiocl as an installable client driver (ICD), which lets a program in any language use it.

The program calls an OpenCL loader, and the loader opens the C library that is built from
`_core/icd`. That library is called the shim. It finds or starts a Python interpreter, and passes
each call to this package with its arguments as integers. `dispatch` turns the integers into
objects, a function in `api` calls the runtime, and the result goes back the same way. The rules of
OpenCL stay in the runtime. This package adds only what C needs: handles with reference counts
(`handles`, `objects`), and contexts that end by a release instead of a block (`sessions`).
For the tools, it finds a native caller's place (`call_site`), and judges refusals (`misuse`,
`consequences`).

None of that is imported here, because it is slow to load. This interface is for the `aiocl`
command, which starts such programs and has to start quickly itself: `loader_environment`,
`vendors_folder` and `vendors_folder_for_a_run` make a loader find aiocl.
"""

from typing import TYPE_CHECKING

from aiocl._model import load_on_demand

if TYPE_CHECKING:
    from aiocl._icd.vendors import loader_environment, vendors_folder, vendors_folder_for_a_run
else:
    # The driver itself needs none of these.
    __getattr__ = load_on_demand(
        __name__,
        {
            "vendors": ("loader_environment", "vendors_folder", "vendors_folder_for_a_run"),
        },
    )

__all__ = ["loader_environment", "vendors_folder", "vendors_folder_for_a_run"]
