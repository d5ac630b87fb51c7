"""A batch holds no more copies of private memory than it has use for."""

from math import prod

import numpy as np
import pytest
from launching import PLENTY, start


def with_large_array(statements):
    return f"""kernel void k(global int *x, int n) {{
        int own[16384];
        for (int j = 0; j <= n; j++) own[j] = j;
        global int *out = x + 9 * get_global_linear_id() + own[n] - n;
        {statements}
    }}"""


IDS = "for (int d = 0; d < 3; d++) out[d] = get_local_id(d), out[3 + d] = get_local_size(d);"
GROUP_IDS = "for (int d = 0; d < 3; d++) out[6 + d] = get_group_id(d);"


@pytest.mark.parametrize("statements", [IDS, IDS + GROUP_IDS], ids=["shape", "identity"])
@pytest.mark.parametrize(
    ("size", "group"),
    [
        ((2048, 1, 1), (1024, 1, 1)),
        ((1100, 1, 1), (1000, 1, 1)),
        ((128, 32, 1), (64, 16, 1)),
        ((13, 25, 9), (6, 10, 7)),
        ((64, 2, 2), (4, 1, 1)),
    ],
)
def test_a_group_with_large_private_arrays_runs_in_parts(statements, size, group):
    x = np.zeros((*size[::-1], 9), np.int32)
    launch = start(with_large_array(statements), size, group, x, np.int32(5), offset=(7, 3, 1))
    assert launch.run(PLENTY)
    assert launch.batch_count >= prod(size) / 32
    group_id, local_id = np.divmod(np.stack(np.indices(size[::-1])[::-1], -1), group)
    assert (x[..., :3] == local_id).all()
    assert (x[..., 3:6] == np.minimum(group, size - group_id * group)).all()
    assert (x[..., 6:] == group_id * (GROUP_IDS in statements)).all()


@pytest.mark.parametrize(
    "statements",
    [
        "*out = 1; barrier(CLK_GLOBAL_MEM_FENCE); out[1] = x[9 * 255];",
        "local int last; if (get_local_id(0) == n) last = n; *out = atomic_inc(&last);",
        "if (get_local_id(0) == 255) atomic_inc(x); while (!atomic_or(x, 0)); out[1] = 1;",
    ],
    ids=["barrier", "local memory", "waiting"],
)
def test_a_group_whose_work_items_cooperate_stays_whole(statements):
    x = np.zeros((256, 9), np.int32)
    assert start(with_large_array(statements), (256,), (256,), x, np.int32(5)).batch_count == 1
