"""Fourier transforms in pyvkfft: 300 of 512 by 512 complex numbers."""

import numpy as np
import pyopencl as cl
from pyopencl import array
from pyvkfft.fft import fftn

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
signal = np.random.default_rng(0).normal(size=(512, 512)).astype("c8")
source = array.to_device(queue, signal)
spectrum = array.empty_like(source)
for _ in range(300):
    fftn(source, spectrum)
np.testing.assert_allclose(spectrum.get(), np.fft.fftn(signal), atol=0.05)
