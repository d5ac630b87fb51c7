"""`aiocl compare`: where profiles differ, why, and what waited on what in a run that hung."""

import itertools
import re
import sys
import threading
import types
from pathlib import Path

import anyio
import pytest

import aiocl
from aiocl._cli import compare, main, repeating
from aiocl._cli.differences import Noise
from aiocl._cli.hangs import describe_stall
from aiocl._cli.invocation import Invocation, Outcome
from aiocl._cli.reasons import Reasons
from aiocl._cli.wait_reports import Patience, explain_hang, run_reporting_waits
from aiocl._explore import Plan, verdict
from aiocl._host import view_of
from aiocl._model.profiles import changed_fields, load_profile
from aiocl._run import OPENED
from aiocl._run.common import UseSemantics


def test_it_shows_where_the_outcome_differs(build_host, capsys):
    host = build_host(Path(__file__).with_name("careless_host.c"))
    options = ["--no-reduce", "--devices", "2", "--timeout=60"]
    assert main(["compare", *options, "--", host, "link"]) == 1
    output = capsys.readouterr().out
    rows = {line.split()[0]: line for line in output.splitlines() if line}
    for name in ("nvidia", "pocl"):
        assert re.search(r"exit 1 +line 1: no log", rows[name]), output
    assert "Unlike the default: nvidia, pocl." in output
    assert output.endswith(f"aiocl run --devices 2 --semantics nvidia -- {host} link\n")


@pytest.mark.parametrize(
    ("runs", "alike", "unlike", "difference"),
    [
        (["1.5 ms|sum 1", "12.25 ms|sum 1"], "3 ms|sum 1", "3 ms|sum 2", "line 2: sum 2"),
        (["1.5 ms|sum 1", "12.25 ms|sum 1"], "3 ms|sum 1", "3 ms", "ends before line 2: sum 1"),
        (["42 in 7us", "42 in 9us"], "42 in 80us", "0 in 7us", "line 1: 0 in 7us"),
        (["42 in 7 us", "42 in 9 us"], "42 in 80 us", "-42 in 7 us", "line 1: -42 in 7 us"),
        (["took 7", "took 9"], "took 1e-05", "took nan", "line 1: took nan"),
        (["17|42", "19|42"], "3|42", "3|41", "line 2: 41"),
        (["t 1|t 1|t 0", "t 2|t 2|t 0"], "t 3|t 3|t 1", "t 3|t 3", "ends before line 3: t 0"),
        (["/tmp/a1B|big", "/tmp/7cd|big"], "/tmp/123|big", "/tmp/x|small", "line 2: small"),
        (["3fa0|big", "c2e1|big"], "77b1|big", "77b1|small", "line 2: small"),
        (["at 10:59:58", "at 10:59:59"], "at 11:00:00", "on 11:00:00", "line 1: on 11:00:00"),
        (["building cache|ok", "ok"], "ok", "bad", "line 1: bad"),
        (["a|b|c", "b|a|c"], "c|b|a", "a|b|d", "line 3: d"),
    ],
)
def test_it_ignores_only_what_varies_by_itself(runs, alike, unlike, difference):
    noise, expected = Noise([run.split("|") for run in runs]), runs[0].split("|")
    assert noise.first_difference(expected, alike.split("|")) == ""
    assert noise.first_difference(expected, unlike.split("|")) == difference


def outcome_of(status, output, stall=""):
    reports = [(OPENED, []), *([("stall", [1, stall, ""])] if stall else [])]
    return Outcome(status, reports, output.encode(), timed_out=bool(stall))


@pytest.fixture
def compared(monkeypatch, capsys):
    """Compares `nvidia`, with a function of the semantics and the run's number for a process."""

    def compare_with(program):
        numbers = itertools.count()

        def run(_, invocation):
            semantics = aiocl.Semantics(**invocation.tools[UseSemantics])
            return program(semantics, next(numbers))

        monkeypatch.setattr(compare.Repeater, "run", run)
        return main(["compare", "--semantics=nvidia", "--", "app"]), "".join(capsys.readouterr())

    return compare_with


