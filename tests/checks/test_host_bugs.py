"""The host's bugs in whole programs, in C and with PyOpenCL; and programs that fault themselves."""

import linecache
import signal
import sys
import textwrap
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BUGS = {
    "early_result": "pending-transfer",
    "no_wait": "pending-transfer",
    "refilled_source": "pending-transfer",
    "freed_source": "pending-transfer",
    "unmapped_svm": "unmapped-access",
    "early_map": "unmapped-access",
    "after_unmap": "unmapped-access",
    "changed_array": "unmapped-access",
    "stale_array": "unmapped-access",
    "freed_array": "unmapped-access",
    "two_buffers": "overlapping-buffers",
    "released_twice": "released-handle",
    "released_argument": "released-handle",
    "shared_kernel": "shared-kernel",
    "ignored_error": "refused-call",
}


@pytest.fixture(scope="module")
def host_bugs(build_host):
    return build_host(HERE.parents[1] / "examples" / "checks" / "host_bugs.c", "-g")


@pytest.fixture(scope="module")
def faulting_host(build_host):
    return build_host(HERE / "faulting_host.c", "-g")


def lines_of(finding):
    return "".join(linecache.getline(at["file"], at["line"]) for at in finding["locations"])


@pytest.mark.parametrize("bug", BUGS)
def test_each_bug_is_named_by_its_line_and_its_fix_is_silent(checked, host_bugs, bug):
    result, findings = checked("--", host_bugs, bug)
    assert (result.returncode, {finding["kind"] for finding in findings}) == (1, {BUGS[bug]})
    assert f"/* {bug} */" in lines_of(findings[0])
    result, findings = checked("--", host_bugs, bug, "fixed")
    assert (result.returncode, result.stdout, result.stderr) == (0, "right data\n", "")


@pytest.mark.parametrize(
    ("steps", "output"),
    [
        ("handler read own_fault finish use", "1 7"),
        ("read handler own_fault finish read finish use", "1 7"),
        ("stack", "7"),
        ("read fork finish use", "7"),
    ],
)
def test_a_valid_program_runs_as_before(checked, faulting_host, steps, output):
    result, _ = checked("--", faulting_host, *steps.split())
    assert (result.returncode, result.stdout.split(), result.stderr) == (0, output.split(), "")


@pytest.mark.parametrize(
    "steps", ["handler read use finish", "read finish handler read use finish"]
)
def test_an_early_use_is_seen_beside_the_programs_handler(checked, faulting_host, steps):
    result, (finding,) = checked("--", faulting_host, *steps.split())
    assert (result.returncode, result.stdout) == (1, "-678491\n")
    assert "/* use */" in lines_of(finding)


@pytest.mark.parametrize(
    "steps",
    [
        "read finish crash",
        "read finish signal",
        "handler read finish crash",
        "read finish handler read finish crash",
    ],
)
def test_a_real_crash_is_still_a_crash(checked, faulting_host, steps):
    result, findings = checked("--", faulting_host, *steps.split())
    assert (result.returncode, findings) == (-signal.SIGSEGV, [])


def test_a_failed_assert_is_explained(checked, faulting_host):
    result, (finding,) = checked("--", faulting_host, "small_read", "assert")
    assert result.returncode == -signal.SIGABRT
    assert "died before it waited" in finding["message"]


def test_a_read_into_a_function_that_has_returned(checked, faulting_host):
    result, (finding,) = checked("--", faulting_host, "dead_stack", "finish")
    assert result.returncode == 1
    assert "changed or freed the target" in finding["message"]


def test_address_sanitizer_names_the_use_of_a_small_target(checked, build_host):
    app = build_host(HERE / "faulting_host.c", "-g", "-fsanitize=address")
    result, (finding,) = checked("--", app, "small_read", "assert")
    assert "use-after-poison" in result.stderr
    assert "/* read */" in lines_of(finding)
    result, _ = checked("--", app, "small_read", "finish", "assert", "stack", "read", "finish")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.fixture
def pyopencl(checked, tmp_path):
    pytest.importorskip("pyopencl")
    start = """
        import ctypes, faulthandler, numpy as np, pyopencl as cl
        queue = cl.CommandQueue(ctx := cl.Context(cl.get_platforms()[0].get_devices()))
        array, flags = np.zeros(1 << 16, np.int32), cl.mem_flags
        x = cl.Buffer(ctx, flags.COPY_HOST_PTR, hostbuf=array + 7)
    """

    def run(text):
        (script := tmp_path / "script.py").write_text(
            textwrap.dedent(start) + textwrap.dedent(text)
        )
        return checked("--", sys.executable, script)

    return run


def test_pyopencl_uses_a_target_early_under_faulthandler(pyopencl):
    result, (finding,) = pyopencl("""
        faulthandler.enable()
        event = cl.enqueue_copy(queue, array, x, is_blocking=False)
        print(array[9999])  # use
        event.wait()
    """)
    assert (result.returncode, result.stdout) == (1, "-678491\n")
    assert "# use" in lines_of(finding)


def test_a_wait_puts_our_handler_in_front_of_one_that_was_set_after_the_enqueue(pyopencl):
    _, (finding,) = pyopencl("""
        first = cl.enqueue_copy(queue, array.copy(), x, is_blocking=False)
        second = cl.enqueue_copy(queue, array, x, is_blocking=False)
        faulthandler.enable()
        first.wait()
        print(array[9999])  # use
        second.wait()
    """)
    assert "# use" in lines_of(finding)


def test_faulthandler_still_sees_a_crash(pyopencl):
    result, findings = pyopencl("""
        cl.enqueue_copy(queue, array, x, is_blocking=False).wait()
        faulthandler.enable()
        cl.enqueue_copy(queue, array, x, is_blocking=False).wait()
        ctypes.string_at(8)
    """)
    assert (result.returncode, findings) == (-signal.SIGSEGV, [])
    assert result.stderr.count("Fatal Python error: Segmentation fault") == 1


@pytest.mark.parametrize("ending", ["print(array[0])", "assert array[0] == 7"])
def test_pyopencl_waits_only_as_python_ends(pyopencl, ending):
    read = "event = cl.enqueue_copy(queue, array[:1], x, is_blocking=False)"
    _, (finding,) = pyopencl(f"{read}\n{ending}\n")
    assert "nothing ever waited" in finding["message"]


@pytest.mark.parametrize(("expected", "kinds"), [(7, ["unmapped-access"]), (0, [])])
def test_a_small_stale_array_explains_a_failure(pyopencl, expected, kinds):
    _, findings = pyopencl(f"""
        lent = cl.Buffer(ctx, flags.USE_HOST_PTR, hostbuf=array[:4])
        cl.enqueue_copy(queue, lent, x, byte_count=16).wait()
        assert array[0] == {expected}
    """)
    assert [finding["kind"] for finding in findings] == kinds


def test_pyopencl_uses_a_map_after_its_release(pyopencl):
    _, (finding,) = pyopencl("""
        view, _ = cl.enqueue_map_buffer(queue, x, cl.map_flags.WRITE, 0, 4, np.int32)
        view.base.release()
        view[0] = 1  # use
    """)
    assert finding["kind"] == "unmapped-access"
    assert "# use" in lines_of(finding)


def test_a_failure_with_no_finding_gets_a_hint_about_small_targets(pyopencl):
    result, findings = pyopencl("""
        event = cl.enqueue_copy(queue, array[:1], x, is_blocking=False)
        seen = array[0]
        event.wait()
        assert seen == 7
    """)
    assert findings == []
    assert "garbage in the targets of the reads at script.py:7" in result.stderr
