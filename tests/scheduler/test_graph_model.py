"""Random graphs in random scopes, checked against a model that knows nothing of the scheduler."""

from collections import Counter
from dataclasses import dataclass, field

import pytest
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
class Owner:
    """The context or a scope."""

    block: object
    maker: aiocl.Context | aiocl.Scope
    outer: list["Owner"]


@dataclass(eq=False)
class Node:
    kind: str
    owner: Owner
    after: list["Node"] = field(default_factory=list)
    state: str = "pending"
    cause: "Node | None" = None
    has_run: bool = False
    observed: bool = False
    is_in_doubt: bool = False
    """With several causes at once, OpenCL does not say which is blamed."""
    event: aiocl.Event | None = None


class RandomGraph(RuleBasedStateMachine):
    block = None

    @initialize(semantics=st.sampled_from([aiocl.Semantics(), SHUFFLED]), seed=picks)
    def open(self, semantics, seed):
        self.block = aiocl.open_context(semantics=semantics, seed=seed)
        self.ctx = self.block.__enter__()
        self.owners, self.queues = [], {}
        self.nodes, self.ran, self.calls = [], [], Counter()
        self.add_owner(Owner(self.block, self.ctx, []), [False, False, True, True])

    def add_owner(self, owner, kinds_of_queue):
        self.owners.append(owner)
        for out_of_order in kinds_of_queue:
            self.queues[owner.maker.create_queue(out_of_order=out_of_order)] = owner, []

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
                # A failure that comes from another scope is news to this one.
                inherited = failed[0].cause if failed[0].owner is node.owner else node
                node.state, node.cause = "failed", inherited
                node.is_in_doubt = len({other.cause for other in failed}) > 1
            elif all(other.state == "complete" for other in node.after):
                node.has_run = node.kind in ("good", "bad")
                node.state, node.cause = (
                    ("failed", node) if node.kind == "bad" else ("complete", None)
                )

    @rule(pick=picks)
    def user_event(self, pick):
        owner = self.owners[-1 - pick % len(self.owners)]
        self.add(Node("gate", owner), owner.maker.create_user_event())

    @rule(
        kind=st.sampled_from(["good", "good", "good", "bad", "marker", "barrier"]),
        where=picks,
        waits=st.lists(picks, max_size=2),
    )
    def enqueue(self, kind, where, waits):
        queue, (owner, earlier) = [*self.queues.items()][-1 - where % len(self.queues)]
        listed = [self.nodes[n % len(self.nodes)] for n in waits if self.nodes]
        if not queue.out_of_order or (kind in ("marker", "barrier") and not listed):
            ordered = earlier
        else:
            ordered = [other for other in earlier if other.kind == "barrier"]
        ordered = [n for n in ordered if n.state != "failed" or not n.cause.observed]
        node, events = Node(kind, owner, listed + ordered), [other.event for other in listed]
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
            node.observed, node.is_in_doubt = node.state == "failed", False

    @precondition(lambda self: self.nodes)
    @rule(pick=picks, on=st.sampled_from([0, 1, 2]))
    def add_callback(self, pick, on):
        node, key = self.nodes[pick % len(self.nodes)], len(self.calls)
        self.calls[key] = 0

        def callback(event, status):
            self.calls[key] += 1
            node.is_in_doubt |= status < 0
            assert status == on or status < 0

        node.event.add_callback(callback, on)

    # Scopes

    @precondition(lambda self: len(self.owners) < 4)
    @rule(pick=picks)
    def open_scope(self, pick):
        outer = self.owners[pick % len(self.owners)]
        block = outer.maker.scope()
        self.add_owner(Owner(block, block.__enter__(), [outer, *outer.outer]), [False, True])

    @precondition(lambda self: len(self.owners) > 1)
    @rule(pick=picks, may_end_well=st.booleans())
    def leave_scope(self, pick, may_end_well):
        innermost = [o for o in self.owners if all(o not in other.outer for other in self.owners)]
        owner = innermost[pick % len(innermost)]
        own = [node for node in self.pending() if node.owner is owner]
        if not may_end_well or (own and self.others_could_help(owner, own)):
            owner.block.__exit__(KeyError, KeyError(), None)
        elif any(node.kind != "gate" or self.is_awaited(node) for node in own):
            with pytest.raises(aiocl.HangError):
                owner.block.__exit__(None, None, None)
        elif any(node.owner is owner and not node.observed for node in self.causes()):
            with pytest.raises(aiocl.CommandError):
                owner.block.__exit__(None, None, None)
        else:
            owner.block.__exit__(None, None, None)
        for node in own:
            node.state, node.cause = "failed", node
        for node in self.nodes:
            if node.owner is owner:
                assert node.event._command.done
                assert not node.event._command.open_calls
                node.observed = True
        self.owners.remove(owner)
        self.queues = {queue: of for queue, of in self.queues.items() if of[0] is not owner}
        self.advance()

    def others_could_help(self, owner, own):
        """If so, the end of the scope would wait for the test itself."""
        needed = set(own)
        for node in reversed(self.pending()):
            needed.update(node.after if node in needed else ())
        return any(
            node.owner in owner.outer
            or (node in needed and node.kind == "gate" and node.owner is not owner)
            for node in self.pending()
        )

    def is_awaited(self, gate):
        return any(gate in node.after for node in self.pending())

    def causes(self):
        return {node.cause for node in self.nodes if node.cause}

    @invariant()
    def agrees_with_the_model(self):
        aiocl.block_on(wait_until_idle(self.ctx._scheduler))
        unobserved = Counter(cause.owner for cause in self.causes() if not cause.observed)
        if max(unobserved.values(), default=0) > 1 or any(n.is_in_doubt for n in self.nodes):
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
            for owner in reversed(self.owners):
                owner.block.__exit__(None, None, None)
        assert not self.pending()
        assert set(self.calls.values()) <= {1}
        assert all(status == 0 for _, statuses in self.ran for status in statuses)
        should_run = [node for node in self.nodes if node.has_run]
        assert Counter(node for node, _ in self.ran) == Counter(should_run)


TestRandomGraph = RandomGraph.TestCase
TestRandomGraph.settings = settings(
    max_examples=80, stateful_step_count=40, deadline=None, derandomize=True, database=None
)
