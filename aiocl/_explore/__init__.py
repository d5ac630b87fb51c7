"""Exploration: running a program under many semantics and schedules, and replaying one."""
