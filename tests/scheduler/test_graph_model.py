"""Random graphs, checked against a sequential model that knows nothing of the scheduler."""

from collections import Counter
from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import aiocl
from aiocl._scheduler.engine.waits import wait_until_idle

SHUFFLED = aiocl.Semantics(
    ready_order="any",
    callback_order_within_status="any",
    callback_order_across_statuses="any",
    callback_order_across_events="any",
)
picks = st.integers(0, 1000)


@dataclass(eq=False)
class Node:
    kind: str
    after: list["Node"] = field(default_factory=list)
    state: str = "pending"
    cause: "Node | None" = None
    observed: bool = False
    event: aiocl.Event | None = None


class RandomGraph(RuleBasedStateMachine):
    block = None

    @initialize(semantics=st.sampled_from([aiocl.Semantics(), SHUFFLED]), seed=picks)
    def open(self, semantics, seed):
        self.block = aiocl.open_context(semantics=semantics, seed=seed)
        self.ctx = self.block.__enter__()
        self.queues = {self.ctx.create_queue(out_of_order=n > 1): [] for n in range(4)}
        self.nodes, self.ran, self.calls = [], [], Counter()

    def add(self, node, event):
        node.event = event
        self.nodes.append(node)
        self.advance()

    def advance(self):
        """The model: one pass is enough, as dependencies are always older."""
        for node in self.nodes:
            if node.state != "pending" or node.kind == "gate":
                continue
            if failed := [other for other in node.after if other.state == "failed"]:
                node.state, node.cause = "failed", failed[0].cause
            elif all(other.state == "complete" for other in node.after):
                node.state, node.cause = (
                    ("failed", node) if node.kind == "bad" else ("complete", None)
                )

    @rule()
    def user_event(self):
        self.add(Node("gate"), self.ctx.create_user_event())

    @rule(
        kind=st.sampled_from(["good", "good", "good", "bad", "marker", "barrier"]),
        where=picks,
        waits=st.lists(picks, max_size=2),
    )
    def enqueue(self, kind, where, waits):
        queue, earlier = [*self.queues.items()][where % 4]
        listed = [self.nodes[n % len(self.nodes)] for n in waits if self.nodes]
        if not queue.out_of_order or (kind in ("marker", "barrier") and not listed):
            ordered = earlier
        else:
            ordered = [other for other in earlier if other.kind == "barrier"]
        ordered = [n for n in ordered if n.state != "failed" or not n.cause.observed]
        node, events = Node(kind, listed + ordered), [other.event for other in listed]
        earlier.append(node)

        def function():
            self.ran.append((node, [other.event._command.status for other in node.after]))
            if kind == "bad":
                raise ValueError

        if kind in ("good", "bad"):
            self.add(node, queue.enqueue_function(function, wait_for=events))
        else:
            self.add(node, getattr(queue, f"enqueue_{kind}")(wait_for=events))

    def pending(self, *kinds):
        return [n for n in self.nodes if n.state == "pending" and (not kinds or n.kind in kinds)]

    @precondition(lambda self: self.pending("gate"))
    @rule(pick=picks, fails=st.booleans())
    def set_gate(self, pick, fails):
        gates = self.pending("gate")
        self.end_gate(gates[pick % len(gates)], fails)

    def end_gate(self, gate, fails):
        if fails:
            gate.event.fail(-7)
            gate.state, gate.cause, gate.observed = "failed", gate, True
        else:
            gate.event.complete()
            gate.state = "complete"
        self.advance()

    @precondition(lambda self: self.pending())
    @rule(pick=picks)
    def cancel(self, pick):
        node = self.pending()[pick % len(self.pending())]
        assert node.event.cancel()
        node.state, node.cause, node.observed = "failed", node, True
        self.advance()

    @rule()
    def observe_everything(self):
        for node in self.nodes:
            assert (node.event.status < 0) == (node.state == "failed")
            node.observed = node.state == "failed"

    @precondition(lambda self: self.nodes)
    @rule(pick=picks, on=st.sampled_from([0, 1, 2]))
    def add_callback(self, pick, on):
        node, key = self.nodes[pick % len(self.nodes)], len(self.calls)
        self.calls[key] = 0

        def callback(event, status):
            self.calls[key] += 1
            self.saw_failure |= status < 0
            assert status == on or status < 0

        node.event.add_callback(callback, on)

    saw_failure = False

    @invariant()
    def agrees_with_the_model(self):
        aiocl.block_on(wait_until_idle(self.ctx._scheduler))
        if self.saw_failure:  # with several causes at once, OpenCL does not say which is blamed
            self.saw_failure = False
            self.observe_everything()
        if len({n.cause for n in self.nodes if n.cause and not n.cause.observed}) > 1:
            self.observe_everything()
        for node in self.nodes:
            status = node.event._command.peek_status()
            assert node.state == ("failed" if status < 0 else "pending" if status else "complete")

    def teardown(self):
        if self.block is None:
            return
        for gate in self.pending("gate"):
            self.end_gate(gate, False)
        try:
            self.agrees_with_the_model()
            self.observe_everything()
        finally:
            self.block.__exit__(None, None, None)
        assert not self.pending()
        assert set(self.calls.values()) <= {1}
        assert all(status == 0 for _, statuses in self.ran for status in statuses)
        should_run = [
            node
            for node in self.nodes
            if (node.kind, node.state) == ("good", "complete")
            or (
                node.kind == "bad"
                and "ValueError" in str(node.event._command.error())
                and node.cause is node
            )
        ]
        assert Counter(node for node, _ in self.ran) == Counter(should_run)


TestRandomGraph = RandomGraph.TestCase
TestRandomGraph.settings = settings(
    max_examples=40, stateful_step_count=40, deadline=None, derandomize=True, database=None
)
