"""Builds take turns to run Python code, and none is stuck behind another."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from aiocl._compiler import turns
from aiocl._compiler.clang import Supervisor
from aiocl._model import Limits


@pytest.fixture
def endless_patience(monkeypatch):
    monkeypatch.setattr(turns, "_last_in_line", threading.Lock())
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 3600)


def test_builds_alternate_at_checkpoints_and_never_overlap(endless_patience):
    running, started, seen = set(), set(), set()

    def build(number):
        with Supervisor(Limits(), None) as supervisor:
            started.add(number)
            while len(started) < 3:
                running.add(number)
                time.sleep(0.001)
                seen.add(len(running))
                running.remove(number)
                supervisor.checkpoint()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(build, range(3)))
    assert seen == {1}


def test_a_build_runs_while_another_waits_for_its_child(endless_patience):
    def other_build(child):
        with Supervisor(Limits(), None):
            child.begin(["done"])

    with ThreadPoolExecutor(1) as pool, Supervisor(Limits(), None) as supervisor:
        child = supervisor.start_program(["cat"])
        pool.submit(other_build, child)
        assert supervisor.finish(child).output == b'"done"'


def test_a_turn_that_never_ends_delays_only_the_next(monkeypatch):
    stuck, second = turns.Turn(), turns.Turn()
    stuck.take()
    second.take()
    second.give_up()
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 3600)
    with Supervisor(Limits(), None) as supervisor:
        assert supervisor.finish(supervisor.start_program(["echo"])).succeeded
