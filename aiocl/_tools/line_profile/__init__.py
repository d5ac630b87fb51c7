"""The line profile: how many instructions each line of each kernel has run.

A `Profiler` observes a context. It asks the interpreter to count instructions in every launch, and
adds up the counts by source line when the launch ends. `LineProfile` is what a Python program gets.
`aiocl run --profile` uses a `Profiler` directly, since it must add up several processes: it passes
their counts to `merged`, and prints the result with `format_profile`.
"""

from aiocl._tools.line_profile.profiler import LineProfile, Profiler, format_profile, merged

__all__ = ["LineProfile", "Profiler", "format_profile", "merged"]
