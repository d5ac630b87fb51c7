"""PyOpenCL's own kernels at work. The arguments name those to run."""

import sys

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl import algorithm, bitonic_sort, scan

context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
host = np.random.default_rng(0).integers(0, 1000, 20_000).astype(np.int32)
x = cla.to_device(queue, host)


def reduction():
    assert cla.sum(x).get() == host.sum()
    assert cla.max(x).get() == host.max()
    assert cla.dot(x[:100], x[:100]).get() == host[:100] @ host[:100]


def prefix_sum():
    assert (cla.cumsum(x).get() == host.cumsum()).all()


def exclusive_scan():
    out = scan.ExclusiveScanKernel(context, np.int32, "a+b", "0")(x.copy())
    assert (out.get() == host.cumsum() - host).all()


def segmented_scan():
    kernel = scan.GenericScanKernel(
        context,
        np.int32,
        "int *x, int *out",
        input_expr="x[i]",
        scan_expr="across_seg_boundary ? b : (a+b)",
        neutral="0",
        is_segment_start_expr="i % 100 == 0",
        output_statement="out[i] = item",
    )
    kernel(x, out := cla.empty_like(x))
    assert (out.get() == host.reshape(-1, 100).cumsum(axis=1).ravel()).all()


def compaction():
    out, count, _ = algorithm.copy_if(x, "ary[i] > 300")
    assert (out.get()[: count.get()] == host[host > 300]).all()


def radix_sort():
    sort = algorithm.RadixSort(context, "int *ary", key_expr="ary[i]", sort_arg_names=["ary"])
    (out,), _ = sort(x, key_bits=10)
    assert (out.get() == np.sort(host)).all()


def bitonic():
    out, _ = bitonic_sort.BitonicSort(context)(x[:4096].copy())
    assert (out.get() == np.sort(host[:4096])).all()


for name in sys.argv[1:]:
    globals()[name]()
    print(name)
