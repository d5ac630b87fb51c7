import contextlib
import dataclasses
import re
import tomllib
from pathlib import Path

import pytest

import aiocl
from aiocl import Semantics, load_semantics
from aiocl._model.profiles import DriverProfile, load_profile, profile_text, violations
from aiocl._model.semantics import field_choices

HERE = Path(__file__).parent
STORED = HERE / "format_1.toml"
SHIPPED = Path(aiocl.__file__).parent / "_model" / "profiles"


def saved(tmp_path, content, name="mine.toml"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def test_the_stored_format_opens():
    assert load_semantics(STORED) == load_semantics("pocl").replace(
        needs_flush=True,
        callback_delay=0.25,
        opencl_c_versions=[(1, 2), (2, 0)],
        dependent_status=0,
    )


@pytest.mark.parametrize("name", aiocl.profile_names())
def test_a_shipped_profile_marks_exactly_what_breaks_the_specification(name):
    marked = tomllib.loads((SHIPPED / f"{name}.toml").read_text()).get("quirks", {})
    assert set(marked) == set(violations(load_semantics(name)))
    assert bool(marked) == (name not in ("default", "strict"))


def test_drivers_are_named_and_say_whether_they_were_measured():
    profiles = [load_profile(name) for name in aiocl.profile_names()]
    assert {profile.name for profile in profiles} == {path.stem for path in SHIPPED.glob("*.toml")}
    assert {p.name for p in profiles if p.measured} == {"nvidia", "intel", "pocl", "rusticl"}
    assert all(re.search(r"\d\.\d", profile.driver) for profile in profiles if profile.measured)
    assert load_semantics("default") == Semantics()


def test_what_is_written_reads_back(tmp_path):
    cases = [load_semantics(name) for name in aiocl.profile_names()]
    cases += [
        Semantics(**{field.name: value})
        for field in dataclasses.fields(Semantics)
        for value in field_choices(field.name)
    ]
    cases.append(Semantics(macros=['Text="a\\b"'], callback_delay=1e-7, dependent_status=-5))
    for semantics in cases:
        profile = DriverProfile(semantics, "mine", 'é "\n\x7f 🙂', "Mine 1.0", True)
        assert load_profile(saved(tmp_path, profile_text(profile))) == profile


def test_a_file_as_people_save_it(tmp_path):
    text = '\ufeffBase = "NVIDIA"\r\nNeeds-Flush = true\r\nbuild_callback = "Later"\r\n'
    expected = load_semantics("nvidia").replace(needs_flush=True, build_callback="later")
    assert load_semantics(str(saved(tmp_path, text))) == expected


def test_a_base_is_found_beside_the_file(tmp_path):
    saved(tmp_path, "needs_flush = true", "team.toml")
    assert load_semantics(saved(tmp_path, 'base = "team.toml"')) == Semantics(needs_flush=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("needs_flsh = true", r"did you mean 'needs_flush'.*builds_block, build_callback"),
        ('ready_order = "random"', "'oldest', 'newest', 'any', not 'random'"),
        ('needs_flush = "yes"', "true or false"),
        ('opencl_c_versions = "3.0"', "list of versions"),
        ("format = 2", "reads format 1"),
        ("base = 3", "base must be a string"),
        ('base = "nvidea"', "nvidia, intel"),
        ('base = "mine.toml"', "circle"),
        ("needs_flush = true\n[quirks]\nneeds_flush = false", "set twice"),
        ("needs_flush = ", "not TOML"),
        (b"description = '\xe9'", "UTF-8"),
        pytest.param(b"#" * (2 << 20), "at most", id="huge"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, message):
    with pytest.raises(aiocl.Error, match=rf"mine\.toml.*{message}") as caught:
        load_semantics(saved(tmp_path, content))
    assert caught.value.code == -30


def test_an_unknown_profile_is_refused_at_once():
    for wrong, hint in [("amd", "amd-legacy"), ("absent.toml", "No such file"), (3, "name")]:
        with pytest.raises(aiocl.Error, match=hint):
            aiocl.open_context(semantics=wrong)


@pytest.mark.parametrize(
    ("name", "versions", "has_macro"),
    [("nvidia", [(3, 0)], True), ("intel", [(2, 0), (3, 0), (3, 1)], False)],
)
async def test_a_profile_carries_its_language(name, versions, has_macro):
    async with aiocl.open_context(semantics=name) as ctx:
        assert list(ctx.devices[0].opencl_c_versions) == [(1, 0), (1, 1), (1, 2), *versions]
        program = await ctx.compile_program("#ifdef cl_khr_icd\n#warning defined\n#endif")
        assert ("defined" in program.log) == has_macro


def test_the_manual_lists_every_field_and_value():
    rows = (HERE.parent.parent / "docs" / "semantics.md").read_text().splitlines()
    for field in dataclasses.fields(Semantics):
        (row,) = (row for row in rows if row.startswith(f"| `{field.name}` |"))
        assert all(str(value).lower() in row for value in field_choices(field.name))


@pytest.mark.parametrize(
    ("name", "statuses", "told"),
    [
        ("default", [-14, -14, 0], [-14]),
        ("nvidia", [-42, -42, 0], [0]),
        ("intel", [0, 0, 0], [-42]),
        ("pocl", [-1, -1, 0], [0]),
        ("rusticl", [-42, 0, 0], []),
    ],
)
def test_a_failed_user_event_spreads_as_measured(name, statuses, told):
    calls = []
    with aiocl.open_context(semantics=name) as ctx:
        queue, gate = ctx.create_queue(), ctx.create_user_event()
        events = [queue.enqueue_marker(wait_for=[gate]), queue.enqueue_marker()]
        events[0].add_callback(lambda event, status: calls.append(status))
        gate.fail(-42)
        events.append(queue.enqueue_marker())
    assert ([event.status for event in events], calls) == (statuses, told)


@pytest.mark.parametrize(
    ("name", "raises", "gets"),
    [
        ("nvidia", True, "nothing"),
        ("intel", False, "a log"),
        ("pocl", True, "INVALID_PROGRAM"),
        ("rusticl", True, "a log"),
    ],
)
async def test_a_failed_link_calls_back_as_measured(name, raises, gets):
    calls = []

    def notify(program):
        try:
            calls.append("nothing" if program is None else program.log and "a log")
        except aiocl.Error as error:
            calls.append(error.code.name)

    async with aiocl.open_context(semantics=name) as ctx:
        unit = await ctx.compile_program("void p(void); kernel void k(void) { p(); }")
        with pytest.raises(aiocl.LinkError) if raises else contextlib.nullcontext():
            ctx.start_link_program([unit], notify=notify)
        assert calls == [gets]


@pytest.mark.parametrize("kind", [aiocl.DeviceType.CPU, aiocl.DeviceType.GPU])
async def test_the_legacy_link_result_depends_on_the_device(kind):
    async with aiocl.open_context(aiocl.Device(type=kind), semantics="amd-legacy") as ctx:
        unit = await ctx.compile_program("void p(void); kernel void k(void) { p(); }")
        with pytest.raises(aiocl.LinkError) as caught:
            await ctx.link_program([unit])
    assert (caught.value.program is None) == (kind == aiocl.DeviceType.GPU)
