import pytest
from compare_with_host import MODES, NATIVE_MODES, disagreement, run_on_host
from kernel_generator import generate


@pytest.mark.parametrize("seed", range(12))
async def test_agrees_with_the_host_compiler(seed):
    case = generate(seed)
    expected = run_on_host(case)
    assert expected[0].any()
    for mode in (*MODES, [*NATIVE_MODES][seed % 2]):
        assert await disagreement(case, mode, expected) is None


async def test_a_wrong_result_is_noticed():
    case = generate(0)
    out, counters = run_on_host(case)
    assert "wrong values" in await disagreement(case, "", (out ^ 1, counters))
