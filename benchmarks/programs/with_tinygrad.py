"""A small network in tinygrad: 150 passes of a batch through three dense layers."""

import numpy as np
from tinygrad import Tensor, TinyJit

random = np.random.default_rng(0)
weights = [
    random.normal(0, 0.05, shape).astype("f4") for shape in [(784, 512), (512, 512), (512, 10)]
]
layers = [Tensor(matrix, device="CL").realize() for matrix in weights]


@TinyJit
def classify(batch: Tensor) -> Tensor:
    return (((batch @ layers[0]).relu() @ layers[1]).relu() @ layers[2]).softmax().realize()


pictures = random.random((256, 784), "f4")
for _ in range(150):
    found = classify(Tensor(pictures, device="CL").realize()).numpy()
scores = np.exp(np.maximum(np.maximum(pictures @ weights[0], 0) @ weights[1], 0) @ weights[2])
np.testing.assert_allclose(found, scores / scores.sum(1, keepdims=True), atol=1e-4)
