"""Loops that retry a compare-and-swap, which become one atomic where that means the same."""

import numpy as np
import pytest
from launching import instructions_of, run, start

RELOADS = """{word} seen; do seen = *place;
    while (atom_cmpxchg(place, seen, as_{word}({update})) != seen);"""
KEEPS = """{word} seen, found = *place;
    do {{ seen = found; found = atom_cmpxchg(place, seen, as_{word}({update})); }}
    while (found != seen);"""
C11 = """{word} seen = *place;
    while (!atomic_compare_exchange_weak(
        (volatile global atomic_{word} *)place, &seen, as_{word}({update})));"""
IDS = np.arange(900)


def kernel(retry, real, update, bins):
    word = "uint" if real == "float" else "ulong"
    update = update.replace("old", f"as_{real}(seen)")
    return f"""kernel void k(volatile global {word} *totals, global {real} *x) {{
        int i = get_global_id(0);
        volatile global {word} *place = totals + i % {bins};
        {real} value = x[i];
        {retry.format(word=word, update=update)}
        x[i] = as_{real}(seen);
    }}"""


@pytest.mark.parametrize("bins", [1, 7])
@pytest.mark.parametrize(("real", "dtype"), [("float", "f4"), ("double", "f8")])
@pytest.mark.parametrize("retry", [RELOADS, KEEPS, C11], ids=["reloads", "keeps", "c11"])
def test_each_work_item_adds_once_and_sees_the_total_before(retry, real, dtype, bins):
    source = kernel(retry, real, "value + old", bins)
    totals, x = np.zeros(bins, dtype), np.ones(900, dtype)
    assert "poll" not in instructions_of(start(source, (900,), None, totals, x))
    assert run(source, (900,), None, totals, x) is None
    assert np.array_equal(totals, np.bincount(IDS % bins))
    assert np.array_equal(np.sort(x), IDS // bins)


@pytest.mark.parametrize(
    ("update", "expected", "is_fused"),
    [
        ("old - value", 1 - 450 * 2.5, True),
        ("old * x[i]", 1, True),
        ("fmin(value, old)", 0.5, True),
        ("fmax(old, value)", 2, True),
        ("value - old", 1 + 450 * 1.5, False),
        ("old + old * 0 + value", 1 + 450 * 2.5, False),
    ],
)
def test_other_updates(update, expected, is_fused):
    source = kernel(RELOADS, "float", update, 1)
    totals, x = np.ones(1, "f4"), np.where(IDS % 2, 2, 0.5).astype("f4")
    assert ("poll" not in instructions_of(start(source, (900,), None, totals, x))) == is_fused
    assert run(source, (900,), None, totals, x) is None
    assert totals[0] == expected
