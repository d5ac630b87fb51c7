"""The host fills coarse-grained SVM without mapping it."""

import numpy as np
from _compare import compare


async def example(ctx, fixed):
    shared = ctx.svm_alloc(16, np.int32)
    if fixed:
        async with ctx.create_queue().map(shared) as array:
            array[:] = 21
    else:
        shared.array[:] = 21


if __name__ == "__main__":
    compare(example)
