"""How findings reach the user: the exception, suppression, JSON, and the examples."""

import asyncio
import importlib
import json
import pickle
from pathlib import Path

import pytest
import trio
from check_support import build, found, kinds, zeros

import aiocl
from aiocl._model import FindingKind, write_json

EXAMPLES = Path(__file__).parents[2] / "examples" / "checks"
SOURCE = """kernel void race(global int *x) { x[0] = get_global_id(0); }
kernel void overrun(global int *x) { x[1000] = 1; }"""


def two_bugs(ctx):
    race, x = build(ctx, SOURCE)("race"), zeros(ctx)
    ctx.create_queue().enqueue_kernel(race, (4,), args=[x])
    ctx.create_queue().enqueue_fill(x, 0)


# The examples of these kinds are C programs, which test_check_programs.py runs.
IN_C = {"leak", "released-handle", "refused-call"}
WITHOUT_EXAMPLE = {"incomplete"}


@pytest.mark.parametrize("kind", sorted({*FindingKind} - IN_C - WITHOUT_EXAMPLE))
def test_example(kind, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    in_one_kernel = importlib.import_module("kernel_bugs").EXAMPLES
    example = in_one_kernel.get(kind) or importlib.import_module(kind.replace("-", "_")).example
    findings_of = importlib.import_module("_compare").findings_of
    checks = aiocl.Checks(strict=True, keep_going=True)
    assert kinds(trio.run(findings_of, example, False, checks)) == [kind]
    assert trio.run(findings_of, example, True, checks) == []


def test_nothing_is_checked_by_default():
    assert found(two_bugs, check=False) == []


@pytest.mark.parametrize("run", [trio.run, lambda main: asyncio.run(main())])
def test_leaving_the_block_raises(run):
    async def main():
        async with aiocl.open_context(check=True) as ctx:
            two_bugs(ctx)

    with pytest.raises(aiocl.CheckError, match=r"(?s)2 findings.*data-race: .*hazard: ") as caught:
        run(main)
    assert pickle.loads(pickle.dumps(caught.value)).findings == caught.value.findings


def test_the_programs_own_exception_comes_first():
    def scenario(ctx):
        two_bugs(ctx)
        raise KeyError("mine")

    with pytest.raises(KeyError) as caught:
        found(scenario)
    assert "data-race: " in caught.value.__notes__[0]


def test_a_fault_that_is_no_finding_is_still_raised():
    def scenario(ctx):
        ctx.create_queue().enqueue_kernel(build(ctx, SOURCE)("overrun"), (1,), args=[zeros(ctx)])

    with pytest.raises(aiocl.KernelFault):
        found(scenario)


@pytest.mark.parametrize(
    ("rules", "left"),
    [
        ("hazard", ["data-race"]),
        (["Data-Race:race"], ["hazard"]),
        (["data-race:other"], ["data-race", "hazard"]),
        (["*:ra?e"], []),
    ],
)
def test_suppression(rules, left):
    assert kinds(found(two_bugs, aiocl.Checks(suppress=rules))) == left


@pytest.mark.parametrize(
    ("rule", "message"),
    [("hazzard", "did you mean 'hazard'"), ("hazard:", "no kernel"), (3, "KIND")],
)
def test_a_bad_rule_is_refused(rule, message):
    with pytest.raises(aiocl.Error, match=message):
        aiocl.Checks(suppress=[rule])


def test_json(tmp_path):
    findings = found(two_bugs, aiocl.Checks(json=tmp_path / "report.json"))
    written = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert [aiocl.Finding.from_dict(data) for data in written] == findings != []


def test_a_report_that_cannot_be_written_loses_no_finding(tmp_path):
    with (
        pytest.raises(aiocl.CheckError) as caught,
        aiocl.open_context(check=aiocl.Checks(json=tmp_path)) as ctx,
    ):
        two_bugs(ctx)
    assert str(tmp_path) in caught.value.__notes__[0]


def test_the_first_format_is_kept(tmp_path):
    stored = json.loads(Path(__file__).with_name("report_1.json").read_text())
    write_json(map(aiocl.Finding.from_dict, stored["findings"]), tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == stored


def test_on_an_installed_driver_const_decides():
    if len(devices := aiocl.devices()) < 2:
        pytest.skip("needs an installed OpenCL driver")
    source = "kernel void k(global const int *a, constant int *b, global int *c) {}"

    def scenario(ctx, shared):
        kernel, args = build(ctx, source)("k"), [zeros(ctx) for _ in range(shared)]
        for _ in range(2):
            own = [zeros(ctx) for _ in range(3 - shared)]
            ctx.create_queue().enqueue_kernel(kernel, (1,), args=args + own)

    assert found(lambda ctx: scenario(ctx, 2), device=devices[1]) == []
    assert kinds(found(lambda ctx: scenario(ctx, 3), device=devices[1])) == ["hazard"]
