"""The tests of the API, again, with AIOCL_DEVICE naming an installed driver's device.

Each also fails if it calls the driver on an event loop's thread.
"""

import importlib.util
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import aiocl

HERE = Path(__file__).parent
HOST_TESTS = HERE.parent / "host"

INTERPRETER_ONLY = [
    # They check a kernel's accesses.
    "test_a_fault_says_where_and_the_context_goes_on",
    "test_a_kernel_reaches_only_its_arguments_and_its_set_of_svm_pointers",
    "test_the_c_form_of_the_set_of_svm_pointers",
    "test_a_fault_names_the_svm_allocation_that_a_pointer_ran_off",
    "test_it_raises_its_unobserved_failures",
    # They stop a kernel, or Clang.
    "test_an_endless_kernel_is_stopped_by_cancel_and_by_cancelling_its_context",
    "test_ctrl_c_stops_a_kernel_and_says_what_was_waiting",
    "test_cancelling_a_build_ends_its_child_process",
    "test_builds_overlap_and_stop_with_their_context",
    "test_it_waits_for_its_own_work_and_callbacks_alone",
    "test_an_exception_stops_its_own_work_alone",
    "test_a_cancellation_stops_the_kernel",
    "test_a_cancellation_while_it_waits_at_its_end_stops_the_kernel",
    "test_its_hang_is_found_while_the_context_is_busy",
    "test_an_outer_block_covers_a_scope_that_is_still_open",
    "test_many_endless_launches_of_one_scope_get_one_share_of_the_workers",
    # They are about the interpreter's devices and their language.
    "test_pointers_in_struct_arguments_need_opencl_c_2",
    "test_what_a_struct_argument_may_hold",
    "test_pointers_to_arrays_and_atomics_have_the_type_of_their_numbers",
    "test_work_sizes",
    "test_state_is_per_device",
    "test_language_versions_are_data",
    "test_a_failed_link_says_which_label_each_source_has",
    "test_an_extension_has_a_macro_exactly_when_it_is_listed_and_affects_the_language",
]
NEED_SHARED_MEMORY = [
    "test_a_buffer_can_be_an_arrays_own_memory",
    "test_a_callback_may_still_set_its_user_event",
    "test_a_long_close_logs_what_it_waits_for",
    "test_any_writable_memory_can_be_read_into_or_used_in_place",
    "test_the_host_talks_to_a_running_kernel_through_fine_grained_svm",
]
NEED_CLANG = [  # for the fields of a struct, or for an interpreter of their own
    "test_parameter_information",
    "test_a_wrong_argument_is_refused_by_name",
    "test_a_struct_with_the_right_names_must_have_the_right_types",
    "test_a_local_size_that_is_left_out_fits_a_small_device",
]


def test_the_lists_name_tests_that_exist():
    text = "".join(path.read_text() for path in HOST_TESTS.glob("test_*.py"))
    names = INTERPRETER_ONLY + NEED_SHARED_MEMORY + NEED_CLANG
    assert [name for name in names if f"def {name}(" not in text] == []


@pytest.mark.parametrize(
    "area",
    [
        "asyncio",
        "blocking",
        "data",
        "events",
        "images",
        "includes",
        "kernels",
        "memory",
        "programs",
        "scopes",
    ],
)
def test_host_tests_pass(real_device, area):
    shares_memory = aiocl.SVMCapabilities.FINE_GRAIN_BUFFER in real_device.svm_capabilities
    left_out = INTERPRETER_ONLY + ([] if shares_memory else NEED_SHARED_MEMORY)
    left_out += [] if importlib.util.find_spec("ziglang") else NEED_CLANG
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    command += ["-p", "loop_audit", "-o", f"pythonpath={shlex.quote(str(HERE))}"]
    command += [HOST_TESTS / f"test_host_{area}.py", "-k", f"not ({' or '.join(left_out)})"]
    environment = dict(os.environ, AIOCL_DEVICE=real_device.name, PYTEST_ADDOPTS="")
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=170)
    print(result.stdout, result.stderr)
    assert result.returncode == 0
