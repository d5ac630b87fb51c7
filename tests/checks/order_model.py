"""A plain model of docs/order.md, and random programs that keep it informed as they run.

The model has no graph. It keeps, as sets, all the events that come before each event, each thread
or task, and the program as a whole.
"""

import contextlib
import functools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import trio

import aiocl
from aiocl._host import view_of
from aiocl._scheduler import Observer

STEPS = 70


@dataclass(eq=False, repr=False)
class Node:
    """A command or a user event."""

    number: int
    kind: str
    maker: "Actor"
    listed: list
    queue: object = None
    earlier: list = field(default_factory=list)  # All that was in its queue before it.
    ended_before: set = field(default_factory=set)  # All that had ended when it was made.
    event: object = None
    started: bool = False

    def __repr__(self):
        return f"{self.kind} {self.number}"

    def follows_all(self):
        is_fence = self.kind in ("marker", "barrier") and not self.listed
        return is_fence or not self.queue.out_of_order

    def directly_follows(self):
        if not self.queue.out_of_order:
            return self.earlier[-1:]
        barriers = [node for node in self.earlier if node.kind == "barrier"]
        if not self.follows_all():
            return barriers[-1:]
        last = max((i for i, node in enumerate(self.earlier) if node.follows_all()), default=0)
        return self.earlier[last:]

    def held_behind(self):
        """All that its queue keeps it behind. A barrier that has failed holds nothing new back."""
        if self.follows_all():
            return set(self.earlier)
        barriers = {node for node in self.earlier if node.kind == "barrier"}
        return barriers.union(*(node.held_behind() for node in barriers - self.ended_before))


class Actor:
    """A thread, a task or a call. It starts with what its parent knows at that moment."""

    def __init__(self, parent=None):
        self.knows = dict(parent.knows) if parent else {}
        self.function = None  # The host function that it is running, if any.


class Model:
    """The manual leaves open just how much order survives a command that never started.

    So there are two models: one has the least that it allows, and a `generous` one the most.
    """

    def __init__(self, generous):
        self.generous = generous
        self.certain, self.assumed = {}, {}  # What is before each node. `assumed` has both kinds.
        self.shared = set()
        self.inner = {}

    def knows(self, actor):
        return actor.knows.get(self, set())

    def made(self, node):
        self.certain[node], self.assumed[node] = set(self.knows(node.maker)), set(self.shared)

    def take_turn(self, node):
        direct, held = node.listed + node.directly_follows(), node.held_behind()
        self.certain[node] |= with_all_before(self.certain, direct)
        self.certain[node] |= with_all_before(self.certain, held if self.generous else ())
        self.assumed[node] |= with_all_before(self.assumed, {*direct, *held})

    def miss_turn(self, node, ended):
        queued = node.held_behind() if self.generous else node.directly_follows()
        self.assumed[node] |= with_all_before(self.assumed, {*node.listed, *queued} & ended)

    def set_by(self, node, actor):
        self.certain[node] |= self.knows(actor)
        self.assumed[node] |= self.shared

    def learn(self, actor, certainly, perhaps):
        certainly = perhaps if self.generous and certainly else certainly
        actor.knows[self] = self.knows(actor) | with_all_before(self.certain, certainly)
        self.shared |= with_all_before(self.assumed, perhaps)
        if actor.function:
            self.inner[actor.function] = self.knows(actor), set(self.shared)

    def begin_function(self, node, actor):
        self.take_turn(node)
        actor.knows[self] = set(self.certain[node])
        self.shared |= self.assumed[node]

    def end_function(self, node):
        certain, assumed = self.inner.get(node, (set(), set()))
        self.certain[node] |= certain
        self.assumed[node] |= assumed


def with_all_before(before, nodes):
    return set(nodes).union(*(before[node] for node in nodes))


