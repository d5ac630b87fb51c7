"""The trace and the checks share one order, and it is the one that the manual describes."""

import itertools
import random

import pytest
import trio
import trio.testing
from order_model import RandomProgram

import aiocl
from aiocl._core.order import history, timeline

SEEDS = range(20)


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs a random program. Two seeds in three have failures and cancellations."""

    async def main(seed, check):
        semantics = aiocl.Semantics(
            failure_spreads="queue" if seed % 5 == 4 else "wait_list",
            queue_after_failure="usable",
            waits_overtake_callbacks=True,
            dependents_overtake_callbacks=True,
        )
        try:
            async with aiocl.open_context(trace=True, check=check, semantics=semantics) as ctx:
                program = RandomProgram(ctx, random.Random(seed), fails=seed % 3 > 0)
                await program.run()
        except aiocl.CheckError as error:
            return program, error.findings
        return program, []

    def run(seed, check):
        # Trio shuffles the tasks that are ready. This is how Hypothesis makes that repeatable.
        monkeypatch.setattr(trio._core._run, "_ALLOW_DETERMINISTIC_SCHEDULING", True)
        monkeypatch.setattr(trio._core._run, "_r", random.Random(seed))
        clock = trio.testing.MockClock(autojump_threshold=0)
        program, findings = trio.run(main, seed, check, clock=clock)
        program.ctx.trace.save(tmp_path / "run.json")
        return program, findings, aiocl.Trace.load(tmp_path / "run.json")

    return run


def hazards_and_unordered_fills(program, findings, trace, certain_only):
    assert {finding.kind for finding in findings} <= {"hazard"}
    hazards = {tuple(line for _, line in finding.locations) for finding in findings}
    fills = [node for node in program.nodes if node.kind == "fill" and node.started]
    return hazards, {
        (a.number, b.number)
        for a, b in itertools.combinations(fills, 2)
        if not trace.happens_before(a.event, b.event, certain_only=certain_only)
        if not trace.happens_before(b.event, a.event, certain_only=certain_only)
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_conflicting_commands_are_a_hazard_exactly_if_the_trace_orders_them_neither_way(
    run, seed, monkeypatch
):
    for module in (history, timeline):  # So that the checks forget all that they may.
        monkeypatch.setattr(module, "FIRST_SWEEP", 2)
    hazards, unordered = hazards_and_unordered_fills(*run(seed, check=True), certain_only=False)
    assert hazards == unordered


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_strict_checks_count_certain_edges_alone(run, seed):
    strict = aiocl.Checks(strict=True)
    hazards, unordered = hazards_and_unordered_fills(*run(seed, strict), certain_only=True)
    assert hazards == unordered != set()


@pytest.mark.parametrize("seed", SEEDS)
def test_certain_and_assumed_order_agree_with_a_plain_model(run, seed):
    # Without the checks, small commands take the scheduler's short cut.
    program, _, trace = run(seed, check=seed % 4 == 0)
    least, most = program.models
    if not program.fails:
        assert (least.certain, least.assumed) == (most.certain, most.assumed)

    def before(later, certain_only):
        return {
            node
            for node in program.nodes
            if trace.happens_before(node.event, later.event, certain_only=certain_only)
        }

    for node in program.nodes:
        if node.kind != "function":  # The model has what comes before its end, not its start.
            assert least.certain[node] <= before(node, True) <= most.certain[node], node
            assert least.assumed[node] <= before(node, False) <= most.assumed[node], node
