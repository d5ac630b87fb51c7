"""The table of a command's states, against the graph that follows it."""

import pytest

import aiocl
from aiocl import CommandType, Semantics, Status
from aiocl._scheduler import Chooser, Command, Executor, QueueState, ScopeState, Started
from aiocl._scheduler.graph.calls import Calls
from aiocl._scheduler.graph.choices import Choices
from aiocl._scheduler.graph.graph import Graph
from aiocl._scheduler.graph.observers import Observers
from aiocl._scheduler.graph.states import MOVES, State


class Driver(Executor):
    def start(self, command):
        return Started.WILL_REPORT

    def stop(self, command):
        pass


class Bench(Graph):
    """A graph with no engine, which notes every move."""

    def __init__(self):
        choices = Choices(Semantics(), Chooser())
        super().__init__(
            choices, Calls(choices, pytest.fail), Observers(pytest.fail), lambda *_: None
        )
        self.moves, self.driver, self.scope = set(), Driver(), ScopeState()

    def _move(self, command, state):
        self.moves.add((command.state, state))
        super()._move(command, state)

    def command(self, queue=None):
        queue = queue or QueueState(self.scope, None, False, False, None, False)
        return Command(
            CommandType.MARKER, "marker", None, ("test", 1), self.scope, queue, self.driver
        )

    def two_with_the_driver(self):
        first = self.command()
        second = self.command(first.queue)
        for command in (first, second):
            self.add(command, (), False)
            self.begin(self.ready.popleft())
            self.run_ahead(command)
        return first, second


def test_the_graph_makes_every_move_in_the_table():
    graph, error = Bench(), aiocl.CommandError("lost")
    graph.ran_at_once(graph.command(), False)
    graph.add_user_event(gate := Command(CommandType.USER, "gate", None, ("test", 1), graph.scope))
    graph.add(graph.command(), [gate], False)
    graph.fail([gate], error)

    first, second = graph.two_with_the_driver()
    graph.work_ended(first, None)
    graph.work_ended(second, error)

    first, second = graph.two_with_the_driver()
    graph.work_ended(second, None)
    assert (second.status, second.done) == (Status.SUBMITTED, False)
    graph.work_ended(first, None)
    graph.end(graph.ending.popleft())

    first, second = graph.two_with_the_driver()
    graph.work_ended(second, error)
    graph.work_ended(first, None)

    first, second = graph.two_with_the_driver()
    graph.fail([first], error)
    assert [(c.peek_status(), c.done) for c in (first, second)] == [(-5, False), (-14, False)]
    graph.work_ended(first, None)
    graph.work_ended(second, None)

    assert graph.moves == {(state, after) for state in State for after in MOVES[state]}
    assert not graph.pending


def test_a_move_that_is_not_in_the_table_is_refused():
    graph = Bench()
    first, _ = graph.two_with_the_driver()
    with pytest.raises(AssertionError, match="from RUNNING to SUBMITTED"):
        graph.begin(first)


def test_no_move_takes_a_status_back():
    assert all(after.status <= state.status for state in State for after in MOVES[state])
