"""The event graph, and what drives it. docs/scheduler.md is the map."""
