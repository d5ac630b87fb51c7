"""A tiled product of matrices that loopy generates: 100 launches at 512 by 512."""

import loopy
import numpy as np
import pyopencl as cl
from pyopencl import array

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
kernel = loopy.make_kernel(
    "{[i, j, k]: 0 <= i, j, k < 512}", "c[i, j] = sum(k, a[i, k] * b[k, j])", lang_version=(2018, 2)
)
kernel = loopy.split_iname(kernel, "i", 16, outer_tag="g.1", inner_tag="l.1")
kernel = loopy.split_iname(kernel, "j", 16, outer_tag="g.0", inner_tag="l.0")
kernel = loopy.split_iname(kernel, "k", 16)
for name, sweep in (("a", "i_inner,k_inner"), ("b", "k_inner,j_inner")):
    kernel = loopy.add_prefetch(
        kernel, name, sweep, fetch_outer_inames="i_outer,j_outer,k_outer", default_tag="l.auto"
    )
multiply = kernel.executor(context)
a, b = np.random.default_rng(0).random((2, 512, 512), "f4")
inputs = {"a": array.to_device(queue, a), "b": array.to_device(queue, b)}
for _ in range(100):
    _, (product,) = multiply(queue, **inputs)
np.testing.assert_allclose(product.get(), a @ b, rtol=1e-4)