@pytest.mark.parametrize(
    "noise",
    [
        lambda n: f"took {n} us",
        lambda n: f"wrote /tmp/{'x' * (n + 1)}",
        lambda n: f"started at 10:{59 + n // 2}:00",
        lambda n: "building cache" * (n == 0),
    ],
)
def test_noise_neither_makes_a_difference_nor_hides_one(compared, noise):
    status, text = compared(lambda s, n: outcome_of(0, f"{noise(n)}\nok".strip()))
    assert (status, "The outcome is the same" in text) == (0, True), text
    status, text = compared(lambda s, n: outcome_of(0, f"{noise(n)}\n{s.builds_block}".strip()))
    assert (status, fields_in(text)) == (1, {"builds_block"}), text
    assert "nvidia differs because of" in text


def test_output_that_cannot_be_compared_is_neither_the_same_nor_different(compared):
    status, text = compared(lambda s, n: outcome_of(0, "word " * (n + 1)))
    assert status == 1
    assert "exit 0  unknown" in text
    assert "pass --status-only" in text
    assert "Unlike the default" not in text


def test_a_program_that_always_hangs_does_not_pass(compared):
    status, text = compared(lambda s, n: outcome_of(-9, "", "it waits"))
    assert (status, text.splitlines()[-1]) == (1, "The program hung under each profile.")
    status, text = compared(lambda s, n: Outcome(-9, timed_out=True))
    assert (status, "raise --timeout" in text) == (1, True)


def reasons(program, *names):
    """`program` stands for a process: it is given the semantics, and returns status and output."""

    def run(fields):
        return outcome_of(*program(aiocl.Semantics(**fields)))

    finder, profiles = Reasons(run, run({}), Noise([])), map(load_profile, names)
    return [finder.explain(one, run(changed_fields(one.semantics))) for one in profiles]


def fields_in(text):
    return set(re.findall(r"^  (\w+) = ", text, re.MULTILINE))


def test_one_field_is_named_with_its_meaning_and_its_counts():
    assert reasons(lambda s: (s.failed_link_returns == "null", ""), "nvidia") == [
        "nvidia differs because of:\n"
        '  failed_link_returns = "null"  # a failed link returns no program\n'
        "    That is a quirk. By the specification, a link that can begin must return a valid"
        " program.\n"
        "  It ended that way in 5 of 5 runs with only that field, and in 0 of 5 without it."
    ]


def test_fields_that_matter_only_together_are_all_named():
    (text,) = reasons(lambda s: (s.needs_flush and s.build_callback != "later", ""), "strict")
    assert fields_in(text) == {"needs_flush", "build_callback"}
    assert "the callback of a compile, link or build runs before its call returns" in text
    assert "0 of 5 without each" in text


def test_each_profile_gets_its_own_reason():
    texts = reasons(lambda s: (not s.has_svm or s.max_constant_args == 9, ""), "nvidia", "rusticl")
    assert list(map(fields_in, texts)) == [{"max_constant_args"}, {"has_svm"}]


def test_profiles_share_the_runs_that_confirm_one_reason():
    runs = []

    def program(semantics):
        runs.append(changed_fields(semantics))
        return semantics.failed_link_returns == "null", ""

    assert "5 of 5" in reasons(program, "nvidia", "pocl")[1]
    assert runs.count({"failed_link_returns": "null"}) == runs.count({}) == 5


def test_every_field_that_changes_the_output_is_named():
    (text,) = reasons(lambda s: (0, f"{s.max_constant_args} {s.max_parameter_size}"), "nvidia")
    assert fields_in(text) == {"max_constant_args", "max_parameter_size"}
    assert "It printed that way" in text


def test_another_ending_counts_for_more_than_the_output():
    (text,) = reasons(lambda s: (s.builds_block, f"{s.local_mem_size or 0}"), "nvidia")
    assert fields_in(text) == {"builds_block"}


@pytest.mark.parametrize("noise", [str, "x".__mul__])
def test_output_that_varies_only_under_the_profile_does_not_hide_the_field(noise):
    numbers = itertools.count(1)
    (text,) = reasons(lambda s: (0, f"read {noise(next(numbers) * s.needs_flush)}"), "strict")
    assert text.startswith("strict differs because of:\n  needs_flush = true")