class RandomProgram(Observer):
    """Every two of its fills overlap. It observes its context only to hear when commands end.

    One thread or task acts at a time, so the models hear of everything in the true order.
    """

    sees_every_step = False

    def __init__(self, ctx, rng, fails):
        self.ctx, self.rng, self.fails = ctx, rng, fails
        self.models = Model(generous=False), Model(generous=True)
        self.buffer = ctx.create_buffer(np.zeros(STEPS + 1, np.int32))
        self.queues = {ctx.create_queue(out_of_order=n > 2): [] for n in range(5)}
        self.nodes, self.ended, self.steps_left = [], set(), STEPS
        self.threads = [(ThreadPoolExecutor(1), Actor()) for _ in range(2)]
        view_of(ctx).observe(self)
        view_of(ctx).locate_with(lambda: ("program", len(self.nodes) - 1))

    def tell(self, what, *arguments):
        for model in self.models:
            getattr(model, what)(*arguments)

    def command_ended(self, command):
        node = self.nodes[int(command.label)]
        node.started = bool(command.started_ns)
        if node.kind == "function" and node.started:
            self.tell("end_function", node)
        elif node.started:
            self.tell("take_turn", node)
        elif node.queue is not None:
            self.tell("miss_turn", node, self.ended)
        self.ended.add(node)

    async def run(self):
        main = Actor()
        async with trio.open_nursery() as self.nursery:
            for _ in range(2):
                self.nursery.start_soon(self.act, Actor(), STEPS)
            await self.act(main, STEPS)
        while self.open_gates():
            self.set_gate(main)
        while len(self.ended) < len(self.nodes):
            await trio.sleep(10)
        for pool, _ in self.threads:
            pool.shutdown()
        for node in self.nodes:
            assert node.event.status <= 0  # This also observes each failure.

    async def act(self, actor, count):
        for _ in range(count):
            await trio.sleep(self.rng.random())
            if self.steps_left <= 0:
                return
            roll = self.rng.random()
            if roll < 0.15:
                await self.wait(actor)
            elif roll < 0.3:
                pool, thread = self.rng.choice(self.threads)
                pool.submit(self.step_on_thread, thread).result()
            elif roll < 0.35 and not actor.function:
                self.nursery.start_soon(self.act, Actor(actor), 4)
            else:
                self.step(actor)

    def step(self, actor):
        """Anything that does not wait."""
        if self.steps_left > 0:
            self.steps_left -= 1
            deeds = [self.enqueue, self.make_gate, self.set_gate, self.query, self.add_callback]
            weights = [12, 1.5, 1, 1, 2.5, 1.5 * self.fails]
            self.rng.choices([*deeds, self.cancel], weights)[0](actor)

    def step_on_thread(self, actor):
        awaitable, certainly, perhaps = self.choose_wait()
        if self.rng.random() < 0.4 and self.ended.issuperset(perhaps):
            with contextlib.suppress(aiocl.Error):
                aiocl.block_on(awaitable())
            self.tell("learn", actor, certainly, perhaps)
        self.step(actor)

    def some(self, count):
        recent = self.nodes[-12:]
        return self.rng.sample(recent, min(count, len(recent)))

    def open_gates(self):
        return [node for node in self.nodes if node.kind == "gate" and node not in self.ended]

    def add(self, *fields):
        self.nodes.append(node := Node(len(self.nodes), *fields, ended_before=set(self.ended)))
        self.tell("made", node)
        return node

    def enqueue(self, actor):
        rng, queue = self.rng, self.rng.choice(list(self.queues))
        kind = rng.choices(["fill", "marker", "barrier", "function"], [8, 1, 2, 1.5])[0]
        listed = self.some(rng.choice([0, 0, 0, 1, 2])) + self.open_gates()[: rng.random() < 0.25]
        node = self.add(kind, actor, listed, queue, list(self.queues[queue]))
        self.queues[queue].append(node)
        # Of ordered commands on the very same bytes, the checks would name only the last.
        arguments = {"fill": (self.buffer, 0, 4 * node.number), "function": (self.function, node)}
        node.event = getattr(queue, f"enqueue_{kind}")(
            *arguments.get(kind, ()), wait_for=[n.event for n in listed], label=str(node.number)
        )

    def make_gate(self, actor):
        node = self.add("gate", actor, [])
        node.event = self.ctx.create_user_event(str(node.number))

    def set_gate(self, actor):
        if gates := self.open_gates():
            node = self.rng.choice(gates)
            self.tell("set_by", node, actor)
            node.event.fail() if self.fails and self.rng.random() < 0.2 else node.event.complete()

    def cancel(self, actor):
        waiting = [n for n in self.nodes if n.queue and not self.ctx.trace.record(n.event).started]
        if waiting := [node for node in waiting if node not in self.ended]:
            self.rng.choice(waiting).event.cancel()

    def query(self, actor):
        for node in self.some(2):
            if node.event.status <= 0:
                self.tell("learn", actor, [], [node])

    def choose_wait(self):
        """A way to wait, what it is directly for, and all that it is for."""
        if self.rng.random() < 0.5:
            nodes = self.some(self.rng.choice([1, 1, 2]))
            return functools.partial(self.ctx.wait, [node.event for node in nodes]), nodes, nodes
        queue = self.rng.choice(list(self.queues))
        nodes = list(self.queues[queue])
        return queue.finish, nodes if queue.out_of_order else nodes[-1:], nodes

    async def wait(self, actor):
        awaitable, certainly, perhaps = self.choose_wait()
        with trio.move_on_after(3 * self.rng.random()):
            with contextlib.suppress(aiocl.Error):
                await awaitable()
            self.tell("learn", actor, certainly, perhaps)

    def add_callback(self, actor):
        for node in self.some(1):
            on = self.rng.choice([aiocl.Status.COMPLETE] * 3 + [aiocl.Status.RUNNING])
            node.event.add_callback(functools.partial(self.callback, Actor(actor), node, on), on)

    def callback(self, actor, node, on, event, status):
        if on == aiocl.Status.COMPLETE:
            self.tell("learn", actor, [node], [node])
        return self.body(actor)

    def function(self, node):
        actor = Actor()
        actor.function = node
        self.tell("begin_function", node, actor)
        if self.fails and self.rng.random() < 0.2:
            raise ValueError("a host function fails after it has started")
        return self.body(actor)

    def body(self, actor):
        """What a callback or a host function does: nothing, some steps, or a wait and more."""

        async def wait_first():
            await self.wait(actor)
            await self.act(actor, 2)

        for _ in range(self.rng.choice([0, 0, 1, 2])):
            self.step(actor)
        return wait_first() if self.steps_left > 0 and self.rng.random() < 0.4 else None
