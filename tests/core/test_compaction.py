"""Loops in which few lanes stay long. A counted launch never compacts, for comparison."""

import numpy as np
import pytest
from launching import instructions_of, run, slices_of, start

from aiocl._core.bytecode import FaultKind

SIZE = 2048
HEAD = """kernel void k(global const uint *turns, global const uint *x, global uint *out) {
    uint i = get_global_id(0), l = get_local_id(0), n = turns[i], h = i, before = x[i] * 3;
    ulong wide = (ulong)i << 35 | n;
"""
STIR = "h = h / (n + 2) + h % (n + 7) * 2654435761u + 1;"  # slow, so that compacting pays
LOOPS = {
    "values of both widths": f"for (uint k = 0; k < n; k++) {{ {STIR} wide = wide * 3 + h; }}",
    "ways out": f"""for (uint k = 0; k < n; k++) {{
        {STIR}
        if (h % 101 == 0) {{ out[i] = k; return; }}
        if (h % 103 == 0) {{ wide += k; break; }}
    }}""",
    "nested": f"""for (uint k = 0; k < n / 4; k++)
        for (uint j = 0; j < (h % 7 ? 1 : 30); j++) {{ {STIR} if (h % 997 == 0) goto done; }}
        wide++;
        done:""",
    "one after another": f"""for (uint k = 0; k < n; k++) {{ {STIR} }}
        for (uint k = 0; k < turns[{SIZE - 1} - i]; k++) {{ {STIR} }}""",
    "even addresses": f"for (uint k = 0; k < n; k++) {{ {STIR} h += x[i + k * 2]; out[i] += h; }}",
    "a row of its own": f"for (uint k = 0; k < n; k++) {{ {STIR} h += x[i * 3 + k]; }}",
    "private memory": f"""uint own[8] = {{i, n}};
        for (uint k = 0; k < n; k++) {{ {STIR} own[h & 7] += own[k & 7] + h; }}
        h += own[n & 7];""",
    "local memory": f"""local uint shared[256];
        shared[l] = i;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < n; k++) {{ {STIR} h += shared[h % get_local_size(0)] + shared[l]; }}
        barrier(CLK_LOCAL_MEM_FENCE);""",
}


def inputs():
    random = np.random.default_rng(1)
    turns = (random.random(SIZE) ** 12 * 200).astype(np.uint32) + 1
    return turns, random.integers(0, 2**32, 4 * SIZE, np.uint32)


@pytest.mark.parametrize("group", [16, 256])
@pytest.mark.parametrize("loop", LOOPS)
def test_compacting_changes_nothing_but_the_work_done(loop, group):
    source = f"{HEAD}{LOOPS[loop]}\nout[i] += h + before + wide + (wide >> 32); }}"
    outs, (turns, x) = np.zeros((2, SIZE), np.uint32), inputs()
    compacted, written = (start(source, (SIZE,), (group,), turns, x, out) for out in outs)
    written.count_instructions()
    assert "compact" in instructions_of(compacted)
    assert slices_of(compacted, 5000) < slices_of(written, 5000)
    assert compacted.fault is None
    assert np.array_equal(*outs)


def test_a_fault_names_the_work_item_wherever_its_lane_went():
    source = f"{HEAD} for (uint k = 0; k < n; k++) {{ {STIR} h += x[k * 30]; }} out[i] = h; }}"
    turns, x = inputs()
    turns[1500] = 400
    fault = run(source, (SIZE,), None, turns, x, np.zeros(SIZE, np.uint32))
    assert (fault.kind, fault.global_id) == (FaultKind.OUT_OF_BOUNDS, (1500, 0, 0))