@pytest.mark.parametrize(
    "fail",
    [
        lambda field: (-9, "", f"it waits on {field}"),
        lambda field: (1, f"{field} failed\nbye"),
        lambda field: (1, f"error -{len(field)}"),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_the_field_is_that_of_the_failure_that_was_shown(fail, step):
    traps = ["needs_flush", "dependent_callback"][::step]

    def program(semantics):
        sprung = [field for field in traps if field in changed_fields(semantics)]
        return fail(sprung[0]) if sprung else (0, "error 0\nbye")

    assert fields_in(*reasons(program, "rusticl")) == {traps[0]}


def test_a_program_that_varies_by_itself_gets_no_reason():
    numbers = itertools.count()
    (text,) = reasons(lambda s: (next(numbers) % 2, ""), "pocl")
    assert text.startswith("Why pocl differs is not known: the program also ended that way in ")


def test_a_difference_that_comes_and_goes_is_not_stated_as_certain():
    numbers = itertools.count(1)
    (text,) = reasons(lambda s: (s.needs_flush and next(numbers) % 4 != 0, ""), "rusticl")
    assert text.startswith("Why rusticl differs is not certain.")
    assert "needs_flush" in fields_in(text)


def test_a_program_that_waits_on_its_own_semaphore(build_host, tmp_path, monkeypatch, capsys):
    host = build_host(Path(__file__).with_name("waiting_host.c"), "-g")
    profile = tmp_path / "mute.toml"
    profile.write_text('format = 1\nbuilds_block = true\n[quirks]\ndependent_callback = "never"')
    monkeypatch.setattr(verdict, "REPEATS", 2)
    monkeypatch.setattr(repeating, "SPARE_SECONDS", 1)
    monkeypatch.setattr(repeating, "SPARE_STALL_SECONDS", 0)
    outcomes, run = [], repeating.Repeater.run
    monkeypatch.setattr(
        repeating.Repeater, "run", lambda *given: outcomes.append(run(*given)) or outcomes[-1]
    )
    assert main(["compare", "--semantics", str(profile), "--", host]) == 1
    output = capsys.readouterr().out
    assert "It hung under mute:\n  the program is in no OpenCL wait" in output
    assert re.search(r"added at waiting_host.c:\d+ is never called.*`marker`", output), output
    assert 'mute differs because of:\n  dependent_callback = "never"' in output
    # Only the first hang has to be waited out. A run that stalls in the same way ends itself.
    first, *later = (outcome.returncode for outcome in outcomes if outcome.timed_out)
    assert first < 0
    assert 1 in later


PYTHON_HOST = """
import threading, aiocl
with aiocl.open_context(semantics="rusticl") as ctx:
    called = threading.Semaphore(0)
    ctx.create_queue().enqueue_marker().add_callback(lambda *_: called.release())
    called.acquire()
"""
PYTHON_STALL = """the program is in no OpenCL wait, so it is busy or waits on something of its own
the event callback added at app.py:5 waits on `marker` (app.py:5)
the context waits on `marker` (app.py:5), whose queue was never flushed"""


def test_a_python_program_is_shown_where_it_waits(tmp_path):
    (script := tmp_path / "app.py").write_text(PYTHON_HOST)
    outcome = run_reporting_waits(
        Invocation([sys.executable, str(script)]), True, 120, Patience(0, [PYTHON_STALL])
    )
    assert outcome.timed_out
    lines = [*PYTHON_STALL.splitlines(), "the thread `MainThread` is at app.py:6"]
    assert explain_hang(outcome) == "\n".join(f"  {line}" for line in lines)


def test_a_run_that_had_not_stalled_may_be_slow_or_may_be_polling():
    with aiocl.open_context(semantics="rusticl") as ctx:
        aborts_a_command(ctx, print)
        process = types.SimpleNamespace(open_contexts=lambda: [view_of(ctx)])
        moving, dropped = describe_stall(process, 0).work.splitlines()
    assert "raise --timeout" in moving
    assert "is never called" in dropped
    assert "raise --timeout" in explain_hang(Outcome(-9, timed_out=True))


def test_hang_after_counts_a_dropped_callback_as_unfinished(build_host, capfd):
    host = build_host(Path(__file__).with_name("waiting_host.c"), "-g")
    assert main(["run", "--semantics=rusticl", "--hang-after=0.2", "--", host]) == 124
    assert "is never called under these semantics" in capfd.readouterr().err


def aborts_a_command(ctx, callback):
    gate = ctx.create_user_event()
    ctx.create_queue().enqueue_marker(wait_for=[gate]).add_callback(callback)
    gate.fail(-1)


def never_starts(ctx, callback):
    gate = ctx.create_user_event()
    ctx.create_queue().enqueue_marker(wait_for=[gate]).add_callback(callback, aiocl.Status.RUNNING)
    gate.fail(-1)


def is_refused(ctx, callback):
    with pytest.raises(aiocl.Error):
        ctx.start_build_program("", "-no-such-option", notify=callback)


def forgets_its_event(ctx, callback):
    ctx.create_user_event("go").add_callback(callback)


def adds_it_late(ctx, callback):
    ctx.create_queue().enqueue_marker().add_callback(callback)


def keeps_its_buffer(ctx, callback):
    (buffer := ctx.create_buffer(1, "int32")).add_destructor_callback(callback)
    return buffer


def awaits_its_own_close(ctx, callback):
    ctx.add_destructor_callback(callback)


@pytest.mark.parametrize("loop", ["trio", "asyncio"])
@pytest.mark.parametrize(
    ("begin", "fields", "words"),
    [
        (aborts_a_command, {"dependent_callback": "never"}, "event callback .* is never called"),
        (never_starts, {"failure_fires_early_callbacks": False}, "RUNNING .* before it started"),
        (is_refused, {}, r"build at test_lab_compare.py:\d+ was refused"),
        (forgets_its_event, {}, "callback added at .* waits on the user event `go` .*, never set"),
        (adds_it_late, {"late_callback": "at_next_wait"}, "runs only inside an OpenCL wait"),
        (keeps_its_buffer, {}, "destructor callback added at .* until its buffer is released"),
        (keeps_its_buffer, {"destructors_run": "at_close"}, "only when the context closes"),
        (awaits_its_own_close, {}, "destructor callback added at .* until the context closes"),
    ],
)
def test_a_hang_names_the_callback_that_never_came(begin, fields, words, loop):
    async def scenario(ctx):
        called = anyio.Semaphore(0)
        _kept = begin(ctx, lambda *_: called.release())
        await called.acquire()

    with pytest.raises(aiocl.HangError, match=words) as caught:
        aiocl.replay(scenario, Plan(fields, loop=loop).token())
    assert "the task `scenario` is at test_lab_compare.py" in str(caught.value)


@pytest.mark.parametrize(("module", "name"), [("app", " `on_built`"), ("aiocl._icd.handles", "")])
def test_a_callback_is_named_only_if_the_name_is_the_users(module, name):
    def on_built(_):
        shown.extend(map(str, view_of(ctx).running_calls()))

    shown, on_built.__module__ = [], module
    with aiocl.open_context() as ctx:
        ctx.start_build_program("", notify=on_built)
    assert shown[0].startswith(f"the build callback{name} (test_lab_compare.py:")


def test_a_callback_that_blocks_is_shown_with_what_it_holds_up():
    semantics = aiocl.Semantics(callbacks_overlap="never", waits_overtake_callbacks=False)
    entered, lock = threading.Event(), threading.Event()
    with aiocl.open_context(semantics=semantics) as ctx:
        event, view = ctx.create_queue().enqueue_marker(), view_of(ctx)
        event.add_callback(lambda *_: (entered.set(), lock.wait()))
        event.add_callback(lambda *_: None)
        entered.wait()
        (waiter := threading.Thread(target=lambda: aiocl.block_on(event))).start()
        while not view.waits():
            waiter.join(0.001)
        lines = view.explain_calls()
        lock.set()
        waiter.join()
    assert [re.sub(r"test_lab_compare.py:\d+", "X", line) for line in lines] == [
        "the wait at X waits on the callbacks of `marker` (X)",
        "the event callback added at X has not returned",
        "the event callback added at X is due, and waits for its turn",
    ]
