"""Tracing and profiling: observers that record what a context did, and the ways to show it."""
