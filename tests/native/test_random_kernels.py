from collections import Counter

import pytest
from random_kernels import compare


@pytest.mark.parametrize("first", range(0, 40, 10))
def test_the_tiers_agree(first):
    kinds = sum((compare(seed) for seed in range(first, first + 10)), Counter())
    assert kinds["native"] >= 18
    assert kinds["switches"]
